"""Derived quantities, against SciPy's integrals."""

import numpy as np
import pytest
from reference.oracles import LEVELS, Dense, assert_figures, figures, fit, logs
from scipy import integrate, optimize, special, stats

import bayeslab as bl

NONE = np.nan
DECISION = {"lift": 't["B"] - t["A"]', "wins": "lift > 0", "loss": "max(-lift, 0)"}


def arms(hits, trials, derived):
    data = {"arm": list("ABCD")[: len(hits)], "y": hits, "n": trials}
    posterior = fit({"t[arm]": "Beta(1, 2)"}, {"y": "Binomial(n, t[arm])"}, data, derived=derived)
    distributions = [stats.beta(1.0 + y, 2.0 + n - y) for y, n in zip(hits, trials, strict=True)]
    return posterior.summary(), distributions


def expect(distribution, function):
    """By Simpson's rule over the bulk of a distribution."""
    x = np.linspace(*distribution.interval(1 - 1e-13), 4001)
    return integrate.simpson(distribution.pdf(x) * function(x), x=x)


@pytest.mark.parametrize(
    ("hits", "trials"),
    [
        ([30, 45], [300, 320]),
        ([0, 3], [10, 12]),
        ([8502, 8279], [44700, 45489]),
        ([5, 5e5], [90, 1e7]),
    ],
)
def test_two_arms_are_compared_by_quadrature(hits, trials):
    summary, (a, b) = arms(hits, trials, DECISION)
    assert "mcse" not in summary
    lower = optimize.brentq(lambda d: expect(b, lambda x: a.sf(x - d)) - 0.025, -1, 1)
    lift = {"mean": b.mean() - a.mean(), "sd": np.hypot(a.std(), b.std()), "lower": lower}
    ml = hits[1] / trials[1] - hits[0] / trials[0]
    assert_figures(summary.loc["lift"], lift | {"ml": ml}, 1e-4)
    assert summary.loc["wins", "mean"] == pytest.approx(expect(b, a.cdf), rel=1e-6)
    weighted = stats.beta(a.args[0] + 1, a.args[1])
    loss = expect(b, lambda x: a.mean() * weighted.sf(x) - x * a.sf(x))
    assert summary.loc["loss", "mean"] == pytest.approx(loss, rel=1e-6)


def test_the_best_of_several_arms_comes_from_draws_with_their_error():
    derived = {"best": "t == max(t)", "regret": "max(t) - t"}
    summary, distributions = arms([30, 45, 40, 9], [300, 320, 310, 60], derived)

    def beats_others(distribution):
        return lambda x: np.prod(
            [other.cdf(x) for other in distributions if other is not distribution], axis=0
        )

    top = sum(
        expect(distribution, lambda x, distribution=distribution: x * beats_others(distribution)(x))
        for distribution in distributions
    )
    for arm, distribution in zip("ABCD", distributions, strict=True):
        best, regret = summary.loc[f"best[{arm}]"], summary.loc[f"regret[{arm}]"]
        assert best["mean"] == pytest.approx(
            expect(distribution, beats_others(distribution)), abs=4 * best["mcse"]
        )
        assert regret["mean"] == pytest.approx(top - distribution.mean(), abs=4 * regret["mcse"])
    assert summary.filter(like="best", axis=0)["mean"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("hits", "exist"), [(0, [False, False]), (1, [True, False]), (4, [True, True])]
)
def test_a_ratio_has_only_the_moments_that_its_divisor_allows(hits, exist):
    derived = {"two": 't["B"] / t["A"]', "three": '(t["B"] + t["C"]) / t["A"]'}
    summary, (a, b, _) = arms([hits, 6, 5], [20, 20, 20], derived)
    assert summary.loc[["two", "three"], ["mean", "sd"]].notna().to_numpy().tolist() == [exist] * 2
    if hits:
        assert summary.loc["two", "mean"] == pytest.approx(b.mean() * a.expect(np.reciprocal))


