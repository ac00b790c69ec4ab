"""Predictions for a user's rows: reading them, new groups, and the figures to show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.arrays import Array, Bools, Floats
from bayeslab.data import MISSING, Chunk, Labels, Request, open_source
from bayeslab.errors import BayeslabError, DataError, listing, suggestion
from bayeslab.exact.prediction import Predictor
from bayeslab.exact.predictives import METHODS, Method
from bayeslab.exact.solution import Solution, solve
from bayeslab.exact.summary import interval_levels
from bayeslab.plan.plan import make_plan
from bayeslab.spec.expression import Dim, Lookup, walk
from bayeslab.spec.records import Spec
from bayeslab.statistics import checks
from bayeslab.statistics.completeness import gaps_in
from bayeslab.statistics.record import merge
from bayeslab.statistics.reduction import Reducer, in_vocabulary

_NEW_GROUP = "\0new"


@dataclass(frozen=True)
class Predictions:
    """For some rows: the probability of each state, or figures such as the mean."""

    states: tuple[str, ...] | None
    columns: Mapping[str, Floats]
    """By state for a categorical target."""
    extras: Mapping[str, Floats]
    """More figures for a categorical target."""

    @property
    def winners(self) -> Array:
        """The most probable state in each row."""
        return np.array(self.states, dtype=object)[np.argmax(list(self.columns.values()), axis=0)]

    def table(self) -> dict[str, Array]:
        """The columns of a frame or a CSV file."""
        if not self.states:
            return dict(self.columns)
        taken = {"prediction", *self.extras}
        states = {
            f"P({state})" if taken & set(self.states) else state: p
            for state, p in self.columns.items()
        }
        return {"prediction": self.winners, **states, **self.extras}


def default_target(spec: Spec) -> str | None:
    """The class, or the only observed column."""
    if shorthand := spec.document.fields.naive_bayes:
        return shorthand.target
    columns = [column for observation in spec.observations for column in observation.columns]
    return columns[0] if len(columns) == 1 else None


def resolve_target(spec: Spec, target: str | None) -> str:
    columns = [c for o in spec.observations if o.likelihood.name != "Words" for c in o.columns]
    if not columns:
        raise BayeslabError(f"{spec.document.name} observes no column that can be predicted.")
    if (target := target or default_target(spec)) is None:
        raise BayeslabError(f"say which column to predict (--target): {listing(columns)}.")
    matches = [c for c in columns if c == target] or [
        c for c in columns if c.casefold() == target.strip().casefold()
    ]
    if not matches:
        raise BayeslabError(f"the model cannot predict '{target}'. {suggestion(target, columns)}")
    return matches[0]


@dataclass(frozen=True)
class Forecast:
    solution: Solution
    reducer: Reducer
    target: str
    method: Method = "bayes"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise BayeslabError(
                f"'{self.method}' is not a method. {suggestion(self.method, METHODS)}"
            )

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.solution, self.target, self.method)

    @cached_property
    def _groups(self) -> list[str]:
        """The columns whose states are groups of a hierarchy, so that a new one has a prior."""
        spec = self.reducer.spec
        expressions = [e for p in spec.parameters for e in p.prior.arguments.values()]
        expressions += (e for o in spec.observations for e in o.likelihood.arguments.values())
        tabled = {
            i.name
            for e in expressions
            for n in walk(e)
            if isinstance(n, Lookup)
            for i in n.indices
            if isinstance(i, Dim)
        }
        closed = tabled | {o.key for o in spec.observations}

        def is_open(members: set[str]) -> bool:
            indexed = [p for p in spec.parameters if members & set(p.first.index)]
            shared = (n for p in indexed for n in p.prior.parameters)
            has_population = any(not members & set(spec.variables[name].index) for name in shared)
            return has_population and not members & closed

        return [
            dim for dim in self.reducer.request.labels if is_open(set(spec.domains[dim].members))
        ]

    @cached_property
    def request(self) -> Request:
        """The columns of new rows, all optional. The target's own cells are never read."""
        request, states = self.reducer.request, self.solution.plan.states
        labels = {
            dim: None if dim in self._groups or dim in request.flags else states[dim]
            for dim in request.labels
        }
        numbers = tuple(
            n for n in request.numbers if n not in (self.reducer.spec.count, self.target)
        )
        return replace(
            request,
            labels={d: s for d, s in labels.items() if d != self.target},
            numbers=numbers,
            optional=True,
        )

    def chunks(self, data: Any) -> Iterator[Chunk]:
        """The rows of `data`, or one row of which nothing is known."""
        if data is None:
            blank = {column: [None] for column in (*self.request.columns, self.target)}
            chunks = open_source(blank).chunks(self.request)
            return (replace(chunk, locate=lambda _: "the new row") for chunk in chunks)
        source, wanted = open_source(data), (*self.request.columns, self.target)
        names = source.names(wanted)
        if self.request.columns and not {name.casefold() for name in names} & {
            column.casefold() for column in wanted
        }:
            raise DataError(
                f"{source.name} has none of the model's columns ({listing(wanted)}), only {listing(names)}."
            )
        return source.chunks(self.request)

    def predictions(
        self, chunk: Chunk, interval: float = 0.95, at_least: float | None = None
    ) -> Predictions:
        states = self.predictor.states
        chunk = self._checked(self.with_target(chunk))
        parts = [
            (rows, self._figures(p, own, interval, at_least))
            for rows, p, own in self._routed(chunk)
        ]
        columns = {name: np.empty(chunk.size) for name in parts[0][1]}
        for rows, figures in parts:
            for name, values in figures.items():
                columns[name][rows] = np.where(np.isfinite(values), values, np.nan)
        extras = {}
        if states and at_least is not None:
            extras["at_least"] = np.array(list(columns.values()))[
                self._numbers(states) >= at_least
            ].sum(0)
        return Predictions(states, columns, extras)

    def log_probabilities(self, chunk: Chunk, *, strict: bool = True) -> Floats:
        """Of each state of a categorical target. Unless `strict`, NaN where there is no answer."""
        try:
            with np.errstate(divide="ignore"):
                return np.log(np.array(list(self.predictions(chunk).columns.values())).T)
        except BayeslabError:
            if strict:
                raise
        if chunk.size == 1:
            return np.full((1, len(self.predictor.states or ())), np.nan)
        halves = np.array_split(np.arange(chunk.size), 2)
        return np.concatenate([self.log_probabilities(chunk.take(h), strict=False) for h in halves])

    def with_target(self, chunk: Chunk) -> Chunk:
        """The chunk with a target column in which every cell is missing."""
        request, labels, numbers = self.reducer.request, dict(chunk.labels), dict(chunk.numbers)
        if self.target in request.labels:
            labels[self.target] = Labels(
                np.full(chunk.size, MISSING), self.solution.plan.states[self.target]
            )
        if self.target in request.numbers:
            numbers[self.target] = np.full(chunk.size, np.nan)
        return replace(chunk, labels=labels, numbers=numbers)

    def _numbers(self, states: tuple[str, ...]) -> Floats:
        if self.predictor.observation.likelihood.name == "Bernoulli":
            return np.arange(2.0)
        try:
            return np.array(states, dtype=float)
        except ValueError:
            raise BayeslabError(
                f"at least needs numbers, and the states of '{self.target}' are labels."
            ) from None

    def _checked(self, chunk: Chunk) -> Chunk:
        """Refuse a cell that the model would refuse as data."""
        if chunk.numbers:
            gaps = gaps_in(chunk)
            for form in self.reducer.forms:
                checks.check_new_rows(form, chunk, gaps, self.solution.plan.scope)
        return chunk

    def _figures(
        self, predictor: Predictor, chunk: Chunk, interval: float, at_least: float | None
    ) -> dict[str, Floats]:
        if predictor.states:
            return dict(zip(predictor.states, predictor.probabilities(chunk).T, strict=True))
        blocks = []
        for law in predictor.laws(chunk):
            median, lower, upper = law.ppf(interval_levels(interval)[:, None])
            figures = {
                "mean": law.mean(),
                "sd": law.std(),
                "median": median,
                "lower": lower,
                "upper": upper,
            }
            if at_least is not None:
                figures["at_least"] = law.sf(np.ceil(at_least) - 1 if law.whole else at_least)
            blocks.append(figures)
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def _routed(self, chunk: Chunk) -> Iterator[tuple[Any, Predictor, Chunk]]:
        """Sets of rows, each with the predictor that answers them."""
        predictor = self.predictor
        if self._groups:
            chunk, has_new = self._with_groups(chunk)
            predictor = self._for_new_groups if has_new else predictor
        siblings = [
            key
            for group in predictor.entangled
            if predictor.observation.key in group
            for key in group - {predictor.observation.key}
        ]
        informed = (
            self._knows_any(chunk, siblings)
            if self.method == "bayes"
            else np.zeros(chunk.size, bool)
        )
        if not informed.any():
            yield slice(None), predictor, chunk
            return
        if len(plain := np.flatnonzero(~informed)):
            yield plain, predictor, chunk.take(plain)
        for row in np.flatnonzero(informed)[:, None]:
            yield row, self._after(predictor, chunk.take(row), siblings), chunk.take(row)

    def _knows_any(self, chunk: Chunk, keys: list[str]) -> Bools:
        gaps = gaps_in(chunk) if keys else {}
        columns = (c for o in self.reducer.spec.observations if o.key in keys for c in o.columns)
        return np.any(
            [
                np.zeros(chunk.size, bool),
                *(~gaps.get(c, np.zeros(chunk.size, bool)) for c in columns),
            ],
            axis=0,
        )

    def _after(self, predictor: Predictor, row: Chunk, siblings: list[str]) -> Predictor:
        """A predictor that has learnt from the cells of a row that share the target's parameters."""
        plan, spec, gaps = predictor.solution.plan, self.reducer.spec, gaps_in(row)
        known = tuple(
            o for o in spec.observations if o.key in siblings and not gaps.keys() & set(o.needs)
        )
        numbers = {**row.numbers, **({spec.count: np.ones(1)} if spec.count else {})}
        texts = {name: in_vocabulary(words, plan.states[name]) for name, words in row.texts.items()}
        learnt = Reducer(replace(spec, observations=known)).reduce(
            replace(row, numbers=numbers, texts=texts)
        )
        blank = self.reducer.nothing
        learnt = replace(
            blank,
            tables={**blank.tables, **learnt.tables},
            labels={**blank.labels, **learnt.labels},
        )
        solution = solve(
            plan.on(merge(spec, [replace(plan.statistics, head=None, sample=None), learnt]))
        )
        return Predictor(solution, self.target, self.method, {o.key for o in known})

    def _with_groups(self, chunk: Chunk) -> tuple[Chunk, bool]:
        """The chunk with each unknown or missing group named as the one new group."""
        labels, has_new = dict(chunk.labels), False
        for dim in self._groups:
            states = self.solution.plan.states[dim]
            places = {state.casefold(): place for place, state in enumerate(states)} | {
                s: p for p, s in enumerate(states)
            }
            own = [
                places.get(name, places.get(name.casefold(), len(states)))
                for name in labels[dim].names
            ]
            labels[dim] = Labels(
                np.array([*own, len(states)])[labels[dim].codes], (*states, _NEW_GROUP)
            )
            has_new |= bool(np.any(labels[dim].codes == len(states)))
        return replace(chunk, labels=labels), has_new

    @cached_property
    def _for_new_groups(self) -> Predictor:
        """A group with no rows has the population as its posterior, so one is added."""
        plan, domains = self.solution.plan, self.reducer.spec.domains
        opened = {member for dim in self._groups for member in domains[dim].members}
        states = {
            dim: (*own, _NEW_GROUP) if dim in opened else own for dim, own in plan.states.items()
        }
        return Predictor(
            solve(make_plan(self.reducer, plan.statistics, states)), self.target, self.method
        )
