"""Draws beside exact joint draws, as the tests of dependence take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Floats, Ints

PILOT = 1000
"""The exact draws that go to fitting, and not to testing."""

ADVICE = (
    "Check that the sampled model ties its parameters together as the spec does, that the method "
    "keeps their dependence (mean-field ADVI does not), and that each row is one joint draw."
)

_BLUR_IN_STEPS = 4
_FAR = 1e6


@dataclass(frozen=True)
class Cells:
    """Cells of parameters, a row each."""

    labels: Sequence[str]
    groups: Ints
    steps: Floats
    """The coarsest rounding step of each."""
    series: Floats
    """The draws: (cell, chain, draw)."""
    exact: Floats
    """Exact joint draws: (cell, draw), the first `PILOT` being the pilot."""


def blurred_and_standardised(cells: Cells, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """Both samples blurred until rounding cannot tell them apart, and those centred and scaled."""
    low, centre, high = np.quantile(cells.exact[:, :PILOT], [0.16, 0.5, 0.84], axis=1)[..., None]
    scale = (high - low) / 2
    # The floor keeps a regression on cells that sum to one from being singular.
    blur = np.maximum(_BLUR_IN_STEPS * cells.steps[:, None], 1e-5 * scale)
    scale = np.maximum(scale, blur)

    def of(series: Floats, exact: Floats) -> Cells:
        return replace(cells, series=series.reshape(cells.series.shape), exact=exact)

    with np.errstate(over="ignore"):
        blurred = [
            rows + blur * (4 * rng.random(rows.shape, dtype=np.float32) - 2)
            for rows in (cells.series.reshape(len(centre), -1), cells.exact)
        ]
        return of(*blurred), of(*(np.clip((x - centre) / scale, -_FAR, _FAR) for x in blurred))


def squash(x: Floats) -> Floats:
    """Like a normal score in the bulk, but bounded, so that no moment need exist."""
    x = x.astype(np.float32)
    return x / np.sqrt(3 + x * x)
