"""The posterior at a bounded number of stops along the data."""

from dataclasses import replace

import numpy as np

from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.memoising import memoised
from bayeslab.report.analysis.prior import prior_of
from bayeslab.workflow.results import Fit
from bayeslab.workflow.sequence import steps

_MOST_STOPS = 20
_FEWEST_STOPS = 3
_FEWEST_ROWS_A_STEP = 10
_LINES_IN_ALL = 120
_CELLS_IN_ALL = 300_000
_MOST_CELLS_BY_QUADRATURE = 50
_VISIBLE_SDS = 0.01
"""A smaller error does not show on a path."""
EVENLY_UP_TO = 200


@memoised
def history(fit: Fit, with_data: bool) -> list[Solution]:
    """Return the posteriors at some stops in the first rows, between the prior and the last.

    A step of one row gives that row away. So unless `with_data`, labels are shuffled, and other
    data is taken many rows at a time.
    """
    accumulated, solutions = fit.accumulated, [prior_of(fit)]
    # After a saved posterior, the rows that are kept are not the first.
    if (head := accumulated.statistics.head) and fit.rows and accumulated.sources is not None:
        rows = head.rows
        if not with_data and _has_only_labels(fit):
            rows = _shuffled(rows)
        size = fit.rows if _is_table_of_counts(fit) else rows.size
        stops = _stops(fit, size)
        if not (with_data or _has_only_labels(fit)):
            stops = _far_apart(fit, stops, size)
        if _is_table_of_counts(fit):
            rows, stops = _split_counts(rows, str(fit.spec.count), stops)
        rough = accumulated.with_accuracy(max(accumulated.accuracy.precision, _VISIBLE_SDS))
        path = steps(fit.plan, accumulated.reducer, rows, stops, rough.accuracy)
        solutions += [*(step.solution for step in path), fit.solution]
    return list({each.plan.statistics.rows: each for each in solutions if each}.values())


def is_shuffled(fit: Fit, with_data: bool) -> bool:
    return _is_table_of_counts(fit) or (not with_data and _has_only_labels(fit))


def _is_table_of_counts(fit: Fit) -> bool:
    """Return whether the rows kept are a whole table of counts, which has no order of arrival."""
    head, count = fit.accumulated.statistics.head, fit.spec.document.fields.count
    return bool(head and count and head.rows.numbers[count].sum() == fit.rows)


def _has_only_labels(fit: Fit) -> bool:
    spec = fit.spec
    is_weighted = spec.count and not _is_table_of_counts(fit)
    return not is_weighted and all(o.is_categorical and not o.covariates for o in spec.observations)


def _shuffled(rows: Chunk) -> Chunk:
    """Return the rows shuffled. They are sorted first, since a known seed could be undone."""
    names = [np.array([*own.names, ""])[own.codes] for own in rows.labels.values()]
    order = np.lexsort([*names, *rows.numbers.values()])
    return rows.take(np.random.default_rng(DEFAULT_SEED).permutation(order))


def _far_apart(fit: Fit, stops: list[int], size: float) -> list[int]:
    """Return the stops that have many rows between them; none if one row could still be told."""
    spec, statistics = fit.spec, fit.accumulated.statistics
    is_grouped = any(o.parents or o.likelihood.name == "Words" for o in spec.observations)
    if is_grouped or spec.count or statistics.missing:
        return []
    kept = [0]
    for stop in stops:
        if kept[-1] + _FEWEST_ROWS_A_STEP <= stop <= size - _FEWEST_ROWS_A_STEP:
            kept.append(stop)
    return kept[1:]


def _stops(fit: Fit, size: float) -> list[int]:
    """Return the numbers of rows at which to stop, all below `size`."""
    count = _affordable_stops(fit)
    # A grid is at its largest for a posterior of one or two rows.
    first = max(1, size / (count + 1)) if fit.solution.integrals else 1
    spacing = np.linspace if size <= EVENLY_UP_TO else np.geomspace
    return sorted({round(stop) for stop in spacing(first, size, count + 1)[:-1]} - {size})


def _split_counts(rows: Chunk, count: str, totals: list[int]) -> tuple[Chunk, list[int]]:
    """Return a copy of the rows for each stop, with counts that reach `totals`, and the stops."""
    counts = rows.numbers[count].astype(np.int64)
    shares = np.diff([0, *totals, counts.sum()]) / counts.sum()
    parts = np.random.default_rng(DEFAULT_SEED).multinomial(counts, shares).T
    copies = rows.take(np.tile(np.arange(rows.size), len(parts)))
    copies = replace(copies, numbers={**copies.numbers, count: parts.ravel().astype(float)})
    return copies, [rows.size * part for part in range(1, len(parts))]


def _affordable_stops(fit: Fit) -> int:
    """Return how many stops to solve: by size and not by time, so that pages are reproducible."""
    solution = fit.solution
    cells = sum(quantity.entries for quantity in solution.quantities)
    if solution.integrals:
        return _FEWEST_STOPS // solution.integrals if cells <= _MOST_CELLS_BY_QUADRATURE else 0
    lines = max(solution.component_count, len(fit.plan.factors))
    affordable = min(_LINES_IN_ALL // lines, _CELLS_IN_ALL // cells)
    return int(np.clip(affordable, _FEWEST_STOPS, _MOST_STOPS))
