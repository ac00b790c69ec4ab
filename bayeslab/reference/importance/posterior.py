"""The posterior of a component whose nodes are weighted draws of all its variables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.transforms import Transform
from bayeslab.model.structure import Component
from bayeslab.reference.collapsed import BlockPosterior, Density, evaluate
from bayeslab.reference.component import (
    IMPORTANCE,
    ComponentPosterior,
    Estimator,
    impossible,
    improper,
    require_valid_arguments,
)
from bayeslab.reference.enumeration import discrete_nodes
from bayeslab.reference.importance.groups import group_effects
from bayeslab.reference.importance.integrator import Goal, find_modes, integrate
from bayeslab.reference.importance.latent import latent_field
from bayeslab.reference.importance.many_rows import hierarchy_modes, only_mode, without_blocks
from bayeslab.reference.importance.marginal import Sampled, SampledChances
from bayeslab.reference.importance.near_normal import near_normal_sample, nearby_maximum
from bayeslab.reference.importance.sample import Sample, systematic_picks
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import Mode
from bayeslab.reference.optimum import maxima
from bayeslab.reference.tails import TYPICAL_DRAWS, Tails, has_moment

_FEW = 12
_MOST_COORDINATES = 250
_POINTS_FOR_MANY_ROWS = 1 << 15


@dataclass(frozen=True)
class ImportancePosterior(ComponentPosterior):
    """The nodes hold the blocks' variables too: each point of `sample` gives a few in a row."""

    target: ComponentTarget
    sample: Sample
    has_moments: Mapping[str, tuple[Bools, Bools]]
    mode: Mode | None = None
    """Where the posterior is nearly Normal."""
    _estimates: dict[Estimator, Values] = field(default_factory=dict, init=False, repr=False)

    method = IMPORTANCE

    @property
    def integrals(self) -> int:
        return 1

    @property
    def log_evidence_error(self) -> float:
        return self.sample.weights.log_evidence_error

    @property
    def effective_size(self) -> float:
        return self.sample.weights.ess

    @cached_property
    def blocks(self) -> list[BlockPosterior]:
        return []

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        given, weights = self.sample.given, self.sample.weights
        found: dict[str, Distribution] = {
            name: SampledChances(*weights.chance(chances))
            for name, chances in given.chances.items()
        }
        supports = {
            name: support
            for parameter in (cells.parameter for cells in self.component.members)
            for name, support in zip(
                parameter.names, parameter.prior.definition.supports, strict=True
            )
        }
        for name, moments in self.sample.moments.items():
            draws = given.draws[name].reshape(*given.draws[name].shape[:2], -1)
            trusted = moments.trusted(*self.has_moments[name])
            found[name] = Sampled(draws, weights, trusted, Transform(*supports[name].bounds))
        return found

    def draw(self, size: int, rng: np.random.Generator) -> Values:
        picks = systematic_picks(self.weights, size, rng)
        return {name: value[picks] for name, value in self.nodes.items()}

    def estimate(self, estimator: Estimator) -> Values:
        if estimator not in self._estimates:
            self._estimates[estimator] = super().estimate(estimator)
        return self._estimates[estimator]

    def _maxima(self, density: Density) -> Values | None:
        def objective(points: Floats) -> Floats:
            return evaluate(density, self.component, self.target.values_at(points))

        if self.mode and (point := nearby_maximum(objective, self.mode)) is not None:
            return self.target.values_at(point[None])
        return maxima(self, density, ComponentTarget(self.component).hints)


def by_importance_sampling(
    component: Component, precision: float, rng: np.random.Generator
) -> ImportancePosterior:
    """Return the posterior by the first method that gives a sample which can be trusted."""
    posterior = _near_normal(component, precision, rng) or _by_any_target(component, precision, rng)
    if component.is_on_workers:
        # Found now, so that a summary needs no cluster.
        posterior.estimate("ml"), posterior.estimate("map")
    return posterior


def _near_normal(
    component: Component, precision: float, rng: np.random.Generator
) -> ImportancePosterior | None:
    """Return the posterior if its rows are many, and have made it nearly Normal."""
    target = ComponentTarget(plain := without_blocks(component))
    if (
        not any(factor.table.is_long for factor in plain.factors)
        or any(cells.parameter.first.discrete for cells in plain.outer)
        or target.dim > limits.VALUES_OF_MANY_ROWS
        or (_has_hierarchy(plain) and not plain.is_huge)
    ):
        return None
    modes = hierarchy_modes(target) if _has_hierarchy(plain) else []
    mode = modes[0] if modes else only_mode(target, rng)
    if not (mode and (sample := near_normal_sample(target, mode, precision, rng))):
        return None
    return _posterior(plain, target, sample, _existing_moments(plain, sample, rng), mode)


