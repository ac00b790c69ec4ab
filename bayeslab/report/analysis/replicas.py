"""The data beside data sets replicated from the posterior predictive distribution."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Array, Bools, Floats, Ints
from bayeslab.common.errors import BayeslabError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.record import KEPT_ROWS
from bayeslab.predict.simulation import given_columns, simulate, simulated
from bayeslab.report.analysis.memoising import memoised
from bayeslab.spec.expression import Column
from bayeslab.spec.records import Observation
from bayeslab.workflow.results import Fit

REPLICAS = 200
_CELLS_A_REPLICA = 10_000
_CHANCES_A_REPLICA = 300_000
_FEWEST_ROWS = 100
_MOST_ROWS = 2_500
_MOST_PAIRED_COLUMNS = 8
_MOST_PAIRED_STATES = 16
_GRID = 100
_FEWEST_STEPS = 5
_SLACK = 1e-6


@dataclass(frozen=True)
class PredictiveCheck:
    """How the rows fall among the states of some categorical columns, or below some values."""

    columns: tuple[str, ...]
    places: Sequence[str] | Floats
    """The states, or the values."""
    observed: Floats
    replicated: Floats
    """Shape (replica, place)."""
    rows: int

    @property
    def surprise(self) -> float:
        """The largest gap between data and replicas, in the replicas' sds and one row more."""
        gap = np.abs(self.observed - self.replicated.mean(0))
        return float(np.nanmax(gap / (self.replicated.std(0) + 1 / self.rows), initial=0))


@dataclass(frozen=True)
class Replicas:
    """Observed and replicated columns. Labels are codes, and a missing cell is NaN."""

    observations: Mapping[str, Observation]
    """By column."""
    states: Mapping[str, tuple[str, ...]]
    observed: Mapping[str, Floats]
    replicated: Mapping[str, Array]
    """Shape (replica, row). A column of labels that is given is the same in every replica."""
    size: int

    def known(self, *columns: str) -> Ints:
        """Return the rows that have all these cells."""
        return np.flatnonzero(~np.isnan([self.observed[column] for column in columns]).any(0))

    def censored(self, column: str) -> Bools:
        """Return the rows whose value is only a lower bound."""
        flag = self.observations[column].likelihood.arguments.get("censored")
        return (
            self.observed[flag.name] > 0 if isinstance(flag, Column) else np.zeros(self.size, bool)
        )

    def compare(self, *columns: str, grid: Floats | None = None) -> PredictiveCheck:
        """Return the shares of categorical columns' combinations, or a numeric CDF on `grid`.

        By default the grid has values of the data.
        """
        rows = self.known(*columns)
        if not self.observations[columns[0]].is_categorical:
            return self._cumulative(columns[0], rows, grid)
        states = [self.states[column] for column in columns]
        codes = [
            np.vstack([self.observed[column][rows], self.replicated[column][:, rows]]).astype(int)
            for column in columns
        ]
        names = [", ".join(combination) for combination in itertools.product(*states)]
        cells = np.ravel_multi_index(codes, [len(own) for own in states])
        shares = np.array([np.bincount(own, minlength=len(names)) for own in cells]) / len(rows)
        return PredictiveCheck(columns, names, shares[0], shares[1:], len(rows))

    def _cumulative(self, column: str, rows: Ints, grid: Floats | None) -> PredictiveCheck:
        from scipy import stats

        values, replicated = self.observed[column][rows], np.sort(self.replicated[column][:, rows])
        censored, levels = self.censored(column)[rows], np.linspace(0, 1, _GRID)
        if grid is None:
            grid = np.union1d(
                np.quantile(values, levels, method="nearest"),
                np.quantile(replicated[:20], levels[1:-1], method="nearest"),
            )
        # With censoring this is the Kaplan-Meier estimate, which says nothing past the last row.
        estimate = stats.ecdf(stats.CensoredData.right_censored(values, censored)).cdf
        grid = grid[np.isfinite(grid) & ((grid <= values.max()) | ~censored.any())]
        limits = _before_rounding(grid, values)
        below = np.array([own.searchsorted(limits, "right") for own in replicated]) / len(rows)
        return PredictiveCheck((column,), grid, estimate.evaluate(grid), below, len(rows))

    def checks(self) -> list[PredictiveCheck]:
        """Return the checks of each column and of the worst combination, worst first."""
        singles = [self.compare(column) for column in self.observations if len(self.known(column))]
        joint = (
            self.compare(*columns)
            for columns in self._combinations()
            if math.prod(len(self.states[column]) for column in columns) <= _MOST_PAIRED_STATES
            if len(self.known(*columns))
        )
        worst = sorted(joint, key=lambda shares: -shares.surprise)[:1]
        return sorted([*singles, *worst], key=lambda shares: -shares.surprise)

    def _combinations(self) -> Iterator[tuple[str, ...]]:
        """Yield pairs of categorical columns, and each with one or two that it is given."""
        columns = [column for column, own in self.observations.items() if own.is_categorical]
        yield from itertools.combinations(columns[:_MOST_PAIRED_COLUMNS], 2)
        for column in columns[:_MOST_PAIRED_COLUMNS]:
            given = [c for c in self.observations[column].parents if c not in self.observations]
            # A regression fits each of its own terms, so it takes two to show an interaction.
            for size in (1, 2):
                for others in itertools.combinations(given[:_MOST_PAIRED_COLUMNS], size):
                    yield column, *others


