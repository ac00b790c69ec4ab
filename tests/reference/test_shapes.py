"""Posteriors of awkward shape: edges, kinks, funnels, hidden tails and discrete companions."""

import numpy as np
import pytest
from reference.oracles import Dense, assert_figures, fit, line, logs
from scipy import special, stats

import bayeslab as bl
from bayeslab.common.errors import UnsolvableError

NONE = np.nan


def assert_matches(posterior, labels, dense):
    for number, label in enumerate(labels):
        assert_figures(posterior.summary().loc[label], dense.figures(number), 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=2e-5)


def test_both_ends_of_a_uniform():
    parameters = {"l": "Normal(0, 2)", "u": "Normal(3, 2)"}
    posterior = fit(parameters, {"y": "Uniform(l, u)"}, {"y": [0.4, 2, 1.1]})

    def log_joint(low, high):
        return stats.norm.logpdf(low, 0, 2) + stats.norm.logpdf(high, 3, 2) - 3 * np.log(high - low)

    assert_matches(posterior, "lu", Dense(log_joint, line(-14, 0.4), line(2, 17)))
    assert list(posterior.summary().ml) == pytest.approx([0.4, 2])


def test_a_likelihood_that_rules_out_the_bulk_of_the_prior():
    posterior = fit({"u": "LogNormal(0, 1)"}, {"y": "Uniform(0, u)"}, {"y": [900.0]})
    assert_matches(
        posterior,
        "u",
        Dense(lambda u: stats.lognorm.logpdf(u, 1) - np.log(u), logs(900, 1e5, 1001)),
    )


def test_a_prior_that_spills_past_the_range_of_a_probability():
    posterior = fit({"p": "Normal(0.1, 0.2)"}, {"k": "Binomial(20, p)"}, {"k": [0]})
    dense = Dense(lambda p: stats.norm.logpdf(p, 0.1, 0.2) + 20 * np.log1p(-p), line(0, 0.9, 2001))
    assert_matches(posterior, "p", dense)
    assert list(posterior.summary().loc["p", ["ml", "map"]]) == [0, 0]


def test_kinks_along_one_of_two_axes():
    y = [-1.0, 0.5, 2, 1, 1, 3, 6]

    def log_joint(m, s):
        prior = stats.norm.logpdf(m, 0, 3) + stats.halfnorm.logpdf(s, 0, 2)
        return prior + sum(stats.laplace.logpdf(each, m, s) for each in y)

    posterior = fit({"m": "Normal(0, 3)", "s": "HalfNormal(2)"}, {"y": "Laplace(m, s)"}, {"y": y})
    assert_matches(posterior, "ms", Dense(log_joint, line(-15, 15, 9601), logs(0.2, 14, 61)))


def test_a_confident_logistic_model_with_one_stray_row():
    data = {"x": [1.0, 1, 9], "k": [9900, 0, 0], "n": [9900, 100, 1]}
    posterior = fit({"b": "Normal(0, 5)"}, {"k": "Binomial(n=n, logit_p=b * x)"}, data)

    def log_joint(b):
        rows = 9900 * special.log_expit(b) + 100 * special.log_expit(-b) + special.log_expit(-9 * b)
        return stats.norm.logpdf(b, 0, 5) + rows

    assert_matches(posterior, "b", Dense(log_joint, line(3.5, 5.5)))


def test_a_negative_binomial_that_may_be_a_poisson():
    y = [2, 3, 1, 4, 2, 3]

    def log_joint(m, k):
        orders = sum(np.log((k + i) / (k + m)) for each in y for i in range(each))
        rows = (
            orders
            + sum(y) * np.log(m)
            - 6 * k * np.log1p(m / k)
            - np.log(special.factorial(y)).sum()
        )
        return rows + stats.expon.logpdf(m) + stats.pareto.logpdf(k, 0.5)

    parameters = {"m": "Exponential(1)", "k": "Pareto(0.5, 1)"}
    posterior = fit(parameters, {"y": "NegativeBinomial(m, k)"}, {"y": y})
    dense = Dense(log_joint, logs(0.05, 30, 201), logs(1 + 1e-12, 1e18, 801))
    assert_matches(posterior, "m", dense)


