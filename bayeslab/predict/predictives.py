"""The distribution of one observation in new rows, under full Bayes or at the ML or MAP values.

This is the only module of the package that looks inside a solution's components.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.vectors import Elliptical, Predictive, Tallies
from bayeslab.model.factor import whitening
from bayeslab.model.statistics.reduction import items_of
from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.solution import Solution
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Observation

type Method = Literal["bayes", "map", "ml"]
METHODS: tuple[Method, ...] = ("bayes", "map", "ml")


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

    @cached_property
    def _components(self) -> list[ComponentPosterior]:
        used = self.observation.likelihood.parameters
        return self.solution.owners[used[0]] if used else []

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
            pinned = solved.component.pinned
            matches = [scope.codes[dim] == code for dim, code in pinned.items()]
            rows = np.flatnonzero(np.all(matches, axis=0)) if pinned else every
            if len(rows):
                own = (scope.take(rows) if pinned else scope).given(solved.nodes)
                yield NodeMixture(
                    rows, self._bayes(solved, own), solved.weights, solved.boundary_mass
                )

    def _bayes(self, solved: ComponentPosterior, scope: Scope) -> Predictive:
        for block in solved.blocks:
            if any(use.form.observation is self.observation for use in block.block.uses):
                return block.predictive(self.observation.likelihood, scope)
        return likelihood_at(self.observation, scope)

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
            return np.where(censored, predictive.logsf(y), predictive.logpdf(y))
        return predictive.logpdf(y)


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
    if not likelihood.event:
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
    table = scope.along(likelihood.event).wide(likelihood.arguments["p"])
    return Tallies(table, cells, uncertain=False)


def no_estimate_error(method: str, name: str) -> BayeslabError:
    estimate = "maximum likelihood" if method == "ml" else "MAP"
    return BayeslabError(
        f"this needs the {estimate} value of {name}, and there is none: the data does not "
        "single one out, or it is degenerate. Use the method bayes, which smooths."
    )
