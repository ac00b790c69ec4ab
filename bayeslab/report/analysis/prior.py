"""The prior as a solution, and where the data conflicts with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslab.api.posterior import Posterior
from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.distributions.base import Distribution
from bayeslab.model.plan import Plan
from bayeslab.model.structure import cells_of
from bayeslab.reference.solution import Solution, solve
from bayeslab.report.analysis.entries import Entry
from bayeslab.report.analysis.memory import remembered
from bayeslab.spec.records import Parameter

CONFLICT_LEVEL = 0.01
"""About how often data drawn from the prior gets a warning, over all entries together."""

_LEAST_WEIGHT = 1e-3
_THIN = 2.0


@dataclass(frozen=True)
class Conflict:
    entry: Entry
    chance: float
    """Roughly, the prior's probability of data as far out as this."""


@remembered
def prior_of(posterior: Posterior) -> Solution | None:
    """The model before any rows. None if it is too vague for quadrature."""
    if not posterior.rows:
        return posterior.solution
    try:
        return solve(posterior.plan.on(posterior.accumulated.reducer.nothing))
    except BayeslabError:
        return None


@remembered
def conflicts(posterior: Posterior) -> list[Conflict]:
    """The entries whose prior made the data very unlikely, worst first."""
    plan = posterior.plan
    names = [name for p in plan.parameters if _takes_a_stand(plan, p) for name in p.names]
    if not (posterior.rows and names and (prior := prior_of(posterior))):
        return []
    chances = dict(_chances(prior, posterior.solution, names))
    tests = sum(map(len, chances.values()))
    found = [
        Conflict(Entry(plan.quantities[name], int(position)), float(own[position]))
        for name, own in chances.items()
        for position in np.flatnonzero(own * tests < CONFLICT_LEVEL)
    ]
    return sorted(found, key=lambda conflict: conflict.chance)


def _takes_a_stand(plan: Plan, parameter: Parameter) -> bool:
    """Not so a prior that is scaled to the data, learnt from it, or no firmer than a flat one."""
    prior = parameter.prior
    if parameter.scaled_to:
        return False
    if prior.parameters:
        return all(plan.spec.variables[name].discrete for name in prior.parameters)
    if prior.name in ("Beta", "Dirichlet"):
        return any((counts > 1).any() for counts in cells_of(plan, parameter).prior({}).values())
    return True


def _chances(prior: Solution, after: Solution, names: list[str]) -> Iterator[tuple[str, Floats]]:
    for name in names:
        before, now = prior.marginal(name), after.marginal(name)
        if after.plan.quantities[name].states:
            yield name, np.where(now.mean() > 0.5, before.mean(), 1.0)
        elif "absent" not in (before.cdf_cost, now.cdf_cost):
            yield name, _tail_chance(before, now, after.estimate("ml")[name].ravel())


def _tail_chance(prior: Distribution, posterior: Distribution, ml: Floats) -> Floats:
    """The prior predictive p-value of the ML estimate, in a Normal approximation.

    On the scale where the prior is a standard Normal, a Normal likelihood centred at x moves the
    mean to w x and the variance to 1 - w, and the data lies x sqrt(w) prior predictive sds out.
    Either moment gives w. Away from normality they differ, and the milder answer stands.
    """

    def score(x: Floats) -> Floats:
        below = prior.cdf(x)
        return np.asarray(np.where(below < 0.5, ndtri(below), -ndtri(prior.sf(x))))

    quantiles = posterior.ppf(ndtr(np.array([[-1.0], [0.0], [1.0]])))
    with np.errstate(invalid="ignore"):
        low, shift, high = score(quantiles)
        weight = np.fmax(1 - ((high - low) / 2) ** 2, _LEAST_WEIGHT)
        squared = np.where(np.isnan(ml), shift**2, np.fmin(shift**2 / weight, shift * score(ml)))
    is_thin = _is_thin(prior, np.where(np.isnan(ml), quantiles[1], ml), quantiles[1])
    return np.where(is_thin, 2 * ndtr(-np.sqrt(np.fmax(squared, 0))), 1.0)


def _is_thin(prior: Distribution, favoured: Floats, median: Floats) -> Bools:
    """Whether the prior's density is low where the data points, on its own scale and unbounded.

    A small tail is no surprise near 0 for a HalfNormal, nor anywhere for a Gamma(0.001, 0.001).
    """
    transform, typical = prior.range, prior.ppf(0.5)
    with np.errstate(all="ignore"):
        there, usual = (
            prior.logpdf(x) + transform.log_jacobian(transform.unconstrain(x))
            for x in (favoured, typical)
        )
    return np.asarray((prior.logpdf(median) <= prior.logpdf(typical)) & ~(there > usual - _THIN))
