"""Synthetic chains, right or with one known fault."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import signal, special

from bayeslab.agreement import Draws, Reference
from bayeslab.common.arrays import Floats, Values

type Chains = Callable[[int], Draws]
"""From a seed."""
type Fault = Callable[[Floats, np.random.Generator], None]
"""Changes normal scores of shape (chain, draw, entry) in place."""

_GRID = np.linspace(-7, 7, 1401)


def autoregressive(
    reference: Reference, length: int, rho: float, fault: Fault | None = None
) -> Chains:
    """Independent entries whose normal scores are AR(1). ESS = N (1 - rho) / (1 + rho)."""
    return partial(_from_normal_scores(reference, length, rho), fault=fault)


def _from_normal_scores(
    reference: Reference, length: int, rho: float
) -> Callable[[int, Fault | None], Draws]:
    quantities = [q for q in reference.quantities if q.states is None]
    tables = [reference.marginal(q.name).ppf(special.ndtr(_GRID)[:, None]) for q in quantities]
    quantiles = np.hstack(tables)
    columns = np.arange(quantiles.shape[1])

    def chains(seed: int, fault: Fault | None) -> Draws:
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(4, length, len(columns)))
        noise[:, 1:] *= np.sqrt(1 - rho**2)
        z = signal.lfilter([1], [1, -rho], noise, axis=1)
        if fault:
            fault(z, rng)
        share, knot = np.modf((np.clip(z, -6.9, 6.9) - _GRID[0]) / (_GRID[1] - _GRID[0]))
        knot = knot.astype(int)
        x = (1 - share) * quantiles[knot, columns] + share * quantiles[knot + 1, columns]
        parts = np.split(x, np.cumsum([q.entries for q in quantities])[:-1], axis=2)
        pairs = zip(quantities, parts, strict=True)
        return Draws({q.name: part.reshape(4, length, *q.shape) for q, part in pairs})

    return chains


def sticky(reference: Reference, length: int, stay: float) -> Chains:
    """Exact joint draws, each repeated with probability `stay`. ESS = N (1 - stay) / (1 + stay)."""
    names = [q.name for q in reference.quantities if not q.derived]
    return repeated(lambda size, rng: reference.sample(size, rng, names), length, stay)


def repeated(
    draw: Callable[[int, np.random.Generator], Values], length: int, stay: float
) -> Chains:
    """Independent draws, each repeated with probability `stay`."""

    def chains(seed: int) -> Draws:
        rng = np.random.default_rng(seed)
        moves = rng.random((4, length)) >= stay
        moves[:, 0] = True
        index = moves.cumsum().reshape(moves.shape) - 1
        return Draws({name: x[index] for name, x in draw(int(moves.sum()), rng).items()})

    return chains


def spoilt(right: Chains, name: str, fault: Fault) -> Chains:
    """The chains with a fault in the standardised draws of one quantity."""

    def chains(seed: int) -> Draws:
        draws = right(seed)
        x = draws.values[name]
        mean, sd = x.mean(axis=(0, 1)), x.std(axis=(0, 1))
        z = (x - mean) / sd
        fault(z, np.random.default_rng([seed, 4]))
        return Draws(draws.values | {name: mean + sd * z})

    return chains


def weighted(reference: Reference, length: int, width: float, fault: Fault | None = None) -> Chains:
    """Importance draws of independent entries, whose proposal has normal scores of this sd.

    A fault moves the draws and leaves their weights.
    """

    def chains(seed: int) -> Draws:
        log_weights = np.empty((4, length))

        def propose(z: Floats, rng: np.random.Generator) -> None:
            log_weights[:] = (1 - width**2) * np.square(z).sum(axis=2) / 2
            z *= width
            if fault:
                fault(z, rng)

        return replace(proposals(seed, propose), log_weights=log_weights)

    proposals = _from_normal_scores(reference, length, 0)
    return chains


def tilted(reference: Reference, length: int) -> Chains:
    """Exact joint draws with lognormal weights that say nothing of them. ESS = N / e."""
    independent = sticky(reference, length, 0)

    def chains(seed: int) -> Draws:
        log_weights = np.random.default_rng([seed, 1]).normal(size=(4, length))
        return replace(independent(seed), log_weights=log_weights)

    return chains


def resampled(importance: Chains) -> Chains:
    """Weighted draws picked with replacement, so that copies lie anywhere in any chain."""

    def chains(seed: int) -> Draws:
        pool, rng = importance(seed), np.random.default_rng([seed, 2])
        picked = rng.choice(pool.weights.size, pool.shape, p=pool.weights.ravel())
        index = np.unravel_index(picked, pool.shape)
        return Draws({name: value[index] for name, value in pool.values.items()})

    return chains


def shuffled_neck(right: Chains) -> Chains:
    """Eight schools, with the lowest tenth of tau dealt to other draws of that tenth."""

    def chains(seed: int) -> Draws:
        draws = right(seed)
        tau = draws.values["tau"]
        neck = tau < np.quantile(tau, 0.1)
        tau[neck] = np.random.default_rng([seed, 3]).permutation(tau[neck])
        return draws

    return chains


def shift(z: Floats, rng: np.random.Generator) -> None:
    z[..., 0] += rng.choice([-0.2, 0.2])


def spread(z: Floats, rng: np.random.Generator) -> None:
    z[..., 0] *= rng.choice([0.8, 1.2])


def outliers(z: Floats, rng: np.random.Generator) -> None:
    wild = rng.random(z.shape[:2]) < 0.005
    z[wild, 0] = rng.choice([-6, 6], wild.sum())


def stretched_tail(z: Floats, rng: np.random.Generator) -> None:
    """The top 3% lie twice as far beyond its start."""
    z[..., 0] += np.maximum(z[..., 0] - special.ndtri(0.97), 0)


def missed_mode(z: Floats, rng: np.random.Generator) -> None:
    """The last entry is the bimodal one."""
    z[..., -1] = special.ndtri(0.9 * special.ndtr(z[..., -1]))


def correlation(z: Floats, rng: np.random.Generator) -> None:
    z[..., 1] = 0.3 * z[..., 0] + np.sqrt(1 - 0.3**2) * z[..., 1]
