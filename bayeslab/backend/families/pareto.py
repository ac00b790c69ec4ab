"""A Pareto block, as the log of how far the log of the bound lies above its least value."""

import numpy as np
import pytensor.tensor as pt

from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Fields, Reparameterisation, Setup, Terms, namespace
from bayeslab.common.arrays import Floats, Values
from bayeslab.spec.evaluation import Tensor


class Pareto(Reparameterisation):
    prior, role = "Pareto", "bound"
    counts = ("alpha",)

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        centre = -np.log(prior["alpha"] + data["rows"])
        return Setup(data, Coordinates(centre, np.ones(centre.shape)))

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        xp = namespace(*prior.values(), *constants.values())
        log_least = xp.log(xp.maximum(prior["m"], constants["maximum"]))
        normaliser = -xp.log(prior["alpha"]) - prior["alpha"] * xp.log(prior["m"])
        return {
            "alpha": prior["alpha"],
            "rows": constants["rows"],
            "log_least": log_least,
            "normaliser": normaliser,
        }

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        log_bound = fields["log_least"] + pt.exp(z)
        prior = -(fields["alpha"] + 1) * log_bound - fields["normaliser"]
        return Terms(prior, -fields["rows"] * log_bound, log_bound + z)

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        return (np.maximum(prior["m"], constants["maximum"]) * np.exp(np.exp(z)),)