@pytest.mark.parametrize(
    ("prior", "likelihood", "expression", "distribution"),
    [
        ("Beta(3, 5)", "Bernoulli(x)", "x / (1 - x)", stats.betaprime(3, 5)),
        ("Gamma(1.5, 2)", "Poisson(x)", "1 / x", stats.invgamma(1.5, 0, 2)),
        ("Gamma(2, 0.5)", "Poisson(x)", "sqrt(x)", stats.chi(4)),
        ("Normal(1, 2)", "Normal(x, 1)", "exp(x)", stats.lognorm(2, 0, np.e)),
        ("Normal(0, 1)", "Normal(x, 1)", "x ** 2", stats.chi2(1)),
        ("HalfNormal(1)", "Normal(0, x)", "x ** -2", stats.levy()),
    ],
)
def test_a_function_of_one_parameter(prior, likelihood, expression, distribution):
    posterior = fit({"x": prior}, {"y": likelihood}, derived={"f": expression})
    assert_figures(posterior.summary().loc["f"], figures(distribution), 1e-4)


def test_a_function_of_an_integrated_parameter_with_a_heavy_tail():
    y, derived = [2.0, 1], {"variance": "s ** 2"}
    posterior = fit({"s": "HalfCauchy(1)"}, {"y": "Normal(0, s)"}, {"y": y}, derived=derived)
    dense = Dense(
        lambda s: stats.halfcauchy.logpdf(s) + sum(stats.norm.logpdf(each, 0, s) for each in y),
        logs(0.1, 1e12, 2001),
    )
    expected = {"mean": dense.expect(dense.values[0] ** 2), "sd": NONE, "ml": 2.5}
    assert_figures(posterior.summary().loc["variance"], expected, 1e-4)


def test_cells_that_depend_on_each_other_are_not_taken_as_independent():
    data, derived = {"y": list("aabbbc")}, {"gap": 'p["a"] - p["b"]'}
    posterior = fit({"p": "Dirichlet(1)"}, {"y": "Categorical(p)"}, data, derived=derived)
    gap, contrast = posterior.summary().loc["gap"], np.array([1, -1, 0])
    variance = contrast @ stats.dirichlet.cov([3, 4, 2]) @ contrast
    assert gap["mean"] == pytest.approx(-1 / 9, abs=4 * gap["mcse"])
    assert gap["sd"] == pytest.approx(np.sqrt(variance), abs=4 * gap["mcse"])


def test_marginals_of_derived_quantities_meet_odd_arguments_as_scipy_does():
    derived = {"odds": "x / (1 - x)", "total": "x + u + w"}
    posterior = fit(dict.fromkeys("xuw", "Beta(3, 5)"), derived=derived)
    for name in derived:
        assert np.isnan([posterior[name].ppf(1.5), posterior[name].cdf(np.nan)]).all()
        assert posterior[name].cdf([]).shape == (0,)
    assert posterior["odds"].pdf(0.4) == pytest.approx(stats.betaprime.pdf(0.4, 3, 5), rel=1e-3)
    with pytest.raises(bl.BayeslabError, match="has no density"):
        posterior["total"].pdf(1)


def test_a_quantity_that_is_sometimes_undefined_has_no_figures():
    summary, _ = arms([4, 6], [20, 20], {"root": 'sqrt(t["B"] - t["A"])'})
    assert summary.loc["root", ["mean", "sd", "median"]].isna().all()


@pytest.mark.parametrize("centre", [0.1, 0.5, 0.66])
@pytest.mark.parametrize(
    "window", ["abs(t - {0}) < 1e-5", "t > {0} - 1e-5 and t < {0} + 1e-5", "(t - {0}) ** 2 < 1e-10"]
)
def test_a_narrow_window(window, centre):
    chance = fit({"t": "Beta(14, 8)"}, derived={"f": window.format(centre)})["f"].mean()
    assert chance == pytest.approx(2e-5 * stats.beta.pdf(centre, 14, 8), rel=1e-4)


def test_discrete_inputs_are_summed():
    derived = {"hit": "z == 120", "total": "z + w"}
    posterior = fit({"z": "DiscreteUniform(1, 200)", "w": "Bernoulli(0.3)"}, derived=derived)
    assert posterior["hit"].mean() == pytest.approx(1 / 200, rel=1e-12)
    assert posterior["total"].cdf(1) == pytest.approx(0.7 / 200, rel=1e-12)


