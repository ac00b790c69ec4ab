"""The posterior solved again for what a new row brings: a new group, or a sibling of the target.

A sibling is an observation that shares parameters with the target, and so is evidence on them.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.common.errors import DataError
from bayeslab.data import Chunk, Labels
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.predictors import PredictorValues
from bayeslab.model.statistics.record import merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict.inference.engine import Inference
from bayeslab.reference.solution import solve
from bayeslab.spec.evaluation import States
from bayeslab.spec.expression import Apply, Dim, Lookup, parameters_in, walk
from bayeslab.spec.records import Observation
from bayeslab.spec.syntax import Number

_NEW_GROUP = "\0new"

type RowBlock = tuple[Ints | slice, Inference, Chunk]
"""Some rows of a chunk, the inference that answers them, and those rows as a chunk."""


def group_columns(reducer: Reducer) -> list[str]:
    """The columns whose states are groups of a hierarchy, so that a new one has a prior."""
    spec = reducer.spec
    distributions = [p.prior for p in spec.parameters] + [o.likelihood for o in spec.observations]
    nodes = [node for d in distributions for expr in d.arguments.values() for node in walk(expr)]
    indices = (index for node in nodes if isinstance(node, Lookup) for index in node.indices)
    closed = {i.name for i in indices if isinstance(i, Dim)} | {o.key for o in spec.observations}
    products = {pair for node in nodes if isinstance(node, Apply) for pair in _multiplied(node)}

    def is_open(members: set[str]) -> bool:
        indexed = [p for p in spec.parameters if members & set(p.first.index)]
        shared = [name for p in indexed for name in p.prior.parameters]
        # In a non-centred hierarchy, the groups share the scale that multiplies their offsets.
        means = {p.first.name: p.prior.arguments.get("mu") for p in indexed}
        offsets = {name for name, mu in means.items() if isinstance(mu, Number) and not mu.value}
        shared += (scale for offset, scale in products if offset in offsets)
        return any(members.isdisjoint(spec.variables[name].index) for name in shared)

    domains = {dim: set(spec.domains[dim].members) for dim in reducer.request.labels}
    return [dim for dim, members in domains.items() if not members & closed and is_open(members)]


def _multiplied(product: Apply) -> Iterator[tuple[str, str]]:
    """Yield each pair of parameters that a product multiplies, in both orders."""
    if product.function == "*":
        for left, right in itertools.permutations(product.operands):
            yield from itertools.product(parameters_in(left), parameters_in(right))


def with_groups(chunk: Chunk, columns: Sequence[str], plan: Plan) -> tuple[Chunk, States | None]:
    """Return the chunk with unknown or missing groups renamed, and if any is, the wider states.

    They are all one new group, unless their predictors tell them apart.
    """
    labels, states, has_new = dict(chunk.labels), dict(plan.states), False
    for dim in columns:
        own = plan.states[dim]
        exact, new = {state: place for place, state in enumerate(own)}, len(own)
        folded = {state.casefold(): place for state, place in exact.items()}
        places = [exact.get(name, folded.get(name.casefold(), new)) for name in labels[dim].names]
        codes = np.array([*places, new])[labels[dim].codes]
        rows = np.flatnonzero(codes == new)
        predictors = [each.column for each in plan.predictors if dim in each.index]
        added = [_NEW_GROUP]
        if predictors and len(rows):
            kinds = _kinds_of_group(chunk.only(predictors).take(rows), dim)
            codes[rows] += kinds
            added += (f"{_NEW_GROUP} {kind}" for kind in range(1, kinds.max() + 1))
        labels[dim] = Labels(codes, (*own, *added))
        wider = max(states[dim], labels[dim].names, key=len)
        states |= dict.fromkeys(plan.spec.domains[dim].members, wider)
        has_new |= bool(len(rows))
    return replace(chunk, labels=labels), states if has_new else None


def _kinds_of_group(predictors: Chunk, dim: str) -> Ints:
    """Return a number for each row, which is the same where the predictors are."""
    for column, gap in gaps_in(predictors).items():
        raise DataError(
            f"{predictors.locate(int(gap.argmax()))}: a new {dim} depends on '{column}', which is "
            "not given. Give it in the rows to predict (--on FILE)."
        )
    values = np.stack(list(predictors.numbers.values()), axis=1)
    return np.unique(values, axis=0, return_inverse=True)[1].ravel()


def predictors_with(chunk: Chunk, plan: Plan, states: States) -> PredictorValues:
    """Return the plan's predictors and those of new groups, refusing a row that changes one."""
    values = {predictor: dict(known) for predictor, known in plan.predictors.items()}
    for predictor, known in values.items():
        predictor.learn(known, chunk)
        # A cell that no row asks about needs a prior too, though any will do.
        spare = next(iter(known.values()))
        for group in itertools.product(*(states[dim] for dim in predictor.index)):
            known.setdefault(group, spare)
    return values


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
