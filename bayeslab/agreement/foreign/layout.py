"""Telling (chain, draw) from (draw, chain)."""

from collections.abc import Iterable

import numpy as np

from bayeslab.agreement.diagnostics import FEWEST_DRAWS
from bayeslab.common.arrays import Array
from bayeslab.common.errors import DataError

_MANY_CHAINS = 32
_CELLS = 8
_STANDARD_ERRORS = 6


def require_chains_first(arrays: Iterable[Array], origin: str) -> None:
    """Refuse arrays (chain, draw, ...) whose many "chains" are the steps of a few."""
    for values in arrays:
        chains, length = values.shape[:2]
        if chains > _MANY_CHAINS and (length < 2 * FEWEST_DRAWS or _follow_each_other(values)):
            raise DataError(
                f"In {origin}, there are {chains:,} chains of {length:,} draws, which look like "
                f"{length:,} chains of {chains:,}. Arrays have the shape (chain, draw, ...): for "
                "emcee's (step, walker, ...) and the like, give draws.swapaxes(0, 1)."
            )


def _follow_each_other(values: Array) -> bool:
    """Whether each chain rises and falls with the one before, as independent chains never do."""
    cells = values.reshape(*values.shape[:2], -1)[..., :_CELLS]
    moves = 1.0 * (cells[:, 1:] > cells[:, :-1]) - (cells[:, 1:] < cells[:, :-1])
    moves -= moves.mean(axis=0)
    alike = (moves[1:] * moves[:-1]).mean(axis=(1, 2))
    return bool(alike.mean() > _STANDARD_ERRORS * alike.std() / np.sqrt(len(alike)))
