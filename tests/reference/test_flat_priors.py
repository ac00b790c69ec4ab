"""Flat priors and potentials: the textbook's answers, and the refusal of improper posteriors."""

import numpy as np
import pytest
from scipy import stats

import bayeslab as bl
from bayeslab.common.errors import ImproperError

FLAT, HALF = "Flat()", "HalfFlat()"
X = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
Y = [2.3, 2.9, 4.4, 4.1, 6.2, 6.0, 8.1, 7.7]
SATURATING = [3.4, 4.9, 6.1, 6.6, 7.2, 7.4, 7.9, 8.0]
LINE = {"a": FLAT, "b": FLAT, "sigma": HALF}
CENTRED = {"mu": FLAT, "tau": HALF, "u[g]": "Normal(mu, tau)"}
NON_CENTRED = {"mu": FLAT, "tau": HALF, "z[g]": "Normal(0, 1)"}
SCALE_FREE = {"scale_free": "-log(tau)"}
GROUPS = {"g": list("ABCDEF"), "y": [12, 8, 3, 7, 15, 10]}
TWO_GROUPS = {"g": ["A", "B"], "y": [12, 5]}


def model(parameters, likelihood, data, **more):
    observed = {"y": likelihood}
    return bl.load({"parameters": parameters, "observed": observed, "data": data, **more})


def regression(**more):
    return model(LINE, "Normal(a + b * x, sigma)", {"x": X, "y": Y}, **more)


@pytest.mark.parametrize(("potentials", "freedom"), [({}, 5), ({"p": "-log(sigma)"}, 6)])
def test_a_flat_regression_has_student_coefficients(potentials, freedom):
    posterior, line = regression(potentials=potentials).fit(), stats.linregress(X, Y)
    slope = stats.t(freedom, line.slope, line.stderr * np.sqrt(6 / freedom))
    assert posterior["b"].ppf(0.975) == pytest.approx(slope.ppf(0.975), rel=1e-5)
    assert posterior["b"].std() == pytest.approx(slope.std(), rel=1e-4)
    assert posterior["a"].mean() == pytest.approx(line.intercept)
    assert posterior.log_evidence is None


def test_a_potential_moves_the_mode_and_not_the_maximum_likelihood():
    exact = regression(potentials={"p": "-log(sigma)"}).fit().summary().loc["sigma"]
    squares = np.polyfit(X, Y, 1, full=True)[1][0]
    assert exact["ml"] == pytest.approx(np.sqrt(squares / 8), rel=1e-5)
    assert exact["map"] == pytest.approx(np.sqrt(squares / 9), rel=1e-5)


def test_flat_means_of_groups_are_in_closed_form():
    posterior = model({"m[g]": FLAT}, "Normal(m[g], 2)", {"g": list("AAB"), "y": [1, 2, 7]}).fit()
    assert (posterior["m[A]"].mean(), posterior["m[A]"].var()) == pytest.approx((1.5, 2))
    assert (posterior["m[B]"].mean(), posterior["m[B]"].var()) == pytest.approx((7, 4))


def test_an_indexed_potential_counts_once_for_each_cell():
    data = {"g": list("AAB"), "y": [1, 2, 7]}
    posterior = model({"r[g]": HALF}, "Poisson(r[g])", data, potentials={"p": "-log(r) / 2"}).fit()
    assert posterior["r[A]"].mean() == pytest.approx(3.5 / 2, rel=1e-5)
    assert posterior["r[B]"].mean() == pytest.approx(7.5, rel=1e-5)


def test_a_potential_weighs_discrete_states():
    parameters, potentials = {"k": "DiscreteUniform(1, 3)"}, {"p": "log(k)"}
    posterior = model(parameters, "Poisson(k)", {"y": [2]}, potentials=potentials).fit()
    weights = np.arange(1, 4) * stats.poisson.pmf(2, np.arange(1, 4))
    assert posterior["k"].mean() == pytest.approx(np.average([1, 2, 3], weights=weights))


