"""Predictions from grids and from weighted samples, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslab as bl


def test_a_row_that_is_sharper_than_the_grid():
    # Written so that no closed form recognises the Beta posterior.
    spec = {"parameters": {"t": "Uniform(0, 1)"}, "observed": {"k": "Binomial(n, sqrt(t * t))"}}
    posterior = bl.load(spec).fit({"k": [3], "n": [10]})
    rows = posterior.predict({"n": [5, 10_000]}, at_least=3_000)
    exact = stats.betabinom([5, 10_000], 4, 8)
    assert_allclose(rows[["lower", "upper"]].T, exact.ppf([[0.025], [0.975]]))
    assert_allclose(rows["at_least"], exact.sf(2_999), atol=1e-6)


@pytest.mark.parametrize("noise", [1.0, 0.01])
def test_rows_from_a_sampled_posterior(noise):
    rng = np.random.default_rng(1)
    x, new = rng.normal(size=(2, 3)), rng.normal(size=(30, 3))
    spec = {
        "parameters": dict.fromkeys("abc", "StudentT(1e7, 0, 1)"),
        "observed": {"y": "Normal(a * u + b * v + c * w, s)"},
    }
    y = np.array([1.0, -0.5])
    posterior = bl.load(spec).fit(dict(zip("uvw", x.T, strict=True), y=y, s=[1.0, 1.0]))
    rows = posterior.predict(dict(zip("uvw", new.T, strict=True), s=[noise] * len(new)))
    covariance = np.linalg.inv(np.eye(3) + x.T @ x)
    sd = np.sqrt(noise**2 + np.einsum("ri,ij,rj->r", new, covariance, new))
    exact = stats.norm(new @ covariance @ x.T @ y, sd)
    assert_allclose((rows["mean"] - exact.mean()) / sd, 0, atol=0.01)
    assert_allclose(rows["sd"], sd, rtol=0.01)
    assert_allclose(exact.cdf(rows["upper"]), 0.975, atol=0.006)
