"""The posterior at a bounded number of stops along the data."""

from dataclasses import replace

import numpy as np

from bayeslab.api.posterior import Posterior
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.memory import remembered
from bayeslab.report.analysis.prior import prior_of
from bayeslab.workflow.sequence import steps

_MOST_STOPS = 20
_FEWEST_STOPS = 3
_FEWEST_ROWS_A_STEP = 10
_LINES_IN_ALL = 120
_CELLS_IN_ALL = 300_000
_MOST_CELLS_BY_QUADRATURE = 50
EVENLY_UP_TO = 200


@remembered
def history(posterior: Posterior, with_data: bool) -> list[Solution]:
    """From the prior to the posterior. The stops lie among the first rows, which it keeps.

    A step of one row gives that row away. So unless `with_data`, labels are shuffled, and other
    data is taken many rows at a time.
    """
    accumulated, solutions = posterior.accumulated, [prior_of(posterior)]
    # After a saved posterior, the rows that are kept are not the first.
    if (head := accumulated.statistics.head) and posterior.rows and accumulated.sources is not None:
        rows = head.rows
        if not with_data and _has_only_labels(posterior):
            rows = _shuffled(rows)
        size = posterior.rows if _is_table_of_counts(posterior) else rows.size
        stops = _stops(posterior, size)
        if not (with_data or _has_only_labels(posterior)):
            stops = _far_apart(posterior, stops, size)
        if _is_table_of_counts(posterior):
            rows, stops = _dealt(rows, str(posterior.plan.spec.count), stops)
        path = [step.solution for step in steps(posterior.plan, accumulated.reducer, rows, stops)]
        solutions += [*path, posterior.solution]
    return list({each.plan.statistics.rows: each for each in solutions if each}.values())


def is_shuffled(posterior: Posterior, with_data: bool) -> bool:
    return _is_table_of_counts(posterior) or (not with_data and _has_only_labels(posterior))


def _is_table_of_counts(posterior: Posterior) -> bool:
    """Such a table is sorted and not in order of arrival, so what it counts is shuffled."""
    head, count = posterior.accumulated.statistics.head, posterior.plan.spec.document.fields.count
    return bool(head and count and head.rows.numbers[count].sum() == posterior.rows)


def _has_only_labels(posterior: Posterior) -> bool:
    spec = posterior.plan.spec
    is_weighted = spec.count and not _is_table_of_counts(posterior)
    return not is_weighted and all(o.is_categorical and not o.covariates for o in spec.observations)


def _shuffled(rows: Chunk) -> Chunk:
    """Sorted first, since a shuffle with a known seed could be undone."""
    names = [np.array([*own.names, ""])[own.codes] for own in rows.labels.values()]
    order = np.lexsort([*names, *rows.numbers.values()])
    return rows.take(np.random.default_rng(DEFAULT_SEED).permutation(order))


def _far_apart(posterior: Posterior, stops: list[int], size: float) -> list[int]:
    """Stops with many rows between them. None where one row may still stand out from those."""
    spec, statistics = posterior.plan.spec, posterior.accumulated.statistics
    is_grouped = any(o.parents or o.likelihood.name == "Words" for o in spec.observations)
    if is_grouped or spec.count or statistics.missing:
        return []
    kept = [0]
    for stop in stops:
        if kept[-1] + _FEWEST_ROWS_A_STEP <= stop <= size - _FEWEST_ROWS_A_STEP:
            kept.append(stop)
    return kept[1:]


def _stops(posterior: Posterior, size: float) -> list[int]:
    """Numbers of rows short of `size`."""
    count, by_quadrature = (
        _affordable_stops(posterior),
        posterior.solution.integrals > 0,
    )
    # A grid is at its largest for a posterior of one or two rows.
    first = max(1, size / (count + 1)) if by_quadrature else 1
    spacing = np.linspace if size <= EVENLY_UP_TO else np.geomspace
    return sorted({round(stop) for stop in spacing(first, size, count + 1)[:-1]} - {size})


def _dealt(rows: Chunk, count: str, totals: list[int]) -> tuple[Chunk, list[int]]:
    """A copy of the rows for each stop, whose counts bring the total to about that many."""
    counts = rows.numbers[count].astype(np.int64)
    shares = np.diff([0, *totals, counts.sum()]) / counts.sum()
    hands = np.random.default_rng(DEFAULT_SEED).multinomial(counts, shares).T
    copies = rows.take(np.tile(np.arange(rows.size), len(hands)))
    copies = replace(copies, numbers={**copies.numbers, count: hands.ravel().astype(float)})
    return copies, [rows.size * hand for hand in range(1, len(hands))]


def _affordable_stops(posterior: Posterior) -> int:
    """By the size of the model and not by the clock, so that a page can be reproduced."""
    solution = posterior.solution
    cells = sum(quantity.entries for quantity in solution.quantities)
    if solution.integrals:
        return _FEWEST_STOPS // solution.integrals if cells <= _MOST_CELLS_BY_QUADRATURE else 0
    lines = max(len(solution.components), len(posterior.plan.factors))
    affordable = min(_LINES_IN_ALL // lines, _CELLS_IN_ALL // cells)
    return int(np.clip(affordable, _FEWEST_STOPS, _MOST_STOPS))