def test_flat_log_odds_are_sampled_to_their_beta_posterior():
    parameters = {"a": FLAT, "b": FLAT, "c": FLAT}
    data = {"x": [0, 1, 0], "w": [0, 0, 1], "y": [4, 9, 13]}
    spec = model(
        parameters,
        "Binomial(20, logit_p=a + b * x + c * w)",
        data,
        derived={"p": "1 / (1 + exp(-a))"},
    )
    assert spec.fit()["p"].mean() == pytest.approx(stats.beta(4, 16).mean(), abs=1.5e-3)


@pytest.mark.parametrize("unit", [1e-14, 1e14])
def test_the_unit_of_the_data_does_not_make_a_posterior_improper(unit):
    posterior = model(LINE, "Normal(a + b * x, sigma)", {"x": X, "y": [unit * y for y in Y]}).fit()
    assert posterior["b"].mean() / unit == pytest.approx(stats.linregress(X, Y).slope)


def logistic(x, y):
    return model({"a": FLAT, "b": FLAT}, "Bernoulli(logit_p=a + b * x)", {"x": x, "y": y})


def curve(mean, shape, **coefficients):
    parameters = {"a": FLAT, "k": shape, **coefficients}
    return model(parameters, f"Normal({mean}, 0.3)", {"x": X, "y": SATURATING})


