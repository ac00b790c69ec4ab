"""The posterior solved again for what a new row brings: a new group, or a sibling of the target.

A sibling is an observation that shares parameters with the target, and so is evidence on them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.data import Chunk, Labels
from bayeslab.model.plan import make_plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.record import merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict.inference.engine import Inference
from bayeslab.reference.solution import Solution, solve
from bayeslab.spec.evaluation import States
from bayeslab.spec.expression import Dim, Lookup, walk
from bayeslab.spec.records import Observation

_NEW_GROUP = "\0new"

type RowBlock = tuple[Ints | slice, Inference, Chunk]
"""Some rows of a chunk, the inference that answers them, and those rows as a chunk."""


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


def solved_with_new_group(solution: Solution, reducer: Reducer, columns: Sequence[str]) -> Solution:
    """Return the solution with one more group, of no rows, whose posterior is the population."""
    plan = solution.plan
    opened = {member for dim in columns for member in plan.spec.domains[dim].members}
    states = {dim: (*own, _NEW_GROUP) if dim in opened else own for dim, own in plan.states.items()}
    return solve(make_plan(reducer, plan.statistics, states), solution.accuracy)


def split_by_siblings(inference: Inference, reducer: Reducer, chunk: Chunk) -> Iterator[RowBlock]:
    """Yield the rows by inference: each row that holds a sibling of the target has its own."""
    target = inference.observation
    keys = {key for group in inference.sibling_groups if target.key in group for key in group}
    siblings = [o for o in reducer.spec.observations if o.key in keys and o is not target]
    if not siblings or inference.method != "bayes":
        yield slice(None), inference, chunk
        return
    gaps, nowhere = gaps_in(chunk), np.zeros(chunk.size, bool)
    holds_none = np.all([gaps.get(c, nowhere) for o in siblings for c in o.columns], axis=0)
    if len(plain := np.flatnonzero(holds_none)):
        yield plain, inference, chunk.take(plain)
    for rows in np.flatnonzero(~holds_none)[:, None]:
        row = chunk.take(rows)
        yield rows, _given_siblings(inference, reducer, row, siblings), row


def _given_siblings(
    inference: Inference, reducer: Reducer, row: Chunk, siblings: Sequence[Observation]
) -> Inference:
    plan, spec, gaps = inference.solution.plan, reducer.spec, gaps_in(row)
    known = tuple(o for o in siblings if gaps.keys().isdisjoint(o.needs))
    if spec.count:
        row = replace(row, numbers={**row.numbers, spec.count: np.ones(1)})
    accumulated, blank = Reducer(replace(spec, observations=known)).reduce(row), reducer.nothing
    more = replace(
        blank,
        tables={**blank.tables, **accumulated.tables},
        labels={**blank.labels, **accumulated.labels},
    )
    statistics = merge(spec, [replace(plan.statistics, head=None, sample=None), more])
    return replace(
        inference,
        solution=solve(plan.on(statistics), inference.solution.accuracy),
        counted={o.key for o in known},
    )
