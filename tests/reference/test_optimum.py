"""ML and MAP, where the maximum is far off, on a bound, at a kink, open or absent."""

import numpy as np
import pytest
from reference.oracles import fit, maximum
from scipy import optimize, special, stats

NONE = np.nan
X = np.array([-2.0, -1.1, -0.3, 0.4, 1.2, 1.9, 2.5])
Y = np.array([-2.9, -1.7, 0.8, 1.1, 4.0, 4.3, 7.7])
LINE = {"a": "Logistic(0, 3)", "b": "Logistic(0, 3)"}


def estimates(column, parameters, observed, data):
    return fit(parameters, observed, data).summary()[column].to_numpy()


def near(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-6, nan_ok=True)


def test_the_greatest_of_several_maxima():
    y = [-8, -7.5, 6, 6.1, 6.2]
    found = estimates("ml", {"m": "Normal(-8, 1)"}, {"y": "Cauchy(m, 1)"}, {"y": y})
    assert found == near(maximum(lambda m: stats.cauchy.logpdf(y, m).sum(), [6]))


def test_a_logistic_regression_with_many_coefficients():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 15))
    y = (rng.random(300) < special.expit(x[:, 0])).astype(int)
    data = {f"x{at}": column for at, column in enumerate(x.T)}
    observed = {"y": f"Bernoulli(logit_p=linear(b, {', '.join(data)}))"}
    summary = fit({"b": "Normal(0, 1)"}, observed, data | {"y": y}).summary()
    for column, precision in {"ml": 0, "map": 1}.items():
        root = optimize.root(
            lambda b, k=precision: (y - special.expit(x @ b)) @ x - k * b, np.zeros(15)
        )
        assert summary[column].to_numpy() == near(root.x)


def test_a_separated_group_leaves_the_other_coefficients():
    data = {"x": [0, 1, 0], "w": [0, 0, 1], "k": [3, 6, 10]}
    observed = {"k": "Binomial(10, logit_p=a + b * x + c * w)"}
    found = estimates("ml", LINE | {"c": "Normal(0, 2)"}, observed, data)
    a, both = special.logit([0.3, 0.6])
    assert found == near([a, both - a, NONE])


def test_a_ridge_leaves_open_only_what_moves_along_it():
    parameters = LINE | {"s": "HalfNormal(3)"}
    found = estimates("ml", parameters, {"y": "Normal(a + b, s)"}, {"y": Y})
    assert found == near([NONE, NONE, Y.std()])


def test_a_maximum_on_a_bound():
    parameters = {"a": "Logistic(0, 3)", "b": "Uniform(0, 1)", "s": "HalfNormal(3)"}
    found = estimates("ml", parameters, {"y": "Normal(a + b * x, s)"}, {"x": X, "y": Y})
    assert found == near([(Y - X).mean(), 1, (Y - X).std()])
    assert found[1] == 1


def test_light_tails_leave_the_degrees_of_freedom_unbounded():
    parameters = {"m": "Normal(0, 3)", "s": "HalfNormal(3)", "nu": "Gamma(2, 0.1)"}
    found = estimates("ml", parameters, {"y": "StudentT(nu, m, s)"}, {"y": X})
    assert found == near([X.mean(), X.std(), NONE])


def test_counts_with_no_overdispersion_leave_it_unbounded():
    parameters = {"m": "LogNormal(1, 1)", "alpha": "Gamma(2, 0.1)"}
    observed = {"k": "NegativeBinomial(mu=m, alpha=alpha)"}
    assert estimates("ml", parameters, observed, {"k": [4, 5, 5, 6, 4]}) == near([4.8, NONE])


@pytest.mark.parametrize("rows", [6, 7])
def test_a_median_is_given_only_if_it_is_unique(rows):
    y, parameters = Y[:rows], {"m": "Normal(0, 3)", "s": "HalfNormal(3)"}
    found = estimates("ml", parameters, {"y": "Laplace(m, s)"}, {"y": y})
    assert found == near([np.median(y) if rows % 2 else NONE, np.abs(y - np.median(y)).mean()])


@pytest.mark.parametrize("seed", range(3))
def test_least_absolute_deviations_are_right_or_not_given(seed):
    y = Y + np.random.default_rng(seed).normal(size=7)
    parameters = LINE | {"s": "HalfNormal(3)"}
    found = estimates("ml", parameters, {"y": "Laplace(a + b * x, s)"}, {"x": X, "y": y})
    # The best line passes through two of the points.
    lines = [np.polyfit(X[[i, j]], y[[i, j]], 1) for i in range(7) for j in range(i)]
    s, b, a = min((np.abs(y - np.polyval(line, X)).mean(), *line) for line in lines)
    given = np.isfinite(found)
    assert found[given] == pytest.approx(np.array([a, b, s])[given], abs=1e-4)


@pytest.mark.parametrize("has_mode", [False, True])
def test_a_small_hierarchy(has_mode):
    k, prior = np.array([2, 9, 30]), "InverseGamma(3, 2)" if has_mode else "HalfNormal(1)"
    parameters = {"a": "Normal(0, 3)", "tau": prior, "u[g]": "Normal(0, tau)"}
    summary = fit(parameters, {"k": "Poisson(exp(a + u[g]))"}, {"g": list("abc"), "k": k}).summary()

    def log_joint(a, tau, *u):
        priors = stats.norm.logpdf(a, 0, 3) + stats.invgamma.logpdf(tau, 3, scale=2)
        return (
            priors + (stats.norm.logpdf(u, 0, tau) + k * np.add(a, u) - np.exp(np.add(a, u))).sum()
        )

    assert summary["ml"].isna().all()
    expected = maximum(log_joint, [2, 1, -1, 0, 1]) if has_mode else [NONE] * 5
    assert summary["map"].to_numpy() == near(expected)
