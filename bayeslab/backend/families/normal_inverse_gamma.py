"""A NormalInverseGamma block: the log variance, and QR-rotated coefficients in units of sigma."""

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
    times,
)
from bayeslab.common.arrays import Floats, Values
from bayeslab.model.roles import regression_prior
from bayeslab.spec.evaluation import Tensor


class NormalInverseGamma(Reparameterisation):
    prior, role = "NormalInverseGamma", "regression"
    counts = ("alpha",)

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        prior = regression_prior(prior, has_terms=prior["mu"].ndim == 2)
        design, target = data["root"][..., :-1], data["root"][..., -1]
        ridge = np.sqrt(prior["kappa"])[..., None] * np.eye(design.shape[-1])
        rotation, triangle = np.linalg.qr(np.concatenate([design, ridge], axis=1))
        basis, rotated = np.linalg.inv(triangle), rotation[:, : design.shape[1]]
        origin = prior["mu"] + times(basis, times(rotated.mT, target - times(design, prior["mu"])))
        residuals = target - times(design, origin)
        constants = {
            "rows": data["rows"],
            "origin": origin,
            "basis": basis,
            "log_volume": np.linalg.slogdet(basis)[1],
            "residuals": residuals,
            "rotated": rotated,
        }
        squares = (residuals**2).sum(-1) + (prior["kappa"] * (origin - prior["mu"]) ** 2).sum(-1)
        shape, scale = prior["alpha"] + data["rows"] / 2, prior["beta"] + squares / 2
        variance = Coordinates.of_counts(shape + np.inf, shape, scale / np.maximum(shape, 1))
        zeros = np.zeros(origin.shape)
        coordinates = Coordinates(
            np.column_stack([variance.centre, zeros]),
            np.column_stack([variance.spread, zeros + 1]),
            np.column_stack([variance.bend, zeros]),
        )
        return Setup(constants, coordinates)

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        prior = regression_prior(prior, has_terms=prior["mu"].ndim == 2)
        xp, root = namespace(*prior.values()), prior["kappa"] ** 0.5
        normaliser = log_gamma(prior["alpha"]) - prior["alpha"] * xp.log(prior["beta"])
        return {
            **{name: constants[name] for name in ("rows", "log_volume", "residuals", "rotated")},
            "alpha": prior["alpha"],
            "beta": prior["beta"],
            "gap": root * (constants["origin"] - prior["mu"]),
            "prior_basis": root[..., None] * constants["basis"],
            "normaliser": normaliser + xp.log(np.sqrt(2 * np.pi) / root).sum(-1),
        }

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        log_variance, white = z[:, 0], z[:, 1:]
        per_sigma, half_terms = pt.exp(-log_variance / 2), white.shape[1] / 2
        from_prior = fields["gap"] * per_sigma[:, None] + times(fields["prior_basis"], white)
        from_data = fields["residuals"] * per_sigma[:, None] - times(fields["rotated"], white)
        variance_prior = -(fields["alpha"] + 1) * log_variance - fields["beta"] * per_sigma**2
        return Terms(
            variance_prior
            - half_terms * log_variance
            - (from_prior**2).sum(-1) / 2
            - fields["normaliser"],
            -(fields["rows"] * log_variance + (from_data**2).sum(-1)) / 2,
            (1 + half_terms) * log_variance + fields["log_volume"],
        )

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        steps = np.einsum("cij,bcj->bci", constants["basis"], z[..., 1:])
        return constants["origin"] + np.exp(z[..., :1] / 2) * steps, np.exp(z[..., 0])
