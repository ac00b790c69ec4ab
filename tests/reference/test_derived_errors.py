"""Figures of derived quantities from draws: each is right to its stated error, or is not given."""

import numpy as np
import pytest
from reference.oracles import LEVELS, fit
from scipy import special, stats

from bayeslab.reference.derived.bounds import bounds

EXACT = dict.fromkeys("abc", "Normal(0, 1)")
# A Student t of so many degrees is a Normal that no closed form recognises.
SAMPLED = dict.fromkeys("abc", "StudentT(1e7, 0, 1)")


def assert_within_errors(row, mean, sd):
    assert row["mean"] == pytest.approx(mean, abs=4 * row["mcse"])
    assert row["sd"] == pytest.approx(sd, abs=4 * row["mcse_sd"])


def test_a_chance_of_a_parameter_that_mixes_a_whole_grid():
    x, y = np.array([-1, 0, 1, 2]), np.array([2.83, 3.16, 4.19, 3.65])
    parameters = {"a": "Normal(0.3, 2)", "b": "Normal(-0.5, 2)", "c": "Laplace(0, 1)"}
    observed, data = {"y": "Normal(a * b + c * x, 0.5)"}, {"x": x, "y": y}
    row = fit(parameters, observed, data, derived={"w": "a > 0"}).summary().loc["w"]
    a = b = np.arange(-11.98, 12, 0.04)
    c = np.arange(-1.5, 2, 0.05)[:, None, None]
    logp = stats.norm.logpdf(a, 0.3, 2) + stats.norm.logpdf(b[:, None], -0.5, 2) - np.abs(c)
    logp = logp - 2 * sum((v - a * b[:, None] - c * u) ** 2 for u, v in zip(x, y, strict=True))
    assert row["mean"] == pytest.approx(
        special.softmax(logp)[..., a > 0].sum(), abs=4 * row["mcse"]
    )


@pytest.mark.parametrize("parameters", [EXACT, SAMPLED])
def test_rare_events_have_a_mean_and_an_error(parameters):
    cuts = {"rare": 2.5, "rarer": 5.5, "unseen": 60}
    derived = {name: f"a - b + 0 * c > {cut}" for name, cut in cuts.items()}
    derived |= {f"{name}_loss": f"10 * ({test})" for name, test in derived.items()}
    observed = {"y": "Normal(a + b + c, 1)"}
    summary = fit(parameters, observed, {"y": [2.0]}, derived=derived).summary()
    for name, cut in cuts.items():
        chance = stats.norm.sf(cut / np.sqrt(2))
        for row, size in ((summary.loc[name], 1), (summary.loc[f"{name}_loss"], 10)):
            assert_within_errors(row, size * chance, size * np.sqrt(chance * (1 - chance)))
            assert 0 < row["mcse"] < 2e-3 * size
            assert row["mcse_quantile"] == 0


def test_exact_draws_state_the_error_of_every_figure():
    row = fit(EXACT, derived={"f": "a + b + c"}).summary().loc["f"]
    exact, root = stats.norm(0, np.sqrt(3)), np.sqrt(200_000)
    assert_within_errors(row, 0, exact.std())
    assert row["mcse"] == pytest.approx(exact.std() / root, rel=0.05)
    assert row["mcse_sd"] == pytest.approx(exact.std() / root / np.sqrt(2), rel=0.05)
    error = np.sqrt(0.025 * 0.975) / root / exact.pdf(exact.ppf(0.025))
    assert row["mcse_quantile"] == pytest.approx(error, rel=0.2)
    for name, level in LEVELS.items():
        assert row[name] == pytest.approx(exact.ppf(level), abs=4 * row["mcse_quantile"])


def test_a_loss_that_no_draw_meets_has_an_error():
    row = fit(EXACT, derived={"f": "max(a + b + c - 10, 0)"}).summary().loc["f"]
    mean = stats.norm(0, np.sqrt(3)).expect(lambda x: x - 10, lb=10)
    assert row["mean"] == 0
    assert mean < row["mcse"] < 1e-4


