"""Naive Bayes, where elimination comes down to a sum over features whose distributions are made once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.common.arrays import Array, Floats
from bayeslab.data import Chunk
from bayeslab.distributions.continuous import Normal, StudentT
from bayeslab.model.plan import Plan
from bayeslab.predict.predictives import Forecaster, given_values, state_probabilities
from bayeslab.predict.queries.features import Feature, LabelFeature, NumberFeature, feature_of
from bayeslab.predict.queries.stacks import NormalFeatures, Tables
from bayeslab.reference.solution import Solution
from bayeslab.spec.records import Observation

_CACHED_CELLS = 1 << 18
"""Rows are summed in blocks of about this many features by classes by rows."""

type Cells = Mapping[str, Any]
"""By feature: codes among the plan's states, numbers, or `Words` in the plan's vocabulary."""


@dataclass(frozen=True)
class Stack:
    columns: Sequence[str]
    summed: Tables | NormalFeatures

    def add(self, cells: Array | Sequence[Array], total: Floats) -> None:
        """Add the log chances of the columns' cells to `total`, of shape (classes, rows)."""
        classes, rows = total.shape
        step = max(_CACHED_CELLS // (classes * len(cells)), 64)
        if isinstance(self.summed, Tables):
            cells, step = np.asarray(cells), 4 * step
        for start in range(0, rows, step):
            block = slice(start, start + step)
            if isinstance(cells, np.ndarray):
                values = cells[:, block]
                values = values if values[0].flags.contiguous else np.ascontiguousarray(values)
            else:
                values = np.array([column[block] for column in cells])
            total[:, block] += self.summed.log_chances(values)


@dataclass(frozen=True)
class Naive:
    """A class with no parents, and features whose only parent it is."""

    log_prior: Floats
    """Shape (draws, classes, 1)."""
    features: Mapping[str, Feature]

    @classmethod
    def of(cls, target: Forecaster, others: Sequence[Forecaster]) -> "Naive | None":
        """The predictive of a model that has this shape; None for any other."""
        root, plan = target.observation, target.solution.plan
        if not root.is_categorical or root.parents or root.covariates:
            return None
        features, classes = {}, plan.scope.along(root.columns)
        for other in others:
            observation = other.observation
            if not _is_feature(observation, root) or other.nodes > 1 or other.components[1:]:
                return None
            with np.errstate(all="ignore"):
                (piece,) = other.pieces(classes)
                features[observation.key] = feature_of(observation, piece.predictive)
        with np.errstate(divide="ignore"):
            return cls(np.log(target.probabilities(plan.scope.flattened()))[..., None], features)

    @classmethod
    def drawn(
        cls, solution: Solution, root: Observation, draws: int, rng: np.random.Generator
    ) -> "Naive":
        """The same model at draws of its parameters."""
        plan = solution.plan
        scope = plan.scope.given(solution.sample(draws, rng, list(plan.spec.variables)))
        features = {
            other.key: feature_of(other, given_values(other, scope.along(root.columns)))
            for other in plan.spec.observations
            if other is not root
        }
        prior = state_probabilities(given_values(root, scope.flattened()))
        with np.errstate(divide="ignore"):
            return cls(np.log(prior).mT, features)

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        """The features of the common kinds, gathered."""
        logs = {k: f.logs[0] for k, f in self.features.items() if isinstance(f, LabelFeature)}
        stacks = [Stack(list(logs), Tables.of(list(logs.values())))] if logs else []
        distributions = {
            k: f.distribution for k, f in self.features.items() if isinstance(f, NumberFeature)
        }
        for kind in (Normal, StudentT):
            if alike := {
                column: distribution
                for column, distribution in distributions.items()
                if isinstance(distribution, kind)
            }:
                with np.errstate(divide="ignore"):
                    stacks.append(Stack(list(alike), NormalFeatures.of(list(alike.values()))))
        return stacks

    @cached_property
    def unstacked(self) -> Sequence[str]:
        stacked = {column for stack in self.stacks for column in stack.columns}
        return [column for column in self.features if column not in stacked]

    def log_joint(
        self, rows: int, stacked: Sequence[Array | Sequence[Array]], others: Cells
    ) -> Floats:
        """Of each class with each row: shape (classes, rows). NaN where an estimate is lacking.

        `stacked` holds the cells of each stack, and `others` those of the unstacked features.
        """
        prior = self.log_prior[0]
        total: Floats = prior.repeat(rows, axis=1)
        with np.errstate(all="ignore"):
            for stack, cells in zip(self.stacks, stacked, strict=True):
                stack.add(cells, total)
            for column in self.unstacked:
                total += self.features[column].log_chances(others[column])[0]
        # A class that is ruled out needs no estimates.
        total[prior[:, 0] == -np.inf] = -np.inf
        return total


def cells_of(plan: Plan, chunk: Chunk) -> Cells:
    return {**chunk.numbers, **plan.rows(chunk).codes, **chunk.texts}


def _is_feature(observation: Observation, root: Observation) -> bool:
    is_single = len(observation.columns) == 1 and not observation.covariates
    return is_single and observation.parents == root.columns
