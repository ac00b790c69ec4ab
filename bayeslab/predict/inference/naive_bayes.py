"""Naive Bayes, where elimination comes down to a sum over features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.common.arrays import Array, Floats
from bayeslab.data import Chunk
from bayeslab.distributions.continuous import Normal, StudentT
from bayeslab.model.plan import Plan
from bayeslab.predict.inference.features import Feature, LabelFeature, NumberFeature, feature_of
from bayeslab.predict.inference.like_features import LikeFeatures
from bayeslab.predict.inference.stacks import LabelFeatures, NormalFeatures
from bayeslab.predict.predictives import ObservationPredictive, likelihood_at, state_probabilities
from bayeslab.reference.solution import Solution
from bayeslab.spec.records import Observation

_CACHED_CELLS = 1 << 18
"""Rows are summed in blocks of about this many features by classes by rows."""

type FeatureColumns = Mapping[str, Any]
"""By feature: codes among the plan's states, numbers, or `Words` in the plan's vocabulary."""


@dataclass(frozen=True)
class Stack:
    columns: Sequence[str]
    summed: LabelFeatures | NormalFeatures

    def add(self, cells: Array | Sequence[Array], total: Floats) -> None:
        """Add the log likelihood of the columns' cells to `total`, of shape (classes, rows)."""
        classes, rows = total.shape
        step = max(_CACHED_CELLS // (classes * len(cells)), 64)
        if isinstance(self.summed, LabelFeatures):
            cells, step = np.asarray(cells), 4 * step
        for start in range(0, rows, step):
            block = slice(start, start + step)
            if isinstance(cells, np.ndarray):
                values = cells[:, block]
                values = values if values[0].flags.contiguous else np.ascontiguousarray(values)
            else:
                values = np.array([column[block] for column in cells])
            total[:, block] += self.summed.log_likelihood(values)


@dataclass(frozen=True)
class NaiveModel:
    """A class with no parents, and features whose only parent it is."""

    log_prior: Floats
    """Shape (draws, classes, 1)."""
    features: Mapping[str, Feature]

    @classmethod
    def of(
        cls, target: ObservationPredictive, others: Sequence[ObservationPredictive]
    ) -> "NaiveModel | None":
        """The predictive of a model that has this shape; None for any other."""
        root, plan = target.observation, target.solution.plan
        if not root.is_categorical or root.parents or root.covariates:
            return None
        features, classes = {}, plan.scope.along(root.columns)
        sets = (LikeFeatures.of(*each, target.method) for each in target.solution.like_columns)
        ready = {column: feature for like in sets for column, feature in like.each().items()}
        for other in others:
            observation = other.observation
            if not _is_feature(observation, root) or not other.is_single:
                return None
            if observation.key in ready:
                features[observation.key] = ready[observation.key]
                continue
            with np.errstate(all="ignore"):
                (mixture,) = other.mixtures(classes)
                features[observation.key] = feature_of(observation, mixture.distribution)
        with np.errstate(divide="ignore"):
            return cls(np.log(target.probabilities(plan.scope.flattened()))[..., None], features)

    @classmethod
    def drawn(
        cls, solution: Solution, root: Observation, draws: int, rng: np.random.Generator
    ) -> "NaiveModel":
        """The same model at draws of its parameters."""
        plan = solution.plan
        scope = plan.scope.given(solution.sample(draws, rng, list(plan.spec.variables)))
        features = {
            other.key: feature_of(other, likelihood_at(other, scope.along(root.columns)))
            for other in plan.spec.observations
            if other is not root
        }
        prior = state_probabilities(likelihood_at(root, scope.flattened()))
        with np.errstate(divide="ignore"):
            return cls(np.log(prior).mT, features)

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        """The categorical, Normal and Student t features, each kind as one stack."""
        logs = {k: f.logs[0] for k, f in self.features.items() if isinstance(f, LabelFeature)}
        stacks = [Stack(list(logs), LabelFeatures.of(list(logs.values())))] if logs else []
        numbers = {k: f for k, f in self.features.items() if isinstance(f, NumberFeature)}
        for kind in (Normal, StudentT):
            alike = {k: d for k, f in numbers.items() if isinstance(d := f.distribution, kind)}
            if alike:
                with np.errstate(divide="ignore"):
                    stacks.append(Stack(list(alike), NormalFeatures.of(list(alike.values()))))
        return stacks

    @cached_property
    def unstacked(self) -> Sequence[str]:
        stacked = {column for stack in self.stacks for column in stack.columns}
        return [column for column in self.features if column not in stacked]

    def log_joint(
        self, rows: int, stacked: Sequence[Array | Sequence[Array]], others: FeatureColumns
    ) -> Floats:
        """Return the log joint density, of shape (classes, rows); NaN where an estimate lacks.

        `stacked` holds the cells of each stack, and `others` those of the unstacked features.
        """
        prior = self.log_prior[0]
        total: Floats = prior.repeat(rows, axis=1)
        with np.errstate(all="ignore"):
            for stack, cells in zip(self.stacks, stacked, strict=True):
                stack.add(cells, total)
            for column in self.unstacked:
                total += self.features[column].log_likelihood(others[column])[0]
        # A class that is ruled out needs no estimates.
        total[prior[:, 0] == -np.inf] = -np.inf
        return total


def feature_columns(plan: Plan, chunk: Chunk) -> FeatureColumns:
    return {**chunk.numbers, **plan.rows(chunk).codes, **chunk.texts}


def _is_feature(observation: Observation, root: Observation) -> bool:
    is_single = len(observation.columns) == 1 and not observation.covariates
    return is_single and observation.parents == root.columns
