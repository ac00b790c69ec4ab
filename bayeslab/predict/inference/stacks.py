"""Many features of one kind, summed at once. Cells come as (features, rows).

Each `log_likelihood` has the shape (classes, rows), and equals the sum of the features' own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.continuous import Normal, StudentT

_BUNDLE_CELLS = (1 << 15) - 1
"""A bundle's table stays in the processor's cache, and its places fit in 16 bits."""
_ALL_CELLS = 1 << 21
"""Many features get smaller bundles, whose tables would otherwise cost more than they save."""
_SHORT_BUFFER = 256
_MOST_MULTIPLIED_NU = 1e7
"""Past this, adding 1 to a tiny square loses digits that matter."""


@dataclass(frozen=True)
class LabelFeatures:
    """Categorical features in bundles, so that one look-up serves several."""

    logs: Floats
    """Shape (classes, combinations of every bundle)."""
    members: Ints
    """The features of each bundle: shape (bundles, most members)."""
    strides: Ints
    """What a member's code counts for; 0 where `members` is only padding."""
    origins: Ints
    """Where each bundle's codes of all 0 stand in `logs`."""

    @classmethod
    def of(cls, logs: Sequence[Floats]) -> "LabelFeatures":
        """Return the stack of tables (classes, states + 1), whose last column is for a gap."""
        classes, bundles = len(logs[0]), _bundles(logs)
        members = np.zeros((len(bundles), max(map(len, bundles))), np.intp)
        strides, tables = np.zeros(members.shape, np.int16), []
        for number, bundle in enumerate(bundles):
            table = np.zeros((classes, 1))
            for place, feature in enumerate(bundle):
                members[number, place], strides[number, place] = feature, table.shape[1]
                missing_first = np.roll(logs[feature], 1, axis=1)
                table = (missing_first[..., None] + table[:, None]).reshape(classes, -1)
            tables.append(table)
        starts = np.cumsum([0, *(table.shape[1] for table in tables[:-1])])
        origins = starts + strides.sum(1)
        return cls(np.hstack(tables), members, strides[..., None], origins[:, None])

    def log_likelihood(self, codes: Ints) -> Floats:
        offsets = codes[self.members] * self.strides
        places = offsets.sum(1, offsets.dtype) + self.origins
        return np.asarray(self.logs.take(places, axis=1, mode="clip").sum(1))


def _bundles(logs: Sequence[Floats]) -> list[list[int]]:
    bundles: list[list[int]] = []
    cells = most = min(_BUNDLE_CELLS, _ALL_CELLS // len(logs) + 1)
    for feature, table in enumerate(logs):
        if (cells := cells * table.shape[1]) > most:
            bundles.append([])
            cells = table.size
        bundles[-1].append(feature)
    return bundles


@dataclass(frozen=True)
class NormalFeatures:
    """Features that are all Normal, or all Student t. Arrays are (classes, features, 1)."""

    centres: Floats
    inverse_widths: Floats
    peaks: Floats
    """The log density at the centre."""
    powers: Floats | None
    """For Student t, the power of 1 + z ** 2 by which the density falls."""
    is_one_power: bool
    """Whether a class's features share their power, so that one log can serve their product."""

    @classmethod
    def of(cls, distributions: Sequence[Normal | StudentT]) -> "NormalFeatures":
        """Return the stack of distributions of shape (1, classes, 1)."""
        first = distributions[0]
        arrays = {
            field.name: np.stack([getattr(each, field.name)[0] for each in distributions], axis=1)
            for field in fields(first)
        }
        return cls.of_batch(type(first)(**arrays))

    @classmethod
    def of_batch(cls, batch: Normal | StudentT) -> "NormalFeatures":
        """Return the stack of a distribution of shape (classes, features, 1)."""
        centres, sigma, peaks = batch.mu, batch.sigma, batch.logpdf(batch.mu)
        if isinstance(batch, Normal):
            return cls(centres, 1 / (sigma * np.sqrt(2)), peaks, None, False)
        nu = batch.nu
        is_one_power = bool(np.all(nu == nu[:, :1]) and nu.max() <= _MOST_MULTIPLIED_NU)
        return cls(centres, 1 / (sigma * np.sqrt(nu)), peaks, (nu + 1) / 2, is_one_power)

    def log_likelihood(self, values: Floats) -> Floats:
        with np.errstate():
            # With a longer buffer NumPy copies the broadcast operands. Leaving restores its size.
            np.setbufsize(_SHORT_BUFFER)
            z, peaks = values - self.centres, self.peaks
            z *= self.inverse_widths
        if np.isnan(values.min()):
            gaps = np.isnan(values)
            z, peaks = np.where(gaps, 0, z), np.where(gaps, 0, peaks)
        return np.asarray(peaks.sum(1) - self._falls(z))

    def _falls(self, z: Floats) -> Floats:
        """How far the log densities are below their peaks, in all. It overwrites `z`."""
        if self.powers is None:
            return np.asarray(np.einsum("cfr,cfr->cr", z, z))
        terms = np.square(z, out=z)
        if not self.is_one_power:
            return np.asarray(np.einsum("cfr,cf->cr", np.log1p(terms, out=z), self.powers[..., 0]))
        terms += 1
        products = terms.prod(1)
        logs = np.log(products) if products.max() < np.inf else np.log(terms).sum(1)
        return np.asarray(self.powers[:, 0] * logs)
