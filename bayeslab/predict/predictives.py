"""The distribution of one observation in new rows, under full Bayes or at the ML or MAP values.

This is the only module of the package that looks inside a solution's components.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, cast

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.mixtures import ZeroInflated
from bayeslab.distributions.survival import log_survival
from bayeslab.distributions.vectors import Elliptical, Predictive, Tallies
from bayeslab.model.factor import whitening
from bayeslab.model.statistics.forms import Form, parts_of
from bayeslab.model.statistics.reduction import items_of
from bayeslab.predict.thinning import FEW_NODES, MANY_NODES, thinned
from bayeslab.reference.component import IMPORTANCE, ComponentPosterior
from bayeslab.reference.solution import Solution
from bayeslab.reference.tails import has_moment
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Observation

type Method = Literal["bayes", "map", "ml"]
METHODS: tuple[Method, ...] = ("bayes", "map", "ml")
_MOST_RESOLVING = 50_000


@dataclass(frozen=True)
class NodeMixture:
    """The predictive of some rows, as a mixture over weighted nodes: a batch (nodes, rows)."""

    rows: Ints
    distribution: Predictive
    weights: Floats
    boundary_mass: Floats | None = None


@dataclass(frozen=True)
class ObservationPredictive:
    solution: Solution
    observation: Observation
    method: Method
    refined: Sequence[ComponentPosterior] = ()
    """The components on closer nodes, if some rows need them."""

    @cached_property
    def _components(self) -> Sequence[ComponentPosterior]:
        used = self.observation.likelihood.parameters
        owners = self.solution.owners[used[0]] if used else []
        return self.refined or [
            self._thinned(s, MANY_NODES) if s.method == IMPORTANCE else s for s in owners
        ]

    def _thinned(self, solved: ComponentPosterior, least: int) -> ComponentPosterior:
        used = self.observation.likelihood.parameters
        nodes, weights = thinned(solved.nodes, solved.weights, used, least)
        return replace(solved, nodes=nodes, weights=weights)

    def resolving(self, scope: Scope) -> "ObservationPredictive":
        """Return the same on nodes so close that no row's distribution function has stairs."""
        if not self.observation.is_number:
            return self

        def refine(place: int, solved: ComponentPosterior) -> ComponentPosterior:
            def given(nodes: Values) -> list[Distribution]:
                at = replace(solved, nodes=nodes)
                return [cast(Distribution, self._bayes(at, scope.take(rows).given(nodes)))]

            if not len(rows := _rows_of(solved, scope)):
                return solved
            if solved.method == IMPORTANCE and _is_wide(given(solved.nodes)[0], solved.weights):
                return self._few_nodes[place]
            return solved.resolving(given, _MOST_RESOLVING)

        return replace(self, refined=[refine(*each) for each in enumerate(self._components)])

    @cached_property
    def _few_nodes(self) -> list[ComponentPosterior]:
        return [self._thinned(solved, FEW_NODES) for solved in self._components]

    @property
    def is_integrated(self) -> bool:
        """Whether the nodes stand for continuous parameters."""
        return self.method == "bayes" and any(solved.integrals for solved in self._components)

    def has_moments(self, scope: Scope) -> Bools:
        """Return whether the tails allow each row a mean and a variance: shape (2, rows)."""
        likelihood = self.observation.likelihood
        if not self.observation.is_number:
            return np.ones((2, *scope.shape), dtype=bool)

        def log_norm(order: int, values: Values) -> Floats:
            distribution = cast(Distribution, likelihood_at(self.observation, scope.given(values)))
            return distribution.log_norm(order)

        tails = self.solution.tails(likelihood.parameters)
        return np.array([has_moment(tails.orders(partial(log_norm, k)), k) for k in (1, 2)])

    @property
    def nodes(self) -> int:
        if self.method != "bayes":
            return 1
        return max((len(component.weights) for component in self._components), default=1)

    @property
    def is_single(self) -> bool:
        """Whether one distribution serves all rows, with no mixture."""
        return self.nodes == 1 and len(self._components) <= 1

    def mixtures(self, scope: Scope) -> Iterator[NodeMixture]:
        """Yield a mixture for each component's rows. The scope has one axis, and all parents."""
        every = np.arange(scope.shape[0])
        if self.method != "bayes" or not self._components:
            plugged_in = likelihood_at(self.observation, scope.given(self._estimates))
            yield NodeMixture(every, plugged_in, np.ones(1))
            return
        for solved in self._components:
            if len(rows := _rows_of(solved, scope)):
                own = (scope.take(rows) if solved.component.pinned else scope).given(solved.nodes)
                yield NodeMixture(
                    rows, self._bayes(solved, own), solved.weights, solved.boundary_mass
                )

    def _bayes(self, solved: ComponentPosterior, scope: Scope) -> Predictive:
        def predictive(form: Form) -> Predictive:
            for block in solved.blocks:
                if any(use.form.key == form.key for use in block.block.uses):
                    return block.predictive(form.observation.likelihood, scope)
            return likelihood_at(form.observation, scope)

        if len(parts := [predictive(form) for form in self._parts]) == 1:
            return parts[0]
        crossing, positive = cast(list[Distribution], parts)
        return ZeroInflated(crossing.mean(), positive)

    @cached_property
    def _parts(self) -> tuple[Form, ...]:
        return parts_of(self.observation)

    @cached_property
    def _estimates(self) -> Values:
        values = {}
        for name in self.observation.likelihood.parameters:
            assert self.method != "bayes"
            value = self.solution.estimate(self.method)[name][None]
            if self.solution.plan.spec.variables[name].discrete:
                if np.isnan(value).any():
                    raise no_estimate_error(self.method, name)
                value = value.astype(np.intp)
            values[name] = value
        return values

    def probabilities(self, scope: Scope) -> Floats:
        """Return a categorical observation's probabilities: shape (rows, states)."""
        result = np.empty((scope.shape[0], len(scope.states[self.observation.key])))
        for mixture in self.mixtures(scope):
            each = state_probabilities(mixture.distribution)
            result[mixture.rows] = (
                each[0] if len(each) == 1 else np.tensordot(mixture.weights, each, 1)
            )
        return result

    def log_likelihood(self, scope: Scope, chunk: Chunk) -> Floats:
        """Return the log density of a chunk's cells, whose rows are the scope's: shape (rows,)."""
        result = np.empty(scope.shape[0])
        for mixture in self.mixtures(scope):
            rows = mixture.rows
            own = (
                (scope, chunk) if len(rows) == len(result) else (scope.take(rows), chunk.take(rows))
            )
            each, weights = (
                self._log_likelihood(mixture.distribution, *own),
                mixture.weights[:, None],
            )
            result[rows] = each[0] if len(each) == 1 else special.logsumexp(each, axis=0, b=weights)
        return result

    def _log_likelihood(self, predictive: Predictive, scope: Scope, chunk: Chunk) -> Floats:
        columns, arguments = self.observation.columns, self.observation.likelihood.arguments
        if isinstance(predictive, Tallies):
            return predictive.log_sequence(*items_of(chunk, columns))
        if isinstance(predictive, Elliptical):
            values = np.stack([chunk.numbers[column] for column in columns], axis=1)
            return predictive.given(values, ~np.isnan(values))[0]
        censored = scope(arguments["censored"]) if "censored" in arguments else 0
        y = chunk.numbers[columns[0]]
        if np.any(censored):
            is_conjugate = self.observation.likelihood.sufficient
            survival = predictive.logsf(y) if is_conjugate else log_survival(predictive, y)
            return np.where(censored, survival, predictive.logpdf(y))
        return predictive.logpdf(y)