@pytest.mark.parametrize(
    ("expression", "cdf"),
    [
        ("max(a, b)", lambda x: stats.norm.cdf(x) ** 2),
        ("a * a + b * b", stats.chi2(2).cdf),
        ("b + 2 * z", lambda x: 0.7 * stats.norm.cdf(x) + 0.3 * stats.norm.cdf(x - 2)),
        ("a / b", stats.cauchy.cdf),
    ],
)
def test_quantiles_of_two_values(expression, cdf):
    parameters = {"a": "Normal(0, 1)", "b": "Normal(0, 1)", "z": "Bernoulli(0.3)"}
    levels = np.array([0.001, 0.025, 0.5, 0.975])
    quantiles = fit(parameters, derived={"f": expression})["f"].ppf(levels)
    assert cdf(quantiles) == pytest.approx(levels, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "expression", "shapes"),
    [
        ("Gamma(0.001, 1)", "log(x)", [0.001]),
        ("InverseGamma(0.001, 1)", "log(1 / x)", [0.001]),
        ("Beta(20.5, 0.5)", "log(x / (1 - x))", [20.5, 0.5]),
        ("Beta(0.002, 0.001)", "log(x / (1 - x))", [0.002, 0.001]),
    ],
)
def test_values_beyond_floating_point(prior, expression, shapes):
    marginal = fit({"x": prior}, derived={"f": expression})["f"]
    mean = special.digamma(shapes[0]) - special.digamma(shapes[1:]).sum()
    assert marginal.mean() == pytest.approx(mean, rel=1e-5)
    assert marginal.std() ** 2 == pytest.approx(special.polygamma(1, shapes).sum(), rel=1e-5)


def random_expression(rng, depth):
    if not depth:
        return str(rng.choice(["a", "b", "a", "b", "z", f"{rng.uniform(0, 2):.2f}"]))
    forms = ["{} + {}", "{} - {}", "{} * {}", "max({}, {})", "min({}, {})", "abs({} - {})"]
    forms += ["{} / (1 + abs({}))", "1 * ({} < {})"]
    return f"({rng.choice(forms).format(*(random_expression(rng, depth - 1) for _ in 'ab'))})"


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_against_draws(seed):
    rng, size = np.random.default_rng(seed), 400_000
    expression = random_expression(rng, 2) + " + 0 * a"
    parameters = {"a": "Normal(0.5, 1)", "b": "Gamma(2, 3)", "z": "Bernoulli(0.3)"}
    row = fit(parameters, derived={"f": expression}).summary().loc["f"]
    names = {"a": rng.normal(0.5, 1, size), "b": rng.gamma(2, 1 / 3, size)}
    names |= {"z": 1.0 * (rng.random(size) < 0.3), "max": np.maximum, "min": np.minimum}
    draws = eval(expression, names)
    assert row["mean"] == pytest.approx(draws.mean(), abs=0.008 * draws.std() + 1e-9)
    assert row["sd"] == pytest.approx(draws.std(), rel=0.02, abs=1e-6)
    for name, level in LEVELS.items():
        assert np.mean(draws < row[name] - 1e-9) - 0.003 < level
        assert level < np.mean(draws <= row[name] + 1e-9) + 0.003


def test_a_sampled_posterior_passes_on_its_own_error():
    # A Student t of so many degrees is a Normal that no closed form recognises.
    parameters = dict.fromkeys("abc", "StudentT(1e7, 0, 1)") | {"u": "Normal(1, 1)"}
    derived = {"gap": "a - b", "ahead": "a > b + 1", "mixed": "a + u"}
    posterior = fit(parameters, {"y": "Normal(a + b + c, 1)"}, {"y": [2.0]}, derived=derived)
    expected = {"gap": 0, "ahead": stats.norm.sf(np.sqrt(0.5)), "mixed": 1.5}
    for name, mean in expected.items():
        row = posterior.summary().loc[name]
        assert row["mean"] == pytest.approx(mean, abs=4 * row["mcse"])
        assert row["mcse"] < 0.01 * row["sd"]