def _before_rounding(grid: Floats, values: Floats) -> Floats:
    """Return the most that a number can be if, rounded as the values are, it is within `grid`."""
    distinct = np.unique(values)
    if not _FEWEST_STEPS <= len(distinct) < len(values):
        return grid
    least, step = distinct[0], np.diff(distinct).min()
    steps = (distinct - least) / step
    if np.abs(steps - steps.round()).max() > _SLACK:
        return grid
    return np.asarray(least + step * (np.floor((grid - least) / step + _SLACK) + 0.5))


@memoised
def replicas(fit: Fit) -> Replicas:
    """Return replicated data sets, each with its own parameters and the data's covariates."""
    plan, rng = fit.plan, np.random.default_rng(DEFAULT_SEED)
    observations = {column: o for o in simulated(plan.spec) for column in o.columns}
    if not observations:
        raise BayeslabError("the model observes no column that can be simulated.")
    rows = single_rows(fit)
    template = rows.only(given_columns(plan.spec)).take(np.tile(np.arange(rows.size), REPLICAS))
    worlds = np.arange(REPLICAS).repeat(rows.size)
    columns = simulate(fit.solution, template, rng, worlds=worlds)
    codes = {k: np.where(v < 0, np.nan, v) for k, v in plan.rows(rows).codes.items()}
    replicated = {column: columns[column].reshape(REPLICAS, -1) for column in observations}
    for column in codes.keys() & set(given_columns(plan.spec)):
        replicated[column] = np.broadcast_to(codes[column], (REPLICAS, rows.size))
    return Replicas(observations, plan.states, {**rows.numbers, **codes}, replicated, rows.size)


@memoised
def single_rows(fit: Fit) -> Chunk:
    """Return a sample of the rows that the fit keeps, each with a count of one."""
    spec, sample = fit.spec, fit.accumulated.statistics.sample
    rng = np.random.default_rng([DEFAULT_SEED, *b"rows"])
    if not sample:
        raise BayeslabError("there are no rows to check the model against.")
    columns = [column for o in spec.observations for column in o.needs]
    rows = sample.rows.only({*columns} - sample.rows.texts.keys())
    counts = fit.accumulated.reducer.counts(sample.rows) * np.ones(rows.size)
    for gap in gaps_in(rows.only(given_columns(spec))).values():
        counts[gap] = 0
    if not counts.any():
        raise BayeslabError("no row has all the columns that the model takes as given.")
    if (counts % 1).any() or rows.size == KEPT_ROWS:
        # Copies of a weighted row, or of a few rows among many, would pass for independent ones.
        counts = (rng.random(rows.size) < counts / counts.max()).astype(float)
    ends = np.cumsum(counts)
    chosen = rng.choice(int(ends[-1]), min(_most_rows(fit), int(ends[-1])), replace=False)
    return rows.take(ends.searchsorted(np.sort(chosen), "right"))


def complete_rows(fit: Fit, observation: Observation) -> Chunk:
    """Return those of `single_rows` that have every column that an observation needs."""
    rows = single_rows(fit).only(observation.needs)
    gaps = [np.zeros(rows.size, bool), *gaps_in(rows).values()]
    if not len(kept := np.flatnonzero(~np.any(gaps, axis=0))):
        raise BayeslabError(f"no row has all the columns that '{observation.key}' needs.")
    return rows.take(kept)


def _most_rows(fit: Fit) -> int:
    observations = simulated(fit.spec)
    columns = sum(len(o.columns) for o in observations)
    states = sum(len(fit.plan.states[o.key]) for o in observations if o.is_categorical)
    affordable = min(_CELLS_A_REPLICA // max(columns, 1), _CHANCES_A_REPLICA // max(states, 1))
    return int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