def test_a_lookup_by_a_state_that_is_all_but_certain_has_a_mean():
    parameters, constants = {"z": "Categorical(p=odds)"}, {"pay": {"fair": 2, "bent": 5}}
    constants["odds"] = {"fair": 1 - 1e-9, "bent": 1e-9}
    row = fit(parameters, constants=constants, derived={"f": "pay[z]"}).summary().loc["f"]
    assert row["mean"] == pytest.approx(2 + 3e-9, abs=row.get("mcse", 1e-12))


def test_a_bounded_quantity_with_a_long_tail_has_an_sd():
    row = fit(EXACT, derived={"f": "exp(-exp(a + b + c + 5))"}).summary().loc["f"]
    total = stats.norm(5, np.sqrt(3))
    mean, square = (total.expect(lambda x, k=k: np.exp(-k * np.exp(x)), ub=9) for k in (1, 2))
    assert_within_errors(row, mean, np.sqrt(square - mean**2))


@pytest.mark.parametrize(("scale", "has_mean"), [(3, True), (10, False)])
def test_a_moment_that_lies_beyond_the_draws_is_withheld(scale, has_mean):
    y = np.array([0.53, 1.81, 1.0, 1.2, 0.65])
    parameters, observed = (
        {"a": f"Normal(0, {scale})", "s": "HalfCauchy(1)"},
        {"y": "LogNormal(a, s)"},
    )
    row = fit(parameters, observed, {"y": y}, derived={"m": "exp(a)"}).summary().loc["m"]
    assert np.isnan(row["sd"])
    assert np.isfinite(row[["mean", "mcse"]].astype(float)).tolist() == [has_mean] * 2
    if has_mean:
        s, logs = np.geomspace(0.05, 1e4, 2000), np.log(y)
        variance = 1 / (5 / s**2 + 1 / scale**2)
        centre = variance * logs.sum() / s**2
        logp = (centre**2 / variance - logs @ logs / s**2 + np.log(variance)) / 2
        weights = special.softmax(logp - 4 * np.log(s) - np.log1p(s**2))
        mean = weights @ np.exp(centre + variance / 2)
        assert row["mean"] == pytest.approx(mean, abs=4 * row["mcse"])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("exp(-(2 / s) ** s)", [0, 1]),
        ("1 / (1 + a * a)", [0, 1]),
        ("3 * (a > 0) - t", [-1, 3]),
        ("1 / (t - 0.5)", [-np.inf, np.inf]),
        ("1 / (t - 1)", [-np.inf, -1]),
        ("1 / -t", [-np.inf, -1]),
        ("t * s", [0, np.inf]),
        ("max(min(a, 2), -1) ** 2", [0, 4]),
        ("where(a > 0, t, 5)", [0, 5]),
    ],
)
def test_bounds(expression, expected):
    parameters = {"a": "Normal(0, 1)", "s": "Gamma(2, 1)", "t": "Beta(2, 2)"}
    plan = fit(parameters, derived={"f": expression}).solution.plan
    assert bounds(plan, plan.derived["f"].expression).tolist() == expected


@pytest.mark.parametrize("start", [2_000, 1e6])
def test_a_line_at_a_value_far_from_zero_has_its_sd(start):
    """The intercept and the slope lie on a narrow ridge, which any ray along an axis leaves."""
    x, y = np.arange(20.0), np.sin(np.arange(20.0))
    parameters, derived = dict.fromkeys("ab", "Flat()"), {"at": f"a + b * {start + 5}"}
    posterior = fit(
        parameters, {"y": "Normal(a + b * x, 1)"}, {"x": x + start, "y": y}, derived=derived
    )
    row = posterior.summary().loc["at"]
    sd = np.sqrt(1 / 20 + (5 - x.mean()) ** 2 / (20 * x.var()))
    assert_within_errors(row, np.polyval(np.polyfit(x, y, 1), 5), sd)
    assert row["mcse"] < 0.003 * sd
