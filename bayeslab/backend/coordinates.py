"""A fixed map from the sampler's coordinates, each of about unit scale, to a model's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.spec.evaluation import Tensor

_LONG_TAIL = 0.7


@dataclass(frozen=True)
class Coordinates:
    """u = centre + spread * (z + bend * exp(±z)), with the sign of `bend`."""

    centre: Floats
    spread: Floats
    bend: Floats = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def of_counts(cls, ups: Floats, downs: Floats, odds: Floats) -> "Coordinates":
        """Return those for a log or logit whose tails fall at rates `ups` below, `downs` above.

        Where one rate is a small fraction, one tail is long and the other steep, and no one step
        size suits both. The bend shortens the long tail and leaves the steep one as it is.
        """
        unit = np.maximum(1, 1 / np.maximum(ups, downs))
        rate, side = np.minimum(ups, downs) * unit, np.sign(ups - downs)
        is_bent = rate < _LONG_TAIL
        return cls(
            np.log(odds) - np.where(is_bent, side * unit * (1 + np.log(rate)), 0),
            np.where(is_bent, unit, np.sqrt(1 / ups + 1 / downs) * np.sqrt(unit)),
            np.where(is_bent, side / rate, 0),
        )

    @classmethod
    def joined(cls, parts: Sequence["Coordinates"]) -> "Coordinates":
        def flat(name: str) -> Floats:
            each = (np.broadcast_to(getattr(p, name), p.centre.shape).ravel() for p in parts)
            return np.concatenate([np.zeros(0), *each])

        return cls(*(flat(each.name) for each in fields(cls)))

    @property
    def size(self) -> int:
        return self.centre.size

    def place(self, z: Tensor, xp: Any, lift: Callable[[Floats], Tensor]) -> tuple[Tensor, Tensor]:
        """Return u, and the log Jacobian but for the constant that `spread` adds."""
        if not self.bend.any():
            return lift(self.centre) + lift(self.spread) * z, 0.0
        growth = lift(self.bend) * xp.exp(lift(np.sign(self.bend)) * z)
        return lift(self.centre) + lift(self.spread) * (z + growth), xp.log1p(abs(growth))

    def interior_points(self, count: int, rng: np.random.Generator) -> Floats:
        """Return values of z at which no probability rounds to 0 or 1: shape (count, size)."""
        edge = -np.sign(self.bend) * np.log(np.maximum(np.abs(self.bend), 1))
        steps = rng.uniform(-1.5, 1.5, (count, self.size))
        return np.asarray(edge + steps / np.maximum(self.spread, 1))
