"""The posterior of a model that is known only by its log density."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.common.errors import UnsolvableError
from bayeslab.common.quantities import Quantity
from bayeslab.common.settings import Accuracy
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.component import IMPORTANCE, Estimator
from bayeslab.reference.importance.integrator import ACCEPTED_PRECISION, Goal, find_modes, integrate
from bayeslab.reference.importance.marginal import Sampled, SampledChances
from bayeslab.reference.importance.opaque import OpaqueDensity, OpaqueTarget
from bayeslab.reference.importance.sample import Moments, Sample, systematic_picks
from bayeslab.reference.tails import has_moment


@dataclass(frozen=True)
class OpaqueSolution:
    """Weighted draws of every quantity. The methods are those of `Solution`."""

    density: OpaqueDensity
    weighted: Sample
    orders: Mapping[str, Floats]
    """From which each entry's moments are infinite."""
    accuracy: Accuracy
    summaries: dict[tuple[str, float], Mapping[str, Floats]] = field(default_factory=dict)

    @property
    def quantities(self) -> Sequence[Quantity]:
        return self.density.quantities

    @property
    def log_evidence(self) -> float | None:
        return self.weighted.weights.log_evidence if self.density.is_normalised else None

    @property
    def log_evidence_mcse(self) -> float | None:
        return self.weighted.weights.log_evidence_error if self.density.is_normalised else None

    def method(self, name: str) -> str:
        return IMPORTANCE

    def effective_size(self, name: str) -> float:
        return self.weighted.weights.ess

    def dependence(self, name: str) -> Ints:
        return np.zeros(self.weighted.given.draws[name][0].size, np.intp)

    def estimate(self, estimator: Estimator) -> Values:
        """Return NaN throughout: with no structure, nothing shows that a maximum is the highest."""
        return {quantity.name: np.full(quantity.shape, np.nan) for quantity in self.quantities}

    def marginal(self, name: str) -> Distribution:
        return self._marginals[name]

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        given, weights = self.weighted.given, self.weighted.weights
        found: dict[str, Distribution] = {
            name: SampledChances(*weights.chance(each)) for name, each in given.chances.items()
        }
        for name, estimated in self.weighted.moments.items():
            moments = _if_precise(estimated, self.accuracy)
            draws = given.draws[name].reshape(len(weights.log_ratios), 1, -1)
            if (is_fixed := _is_constant(moments)).any():
                draws = np.where(is_fixed, draws[weights.normalised.argmax()], draws)
                spreads = (np.where(is_fixed, 0, each) for each in moments[1:4])
                trust = (each | is_fixed for each in moments[4:])
                moments = Moments._make(
                    [np.where(is_fixed, draws[0, 0], moments.mean), *spreads, *trust]
                )
            trusted = moments.trusted(*(has_moment(self.orders[name], order) for order in (1, 2)))
            support = Transform(*self.density.bounds.get(name, ()))
            found[name] = Sampled(draws, weights, trusted, support)
        return found

    def sample(self, size: int, rng: np.random.Generator, names: Sequence[str]) -> Values:
        picks = systematic_picks(self.weighted.weights.normalised, size, rng)
        return {name: self.weighted.given.draws[name][picks, 0] for name in names}

    @np.errstate(all="ignore")
    def log_density(self, values: Values) -> Floats:
        positions = self.density.unconstrain(values)
        logp = self.density.logp(positions) - self.density.constrain(positions)[1]
        return np.where(np.isnan(logp), -np.inf, logp)

    def derive(self, values: Values) -> Values:
        size = max(map(len, values.values()))
        others = self.sample(size, np.random.default_rng(0), [q.name for q in self.quantities])
        found, _ = self.density.constrain(self.density.unconstrain(others | values))
        derived = (quantity.name for quantity in self.quantities if quantity.derived)
        return {name: found[name] for name in derived if {*self.density.parents(name)} <= {*values}}


def solve_opaque(densities: Iterable[OpaqueDensity], accuracy: Accuracy) -> OpaqueSolution:
    """Return the posterior by the first form of a density whose sample can be trusted."""
    reason = ""
    for density in densities:
        try:
            return _solved(density, accuracy)
        except UnsolvableError as error:
            reason = reason or str(error)
        except np.linalg.LinAlgError:
            reason = reason or "its curvature is beyond the range of floating point"
    raise UnsolvableError(f"no reference posterior can be trusted, since {reason}.")


@np.errstate(all="ignore")
def _solved(density: OpaqueDensity, accuracy: Accuracy) -> OpaqueSolution:
    rng = np.random.default_rng([accuracy.seed, *b"reference"])
    target = OpaqueTarget.of(density, rng)
    if not (modes := find_modes(target, rng)):
        raise UnsolvableError("no search found any density")
    orders = target.tail_orders(modes[0].point, modes[0].sds)
    derived = {quantity.name for quantity in density.quantities if quantity.derived}

    def has_moments(sample: Sample) -> dict[str, tuple[Bools, Bools]]:
        """A derived moment that is out of reach is left out, and never costs the reference."""
        wanted = {}
        for name, moments in sample.moments.items():
            mean, sd = (has_moment(orders[name], k) & ~_is_constant(moments) for k in (1, 2))
            if name in derived:
                own = _if_precise(moments, accuracy)
                mean, sd = mean & own.is_mean_sound, sd & own.is_sd_sound
            wanted[name] = mean, sd
        return wanted

    goal = Goal(accuracy.precision, has_moments, density.has_mixture, density.has_log_gaps)
    sample = integrate(target, modes, goal, rng)
    return OpaqueSolution(density, sample, orders, accuracy)


def _is_constant(moments: Moments) -> Bools:
    """Return whether each entry varies by rounding alone, as the diagonal of a correlation does."""
    return np.asarray(moments.sd <= 1e-13 * np.abs(moments.mean))


def _if_precise(moments: Moments, accuracy: Accuracy) -> Moments:
    """Return the same, unsound for each entry whose mean has a larger error than is ever given."""
    is_rough = moments.mean_error > max(ACCEPTED_PRECISION, accuracy.precision) * moments.sd
    return moments._replace(
        is_mean_sound=moments.is_mean_sound & ~is_rough, is_sd_sound=moments.is_sd_sound & ~is_rough
    )
