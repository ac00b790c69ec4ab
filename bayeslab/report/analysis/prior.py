"""The prior as a solution, and where the data conflicts with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.distributions.base import Distribution
from bayeslab.model.plan import Plan
from bayeslab.model.structure import cells_of
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.entries import Entry
from bayeslab.report.analysis.memoising import memoised
from bayeslab.spec.records import Parameter
from bayeslab.workflow.results import Fit
from bayeslab.workflow.simulation import solve_prior

CONFLICT_LEVEL = 0.01
"""About how often data drawn from the prior gets a warning, over all entries together."""

_LEAST_WEIGHT = 1e-3
_THIN = 2.0


@dataclass(frozen=True)
class Conflict:
    entry: Entry
    chance: float
    """Roughly, the prior's probability of data as far out as this."""


@memoised
def prior_of(fit: Fit) -> Solution | None:
    """Return the model before any rows. None if it is not normalised, or too vague to solve."""
    if not fit.rows:
        return fit.solution
    try:
        return solve_prior(fit.accumulated)
    except BayeslabError:
        return None


@memoised
def conflicts(fit: Fit) -> list[Conflict]:
    """Return the entries whose prior made the data very unlikely, worst first."""
    plan = fit.plan
    names = [name for p in plan.parameters if _is_informative(plan, p) for name in p.names]
    if not (fit.rows and names and (prior := prior_of(fit))):
        return []
    chances = dict(_chances(prior, fit.solution, names))
    tests = sum(map(len, chances.values()))
    found = [
        Conflict(Entry(plan.quantities[name], int(position)), float(own[position]))
        for name, own in chances.items()
        for position in np.flatnonzero(own * tests < CONFLICT_LEVEL)
    ]
    return sorted(found, key=lambda conflict: conflict.chance)


def _is_informative(plan: Plan, parameter: Parameter) -> bool:
    """Return whether a prior is firmer than a flat one, and not estimated from the data."""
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
        elif before.cdf_cost != "absent" and (now.cdf_cost != "absent" or now.mcse is not None):
            yield name, _tail_chance(before, now, after.estimate("ml")[name].ravel())


def _tail_chance(prior: Distribution, after: Distribution, ml: Floats) -> Floats:
    """Return the prior predictive p-value of each ML estimate, in a Normal approximation.

    On the scale where the prior is a standard Normal, a Normal likelihood centred at x moves the
    mean to w x and the variance to 1 - w, and the data lies x sqrt(w) prior predictive sds out.
    Either moment gives w. Away from normality they differ, and the milder answer stands.
    """

    def score(x: Floats) -> Floats:
        below = prior.cdf(x)
        return np.asarray(np.where(below < 0.5, ndtri(below), -ndtri(prior.sf(x))))

    quantiles = after.ppf(ndtr(np.array([[-1.0], [0.0], [1.0]])))
    with np.errstate(invalid="ignore"):
        low, shift, high = score(quantiles)
        weight = np.fmax(1 - ((high - low) / 2) ** 2, _LEAST_WEIGHT)
        squared = np.where(np.isnan(ml), shift**2, np.fmin(shift**2 / weight, shift * score(ml)))
    is_thin = _is_thin(prior, np.where(np.isnan(ml), quantiles[1], ml), quantiles[1])
    return np.where(is_thin, 2 * ndtr(-np.sqrt(np.fmax(squared, 0))), 1.0)


def _is_thin(prior: Distribution, favoured: Floats, median: Floats) -> Bools:
    """Return whether the prior density, constrained and not, is low where the data points.

    A small tail is no surprise near 0 for a HalfNormal, nor anywhere for a Gamma(0.001, 0.001).
    """
    transform, typical = prior.range, prior.ppf(0.5)
    with np.errstate(all="ignore"):
        there, usual = (
            prior.logpdf(x) + transform.log_jacobian(transform.unconstrain(x))
            for x in (favoured, typical)
        )
    return np.asarray((prior.logpdf(median) <= prior.logpdf(typical)) & ~(there > usual - _THIN))
