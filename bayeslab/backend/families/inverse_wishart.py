"""An InverseWishart or Wishart block, by a triangular root of the precision.

The precision is (W T)(W T)', where W is fixed and T is lower triangular with a log diagonal.
Neither the density nor its gradient then needs an inverse or a decomposition.
"""

from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import (
    Fields,
    Reparameterisation,
    Setup,
    Terms,
    log_gamma,
    namespace,
    product,
)
from bayeslab.common.arrays import Floats, Values
from bayeslab.model.roles import Role
from bayeslab.spec.evaluation import Tensor


class InverseWishart(Reparameterisation):
    prior = "InverseWishart"
    role: ClassVar[Role] = "covariance"
    counts = ("nu",)
    power: ClassVar[float] = -1.0
    """The parameter is the precision to this power."""

    @classmethod
    def psi(cls, prior: Fields) -> Tensor:
        return prior["psi"]

    @classmethod
    def setup(cls, prior: Values, data: Values, between: Floats | float = 0.0) -> Setup:
        scatter = data["root"].mT @ data["root"]
        cells, width = scatter.shape[:2]
        total = cls.psi(prior) + scatter + between
        whitener = np.linalg.inv(np.linalg.cholesky(total[:, ::-1, ::-1]))[:, ::-1, ::-1].mT
        constants = {
            "rows": data["rows"],
            "power": np.full(cells, cls.power),
            "whitener": whitener,
            "log_whitener": np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(1),
            "scatter": (data["root"] @ whitener).mT @ (data["root"] @ whitener),
        }
        freedom = (prior["nu"] + data["rows"] + 1)[:, None] - np.arange(width)
        rest = np.zeros((cells, width * (width - 1) // 2))
        centre = np.hstack([np.log(freedom) / 2, rest])
        return Setup(constants, Coordinates(centre, np.hstack([(2 * freedom) ** -0.5, rest + 1])))

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        psi, nu, whitener = cls.psi(prior), prior["nu"], constants["whitener"]
        xp, width = namespace(psi, nu), psi.shape[-1]
        gammas = log_gamma((nu[:, None] - xp.arange(width)) / 2).sum(-1)
        normaliser = (
            gammas
            + width * (width - 1) / 4 * np.log(np.pi)
            - nu / 2 * xp.linalg.slogdet(psi / 2)[1]
        )
        return {
            **{name: constants[name] for name in ("rows", "power", "log_whitener", "scatter")},
            "nu": nu,
            "psi": product(whitener.mT, product(psi, whitener)),
            "normaliser": normaliser,
        }

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        return precision_terms(z, fields)[0]

    @classmethod
    def root(cls, z: Floats, constants: Values) -> Floats:
        """Return W T, a root of the precision: shape (batch, cells, width, width)."""
        return np.asarray(constants["whitener"] @ _triangle(z))

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        root = cls.root(z, constants)
        root = root if cls.power > 0 else np.linalg.inv(root).mT
        return (root @ root.mT,)


class Wishart(InverseWishart):
    prior, role = "Wishart", "precision"
    power = 1.0

    @classmethod
    def psi(cls, prior: Fields) -> Tensor:
        return namespace(prior["V"]).linalg.inv(prior["V"])


def _width(z: Tensor) -> int:
    count = z.shape[-1] if isinstance(z, np.ndarray) else z.type.shape[-1]
    return int(np.sqrt(2 * count))


def _triangle(z: Tensor) -> Tensor:
    """Return T, from the logs of its diagonal and then the entries below it."""
    xp, width = namespace(z), _width(z)
    places = np.diag(np.arange(width))
    places[np.tril_indices(width, -1)] = np.arange(width, width * (width + 1) // 2)
    entries = xp.concatenate([xp.exp(z[..., :width]), z[..., width:]], axis=-1)
    return entries[..., places] * np.tri(width)


def precision_terms(z: Tensor, fields: Fields) -> tuple[Terms, Tensor, Tensor]:
    """Return the terms, T, and the log determinant of the precision."""
    width, triangle = _width(z), _triangle(z)
    square, logs = product(triangle, triangle.mT), z[:, :width]
    log_determinant = 2 * (logs.sum(-1) + fields["log_whitener"])
    powers = np.arange(width + 1.0, 1, -1)
    to_precision = (logs * powers).sum(-1) + (width + 1) * fields["log_whitener"]
    exponent = (fields["nu"] - fields["power"] * (width + 1)) / 2
    terms = Terms(
        exponent * log_determinant
        - (fields["psi"] * square).sum((1, 2)) / 2
        - fields["normaliser"],
        (fields["rows"] * log_determinant - (fields["scatter"] * square).sum((1, 2))) / 2,
        to_precision
        + width * np.log(2)
        + pt.minimum(fields["power"], 0) * (width + 1) * log_determinant,
    )
    return terms, triangle, log_determinant