def test_a_likelihood_that_rises_for_ever_has_no_maximum():
    parameters = {"k": "HalfNormal(5)", "p": "Beta(2, 1)"}
    posterior = fit(parameters, {"y": "NegativeBinomial(p=p, n=k)"}, {"y": [2, 3, 1, 4, 2, 3] * 9})
    assert np.isnan(posterior.summary().loc["k", "ml"])


def test_two_continuous_variables_beside_a_discrete_one():
    y, freedom = [1.2, 0.7, 1.9, 0.2, 6.0], {"light": 30, "heavy": 2}
    parameters = {"kind": "Categorical([0.8, 0.2])", "m": "Normal(0, 3)", "s": "HalfNormal(2)"}
    more = {"states": {"kind": list(freedom)}, "constants": {"nu": freedom}}
    posterior = fit(parameters, {"y": "StudentT(nu[kind], m, s)"}, {"y": y}, **more)

    def log_joint(m, s, nu, share):
        prior = np.log(share) + stats.norm.logpdf(m, 0, 3) + stats.halfnorm.logpdf(s, 0, 2)
        return prior + sum(stats.t.logpdf(each, nu, m, s) for each in y)

    axes = line(-12, 14, 1001), logs(0.01, 14, 151)
    both = Dense(lambda *at: np.logaddexp(log_joint(*at, 30, 0.8), log_joint(*at, 2, 0.2)), *axes)
    heavy = Dense(lambda *at: log_joint(*at, 2, 0.2), *axes)
    assert_matches(posterior, "ms", both)
    share = np.exp(heavy.log_evidence - both.log_evidence)
    assert posterior["kind"].pmf("heavy") == pytest.approx(share, abs=1e-6)


def test_a_change_point():
    years, counts = np.arange(2001, 2009), np.array([4, 5, 3, 6, 1, 0, 2, 1])
    parameters = {"at": "DiscreteUniform(2003, 2007)", "a": "Gamma(2, 1)", "b": "Gamma(1, 1)"}
    observed = {"k": "Poisson(a * (year < at) + b * (year >= at))"}
    posterior = fit(parameters, observed, {"year": years, "k": counts})

    def spell(prior, counts):
        return Dense(
            lambda r: prior.logpdf(r) + sum(stats.poisson.logpmf(k, r) for k in counts),
            logs(1e-9, 50),
        )

    before = [spell(stats.gamma(2), counts[years < at]) for at in years[2:7]]
    after = [spell(stats.gamma(1), counts[years >= at]) for at in years[2:7]]
    masses = np.log(0.2) + [
        a.log_evidence + b.log_evidence for a, b in zip(before, after, strict=True)
    ]
    shares = special.softmax(masses)
    assert posterior["at"].pmf(years[2:7]) == pytest.approx(shares, rel=1e-5)
    assert posterior["a"].mean() == pytest.approx(shares @ [a.figures()["mean"] for a in before])
    assert posterior.log_evidence == pytest.approx(special.logsumexp(masses), abs=1e-6)
    assert posterior.summary().ml[["at[2005]", "a", "b"]].tolist() == pytest.approx([1, 4.5, 1])


@pytest.mark.parametrize("prior", ["DiscreteUniform(3, 1)", "DiscreteUniform(0.5, 4)"])
def test_a_discrete_uniform_needs_whole_ends_in_order(prior):
    with pytest.raises(bl.BayeslabError, match="whole numbers, the lesser first"):
        fit({"n": prior})


def test_two_modes_in_two_variables():
    parameters = {"a": "Logistic(0.5, 1)", "b": "Logistic(0, 1)"}
    observed = {"y": "Normal(a ** 2, 0.5)", "z": "Normal(a * b, 0.5)"}

    def log_joint(a, b):
        prior = stats.logistic.logpdf(a, 0.5) + stats.logistic.logpdf(b)
        return prior + stats.norm.logpdf(9, a**2, 0.5) + stats.norm.logpdf(4, a * b, 0.5)

    posterior = fit(parameters, observed, {"y": [9], "z": [4]})
    assert_matches(posterior, "ab", Dense(log_joint, line(-4, 4, 801), line(-3, 3, 601)))


