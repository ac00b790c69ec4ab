"""What every distribution offers."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.distributions.inversion import invert, invert_whole
from bayeslab.distributions.transforms import Transform

type Cost = Literal["closed", "costly", "absent"]

SUMMED_FLOOR = 4e-11


@dataclass(frozen=True)
class Distribution:
    """A batch of distributions, one for each item of its array fields, which share one shape.

    A subclass gives `_tail`, `_logpdf` and `moments`, and `_quantile` if it has a closed form.
    A moment that does not exist is infinite. One that could not be found reliably is NaN.
    """

    whole: ClassVar[bool] = False
    """Whether the values are whole numbers."""
    transform: ClassVar[Transform] = Transform()

    def __post_init__(self) -> None:
        arrays = {
            k: v
            for k, v in self._fields().items()
            if isinstance(v, np.ndarray | np.floating | float)
        }
        for name, array in zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True):
            object.__setattr__(self, name, array)

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, ...]:
        first = next(v for v in self._fields().values() if isinstance(v, np.ndarray | Distribution))
        return first.shape

    @property
    def cdf_cost(self) -> Cost:
        return "closed"

    @property
    def tail_floors(self) -> tuple[float, float]:
        """The least probability to which the lower and the upper tail can be trusted."""
        return (1e-33, 1e-33) if self.cdf_cost == "closed" else (SUMMED_FLOOR, SUMMED_FLOOR)

    @property
    def range(self) -> Transform:
        return self.transform

    @property
    def mcse(self) -> Floats | None:
        """The standard error of each mean, if the distribution is known only through draws."""
        return None

    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        """Return the standard errors of figures from draws, given quantiles (levels, entries).

        They are `mcse` for the mean, and where known `mcse_sd` and the largest `mcse_quantile`.
        """
        return {} if self.mcse is None else {"mcse": self.mcse}

    def select(self, pick: Callable[[Array], Array]) -> Self:
        """Return the distribution with `pick` applied to each array that has the batch's shape."""
        return replace(
            self,
            **{
                name: value.select(pick) if isinstance(value, Distribution) else pick(value)
                for name, value in self._fields().items()
                if isinstance(value, np.ndarray | Distribution)
            },
        )

    def take(self, entries: Ints) -> "Distribution":
        return self.select(lambda array: array[..., entries])

    def _tail(self, x: Floats, upper: bool) -> Floats:
        raise NotImplementedError

    def _logpdf(self, x: Floats) -> Floats:
        raise NotImplementedError

    def moments(self) -> tuple[Floats, Floats]:
        """Return the mean and the variance."""
        raise NotImplementedError

    def guess(self, q: Floats, upper: bool) -> Floats:
        """Return where the search for a quantile starts."""
        return np.nan_to_num(self.mean(), nan=1.0, posinf=1.0)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        if self.whole:
            return invert_whole(self, q, upper)
        return invert(self, q, upper, self.guess(q, upper))

    def tail(self, x: ArrayLike, upper: bool) -> Floats:
        """Return the probability above `x` if `upper`, and else at or below it."""
        with np.errstate(all="ignore"):
            values = np.asarray(x, dtype=float)
            return self._tail(np.floor(values) if self.whole else values, upper)

    def quantile(self, q: ArrayLike, upper: bool) -> Floats:
        with np.errstate(all="ignore"):
            return self._quantile(np.asarray(q, dtype=float), upper)

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log density, or for whole numbers the log probability."""
        with np.errstate(all="ignore"):
            return self._logpdf(np.asarray(x, dtype=float))

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        return self.tail(x, upper=False)

    def sf(self, x: ArrayLike) -> Floats:
        return self.tail(x, upper=True)

    @np.errstate(divide="ignore")
    def logsf(self, x: ArrayLike) -> Floats:
        return np.log(self.sf(x))

    def ppf(self, q: ArrayLike) -> Floats:
        return self.quantile(q, upper=False)

    def isf(self, q: ArrayLike) -> Floats:
        return self.quantile(q, upper=True)

    def mean(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.moments()[0]

    def var(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.moments()[1]

    def std(self) -> Floats:
        return np.sqrt(self.var())

    @np.errstate(all="ignore")
    def log_norm(self, order: int) -> Floats:
        """Return the log of the root of the mean absolute power, to within a modest factor."""
        mean, variance = self.moments()
        # A signed quantity of mean 0 is as large as it is wide.
        is_wide = order > 1 or not (self.whole or any(self.range.bounded))
        width = np.sqrt(variance) if order > 1 else np.sqrt(np.nan_to_num(variance, posinf=0))
        return np.log(np.abs(mean) + (width if is_wide else 0))

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return one value from each distribution of the batch."""
        return self.ppf(rng.random(self.shape))


def within(inside: Any, log_density: Any) -> Floats:
    return np.where(inside, log_density, -np.inf)


def existing(exists: Any, moment: Any) -> Floats:
    return np.where(exists, moment, np.inf)
