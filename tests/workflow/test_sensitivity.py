"""Power-scaling of the prior, against closed forms and ArviZ."""

from types import SimpleNamespace

import arviz as az
import numpy as np
import pytest
from scipy import special, stats

import bayeslab as bl
from bayeslab.common.settings import Settings
from bayeslab.report.pages.blocks import View
from bayeslab.report.pages.sensitivity import section
from bayeslab.workflow.sensitivity import POWERS, power_scaling, top_level_priors

TOSSES = {"x": [1, 1, 1, 0]}
SCHOOLS = {"g": list("abcd"), "y": [28, 8, -3, 7]}


def fitted(parameters, observed, data, **more):
    return bl.load({"parameters": parameters, "observed": observed} | more).fit(data)


def coin(prior, **more):
    return fitted({"p": prior}, {"x": "Bernoulli(p)"}, TOSSES, **more)


def assert_scaled(posterior, label, expected):
    [found] = power_scaling(posterior.solution, [label])
    for power, (value, mcse) in zip(POWERS, found.scaled, strict=True):
        assert abs(value - expected(power)) < 4 * mcse < abs(value - found.centre.value)


def beta(power):
    return stats.beta(4 * power + 1 + 3, 11 * power + 1 + 1)


def test_a_mean_and_a_chance_move_as_the_closed_form_does():
    posterior = coin("Beta(5, 12)", derived={"low": "p < 0.4"})
    assert_scaled(posterior, "p", lambda power: beta(power).mean())
    assert_scaled(posterior, "low", lambda power: beta(power).cdf(0.4))


def test_an_entry_with_no_sd_has_its_median_moved():
    posterior = fitted(
        {"m": "Normal(0, 1)"}, {"y": "Normal(m, 1)"}, {"y": [8]}, derived={"r": "1 / m"}
    )
    assert_scaled(posterior, "r", lambda power: (1 + power) / 8)


def test_a_discrete_state():
    def chance(power):
        joint = stats.binom.pmf([0, 1, 2], 2, 0.2) ** power * stats.norm.pdf(1.5, [0, 1, 2])
        return joint[2] / joint.sum()

    posterior = fitted({"k": "Binomial(2, 0.2)"}, {"y": "Normal(k, 1)"}, {"y": [1.5]})
    assert_scaled(posterior, "k[2]", chance)


def test_the_priors_of_independent_cells_add_no_noise():
    rows = {"g": [*range(200)], "x": [3] * 200}
    posterior = fitted({"p[g]": "Beta(5, 12)"}, {"x": "Binomial(4, p[g])"}, rows)
    assert_scaled(posterior, "p[7]", lambda power: beta(power).mean())


@pytest.mark.parametrize("prior", ["Beta(2, 2)", "Beta(5, 12)"])
def test_the_diagnostic_is_that_of_arviz(prior):
    posterior = coin(prior)
    tree = posterior.sample(8000, log_prior=True)
    [found] = power_scaling(posterior.solution, ["p"])
    assert found.diagnostic == pytest.approx(az.psense(tree)["p"].item(), rel=0.01)


def test_the_log_prior_is_that_of_scipy():
    tree = coin("Beta(5, 12)").sample(3, chains=2, log_prior=True)
    np.testing.assert_allclose(tree.log_prior["p"], stats.beta.logpdf(tree.posterior["p"], 5, 12))


@pytest.mark.parametrize(
    ("effects", "mean", "scaled"),
    [
        ("Normal(mu, tau)", "u[g]", ["mu", "tau"]),
        ("Normal(0, 1)", "mu + tau * u[g]", ["mu", "tau"]),
        ("Normal(0, 1)", "mu + tau + 2 * u[g]", ["mu", "tau", "u"]),
        ("Flat()", "mu + tau + u[g]", ["mu", "tau"]),
    ],
)
def test_only_the_top_level_is_scaled(effects, mean, scaled):
    parameters = {"mu": "Normal(0, 5)", "tau": "HalfNormal(5)", "u[g]": effects}
    model = bl.load({"parameters": parameters, "observed": {"y": f"Normal({mean}, 10)"}})
    assert [c.parameter.first.name for c in top_level_priors(model.plan(SCHOOLS))] == scaled


def test_a_power_that_leaves_no_posterior_is_withheld():
    # Near 0 the density goes as p ** -0.85, and with the stronger prior as p ** -1.06.
    posterior = fitted({"p": "Beta(0.15, 1)"}, {"x": "Bernoulli(p)"}, {"x": [0, 0]})
    [found] = power_scaling(posterior.solution, ["p"])
    assert found.scaled[0] and not found.scaled[1]


@pytest.mark.parametrize(("prior", "y"), [("Normal(0, 1)", 60), ("Bernoulli(1e-30)", 57)])
def test_a_move_beyond_the_draws_is_withheld(prior, y):
    posterior = fitted({"m": prior, "e": "Normal(0, 0.01)"}, {"y": "Normal(m + e, 1)"}, {"y": [y]})
    assert power_scaling(posterior.solution, ["e"])[0].scaled[0] is None


def blocks(posterior):
    return list(section(SimpleNamespace(fit=posterior, settings=Settings()), View()))


def test_the_page_answers_in_words_and_then_in_figures():
    answer, table = blocks(coin("Beta(5, 12)", labels={"p": "Chance of heads"}))
    assert answer.text.startswith("Yes, for Chance of heads")
    [(name, *cells, _)] = table.rows
    expected = [beta(power).mean() for power in (0.8, 1, 1.25)]
    assert (name, [*map(float, cells)]) == ("Chance of heads", pytest.approx(expected, abs=0.002))
    assert blocks(coin("Beta(1.2, 1.1)"))[0].text.startswith("Little")


def test_the_page_claims_nothing_of_flat_and_uniform_priors():
    [flat] = blocks(fitted({"m": "Flat()"}, {"y": "Normal(m, 1)"}, {"y": [1]}))
    [uniform] = blocks(coin("Beta(1, 1)"))
    assert "priors are flat" in flat.text and "cannot tell" in uniform.text


@pytest.mark.parametrize(("y", "rows"), [(15, 1), (16, 1), (40, 5)])
def test_a_move_to_a_mode_that_no_draw_meets_is_withheld(y, rows):
    posterior = fitted({"m": "Normal(0, 1)"}, {"y": "StudentT(30, m, 0.1)"}, {"y": [y] * rows})
    grid = np.linspace(-10, 50, 30_001)
    log_prior, log_likelihood = stats.norm.logpdf(grid), rows * stats.t.logpdf(y, 30, grid, 0.1)
    weak, strong = (special.softmax(power * log_prior + log_likelihood) for power in POWERS)
    assert weak[grid > y / 2].sum() > 0.05
    [found] = power_scaling(posterior.solution, ["m"])
    assert found.scaled[0] is None
    value, mcse = found.scaled[1]
    assert value == pytest.approx(np.average(grid, weights=strong), abs=4 * mcse)
