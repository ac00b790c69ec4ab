"""A Gamma block on the log scale, and the Exponential and InverseGamma blocks that reduce to it."""

from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from bayeslab.backend.coordinates import Coordinates
from bayeslab.backend.families.base import Fields, NonCentrable, Setup, Terms, log_gamma, namespace
from bayeslab.common.arrays import Floats, Values
from bayeslab.model.roles import Role
from bayeslab.spec.evaluation import Tensor


class Gamma(NonCentrable):
    prior = "Gamma"
    role: ClassVar[Role] = "rate"
    counts: ClassVar[tuple[str, ...]] = ("alpha",)
    power: ClassVar[float] = 1.0
    """The parameter is the rate to this power."""

    @classmethod
    def shape_and_rate(cls, prior: Fields) -> tuple[Tensor, Tensor]:
        return prior["alpha"], prior["beta"]

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        alpha, beta = cls.shape_and_rate(prior)
        events, exposure = alpha + data["events"], beta + data["exposure"]
        coordinates = Coordinates.of_counts(
            events, events + np.inf, np.maximum(events, 1) / exposure
        )
        return Setup(data | {"power": np.full(events.shape, cls.power)}, coordinates)

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        alpha, beta = cls.shape_and_rate(prior)
        normaliser = log_gamma(alpha) - alpha * namespace(beta).log(beta)
        return {**constants, "alpha": alpha, "beta": beta, "normaliser": normaliser}

    @staticmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        rate = pt.exp(z)
        return Terms(
            (fields["alpha"] - fields["power"]) * z - fields["beta"] * rate - fields["normaliser"],
            fields["events"] * z - fields["exposure"] * rate,
            fields["power"] * z,
        )

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        return (np.exp(cls.power * z),)

    @classmethod
    def location(cls, prior: Fields, data: Fields) -> tuple[Tensor, Tensor]:
        alpha, beta = cls.shape_and_rate(prior)
        events, exposure = alpha + data["events"], beta + data["exposure"]
        return namespace(events, exposure).log(events / exposure), events**-0.5


class Exponential(Gamma):
    prior = "Exponential"
    counts = ()

    @classmethod
    def shape_and_rate(cls, prior: Fields) -> tuple[Tensor, Tensor]:
        return prior["lam"] ** 0, prior["lam"]


class InverseGamma(Gamma):
    prior, role = "InverseGamma", "scale"
    power = -1.0
