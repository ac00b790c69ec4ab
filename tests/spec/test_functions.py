"""The functions of an expression, and the messages for what the language lacks."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayeslab as bl
from bayeslab.backend.tensors import TensorScope, interpret
from bayeslab.common.errors import SpecError
from bayeslab.distributions.pymc_names import PYMC_DISTRIBUTIONS
from bayeslab.reference.derived.evaluation import LogScope, from_log
from bayeslab.spec.evaluation import Scope

FAR = np.array([-900.0, -37.0, -9.0, -1e-3, 0.0, 0.7, 9.0, 37.0, 900.0])
SHARES = np.array([1e-300, 1e-20, 0.3, 1 - 2**-50])
CASES = {
    "invlogit(x)": (FAR, stats.logistic.cdf),
    "1 - sigmoid(x)": (FAR, stats.logistic.sf),
    "invprobit(x)": (FAR, stats.norm.cdf),
    "1 - Phi(x)": (FAR, stats.norm.sf),
    "log(invlogit(x))": (FAR, stats.logistic.logcdf),
    "log(Phi(x))": (FAR, stats.norm.logcdf),
    "log(1 - Phi(x))": (FAR, stats.norm.logsf),
    "log1p(-invlogit(x))": (FAR, stats.logistic.logsf),
    "log1p(exp(x))": (FAR, special.softplus),
    "logit(invlogit(x))": (FAR, lambda x: x),
    "probit(Phi(x))": (FAR, lambda x: x),
    "logit(x)": (SHARES, stats.logistic.ppf),
    "probit(x)": (SHARES, stats.norm.ppf),
    "log10(x)": (SHARES, lambda x: np.log(x) / np.log(10)),
    "log1p(x)": (SHARES, special.log1p),
    "where(x > 0, sqrt(x), -1)": (FAR, lambda xs: [x**0.5 if x > 0 else -1 for x in xs]),
}


@pytest.mark.parametrize("text", CASES)
def test_a_function_keeps_its_digits_in_numpy_in_logs_and_in_pytensor(text):
    points, expected = CASES[text]
    spec = bl.load({"parameters": {"x": "Normal(0, 1)"}, "derived": {"y": text}}).spec
    scope, expr = Scope({}, spec.variables), spec.derived[0].expression
    np.testing.assert_allclose(scope.given({"x": points})(expr), expected(points), rtol=1e-10)
    by_logs = from_log(LogScope({}, spec.variables).given({"x": points})(expr))
    np.testing.assert_allclose(by_logs, expected(points), rtol=1e-10, atol=1e-307)
    x = pm.math.constant(0.0, dtype="float64").type()
    found = interpret([TensorScope.of(scope, {"x": x})(expr)], [x], points[:, None])
    np.testing.assert_allclose(np.ravel(found), expected(points), rtol=1e-10)


@pytest.mark.parametrize(
    ("link", "noise"), [("invprobit", stats.norm), ("invlogit", stats.logistic)]
)
def test_a_link_far_out_is_still_a_likelihood(link, noise):
    model = bl.load(
        {"parameters": {"x": "Normal(60, 0.1)"}, "observed": {"y": f"Bernoulli({link}(x))"}}
    )
    grid = np.linspace(58, 62, 4001)
    logp = stats.norm.logpdf(grid, 60, 0.1) + noise.logsf(grid) + noise.logcdf(grid)
    mean = np.average(grid, weights=np.exp(logp - logp.max()))
    assert model.fit({"y": [0, 1]})["x"].mean() == pytest.approx(mean, abs=1e-6)
    assert model.to_pymc({"y": [0, 1]}).compile_logp()({"x": 60.0}) == pytest.approx(logp[2000])


def test_the_branch_not_taken_spoils_neither_the_fit_nor_the_gradient():
    model = bl.load(
        {
            "parameters": {"b": "Normal(0, 1)"},
            "observed": {"y": "Normal(where(x > 0, b * log(x), where(b > 5, sqrt(b - 5), 0)), 1)"},
        }
    )
    data = {"x": [-1, 0, np.e], "y": [0.0, 0.0, -1.0]}
    assert model.fit(data)["b"].mean() == pytest.approx(-0.5, abs=1e-5)
    assert model.to_pymc(data).compile_dlogp()({"b": 1.0}) == pytest.approx([-3.0])
    assert model.check(data).verdict == "agree"


def test_where_on_a_column_keeps_the_closed_form():
    model = bl.load(
        {
            "parameters": {"a": "Normal(0, 1)", "b": "Normal(0, 1)"},
            "observed": {"y": "Normal(where(x > 0, a + b * log(x), b), 1)"},
        }
    )
    y, design = np.array([1.0, 2.0, 4.0]), np.array([[0, 1], [1, 0], [1, np.log(3)]])
    posterior = model.fit({"x": [-1, 1, 3], "y": y})
    expected = np.linalg.solve(design.T @ design + np.eye(2), design.T @ y)
    assert [posterior[name].mean() for name in "ab"] == pytest.approx(expected, rel=1e-12)


def test_a_derived_where_is_integrated_across_its_step():
    spec = {"parameters": {"x": "Normal(1.4, 2)"}, "derived": {"y": "where(x > 0, sqrt(x), -1)"}}
    x = stats.norm(1.4, 2)
    expected = integrate.quad(lambda t: t**0.5 * x.pdf(t), 0, np.inf)[0] - x.cdf(0)
    assert bl.load(spec).fit()["y"].mean() == pytest.approx(expected, rel=1e-5)


def test_the_list_of_pymc_distributions_is_the_installed_one():
    exported = {name: getattr(pm, name) for name in pm.distributions.__all__}
    found = {name for name, each in exported.items() if hasattr(each, "dist")}
    assert found - {"Continuous", "Discrete", "Distribution"} == PYMC_DISTRIBUTIONS


def test_a_pymc_distribution_that_is_lacking_is_called_that():
    with pytest.raises(SpecError, match="Moyal is a PyMC distribution that bayeslab lacks"):
        bl.load({"parameters": {"x": "Moyal(0, 1)"}})
