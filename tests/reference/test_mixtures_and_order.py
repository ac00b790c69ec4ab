"""Hurdles, ordered outcomes and priors, mixtures and count priors, against sums and grids."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslab as bl


def fit(parameters, observed=None, data=None, **more):
    return bl.load({"parameters": parameters, "observed": observed or {}, **more}).fit(data)


def assert_matches_grid(posterior, log_density, cell, entries):
    """Hold the evidence and some means to a sum over a grid, within five stated errors."""
    weights = special.softmax(log_density)
    evidence = special.logsumexp(log_density) + np.log(cell)
    assert posterior.log_evidence == pytest.approx(evidence, abs=0.015)
    for label, values in entries.items():
        row = posterior.summary().loc[label]
        assert row["mean"] == pytest.approx((weights * values).sum(), abs=0.015 * row["sd"])


def plane(low, high, points=601):
    """Return a square grid, the log weight of each point in `first < second`, and a cell's area."""
    axis = np.linspace(low, high, points)
    first, second = np.meshgrid(axis, axis)
    with np.errstate(divide="ignore"):
        return first, second, np.log(np.heaviside(second - first, 0.5)), (axis[1] - axis[0]) ** 2


REVENUE = np.array([0, 0, 3.5, 0, 1.2, 8.0, 0, 0, 2.2])
HURDLE = {"psi": "Beta(1, 1)", "rate": "Gamma(2, 1)"}, {"y": "HurdleGamma(psi, 3, rate)"}


def test_a_hurdle_is_in_closed_form(tmp_path):
    fit(*HURDLE, {"y": REVENUE[:4]}).save(tmp_path / "first.json")
    posterior = bl.load_posterior(tmp_path / "first.json").update({"y": REVENUE[4:]})
    paid, beta = REVENUE[REVENUE > 0], 1 + REVENUE.sum()
    means = posterior.summary()["mean"]
    assert [means["psi"], means["rate"]] == pytest.approx([5 / 11, 14 / beta], rel=1e-12)
    joint = stats.gamma.logpdf(paid, 3).sum() + stats.gamma.logpdf(1, 2)
    evidence = special.betaln(5, 6) + joint - stats.gamma.logpdf(1, 14, scale=1 / beta)
    assert posterior.log_evidence == pytest.approx(evidence, rel=1e-12)
    amount, row = stats.betaprime(3, 14, scale=beta), posterior.predict().iloc[0]
    expected = [5 / 11 * amount.mean(), 0, amount.isf(0.025 * 11 / 5)]
    assert row[["mean", "median", "upper"]].tolist() == pytest.approx(expected)


def test_a_hurdle_names_a_negative_row():
    with pytest.raises(bl.DataError, match=r"row \d.*is -1, but a hurdle needs it to be 0 or more"):
        fit(*HURDLE, {"y": [0, -1]})


def test_a_censored_gamma_is_not_taken_for_conjugate():
    rate = np.linspace(1e-9, 12, 4001)
    each = stats.gamma(3, scale=1 / rate)
    log_density = stats.gamma.logpdf(rate, 2) + each.logpdf(1.5) + each.logsf(4)
    data = {"y": [1.5, 4], "running": [0, 1]}
    posterior = fit({"rate": "Gamma(2, 1)"}, {"y": "Gamma(3, rate, censored=running)"}, data)
    assert_matches_grid(posterior, log_density, rate[1] - rate[0], {"rate": rate})


