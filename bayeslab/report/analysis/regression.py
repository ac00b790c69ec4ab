"""A regression's coefficients, and its mean as a function of one predictor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data.cells import Batch, RowNames
from bayeslab.distributions.base import Distribution
from bayeslab.model.statistics.formulas import Evaluator, inputs_of
from bayeslab.predict.predictives import likelihood_at
from bayeslab.report.analysis.entries import Entry
from bayeslab.report.analysis.next_row import round_mean
from bayeslab.report.analysis.replicas import complete_rows
from bayeslab.report.analysis.structure import grouped_parameters
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    ONE,
    Apply,
    Column,
    Expr,
    Linear,
    Ref,
    columns_in,
    parameters_in,
    walk,
)
from bayeslab.spec.preparation import calls
from bayeslab.spec.records import Observation, Spec
from bayeslab.spec.syntax import Number
from bayeslab.workflow.results import Fit

_DRAWS = 2_000
_MOST_VALUES = 10_000_000
_MOST_CURVES = 4
_NOT_OF_THE_MEAN = ("n", "censored", "sigma", "variance", "tau")
"""Trials, censoring and spread are not what a regression explains."""


def _written(observation: Observation) -> Mapping[str, Expr]:
    line = observation.likelihood.source or observation.likelihood
    return line.written or line.arguments


def _mean_arguments(observation: Observation) -> list[Expr]:
    """Return the arguments, as written, in which parameters meet predictors."""
    return [
        expr
        for name, expr in _written(observation).items()
        if name not in _NOT_OF_THE_MEAN and parameters_in(expr)
        if {*columns_in(expr)} - _exposures(observation)
        or any(isinstance(node, Linear) for node in walk(expr))
    ]


def _exposures(observation: Observation) -> set[str]:
    """Return the columns to which the mean of a count is just proportional: nothing is fitted."""
    mean = _written(observation).get("mu")
    if not (mean and observation.likelihood.definition.support.whole):
        return set()
    factors = [*_factors(mean)]
    others = columns_in(*(each for each in factors if not isinstance(each, Column)))
    return {each.name for each in factors if isinstance(each, Column)}.difference(others)


def _factors(expr: Expr) -> Iterator[Expr]:
    match expr:
        case Apply("*", operands):
            for operand in operands:
                yield from _factors(operand)
        case Apply("/", (top, Number())):
            yield from _factors(top)
        case _:
            yield expr


def coefficient_entries(fit: Fit) -> dict[Entry, bool]:
    """Return each coefficient, with whether it is an intercept. Groups' effects are left out."""
    spec, found = fit.spec, {}
    arguments = [expr for each in spec.observations for expr in _mean_arguments(each)]
    alone = {name for expr in arguments for name in _added_alone(expr)}
    for name in parameters_in(*arguments):
        if not (spec.variables[name].discrete or name in grouped_parameters(spec)):
            quantity = fit.plan.quantities[name]
            terms = quantity.coords[-1] if quantity.coords else ("",)
            for position in range(quantity.entries):
                is_intercept = name in alone or terms[position % len(terms)] == "Intercept"
                found[name, position] = is_intercept
    return {Entry(fit.plan.quantities[name], place): own for (name, place), own in found.items()}


def _added_alone(expr: Expr) -> Iterator[str]:
    match expr:
        case Ref(name):
            yield name
        case Apply("+" | "-" | "exp" | "invlogit" | "invprobit", operands):
            for operand in operands:
                yield from _added_alone(operand)


def _predictors(observation: Observation) -> list[str]:
    """Return the numeric columns against which an observation's mean can be drawn."""
    columns = columns_in(*_mean_arguments(observation)) if observation.is_number else ()
    return [column for column in columns if column in observation.covariates]