def _is_wide(distribution: Distribution, weights: Floats) -> bool:
    """Return whether each row of a batch (nodes, rows) varies more within nodes than between."""
    means, variances = distribution.mean(), np.median(distribution.var(), axis=0)
    with np.errstate(all="ignore"):
        spread = weights @ np.square(means - weights @ means)
    return bool(np.all(np.isfinite(variances) & (2 * spread < variances)))


def _rows_of(solved: ComponentPosterior, scope: Scope) -> Ints:
    """Return the rows that a component serves."""
    matches = [scope.codes[dim] == code for dim, code in solved.component.pinned.items()]
    return np.flatnonzero(np.all(matches, axis=0)) if matches else np.arange(scope.shape[0])


def sibling_groups(solution: Solution) -> list[frozenset[str]]:
    """Return the keys of each group of observations that share parameters."""
    groups = {
        frozenset(factor.form.observation.key for factor in solved.component.factors)
        for solved in solution.components
        if solved.component.members
    }
    return [group for group in groups if len(group) > 1]


def state_probabilities(predictive: Predictive) -> Floats:
    """Return those of a Categorical or a Bernoulli: shape (nodes, rows, states)."""
    if isinstance(predictive, Tallies):
        return predictive.probabilities()
    assert isinstance(predictive, Distribution)
    return np.stack([predictive.cdf(0), predictive.sf(0)], axis=-1)


def likelihood_at(observation: Observation, scope: Scope) -> Predictive:
    """Return the observation's distribution at the batch of values in the scope."""
    likelihood = observation.likelihood
    if likelihood.definition.sufficient == "vector":
        whitener, _ = whitening(likelihood.arguments, likelihood.event, scope)
        mean = scope.along(likelihood.event[:1]).wide(likelihood.arguments["mu"])
        return Elliptical(mean, np.linalg.inv(la.gram(whitener)))
    if observation.is_number:
        uncensored = {k: expr for k, expr in likelihood.arguments.items() if k != "censored"}
        arguments = scope.arguments(replace(likelihood, arguments=uncensored))
        univariate: Distribution = likelihood.definition(arguments)
        return univariate
    # Rows that share their parents share a table, which for words is far too long to repeat.
    cells = np.arange(scope.shape[0])
    if observation.is_text and not observation.covariates:
        keys = np.zeros(scope.shape, np.intp)
        for dim in observation.parents:
            keys = keys * len(scope.states[dim]) + scope.codes[dim]
        _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
        scope = scope.take(firsts)
    table = scope.along(likelihood.event[:1]).wide(likelihood.arguments["p"])
    return Tallies(table, cells, uncertain=False)


def no_estimate_error(method: str, name: str) -> BayeslabError:
    estimate = "maximum likelihood" if method == "ml" else "MAP"
    return BayeslabError(
        f"this needs the {estimate} value of {name}, and there is none: the data does not "
        "single one out, or it is degenerate. Use the method bayes, which smooths."
    )
