"""An ordered prior: that of independent entries, given that they increase along the last axis."""

import math

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import SpecError
from bayeslab.distributions.base import Distribution
from bayeslab.model.roles import ParameterCells
from bayeslab.spec.expression import columns_in, dims_in

_LEVELS = special.ndtr(np.linspace(-9, 0, 2000))[:, None]
_LEAST_CHANCE = 1e-9


def log_order_term(cells: ParameterCells) -> float:
    """Return minus the log of the chance that independent entries would be in order."""
    *others, length = cells.shape()
    if _are_alike(cells):
        return math.prod(others) * math.lgamma(length + 1)
    return -sum(math.log(chances[-1, -1]) for _, chances in _tables(cells))


def ordered_draws(cells: ParameterCells, arguments: Values, rng: np.random.Generator) -> Floats:
    """Return a draw for each of a batch of arguments: shape (batch, *cells.shape())."""
    independent: Distribution = cells.parameter.prior.definition(arguments)
    drawn = independent.draw(rng).reshape(-1, *cells.shape())
    if _are_alike(cells):
        return np.sort(drawn)
    vectors = drawn.reshape(len(drawn), -1, drawn.shape[-1]).copy()
    for place, (grid, chances) in enumerate(_tables(cells)):
        above = np.full(len(drawn), grid[-1])
        for entry, chance in reversed(list(enumerate(chances))):
            levels = rng.random(len(drawn)) * np.interp(above, grid, chance)
            above = vectors[:, place, entry] = np.interp(levels, chance, grid)
    return vectors.reshape(drawn.shape)


def _are_alike(cells: ParameterCells) -> bool:
    """Return whether the entries share one prior, so that every order is as likely."""
    given = cells.parameter.prior.arguments.values()
    return cells.parameter.first.dims[-1] not in dims_in(*given) and not columns_in(*given)


def _tables(cells: ParameterCells) -> list[tuple[Floats, Floats]]:
    """Return `_chances_in_order` for each vector of a prior with no unknown argument."""
    prior, kept = cells.parameter.prior, vars(cells)
    if "order_tables" not in kept:
        every = prior.definition(cells.prior({})).select(np.ravel)
        vectors = np.arange(every.shape[0]).reshape(-1, cells.shape()[-1])
        tables = [_chances_in_order(every.take(entries)) for entries in vectors]
        if not min(chances[-1, -1] for _, chances in tables) > _LEAST_CHANCE:
            raise SpecError(
                f"{prior.where}: {prior.text} all but rules out entries that increase. "
                "List their priors from the least to the greatest."
            )
        kept["order_tables"] = tables
    return list(kept["order_tables"])


def _chances_in_order(entries: Distribution) -> tuple[Floats, Floats]:
    """Return a grid, and the chance that the first k entries increase and end below each point.

    The shapes are (points,) and (entries, points).
    """
    grid = np.unique([entries.ppf(_LEVELS), entries.isf(_LEVELS)])
    grid = grid[np.isfinite(grid)]
    chances = [np.ones(len(grid))]
    for masses in np.diff(entries.cdf(grid[:, None]).T):
        chances.append(np.append(0, np.cumsum(masses * (chances[-1][1:] + chances[-1][:-1]) / 2)))
    return grid, np.array(chances[1:])
