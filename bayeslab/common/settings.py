"""The options of a check. The command line reads them without importing anything heavy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayeslab.common.errors import BayeslabError, suggestion

SAMPLERS = ("nutpie", "pymc", "metropolis", "slice", "smc", "advi")
PARAMETRISATIONS = ("auto", "centred", "non-centred")
DEFAULT_SEED = 1
DEFAULT_ERROR_RATE = 0.001
DEFAULT_PRECISION = 0.003


@dataclass(frozen=True)
class Accuracy:
    """How a posterior is found where it takes importance sampling."""

    precision: float = DEFAULT_PRECISION
    """The standard error that is aimed at for every mean, in posterior sds."""
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        if not 0 < self.precision < 1:
            raise BayeslabError(
                f"the precision is {self.precision:g} sds, but must lie between 0 and 1."
            )
        if self.seed < 0:
            raise BayeslabError(f"the seed is {self.seed}, but must be 0 or more.")


DEFAULT_ACCURACY = Accuracy()


@dataclass(frozen=True)
class Settings:
    seed: int = DEFAULT_SEED
    sampler: str = "nutpie"
    parametrisation: str = "auto"
    error_rate: float = DEFAULT_ERROR_RATE
    only: Sequence[str] | None = None
    rename: Mapping[str, str] | None = None
    count_from: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        for kind, choice, options in (
            ("sampler", self.sampler, SAMPLERS),
            ("parametrisation", self.parametrisation, PARAMETRISATIONS),
        ):
            if choice not in options:
                raise BayeslabError(f"'{choice}' is not a {kind}. {suggestion(choice, options)}")
        if self.parametrisation != "auto" and self.sampler != "nutpie":
            raise BayeslabError(
                f"the {self.sampler} sampler takes the model as the spec writes it, "
                "so it has no parametrisation to choose."
            )
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise BayeslabError(
                f"the tolerance is {self.tolerance:g} sds. Give one above 0, such as 0.2."
            )
        if self.count_from not in (None, 0, 1):
            raise BayeslabError(f"count_from is {self.count_from!r}, but must be 0 or 1.")
        if self.seed < 0:
            raise BayeslabError(f"the seed is {self.seed}, but must be 0 or more.")
