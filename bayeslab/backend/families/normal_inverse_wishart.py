"""A NormalInverseWishart block: the mean in units of the covariance, beside that covariance."""

import numpy as np

from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import (
    Fields,
    Reparameterisation,
    Setup,
    Terms,
    namespace,
    times,
)
from bayeslab.backend.families.inverse_wishart import InverseWishart, precision_terms
from bayeslab.common.arrays import Floats, Values
from bayeslab.spec.evaluation import Tensor


class NormalInverseWishart(Reparameterisation):
    prior, role = "NormalInverseWishart", "vector"
    counts = ("nu",)

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        weight, gap = prior["kappa"] + data["rows"], data["mean"] - prior["mu"]
        share = (data["rows"] / weight)[:, None]
        between = (prior["kappa"][:, None] * share * gap)[:, :, None] * gap[:, None, :]
        matrix = InverseWishart.setup(prior, data, between)
        origin = prior["mu"] + share * gap
        own = {
            "origin": origin,
            "step": weight**-0.5,
            "from_data": times(matrix.constants["whitener"].mT, origin - data["mean"]),
        }
        centre = np.hstack([matrix.coordinates.centre, np.zeros(origin.shape)])
        spread = np.hstack([matrix.coordinates.spread, np.ones(origin.shape)])
        return Setup(matrix.constants | own, Coordinates(centre, spread))

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        return {
            **InverseWishart.fields(prior, constants),
            **{name: constants[name] for name in ("step", "from_data")},
            "kappa": prior["kappa"],
            "from_prior": times(constants["whitener"].mT, constants["origin"] - prior["mu"]),
        }

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        xp, width = namespace(z), int(np.sqrt(2 * z.type.shape[-1] + 1)) - 1
        matrix, triangle, log_determinant = precision_terms(z[:, :-width], fields)
        steps = z[:, -width:] * fields["step"][:, None]
        from_prior, from_data = (
            ((times(triangle.mT, fields[name]) + steps) ** 2).sum(-1)
            for name in ("from_prior", "from_data")
        )
        kappa = fields["kappa"]
        return Terms(
            matrix.prior
            + (log_determinant + width * xp.log(kappa / (2 * np.pi)) - kappa * from_prior) / 2,
            matrix.likelihood - fields["rows"] * from_data / 2,
            matrix.jacobian + width * xp.log(fields["step"]) - log_determinant / 2,
        )

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        width = constants["origin"].shape[-1]
        root = np.linalg.inv(InverseWishart.root(z[..., :-width], constants)).mT
        mean = constants["origin"] + times(root, z[..., -width:]) * constants["step"][:, None]
        return mean, root @ root.mT
