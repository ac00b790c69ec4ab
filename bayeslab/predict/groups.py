"""Groups of a hierarchical model that the data never had. They come from the population."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeslab.data import Chunk, Labels
from bayeslab.model.plan import Plan, make_plan
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.reference.solution import Solution, solve
from bayeslab.spec.evaluation import States
from bayeslab.spec.expression import Dim, Lookup, walk

_NEW_GROUP = "\0new"


def group_columns(reducer: Reducer) -> list[str]:
    """The columns whose states are groups of a hierarchy, so that a new one has a prior."""
    spec = reducer.spec
    distributions = [p.prior for p in spec.parameters] + [o.likelihood for o in spec.observations]
    nodes = (node for d in distributions for expr in d.arguments.values() for node in walk(expr))
    indices = (index for node in nodes if isinstance(node, Lookup) for index in node.indices)
    closed = {i.name for i in indices if isinstance(i, Dim)} | {o.key for o in spec.observations}

    def is_open(members: set[str]) -> bool:
        indexed = [p for p in spec.parameters if members & set(p.first.index)]
        shared = (name for p in indexed for name in p.prior.parameters)
        return any(members.isdisjoint(spec.variables[name].index) for name in shared)

    domains = {dim: set(spec.domains[dim].members) for dim in reducer.request.labels}
    return [dim for dim, members in domains.items() if not members & closed and is_open(members)]


def with_groups(chunk: Chunk, columns: Sequence[str], states: States) -> tuple[Chunk, bool]:
    """The chunk with each unknown or missing group named as the one new group, and if any is."""
    labels, has_new = dict(chunk.labels), False
    for dim in columns:
        exact, new = {state: place for place, state in enumerate(states[dim])}, len(states[dim])
        folded = {state.casefold(): place for state, place in exact.items()}
        places = [exact.get(name, folded.get(name.casefold(), new)) for name in labels[dim].names]
        codes = np.array([*places, new])[labels[dim].codes]
        labels[dim] = Labels(codes, (*states[dim], _NEW_GROUP))
        has_new |= bool(np.any(codes == new))
    return replace(chunk, labels=labels), has_new


def solved_with_new_group(plan: Plan, reducer: Reducer, columns: Sequence[str]) -> Solution:
    """A group with no rows has the population as its posterior, so one is added."""
    opened = {member for dim in columns for member in plan.spec.domains[dim].members}
    states = {dim: (*own, _NEW_GROUP) if dim in opened else own for dim, own in plan.states.items()}
    return solve(make_plan(reducer, plan.statistics, states))