@pytest.mark.parametrize(("name", "link"), [("Logistic", stats.logistic), ("Probit", stats.norm)])
@pytest.mark.parametrize("centres", [[0, 0], [1, -0.5]])
def test_an_ordered_outcome(name, link, centres):
    data = {"y": [1, 5, 5, 10, 1, 10, 5], "x": [-1, 0.5, 0, 2, 0.3, 0.1, -0.4]}
    low, high, log_density, cell = plane(-7, 7)
    log_density += stats.norm.logpdf(low, centres[0], 2) + stats.norm.logpdf(high, centres[1], 2)
    log_density -= stats.norm.logsf(0, centres[1] - centres[0], np.sqrt(8))
    ends = {1: (-np.inf, low), 5: (low, high), 10: (high, np.inf)}
    with np.errstate(divide="ignore"):
        for y, x in zip(*data.values(), strict=True):
            log_density += np.log(np.abs(link.cdf(ends[y][1] - x) - link.cdf(ends[y][0] - x)))
    prior = f"Normal({centres if any(centres) else 0}, 2, ordered=true)"
    posterior = fit({"cut": prior}, {"y": f"Ordered{name}(x, cut)"}, data)
    assert_matches_grid(posterior, log_density, cell, {"cut[1|5]": low, "cut[5|10]": high})


def test_an_ordered_prior_is_the_order_statistics():
    posterior = fit({"p[k]": "Beta(1, 1, ordered=true)"}, states={"k": ["a", "b", "c"]})
    assert posterior.summary()["mean"].tolist() == pytest.approx([0.25, 0.5, 0.75], abs=0.003)
    assert posterior.log_evidence == pytest.approx(0, abs=0.015)


def test_logits_tie_their_states_together():
    first, second, _, cell = plane(-7, 7)
    log_density = stats.norm.logpdf(first) + stats.norm.logpdf(second)
    log_density += 4 * first + second - 5 * np.logaddexp(first, second)
    posterior = fit({"a[y]": "Normal(0, 1)"}, {"y": "Categorical(logit_p=a)"}, {"y": [*"uuvuu"]})
    assert_matches_grid(posterior, log_density, cell, {"a[u]": first, "a[v]": second})


KINDS = {"kind": ["low", "high"]}


def test_a_mixture():
    y = [-2.1, -1.4, 1.9, 2.5, 3.0, 0.2]
    low, high, log_density, cell = plane(-12, 12)
    log_density += np.log(2) + stats.norm.logpdf(low, 0, 3) + stats.norm.logpdf(high, 0, 3)
    for each in y:
        log_density += np.log(0.3 * stats.norm.pdf(each, low) + 0.7 * stats.norm.pdf(each, high))
    priors, observed = {"mu[kind]": "Normal(0, 3, ordered=true)"}, "NormalMixture([0.3, 0.7], mu)"
    posterior = fit(priors, {"y": observed}, {"y": y}, states=KINDS)
    assert_matches_grid(posterior, log_density, cell, {"mu[low]": low, "mu[high]": high})


def test_a_column_is_not_taken_for_the_components():
    priors, data = {"mu[kind]": "Normal(0, 3, ordered=true)"}, {"y": [1], "kind": ["low"]}
    with pytest.raises(bl.SpecError, match="is a column too"):
        fit(priors, {"y": "NormalMixture([0.3, 0.7], mu[kind])"}, data, states=KINDS)


@pytest.mark.parametrize(
    ("prior", "same"),
    [
        ("Poisson(6)", stats.poisson(6)),
        ("Geometric(0.2)", stats.geom(0.2)),
        ("Binomial(40, 0.3)", stats.binom(40, 0.3)),
    ],
)
def test_a_count_as_a_prior(prior, same):
    n = np.arange(1, 2000)
    joint = same.pmf(n) * stats.binom.pmf(9, n, 0.4)
    posterior = fit({"n": prior}, {"y": "Binomial(n, 0.4)"}, {"y": [9]})
    assert posterior.log_evidence == pytest.approx(np.log(joint.sum()), rel=1e-10)
    assert posterior["n"].mean() == pytest.approx(n @ joint / joint.sum(), rel=1e-10)