def test_a_prior_in_conflict_with_the_data_keeps_both_modes():
    posterior = fit({"x": "Cauchy(0, 0.1)"}, {"y": "Cauchy(x, 0.3)"}, {"y": [40.0]})
    assert posterior["x"].cdf(20) == pytest.approx(0.75, abs=2e-3)
    assert posterior.log_evidence == pytest.approx(stats.cauchy.logpdf(40, 0, 0.4), abs=2e-5)


def test_mass_beyond_floating_point_is_an_error():
    with pytest.raises(UnsolvableError, match="beyond the range of floating point"):
        fit({"x": "Gamma(0.001, 0.001)"}, {"y": "Logistic(x, 1)"})


def test_four_narrow_modes():
    posterior = fit({"x": "Normal(0, 30)"}, {"y": "Normal(abs(abs(x) - 20), 1e-4)"}, {"y": [5.0]})
    modes = np.array([15, 25])
    variance = np.average(modes**2, weights=stats.norm.pdf(modes, 0, 30))
    assert posterior["x"].std() == pytest.approx(np.sqrt(variance), rel=0.01)
    assert_within_its_error(posterior, "x", 0)


def test_a_tail_that_the_data_only_pushes_down_still_has_no_moments():
    # However unlike the groups are, an endless strength keeps some likelihood.
    data = {"g": list("abcd"), "y": [2, 190, 100, 30]}
    parameters = {"m": "Beta(1, 1)", "k": "Pareto(1.5, 1)", "p[g]": "Beta(mu=m, nu=k)"}
    summary = fit(parameters, {"y": "Binomial(200, p[g])"}, data).summary()
    assert summary.loc["k", ["mean", "sd"]].notna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("parameters", "likelihood"),
    [
        ({"k": "HalfCauchy(5)", "t[g]": "Gamma(k, k / m)"}, "Poisson(t[g])"),
        ({"k": "HalfNormal(1)", "t[g]": "Gamma(mu=m, sigma=k)"}, "Poisson(t[g])"),
        ({"k": "Exponential(1.5)", "t[g]": "Beta(mu=m, nu=exp(k))"}, "Binomial(9, t[g])"),
    ],
)
def test_a_funnel_has_no_joint_mode(parameters, likelihood):
    data = {"g": list("abcdefgh"), "y": [1, 0, 2, 1, 3, 1, 0, 2]}
    summary = fit({"m": "Beta(2, 2)"} | parameters, {"y": likelihood}, data).summary()
    assert summary["map"].isna().all()


def test_a_dirichlet_of_unknown_strength():
    counts = {"a": [9, 1, 0], "b": [3, 3, 5], "c": [0, 2, 7]}
    data = {"g": list(counts)} | dict(zip("uvw", np.transpose(list(counts.values())), strict=True))
    parameters = {"k": "HalfNormal(3)", "p[g]": "Dirichlet(k)"}
    posterior = fit(parameters, {"u, v, w": "Multinomial(p=p[g])"}, data)

    def log_joint(k):
        distribution, a = stats.dirichlet_multinomial, np.outer(k, np.ones(3))
        return stats.halfnorm.logpdf(k, 0, 3) + sum(
            distribution.logpmf(c, a, sum(c)) for c in counts.values()
        )

    dense = Dense(log_joint, logs(1e-4, 30))
    assert_matches(posterior, "k", dense)
    first = dense.mixture(stats.beta(dense.values[0] + 9, 2 * dense.values[0] + 1), 0, 1)
    assert_figures(posterior.summary().loc["p[a, u]"], first | {"ml": 0.9}, 1e-4)