@dataclass(frozen=True)
class Curve:
    """An observation against one predictor, with its other columns at typical values."""

    fit: Fit
    observation: Observation
    predictor: str

    @cached_property
    def rows(self) -> Scope:
        """The sampled rows that have every column."""
        return self.fit.plan.rows(complete_rows(self.fit, self.observation))

    @cached_property
    def split(self) -> str | None:
        """The categorical column whose few states get a curve each, if there is one."""
        few = (c for c in self.observation.parents if len(self.rows.states[c]) <= _MOST_CURVES)
        return next(few, None)

    @cached_property
    def trials(self) -> Expr | None:
        """A count out of known trials is drawn as a share of them."""
        likelihood = self.observation.likelihood
        trials = likelihood.arguments["n"] if likelihood.definition.bounds[1] == "n" else None
        return None if trials is None or parameters_in(trials) else trials

    @cached_property
    def held(self) -> dict[str, str]:
        """The rounded mean of each other number, and the commonest label or value of a flag."""
        held: dict[str, str] = {}
        for column in _predictors(self.observation):
            if column != self.predictor and column not in self._computed:
                held[column] = f"{_typical(self.rows.numbers[column]):.12g}"
        for column in self.observation.parents:
            if column != self.split:
                commonest = np.bincount(self.rows.codes[column]).argmax()
                held[column] = self.rows.states[column][commonest]
        return held

    @cached_property
    def _computed(self) -> list[str]:
        """The other columns that are made from the predictor, and so must move with it."""
        spec, observation = self.fit.spec, self.observation
        plain = {(c, False) for c in observation.covariates if c not in spec.preparation.columns}
        own, computed = _sources(spec, self.predictor), []
        for column in (*observation.covariates, *observation.parents):
            if column != self.predictor and own & (sources := _sources(spec, column)):
                if not ({*own, *sources} <= plain and own < sources | {(column, False)}):
                    raise BayeslabError(
                        f"'{column}' cannot be held still while '{self.predictor}' varies, since "
                        "they come from one column. Write those terms in the likelihood."
                    )
                computed.append(column)
        return computed

    def observed(self) -> Floats:
        """Return the rows' values on the curve's scale: shape (rows,)."""
        rows, column = self.rows, self.observation.key
        values = rows.codes[column] if self.observation.is_categorical else rows.numbers[column]
        with np.errstate(invalid="ignore"):
            return np.asarray(values / rows(self.trials or ONE))

    def centres(self, grid: Floats) -> tuple[str, Floats]:
        """Return "mean", or "median" if there may be none, and its draws: (draw, curve, place)."""
        scope, observation = self._scope(grid), self.observation
        if self.trials:
            arguments = {**observation.likelihood.arguments, "n": ONE}
            likelihood = replace(observation.likelihood, arguments=arguments)
            observation = replace(observation, likelihood=likelihood)
        with np.errstate(all="ignore"):
            given = cast(Distribution, likelihood_at(observation, scope.given(self._draws())))
            name, centres = "mean", given.mean()
            if (~np.isfinite(centres)).any(0).all():
                name, centres = "median", given.ppf(0.5)
        return name, centres.reshape(len(centres), -1, len(grid))

    def _draws(self) -> Values:
        names = self.observation.likelihood.parameters
        cells = sum(self.fit.plan.quantities[name].entries for name in names)
        size = int(np.clip(_MOST_VALUES // cells, _DRAWS // 10, _DRAWS))
        return self.fit.solution.sample(size, np.random.default_rng(DEFAULT_SEED), names)

    def _scope(self, grid: Floats) -> Scope:
        """Return the rows of each curve in turn."""
        rows, spec = self.rows, self.fit.spec
        curves = len(rows.states[self.split]) if self.split else 1
        size = curves * len(grid)
        numbers = {name: np.full(size, _typical(own)) for name, own in rows.numbers.items()}
        numbers[self.predictor] = np.tile(grid, curves)
        batch = Batch({}, RowNames("", range(size)))
        evaluate = Evaluator(batch, numbers, spec.survey.summaries, frozenset(), 0, {})
        numbers |= {c: evaluate(spec.preparation.columns[c].node) for c in self._computed}
        codes: Mapping[str, Array] = {
            column: np.arange(curves).repeat(len(grid))
            if column == self.split
            else np.full(size, rows.states[column].index(self.held[column]))
            for column in self.observation.parents
        }
        return replace(rows, shape=(size,), codes=codes, numbers=numbers)


def curves_of(fit: Fit) -> list[Curve]:
    """Return a curve for each observation and numeric predictor. Those of flags come last."""
    curves = [
        Curve(fit, o, column)
        for o in fit.spec.observations
        for column in _predictors(o)
        if column not in _exposures(o)
    ]
    sample = fit.accumulated.statistics.sample
    return sorted(curves, key=lambda c: bool(sample and _is_flag(sample.rows.numbers[c.predictor])))


def _sources(spec: Spec, column: str) -> set[tuple[str, bool]]:
    """Return the cells of the same row that a column is made from, and whether as labels."""
    formula = spec.preparation.columns.get(column)
    if formula is None or calls(formula.node, "lag", "row"):
        return {(column, False)}
    return set(inputs_of(formula.node))


def _typical(values: Floats) -> float:
    return float(values.mean() > 0.5) if _is_flag(values) else round_mean(values)


def _is_flag(values: Floats) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
