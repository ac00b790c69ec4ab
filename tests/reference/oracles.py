"""Posteriors by brute force on dense grids, which share no code with the solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import interpolate, optimize, special

import bayeslab as bl

LEVELS = {"median": 0.5, "lower": 0.025, "upper": 0.975}


def fit(parameters, observed=None, data=None, **more):
    spec = {"parameters": parameters, **more} | ({"observed": observed} if observed else {})
    return bl.load(spec).fit(data)


def figures(distribution):
    """The summary of a frozen SciPy distribution, with NaN for a moment that does not exist."""
    moments = {"mean": distribution.mean(), "sd": distribution.std()}
    quantiles = {name: distribution.ppf(level) for name, level in LEVELS.items()}
    return {k: v if np.isfinite(v) else np.nan for k, v in moments.items()} | quantiles


def assert_figures(row, expected, tolerance):
    """Each figure is right to `tolerance` of itself, and a location also to that of the spread."""
    spread = row["upper"] - row["lower"] or 1.0
    for name, value in expected.items():
        scale = min(max(abs(value), spread / 100), 10 * spread) if name != "sd" else value
        slack = max(tolerance * scale, 8 * np.spacing(abs(value))) if np.isfinite(value) else 0
        assert row[name] == pytest.approx(value, abs=slack, nan_ok=True), (row.name, name)


def maximum(function, start, scale=1.0):
    """Where a function of several numbers is greatest."""
    start = np.asarray(start, dtype=float)
    options = {"xatol": 1e-9, "fatol": 1e-9, "maxfev": 3000}
    steps = np.vstack([np.zeros(len(start)), np.eye(len(start)) / 20])
    found = optimize.minimize(
        lambda step: -function(*(start + step * scale)),
        steps[0],
        method="Nelder-Mead",
        options=options | {"initial_simplex": steps},
    )
    return start + found.x * scale


@dataclass(frozen=True)
class Axis:
    """Values `to(t)` at evenly spaced t."""

    t: np.ndarray
    to: Callable
    slope: np.ndarray

    @property
    def weights(self):
        simpson = np.r_[1, np.resize([4, 2], len(self.t) - 2), 1] / 3
        return simpson * (self.t[-1] - self.t[0]) / (len(self.t) - 1) * self.slope


def line(low, high, count=401):
    return Axis(np.linspace(low, high, count), lambda t: t, np.ones(count))


def logs(low, high, count=401):
    t = np.linspace(np.log(low), np.log(high), count)
    return Axis(t, np.exp, np.exp(t))


def stretched(reach, count=401):
    t = np.linspace(-reach, reach, count)
    return Axis(t, np.sinh, np.cosh(t))


def logits(low, high, count=401):
    t = np.linspace(low, high, count)
    return Axis(t, special.expit, special.expit(t) * special.expit(-t))


class Dense:
    """A joint density of parameters and data, tabulated and summed by Simpson's rule."""

    def __init__(self, log_density, *axes):
        self.axes = axes
        self.values = np.meshgrid(*(axis.to(axis.t) for axis in axes), indexing="ij", sparse=True)
        volumes = np.meshgrid(*(axis.weights for axis in axes), indexing="ij", sparse=True)
        with np.errstate(divide="ignore", over="ignore"):
            self.heights = log_density(*self.values)
        log_mass = self.heights + sum(map(np.log, volumes))
        self.log_evidence = special.logsumexp(log_mass)
        self.weights = special.softmax(log_mass)

    def expect(self, values):
        return (self.weights * values).sum()

    @property
    def top(self):
        place = np.unravel_index(self.heights.argmax(), self.heights.shape)
        return [axis.to(axis.t[index]) for axis, index in zip(self.axes, place, strict=True)]

    def figures(self, number=0):
        axis, values = self.axes[number], self.values[number]
        mass = np.moveaxis(self.weights, number, 0).reshape(len(axis.t), -1).sum(1)
        cdf = interpolate.CubicSpline(axis.t, mass / axis.weights * axis.slope).antiderivative()
        low, high = axis.t[[0, -1]]
        mean = values.flat[0] + self.expect(values - values.flat[0])
        return {"mean": mean, "sd": np.sqrt(self.expect((values - mean) ** 2))} | {
            name: axis.to(_root(lambda t, q=q: cdf(t) / cdf(high) - q, low, high))
            for name, q in LEVELS.items()
        }

    def mixture(self, distribution, low, high):
        """The figures of a SciPy distribution whose parameters vary over the grid."""
        mean = self.expect(distribution.mean())
        return {
            "mean": mean,
            "sd": np.sqrt(self.expect(distribution.var() + (distribution.mean() - mean) ** 2)),
        } | {
            name: _root(lambda x, q=q: self.expect(distribution.cdf(x)) - q, low, high, 1e-8)
            for name, q in LEVELS.items()
        }


def _root(function, low, high, rtol=1e-15):
    return optimize.brentq(function, low, high, xtol=1e-14 * (high - low), rtol=rtol)