def test_rates_that_are_conjugate_given_a_shape_do_not_count_as_outer():
    groups = {"a": [1.2, 0.8, 2.1], "b": [4.0, 6.5], "c": [0.3, 0.2, 0.5, 0.3]}
    data = {
        "g": [g for g, ys in groups.items() for _ in ys],
        "y": np.concatenate([*groups.values()]),
    }
    posterior = fit({"k": "HalfNormal(5)", "r[g]": "Gamma(2, 1)"}, {"y": "Gamma(k, r[g])"}, data)
    shapes, rates = logs(0.01, 40, 201), logs(1e-6, 200, 301)

    def of_group(name, k, r):
        return stats.gamma.logpdf(r, 2) + sum(
            stats.gamma.logpdf(y, k, 0, 1 / r) for y in groups[name]
        )

    def log_joint(k, r):
        others = (special.logsumexp(of_group(g, k, r), 1, rates.weights, True) for g in "bc")
        return stats.halfnorm.logpdf(k, 0, 5) + of_group("a", k, r) + sum(others)

    assert_matches(posterior, ["k", "r[a]"], Dense(log_joint, shapes, rates))
    fitted = stats.gamma.fit([y / np.mean(ys) for ys in groups.values() for y in ys], floc=0)[0]
    assert posterior.summary().ml[["k", "r[b]"]].tolist() == pytest.approx(
        [fitted, fitted / 5.25], 1e-5
    )


def test_an_unknown_number_of_trials():
    y, trials = [6, 8, 8, 11], np.arange(5, 41)[:, None]
    posterior = fit(
        {"n": "DiscreteUniform(5, 40)", "p": "Beta(2, 3)"}, {"y": "Binomial(n, p)"}, {"y": y}
    )

    def each_number(p):
        return stats.beta.pdf(p, 2, 3) * np.prod([stats.binom.pmf(k, trials, p) for k in y], 0) / 36

    dense = Dense(lambda p: np.log(each_number(p).sum(0)), line(0, 1, 1001))
    assert posterior.solution.quadrature_error is None
    assert_matches(posterior, "p", dense)
    masses = each_number(dense.values[0]) @ dense.axes[0].weights
    assert posterior["n"].pmf(trials.ravel()) == pytest.approx(masses / masses.sum())


def test_an_intercept_that_a_gridded_slope_nearly_fixes():
    data = {"x": np.arange(1990.0, 2000), "y": [1.0, 3, 2, 5, 4, 7, 6, 8, 11, 9]}
    summaries = [
        fit(
            {"a": "Normal(0, 5000)", "b": slope, "s": "HalfNormal(3)"},
            {"y": "Normal(a + b * x, s)"},
            data,
        ).summary()
        for slope in ("TruncatedNormal(0, 2, lower=-100)", "Normal(0, 2)")
    ]
    for name in "abs":
        assert_figures(summaries[0].loc[name], summaries[1].loc[name].to_dict(), 1e-4)


def assert_within_its_error(posterior, label, mean):
    row = posterior.summary().loc[label]
    assert row["mean"] == pytest.approx(mean, abs=0.012 * row["sd"])


def test_a_range_that_moves_with_a_parameter():
    parameters = {"top": "HalfNormal(9)", "r": "Uniform(0, top)"}
    posterior = fit(parameters, {"y": "Poisson(r)"}, {"y": [1, 4, 2]})
    # With top integrated out, the prior of r is an exponential integral.
    dense = Dense(
        lambda r: np.log(special.exp1(r**2 / 162)) + 7 * np.log(r) - 3 * r, logs(1e-3, 30)
    )
    assert_within_its_error(posterior, "r", dense.figures()["mean"])


def test_a_joint_prior_out_of_its_conjugate_use():
    y = [1, 4, 2]
    parameters = {"m, v": "NormalInverseGamma(0, 1, 2, 2)"}
    posterior = fit(parameters, {"y": "StudentT(4, m, sqrt(v))"}, {"y": y})

    def log_joint(m, v):
        prior = stats.norm.logpdf(m, 0, np.sqrt(v)) + stats.invgamma.logpdf(v, 2, scale=2)
        return prior + sum(stats.t.logpdf(each, 4, m, np.sqrt(v)) for each in y)

    dense = Dense(log_joint, line(-25, 25), logs(0.02, 1e3))
    assert_within_its_error(posterior, "m", dense.figures(0)["mean"])
