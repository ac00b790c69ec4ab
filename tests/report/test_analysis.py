import gc
import math
import weakref

import numpy as np
import pytest
from report.pages import COIN
from scipy import integrate, stats

import bayeslab as bl
from bayeslab.report.analysis.coding import description_length
from bayeslab.report.analysis.history import history
from bayeslab.report.analysis.prior import conflicts
from bayeslab.report.analysis.replicas import replicas
from bayeslab.report.analysis.surface import surface


def fitted(prior, likelihood, **data):
    return bl.load({"parameters": {"t": prior}, "observed": {"x": likelihood}}).fit(data)


def test_the_candy_box_is_described_in_the_bits_of_its_prior(models):
    length = description_length(bl.load(models / "candy_box.yaml").fit())
    assert (length.hypothesis, length.data) == pytest.approx((math.log2(10), 0))


def test_a_continuous_hypothesis_is_coded_by_its_density(models):
    length = description_length(bl.load(models / "coin.yaml").fit())
    assert length.hypothesis == pytest.approx(-math.log2(stats.beta(2, 2).pdf(2 / 3)))
    assert length.data == pytest.approx(
        -np.log2(stats.bernoulli(2 / 3).pmf([1] * 7 + [0] * 3)).sum()
    )


def test_a_mode_on_the_boundary_has_a_length_and_an_unbounded_one_has_none():
    certain = description_length(fitted("Beta(1, 1)", "Bernoulli(t)", x=[1, 1]))
    assert (certain.hypothesis, certain.data) == pytest.approx((0, 0))
    assert description_length(fitted("Beta(0.5, 0.5)", "Bernoulli(t)", x=[1, 1])) is None


def test_the_chance_of_a_conflict_is_the_prior_predictive_p_value():
    (found,) = conflicts(fitted("Normal(0, 1)", "Normal(t, 2)", x=[5, 6, 4, 7]))
    assert found.chance == pytest.approx(2 * stats.norm(0, math.sqrt(2)).sf(5.5), rel=1e-6)


@pytest.mark.parametrize(("a", "b", "n"), [(200, 200, 20), (20, 5, 30), (2, 2, 10), (3, 60, 50)])
def test_counts_get_a_warning_only_where_the_prior_predictive_is_small(a, b, n):
    spec = {"parameters": {"t": f"Beta({a}, {b})"}, "observed": {"k": f"Binomial({n}, t)"}}
    model, distribution, counts = bl.load(spec), stats.betabinom(n, a, b), np.arange(n + 1)
    warned = np.array([bool(conflicts(model.fit({"k": [k]}))) for k in counts])
    assert distribution.pmf(counts[warned]).sum() < 0.02
    assert warned[np.minimum(distribution.cdf(counts), distribution.sf(counts - 1)) < 1e-3].all()


@pytest.mark.parametrize(
    ("prior", "likelihood", "x"),
    [
        ("Beta(1, 1)", "Binomial(1000000, t)", [2]),
        ("Gamma(0.001, 0.001)", "Poisson(t)", [40, 50, 60]),
        ("Exponential(0.00001)", "Poisson(t)", [1, 2, 3]),
        ("Beta(200, 200)", "Bernoulli(t)", [1]),
    ],
)
def test_vague_priors_and_scant_data_get_no_warning(prior, likelihood, x):
    assert conflicts(fitted(prior, likelihood, x=x)) == []


def test_a_hypothesis_that_wins_against_long_odds_is_a_conflict(models):
    shares = {"h1": 0.3, "h2": 0.3, "h3": 0.3999, "h4": 0.0, "h5": 0.0001}
    model = bl.load(models / "candy_box.yaml", constants={"shares": shares})
    assert [each.entry.label for each in conflicts(model.fit({"candy": ["lime"] * 30}))] == [
        "box[h5]"
    ]


def test_the_history_of_counted_rows_is_that_of_a_shuffle():
    posterior = bl.load(COIN | {"count": "n"}).fit({"x": [0, 1], "n": [30_000, 10_000]})
    solutions = history(posterior, False)
    rows = [each.plan.statistics.rows for each in solutions]
    assert rows == sorted(set(rows))
    assert (rows[0], rows[-1]) == (0, 40_000)
    middle = next(each for each, seen in zip(solutions, rows, strict=True) if seen > 2000)
    assert middle.marginal("theta").mean() == pytest.approx(0.25, abs=0.04)


def test_what_is_remembered_goes_with_its_posterior():
    posterior = bl.load(COIN).fit({"x": [0, 1, 1]})
    history(posterior, False), replicas(posterior), conflicts(posterior)
    held = weakref.ref(posterior)
    del posterior
    gc.collect()
    assert held() is None


def test_replicas_vary_as_the_posterior_predictive_does():
    data = replicas(bl.load(COIN).fit({"x": [1] * 70 + [0] * 30 + [None] * 20}))
    shares = data.compare("x")
    assert shares.observed == pytest.approx([0.3, 0.7])
    assert (
        stats.kstest(100 * shares.replicated[:, 1], stats.betabinom(100, 72, 32).cdf).pvalue > 1e-3
    )


def test_the_check_tells_overdispersed_counts_from_poisson_ones():
    rng = np.random.default_rng(1)
    good, bad = (
        replicas(fitted("Gamma(1, 1)", "Poisson(t)", x=x)).checks()[0].surprise
        for x in (rng.poisson(5, 500), rng.negative_binomial(2, 2 / 7, 500))
    )
    assert good < 3 < 6 < bad


def test_censored_rows_enter_by_the_kaplan_meier_estimate():
    posterior = fitted("Gamma(1, 1)", "Exponential(t, censored=c)", x=[1, 2, 3, 4], c=[0, 1, 0, 1])
    shares = replicas(posterior).compare("x")
    assert np.interp([1, 2, 3], shares.places, shares.observed) == pytest.approx(
        [0.25, 0.25, 0.625]
    )


def test_the_surface_of_eight_schools_is_its_joint_density(models):
    solution = bl.load(models / "eight_schools.yaml").fit().solution
    found = surface(solution, *solution.pair_densities)
    mu, tau = np.meshgrid(found.across.values, found.up.values)
    effect = [28, 8, -3, 7, -1, 1, 18, 12]
    se = [15, 10, 16, 11, 9, 11, 10, 18]
    likelihood = stats.norm(mu[..., None], np.hypot(tau[..., None], se)).pdf(effect).prod(-1)
    by_log_tau = stats.norm(0, 5).pdf(mu) * stats.halfcauchy(scale=5).pdf(tau) * likelihood * tau
    assert found.up.is_log
    assert found.mass == pytest.approx(by_log_tau / by_log_tau.sum(), rel=1e-6)
    assert found.mass[found.mass >= found.logp_enclosing(0.9)].sum() == pytest.approx(0.9, abs=0.01)


def test_the_surface_of_two_outer_variables_has_their_means():
    parameters = {"m": "StudentT(4, 0, 3)", "s": "HalfNormal(2)"}
    spec = {"parameters": parameters, "observed": {"x": "Normal(m, s)"}}
    posterior = bl.load(spec).fit({"x": [2.1, 3.4, 1.2, 2.8, 4.0, 2.2]})
    found = surface(posterior.solution, *posterior.solution.pair_densities)
    for axis, other in ((found.across, 0), (found.up, 1)):
        mean = integrate.trapezoid(found.mass.sum(other) * axis.values)
        assert mean == pytest.approx(posterior[axis.entry.label].mean(), rel=0.01)
