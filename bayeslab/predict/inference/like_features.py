"""Features of Naive Bayes that were solved as one long column. Cells come as (features, rows)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Array, Bools, Floats
from bayeslab.data import MISSING
from bayeslab.data.cells import spans
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import Normal, StudentT
from bayeslab.model.like_columns import LikeColumns
from bayeslab.predict.inference.features import Feature, LabelFeature, NumberFeature, feature_of
from bayeslab.predict.inference.stacks import NormalFeatures
from bayeslab.predict.predictives import Method, likelihood_at
from bayeslab.reference.conjugate.block import ConjugatePosterior

_CACHED_CELLS = 1 << 19
"""A block has about this many classes by features by rows. NumPy is slow along fewer rows."""
_TABLE_CELLS = 1 << 22


@dataclass(frozen=True)
class LikeFeatures:
    like: LikeColumns
    long: Feature
    """Its classes are the pairs of a feature and a class."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, like: LikeColumns, posterior: ConjugatePosterior, method: Method) -> "LikeFeatures":
        """Return the predictive, given the posterior of the long column."""
        observation, cells = like.observation, posterior.block.cells.scope
        if method == "bayes":
            predictive = posterior.predictive(observation.likelihood, cells)
        else:
            best = posterior.ml() if method == "ml" else posterior.mode()
            finite = {name: np.where(np.isfinite(v), v, np.nan) for name, v in best.items()}
            predictive = likelihood_at(observation, cells.given(finite))
        return cls(like, feature_of(observation, predictive))

    def each(self) -> dict[str, Feature]:
        """Return the features one by one, by column."""

        def feature(own: slice) -> Feature:
            if isinstance(self.long, LabelFeature):
                return LabelFeature(self.long.logs[:, own])
            assert isinstance(self.long, NumberFeature)
            return NumberFeature(self.long.distribution.select(lambda array: array[:, own]))

        classes = spans(len(self.like.columns) * self.like.cells, self.like.cells)
        return dict(zip(self.like.columns, map(feature, classes), strict=True))

    def log_likelihood(self, cells: Array) -> Floats:
        """Return the sum over the features: shape (classes, rows); NaN where an estimate lacks."""
        if isinstance(self.long, NumberFeature) and isinstance(self._density, Normal | StudentT):
            return self._in_blocks(NormalFeatures.of_batch(self._density).log_likelihood, cells)
        terms = self._terms(cells)
        return self._in_blocks(lambda block: terms(block).sum(1), cells)

    def rules_out(self, cells: Array) -> Bools:
        """Return where some feature has probability 0: shape (classes, rows)."""
        terms = self._terms(cells)
        return self._in_blocks(lambda block: (terms(block) == -np.inf).any(1), cells)

    def _in_blocks(self, reduce: Callable[[Array], Array], cells: Array) -> Array:
        step = max(_CACHED_CELLS // (self.like.cells * len(cells)), 16)
        return np.hstack([reduce(cells[:, rows]) for rows in spans(cells.shape[1], step)])

    def _terms(self, cells: Array) -> Callable[[Array], Floats]:
        """Return what gives, for a block of these cells, the logs: (classes, features, rows)."""
        if isinstance(self.long, LabelFeature):
            return _looking_up(self._by_class(self.long.logs)[..., :-1])
        density = self._density
        few = min(cells.shape[1], _TABLE_CELLS // (self.like.cells * len(cells)))
        if density.whole and (most := np.fmax.reduce(cells, None, initial=0)) < few:
            look_up = _looking_up(density.logpdf(np.arange(most + 1)))
            return lambda block: look_up(np.fmax(block, MISSING).astype(np.intp))
        return lambda block: np.where(np.isnan(block), 0, density.logpdf(block))

    @cached_property
    def _density(self) -> Distribution:
        """Of shape (classes, features, 1)."""
        assert isinstance(self.long, NumberFeature)
        return self.long.distribution.select(self._by_class)

    def _by_class(self, array: Array) -> Array:
        by_feature = array.reshape(len(self.like.columns), self.like.cells, -1)
        return np.ascontiguousarray(by_feature.swapaxes(0, 1))


def _looking_up(logs: Floats) -> Callable[[Array], Floats]:
    """Return what picks each code's item of `logs` (classes, features, states), or 0 for a gap."""
    classes, features, states = logs.shape
    missing_first = np.pad(logs, [(0, 0), (0, 0), (1, 0)]).reshape(classes, -1)
    origins = 1 + (1 + states) * np.arange(features)[:, None]
    return lambda codes: missing_first.take(codes + origins, axis=1, mode="clip")
