"""Settles the mean, sd, min and max of columns, in one pass for each level of nesting."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError
from bayeslab.common.progress import progress
from bayeslab.data import Request, Source
from bayeslab.model.statistics.collection import is_for_dask, on_dask
from bayeslab.model.statistics.prepared import PreparedSource
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.spec.build import build_spec
from bayeslab.spec.preparation import Formula, Preparation, summaries_in
from bayeslab.spec.records import Spec
from bayeslab.spec.syntax import Call, children, unparse


@dataclass(frozen=True)
class _Summary:
    """What is known of some cells of a column. `+` joins two (Chan, Golub and LeVeque, 1979)."""

    count: float = 0.0
    mean: float = 0.0
    squares: float = 0.0
    min: float = math.inf
    max: float = -math.inf

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, values: Floats, counts: Floats | None) -> "_Summary":
        if counts is not None or np.isnan(values.min()):
            held = ~np.isnan(values) & (True if counts is None else counts > 0)
            values, counts = values[held], None if counts is None else counts[held]
        if not len(values):
            return cls()
        count = len(values) if counts is None else counts.sum()
        mean = np.average(values, weights=counts)
        squares = count * np.average(np.square(values - mean), weights=counts)
        return cls(*map(float, (count, mean, squares, values.min(), values.max())))

    def __add__(self, other: "_Summary") -> "_Summary":
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        return _Summary(
            count,
            self.mean + gap * other.count / count,
            self.squares + other.squares + gap * gap * self.count * other.count / count,
            min(self.min, other.min),
            max(self.max, other.max),
        )

    @property
    def sd(self) -> float:
        if self.count <= 1:
            return math.nan
        # The mean of equal numbers can miss them by rounding.
        return 0.0 if self.min == self.max else math.sqrt(self.squares / (self.count - 1))


type _Summaries = Mapping[str, _Summary]


def unsettled(spec: Spec) -> dict[str, Formula]:
    """Return the summaries that have no value yet."""
    summaries = spec.preparation.summaries
    return {text: each for text, each in summaries.items() if text not in spec.survey.summaries}


def with_summaries(spec: Spec, source: Source, scheduler: str | None) -> Spec:
    """Return the spec built again, with a value for each of its summaries."""
    while pending := unsettled(spec):
        # Those within `where` run over all rows, and decide which rows the others run over.
        where = spec.preparation.where
        of_where = {unparse(node) for node in summaries_in(where.node)} if where else set()
        if of_where & pending.keys():
            pending, where = {text: pending[text] for text in pending if text in of_where}, None
        ready = {
            text: formula
            for text, formula in pending.items()
            if not any(unparse(inner) in pending for inner in summaries_in(formula.node)[1:])
        }
        operands = {_operand(f): replace(f, node=children(f.node)[0]) for f in ready.values()}
        found = _summarised(spec, Preparation(where, operands), source, scheduler)
        values = {text: _value(each, found[_operand(each)], source) for text, each in ready.items()}
        survey = replace(spec.survey, summaries={**spec.survey.summaries, **values})
        spec = build_spec(spec.document, survey)
    return spec


def _operand(summary: Formula) -> str:
    """Return a name for what is summarised, which no column is likely to have."""
    return f"({unparse(children(summary.node)[0])})"


def _value(summary: Formula, found: _Summary, source: Source) -> float:
    assert isinstance(summary.node, Call)
    value: float = getattr(found, summary.node.function)
    if not (found.count and math.isfinite(value)):
        raise DataError(
            f"{summary.where}: {unparse(summary.node)} has no value, since the rows kept of"
            f" {source.name} give it {found.count:,.10g} number{'s' * (found.count != 1)}"
            f"{', too large to square' * (found.count > 1)}. Check the column, and any `where`."
        )
    return value


def _summarised(spec: Spec, step: Preparation, source: Source, scheduler: str | None) -> _Summaries:
    summarise = functools.partial(_summarise, step)
    if is_for_dask(spec, source, scheduler):
        return on_dask(summarise, _join, spec, source, scheduler)
    with progress(f"Summarising {source.name}"):
        return summarise(spec, source, 0)


def _summarise(step: Preparation, spec: Spec, source: Source, _seed: int) -> _Summaries:
    if spec.count and (made := spec.preparation.columns.get(spec.count)):
        step = replace(step, columns={**step.columns, spec.count: made})
    names = [name for name in step.columns if name != spec.count]
    totals = dict.fromkeys(names, _Summary())
    # With the model's other columns, the file is read just as the fit will read it.
    own = Reducer(spec).request.without(spec.preparation.columns)
    numbers = (*names, *filter(None, [spec.count]))
    request = Request(numbers=numbers, missing=own.missing, origins=own.origins)
    for chunk in PreparedSource(spec, source, step, beside=own).chunks(request):
        counts = chunk.numbers.get(spec.count or "")
        totals = {name: totals[name] + _Summary.of(chunk.numbers[name], counts) for name in names}
    return totals


def _join(_spec: Spec, parts: Sequence[_Summaries]) -> _Summaries:
    return {name: functools.reduce(operator.add, (p[name] for p in parts)) for name in parts[0]}
