"""A Beta block, on the logit scale."""

import numpy as np
import pytensor.tensor as pt
from scipy import special

from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Fields, NonCentrable, Setup, Terms, log_gamma, namespace
from bayeslab.common.arrays import Floats, Values
from bayeslab.spec.evaluation import Tensor


class Beta(NonCentrable):
    prior, role = "Beta", "trials"
    counts = ("alpha", "beta")

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        ups, downs = prior["alpha"] + data["successes"], prior["beta"] + data["failures"]
        coordinates = Coordinates.of_counts(ups, downs, np.maximum(ups, 1) / np.maximum(downs, 1))
        # `later` counts the states that share what is left after a success: for a Beta, one.
        return Setup({"later": np.ones(ups.shape)} | data, coordinates)

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        alpha, beta = prior["alpha"], prior["beta"]
        if namespace(alpha, beta) is np:
            normaliser = special.betaln(alpha, beta)
        else:
            normaliser = log_gamma(alpha) + log_gamma(beta) - log_gamma(alpha + beta)
        return {**constants, "alpha": alpha, "beta": beta, "normaliser": normaliser}

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        soft = pt.log1p(pt.exp(-abs(z)))
        log_p, log_q = pt.minimum(z, 0) - soft, pt.minimum(-z, 0) - soft
        later = fields["later"]
        return Terms(
            (fields["alpha"] - 1) * log_p + (fields["beta"] - later) * log_q - fields["normaliser"],
            fields["successes"] * log_p + fields["failures"] * log_q,
            log_p + later * log_q,
        )

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        return (special.expit(z),)

    @classmethod
    def location(cls, prior: Fields, data: Fields) -> tuple[Tensor, Tensor]:
        ups, downs = prior["alpha"] + data["successes"], prior["beta"] + data["failures"]
        return namespace(ups, downs).log(ups / downs), (1 / ups + 1 / downs) ** 0.5