IMPROPER = {
    "growth curve": ("a, b", lambda: curve("a - b * k ** x", "Uniform(0.5, 1)", b=FLAT)),
    "approach to a limit": ("a", lambda: curve("a * (1 - exp(-k * x))", "Exponential(1)")),
    "Michaelis-Menten": ("a", lambda: curve("a * x / (k + x)", "HalfCauchy(1)")),
    "one row": (
        "sigma",
        lambda: model({"mu": FLAT, "sigma": HALF}, "Normal(mu, sigma)", {"y": [3]}),
    ),
    "too few rows": (
        "sigma",
        lambda: model(LINE, "Normal(a + b * x, sigma)", {"x": X[:3], "y": Y[:3]}),
    ),
    "too few for a Student": (
        "sigma",
        lambda: model(
            {"mu": FLAT, "sigma": HALF}, "StudentT(4, mu=mu, sigma=sigma)", {"y": [3, 5]}
        ),
    ),
    "exact fit": (
        "sigma",
        lambda: model(
            LINE, "Normal(a + b * x, sigma)", {"x": X, "y": [1000.1 + 0.3 * x for x in X]}
        ),
    ),
    "collinear": (
        "a, b",
        lambda: model(LINE, "Normal(a + b * x, sigma)", {"x": [0.1] * 8, "y": Y}),
    ),
    "collinear with groups": (
        "a",
        lambda: model({"a": FLAT, "m[g]": FLAT}, "Normal(a + m[g], 1)", GROUPS),
    ),
    "collinear counts": (
        "a, b",
        lambda: model(
            {"a": FLAT, "b": FLAT}, "Poisson(exp(a + b * x))", {"x": [3, 3], "y": [1, 4]}
        ),
    ),
    "unused": (
        "c",
        lambda: model(LINE | {"c": HALF}, "Normal(a + b * x, sigma)", {"x": X, "y": Y}),
    ),
    "no data": ("mu", lambda: model({"mu": FLAT}, "Normal(mu, 1)", None)),
    "empty group": (
        "m",
        lambda: model({"m[g]": FLAT}, "Normal(m[g], 1)", TWO_GROUPS, states={"g": list("ABC")}),
    ),
    "empty regime": (
        "b",
        lambda: model(
            {"a": FLAT, "b": FLAT, "k": "DiscreteUniform(2, 8)"},
            "Normal(a + b * (x > k), 1)",
            {"x": X, "y": Y},
        ),
    ),
    "separation": ("b", lambda: logistic([11, 12, 13, 14], [0, 0, 1, 1])),
    "quasi-separation": ("b", lambda: logistic([11, 12.3, 12.3, 14], [0, 0, 1, 1])),
    "probit separation": (
        "b",
        lambda: model(
            {"a": FLAT, "b": FLAT},
            "Bernoulli(invprobit(a + b * x))",
            {"x": [11, 12, 12, 14], "y": [0, 0, 1, 1]},
        ),
    ),
    "no events": (
        "b",
        lambda: model(
            {"a": FLAT, "b": FLAT}, "Poisson(exp(a + b * x))", {"x": [2, 2, 3], "y": [3, 4, 0]}
        ),
    ),
    "no successes in a hierarchy": (
        "mu",
        lambda: model(
            CENTRED | {"tau": "HalfNormal(1)"}, "Binomial(9, logit_p=u[g])", GROUPS | {"y": [0] * 6}
        ),
    ),
    "1 / tau": ("tau", lambda: model(CENTRED, "Normal(u[g], 1)", GROUPS, potentials=SCALE_FREE)),
    "1 / tau for counts": (
        "tau",
        lambda: model(CENTRED, "Poisson(exp(u[g]))", GROUPS, potentials=SCALE_FREE),
    ),
    "two groups": ("tau", lambda: model(CENTRED, "Normal(u[g], 1)", TWO_GROUPS)),
    "two groups of counts": ("tau", lambda: model(CENTRED, "Poisson(exp(u[g]))", TWO_GROUPS)),
    "two groups, non-centred": (
        "tau",
        lambda: model(NON_CENTRED, "Poisson(exp(mu + tau * z[g]))", TWO_GROUPS),
    ),
    "flat degrees of freedom": (
        "nu",
        lambda: model({"nu": HALF}, "StudentT(nu, mu=5, sigma=1)", {"y": Y}),
    ),
    "flat beta-binomial": (
        "a, b",
        lambda: model({"a": HALF, "b": HALF, "p[g]": "Beta(a, b)"}, "Binomial(20, p[g])", GROUPS),
    ),
    "Haldane": (
        "p",
        lambda: model(
            {"p": "Beta(1, 1)"}, "Binomial(5, p)", {"y": [5]}, potentials={"h": "-log(p * (1 - p))"}
        ),
    ),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_posterior_is_refused_by_name(case):
    name, make = IMPROPER[case]
    with pytest.raises(ImproperError, match=rf"posterior of [^:]*\b{name}\b[^:]*is improper"):
        make().fit()


def test_one_row_of_overlap_among_many_ends_separation():
    x = np.arange(3000.0)
    y = (x >= 1500).astype(int)
    y[1490] = 1
    assert logistic(x.tolist(), y.tolist()).fit()["b"].ppf(0.01) > 0


@pytest.mark.parametrize(
    ("text", "prior"), [("Exponential(1)", stats.expon()), ("LogNormal(0, 5)", stats.lognorm(5))]
)
def test_a_curve_whose_shape_has_a_light_tail_is_proper(text, prior):
    k = np.linspace(0.5, 6, 2001)
    terms = X / (k[:, None] + X)
    squares, products = np.square(terms).sum(1), terms @ SATURATING
    logs = prior.logpdf(k) - np.log(squares) / 2 + products**2 / squares / (2 * 0.3**2)
    mean = np.average(products / squares, weights=np.exp(logs - logs.max()))
    assert curve("a * x / (k + x)", text).fit()["a"].mean() == pytest.approx(mean, rel=1e-4)


def test_the_term_that_separates_is_named():
    data = {"g": list("AABBCC"), "y": [0, 1, 0, 1, 1, 1]}
    with pytest.raises(ImproperError, match=r"\(see b\[g=C\]\)"):
        model({"b": FLAT}, "Bernoulli(logit_p=linear(b, 1, g))", data).fit()
