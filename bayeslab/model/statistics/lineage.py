"""Tells whether some statistics are the same as others, or grew from them."""

import hashlib
import json
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.model.statistics.record import Statistics, without_rows
from bayeslab.spec.records import Spec

_ROUNDING = 1e-10


def descended(spec: Spec, earlier: Statistics, grown: Statistics) -> Statistics:
    """Return `grown`, with `earlier` among their ancestors."""
    return replace(
        grown,
        ancestors=(*earlier.ancestors, digest(spec, earlier)),
        saved_ancestors=earlier.saved_ancestors,
    )


def digest(spec: Spec, statistics: Statistics) -> str:
    """Return a short hash that saving and loading leave as it is."""
    names, numbers = _flattened(spec, statistics)
    return hashlib.sha256(names.encode() + numbers.tobytes()).hexdigest()[:16]


def are_same(spec: Spec, statistics: Statistics, other_spec: Spec, other: Statistics) -> bool:
    """Return whether two sets of statistics differ by no more than rounding."""
    names, numbers = _flattened(spec, statistics)
    other_names, other_numbers = _flattened(other_spec, other)
    return (
        (statistics.rows, names, numbers.shape) == (other.rows, other_names, other_numbers.shape)
    ) and np.allclose(numbers, other_numbers, rtol=_ROUNDING, atol=0)


def _flattened(spec: Spec, statistics: Statistics) -> tuple[str, Floats]:
    """Return every name and label as one text, and every number as one vector."""
    statistics = without_rows(spec, statistics)
    names, numbers = [], [np.ravel(statistics.rows)]
    for key, table in sorted(statistics.tables.items()):
        columns = [*table.codes.items(), *table.numbers.items(), *table.sums.items()]
        columns += vars(table.moments).items() if table.moments else ()
        columns += [] if table.maximum is None else [("maximum", table.maximum)]
        names += [key, *(name for name, _ in columns)]
        numbers += [np.ravel(table.constant), *(values.ravel() for _, values in columns)]
    return json.dumps([names, sorted(statistics.labels.items())]), np.concatenate(numbers) + 0.0