def _by_any_target(
    component: Component, precision: float, rng: np.random.Generator
) -> ImportancePosterior:
    if component.is_on_workers and (names := component.unnormalised):
        raise UnsolvableError(
            f"{component.members[0].parameter.prior.where}: the posterior of {listing(names)} is "
            "far from Normal, and rows on Dask workers cannot show that it is proper. Give proper "
            "priors and no potential, or fit without Dask."
        )
    reason = f"more than {_MOST_COORDINATES} continuous values depend on each other"
    is_tried = False
    for target in _targets(component):
        try:
            return _sampled(component, target, precision, rng)
        except UnsolvableError as error:
            reason, is_tried = str(error), True
    outer = {name for cells in component.continuous_outer for name in cells.parameter.names}
    if is_tried and (flat := outer.intersection(component.unnormalised)):
        raise improper(component, flat, f"so it must be presumed, since {reason}")
    parameters = [cells.parameter for cells in component.continuous_outer]
    keys = listing(parameter.key for parameter in parameters)
    raise UnsolvableError(
        f"{parameters[0].prior.where}: no reference posterior of {keys} "
        f"can be trusted, since {reason}. Tighter priors may mend it."
    )


def _targets(component: Component) -> Iterator[ComponentTarget]:
    """Yield the ways to split a component into points and effects, the likeliest to serve first."""
    plain = ComponentTarget.of(component)
    if component.is_huge:
        return iter([plain])
    groups, latent = group_effects(component), latent_field(component)
    is_plain = not _has_hierarchy(plain.component) and (
        plain.dim <= _FEW or all(c.size == 1 for c in component.continuous_outer)
    )
    split = [ComponentTarget.of(component, effects) for effects in (groups, latent) if effects]
    # Quadrature has almost no error of its own, but its cost grows as a power of a group's width.
    # A few groups leave the shared terms in a funnel with their scale, which a field takes in.
    if groups and (
        groups.width > 1
        or groups.size <= _FEW
        or _has_hierarchy(split[0].component)
        or split[0].dim > _MOST_COORDINATES // 5
    ):
        split.reverse()
    ordered = [plain, *split] if is_plain else [*split, plain]
    return (target for target in ordered if target.dim <= _MOST_COORDINATES)


def _has_hierarchy(component: Component) -> bool:
    """Return whether an outer parameter scales several others, by their prior or as a factor."""
    continuous = {name for cells in component.continuous_outer for name in cells.parameter.names}
    return any(
        cells.size > 1
        and (component.is_non_centred(cells) or continuous & set(cells.parameter.prior.parameters))
        for cells in component.continuous_outer
    )


def _sampled(
    component: Component, target: ComponentTarget, precision: float, rng: np.random.Generator
) -> ImportancePosterior:
    target = target.started_at(np.zeros(target.dim))
    modes = hierarchy_modes(target) if component.is_huge and _has_hierarchy(component) else []
    modes = modes or find_modes(
        target, rng, is_thorough=not target.effects, is_curve=target.has_curve
    )
    if not modes:
        if target.effects:
            raise UnsolvableError("no search found any density")
        raise impossible(component)
    if target.effects:
        target = target.started_at(modes[0].point)
    existence: dict[str, tuple[Bools, Bools]] = {}

    def has_moments(sample: Sample) -> Mapping[str, tuple[Bools, Bools]]:
        """Return which moments exist. The first sample gives the rays their start."""
        if not existence:
            existence.update(_existing_moments(component, sample, rng))
        return existence

    goal = Goal(precision, has_moments, target.has_mixture)
    if component.is_huge:
        goal = replace(goal, least_budget=_POINTS_FOR_MANY_ROWS)
    sample = integrate(target, modes, goal, rng)
    if target.has_unresolved_scale(sample.points, sample.weights.normalised):
        raise UnsolvableError("a scale of its groups spreads over too many orders of magnitude")
    return _posterior(component, target, sample, existence)


def _existing_moments(
    component: Component, sample: Sample, rng: np.random.Generator
) -> dict[str, tuple[Bools, Bools]]:
    """Return whether each entry of each continuous variable has a mean, and an sd."""
    picks = rng.choice(len(sample.points), TYPICAL_DRAWS, p=sample.weights.normalised)
    tails = Tails(component, {name: value[picks, 0] for name, value in sample.given.draws.items()})
    continuous = (c.parameter for c in component.members if not c.parameter.first.discrete)
    orders = {name: tails.orders_of(name) for parameter in continuous for name in parameter.names}
    return {name: (has_moment(each, 1), has_moment(each, 2)) for name, each in orders.items()}


def _posterior(
    component: Component,
    target: ComponentTarget,
    sample: Sample,
    existence: Mapping[str, tuple[Bools, Bools]],
    mode: Mode | None = None,
) -> ImportancePosterior:
    weights = sample.weights.normalised
    held, draws = np.flatnonzero(weights), sample.given.draws
    count = max(value.shape[1] for value in draws.values())
    nodes = {
        name: np.broadcast_to(value[held], (len(held), count, *value.shape[2:])).reshape(
            -1, *value.shape[2:]
        )
        for name, value in draws.items()
    }
    require_valid_arguments(
        component, {name: value[weights.argmax(), :1] for name, value in draws.items()}
    )
    states, evidence = discrete_nodes(component)[0], sample.weights.log_evidence
    return ImportancePosterior(
        component,
        nodes,
        weights[held].repeat(count) / count,
        evidence,
        states,
        target,
        sample,
        existence,
        mode,
    )