@pytest.mark.parametrize(
    ("parameters", "likelihood", "y", "more", "message"),
    [
        ({"n": "Poisson(2)"}, "Normal(n, 1)", [300], {}, "Move or widen"),
        ({"m": "Gamma(1, 1)", "n": "Poisson(m)"}, "Normal(n, 1)", [3], {}, "NegativeBinomial"),
        (
            {"mu[kind]": "Normal(0, 3)"},
            "NormalMixture([0.5, 0.5], mu)",
            [1],
            {"states": KINDS},
            "swap their labels.*ordered=true",
        ),
        (
            {"a": "Normal(0, 3)", "b": "Normal(0, 3)"},
            "NormalMixture([0.5, 0.5], [a, b])",
            [1],
            {},
            "swap their labels",
        ),
        ({"cut": "Normal(0, 3)"}, "OrderedLogistic(0, cut)", [1, 2, 3], {}, "Add ordered=true"),
        (
            {"cut": "Normal(0, 3, ordered=true)"},
            "OrderedLogistic(0, cut)",
            ["low", "high"],
            {},
            "from the lowest to the highest",
        ),
        ({"a": "Normal(0, 3)"}, "OrderedLogistic(a, [1, 0])", [1, 2, 3], {}, "must be increasing"),
        (
            {"a": "Normal(0, 3)"},
            "OrderedLogistic(a, [0, 1, 2])",
            [1, 2, 3],
            {},
            "3 items.*2 states",
        ),
        (
            {"p": "Dirichlet([1, 1], ordered=true)"},
            "Categorical(p)",
            [1, 2],
            {},
            "cannot be ordered",
        ),
    ],
)
def test_refusals_name_the_remedy(parameters, likelihood, y, more, message):
    with pytest.raises(bl.BayeslabError, match=message):
        fit(parameters, {"y": likelihood}, {"y": y}, **more)


# Bowmaker et al. (1985), as in the Eyes example of BUGS.
WAVELENGTHS = """
    529.0 530.0 532.0 533.1 533.4 533.6 533.7 534.1 534.8 535.3 535.4 535.9 536.1 536.3 536.4
    536.6 537.0 537.4 537.5 538.3 538.5 538.6 539.4 539.6 540.4 540.8 542.0 542.8 543.0 543.5
    543.8 543.9 545.3 546.2 548.8 548.7 548.9 549.0 549.4 549.9 550.6 551.2 551.4 551.5 551.6
    552.8 552.9 553.2
"""


@pytest.mark.parametrize("seed", [1, 2])
def test_the_sd_of_a_mixture_counts_the_region_where_a_component_is_empty(seed):
    y = np.array(WAVELENGTHS.split(), dtype=float)
    axis = 541 + 5 * np.sinh(np.linspace(-3.7, 3.7, 181))
    density = np.zeros((len(axis), len(axis)))
    for log_tau in np.arange(-5, -1.3, 0.2):
        each = stats.norm.pdf(y, axis[:, None], np.exp(-log_tau / 2))
        for share in special.expit(np.arange(-10, 10.1, 0.4)):
            prior = share * (1 - share) * np.exp(0.001 * (log_tau - np.exp(log_tau)))
            density += prior * (share * each[:, None] + (1 - share) * each).prod(-1)
    cells = np.gradient(axis) * stats.norm.pdf(axis, 540, 20)
    weights, lesser = density * np.outer(cells, cells), np.minimum.outer(axis, axis)
    mean = np.average(lesser, weights=weights)
    sd = np.sqrt(np.average((lesser - mean) ** 2, weights=weights))

    parameters = {
        "w": "Dirichlet(1)",
        "mu[k]": "Normal(540, 20, ordered=true)",
        "tau": "Gamma(0.001, 0.001)",
    }
    observed = {"y": "NormalMixture(w, mu, tau=tau)"}
    model = bl.load({"states": {"k": [1, 2]}, "parameters": parameters, "observed": observed})
    row = model.fit({"y": y}, seed=seed).summary().loc["mu[1]"]
    assert row["mean"] == pytest.approx(mean, abs=4 * row["mcse"])
    assert row["sd"] == pytest.approx(sd, abs=4 * row["mcse_sd"])
