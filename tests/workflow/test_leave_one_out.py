"""The log likelihood of each row, and leave-one-out scores, against SciPy."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayeslab as bl
from bayeslab.common import limits

ROWS = pd.DataFrame(
    {
        "y": [0.5, 2.0, 1.0, 3.5],
        "z": [0.0, 1.5, 0.7, 0.0],
        "k": [0, 2, 1, 4],
        "j": [3, 0, 1, 1],
        "flag": [0, 1, 0, 1],
        "g": list("baab"),
        "text": ["up up", "down", "up down", "up"],
    }
)
Y, K, FLAG, G = ROWS.y.to_numpy(), ROWS.k.to_numpy(), ROWS.flag.to_numpy(), [1, 0, 0, 1]
FLAT = {"parameters": {"a": "Flat()", "b": "Flat()"}, "observed": {"y": "Normal(a + b * x, 1)"}}
LEVEL = {"parameters": {"a": "Flat()"}, "observed": {"y": "Normal(a, 1)"}}
COIN = {"parameters": {"p": "Beta(1, 1)"}, "observed": {"flag": "Bernoulli(p)"}}


def drawn(spec, data=ROWS):
    return bl.load(spec).fit(data).sample(3, chains=2, log_likelihood=True)


def pair(t):
    cells = [stats.multivariate_normal(mean, [[2, 1], [1, 3]]) for mean in t]
    return [each.logpdf(ROWS[["y", "z"]]) for each in cells]


@pytest.mark.parametrize(
    ("prior", "key", "likelihood", "expected"),
    [
        ("Beta(2, 2)", "flag", "Bernoulli(t)", lambda t: stats.bernoulli.logpmf(FLAG, t)),
        ("Beta(2, 2)", "k", "Binomial(5, t)", lambda t: stats.binom.logpmf(K, 5, t)),
        ("Gamma(2, 1)", "k", "Poisson(t * y)", lambda t: stats.poisson.logpmf(K, t * Y)),
        ("Normal(0, 2)", "y", "StudentT(4, t, 2)", lambda t: stats.t.logpdf(Y, 4, t, 2)),
        ("Normal(0, 2)", "log(y)", "Normal(t, 2)", lambda t: stats.norm.logpdf(np.log(Y), t, 2)),
        ("Normal(0, 2)", "y", "LogNormal(t, 2)", lambda t: stats.lognorm.logpdf(Y, 2, 0, np.e**t)),
        ("Pareto(2, 1)", "y", "Uniform(0, t)", lambda t: stats.uniform.logpdf(Y, 0, t)),
        ("DiscreteUniform(2, 5)", "k", "Poisson(t)", lambda t: stats.poisson.logpmf(K, t)),
        (
            "Gamma(2, 1)",
            "y",
            "Exponential(t, censored=flag)",
            lambda t: (1 - FLAG) * np.log(t) - t * Y,
        ),
        (
            "Beta(2, 2)",
            "z",
            "HurdleGamma(t, 2, 1)",
            lambda t: np.log(np.where(ROWS.z, t * stats.gamma.pdf(ROWS.z, 2), 1 - t)),
        ),
        (
            "Beta(2, 2)",
            "y",
            "NormalMixture([t, 1 - t], [0, 3], 1)",
            lambda t: np.log(t * stats.norm.pdf(Y) + (1 - t) * stats.norm.pdf(Y, 3)),
        ),
        ("Dirichlet(1)", "g", "Categorical(t)", lambda t: np.log(t[:, G])),
        ("Dirichlet(1)", "text", "Words(t)", lambda t: np.log(t) @ [[0, 1, 1, 0], [2, 0, 1, 1]]),
        (
            "Dirichlet(1)",
            "k, j",
            "Multinomial(k + j, t)",
            lambda t: stats.binom.logpmf(K, K + ROWS.j, t[:, :1]),
        ),
        ("MvNormal(0, [[1, 0], [0, 1]])", "y, z", "MvNormal(t, [[2, 1], [1, 3]])", pair),
    ],
)
def test_each_kind_of_likelihood(prior, key, likelihood, expected):
    tree = drawn({"parameters": {"t": prior}, "observed": {key: likelihood}})
    t, found = tree.posterior["t"].to_numpy().reshape(6, -1), tree.log_likelihood[key]
    assert found.shape == (2, 3, 4)
    np.testing.assert_allclose(found.to_numpy().reshape(6, 4), expected(t), rtol=1e-9)


def test_where_missing_cells_and_counts_decide_the_rows():
    observed = {"flag": "Bernoulli(p)", "k": "Binomial(5, p)"}
    rows = {"flag": [1, None, 0, 1, 0], "k": [0, 1, 2, 3, 4], "n": [2, 1, 1, 0, 9]}
    tree = drawn(COIN | {"observed": observed, "count": "n", "where": "k < 4"}, rows)
    p, found = tree.posterior["p"][0, 0].item(), tree.log_likelihood
    np.testing.assert_allclose(found["flag"][0, 0], np.log([p, p, 1 - p]))
    np.testing.assert_allclose(found["k"][0, 0], stats.binom.logpmf([0, 0, 1, 2], 5, p))
    assert found["flag_dim_0"].to_numpy().tolist() == [0, 1, 3]


def test_a_weight_is_a_power_of_its_row_and_has_no_score():
    spec = LEVEL | {"weight": "z"}
    tree = drawn(spec)
    expected = [1.5, 0.7] * stats.norm.logpdf([2, 1], tree.posterior["a"][0, 0].item())
    np.testing.assert_allclose(tree.log_likelihood["y"][0, 0], expected)
    with pytest.raises(bl.BayeslabError, match="these have weights"):
        bl.load(spec).evaluate(ROWS)


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_pymc_model_keeps_its_own_names_and_shapes(is_readable):
    import pymc as pm

    with pm.Model() as model:
        scale = pm.HalfNormal("scale", 2)
        centre = 1 if is_readable else pm.math.tanh(scale)
        pm.Normal("seen", centre, scale, observed=Y if is_readable else Y.reshape(2, 2))
    posterior = bl.from_pymc(model).fit(precision=0.02)
    assert posterior.has_spec == is_readable
    tree = posterior.sample(3, chains=2, log_likelihood=True)
    s = tree.posterior["scale"].to_numpy()[..., None]
    expected = stats.norm.logpdf(Y, 1 if is_readable else np.tanh(s), s)
    assert tree.log_likelihood["seen"].shape[2:] == ((4,) if is_readable else (2, 2))
    np.testing.assert_allclose(tree.log_likelihood["seen"].to_numpy().reshape(2, 3, 4), expected)


def test_rows_are_all_there_or_refused(tmp_path):
    posterior = bl.load(COIN).fit(ROWS)
    updated = posterior.update({"flag": [1]}).sample(2, log_likelihood=True)
    assert updated.log_likelihood["flag"].shape == (1, 2, 5)
    posterior.save(tmp_path / "coin.json")
    resumed = bl.load(COIN).fit({"flag": [1]}, resume=tmp_path / "coin.json")
    with pytest.raises(bl.BayeslabError, match="needs the rows"):
        resumed.sample(log_likelihood=True)
    with pytest.raises(bl.BayeslabError, match="has no rows"):
        bl.load(COIN).fit().sample(log_likelihood=True)
    with pytest.raises(bl.LimitError, match="the limit is 100,000,000"):
        posterior.sample(10**12, log_likelihood=True)


def test_a_file_that_changed_since_the_fit_is_refused(write):
    posterior = bl.load(LEVEL).fit(write("y\n1\n2\n", "rows.csv"))
    write("y\n1\n3\n", "rows.csv")
    with pytest.raises(bl.BayeslabError, match="changed since they were fitted"):
        posterior.sample(log_likelihood=True)


def line(size, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    return pd.DataFrame({"x": x, "y": 1 + x / 2 + rng.normal(size=size)})


def brute_force(rows, has_slope=True):
    """Each row's density under least squares on the others, with a known sd of 1."""
    design = np.column_stack([np.ones(len(rows)), rows.x][: 1 + has_slope])
    found = []
    for row, (own, y) in enumerate(zip(design, rows.y, strict=True)):
        rest = np.delete(design, row, 0)
        covariance = np.linalg.inv(rest.T @ rest)
        mean = own @ covariance @ rest.T @ np.delete(rows.y, row)
        found.append(stats.norm.logpdf(y, mean, np.sqrt(1 + own @ covariance @ own)))
    return np.array(found)


def test_few_rows_in_closed_form_are_all_refitted():
    rows = line(12)
    found, expected = bl.load(FLAT).evaluate(rows), brute_force(rows)
    np.testing.assert_allclose(found.pointwise, expected, rtol=1e-9)
    assert found.se == pytest.approx(expected.std() * 12**0.5)
    assert found.summary().loc["y", ["rows", "refits"]].tolist() == [12, 12]


def test_many_rows_are_smoothed_and_an_influential_one_is_refitted():
    rows = line(250)
    rows.loc[0] = 60, 0
    found, expected = bl.load(FLAT).evaluate(rows), brute_force(rows)
    assert 1 <= found.refits < 5
    assert found.pointwise[0] == pytest.approx(expected[0])
    assert abs(found.elpd - expected.sum()) < 4 * found.mcse < 0.5


def test_the_monte_carlo_error_is_that_of_other_seeds():
    rows = line(201)
    model, expected = bl.load(FLAT), brute_force(rows).sum()
    scores = [model.evaluate(rows, seed=seed) for seed in range(12)]
    squares = sum(((each.elpd - expected) / each.mcse) ** 2 for each in scores)
    assert stats.chi2.ppf(0.001, 12) < squares < stats.chi2.ppf(0.999, 12)


def test_arviz_scores_and_compares_our_draws():
    rows = line(40)
    specs = {"line": FLAT, "level": LEVEL}
    trees = {
        name: bl.load(spec).fit(rows).sample(1000, chains=4, log_likelihood=True)
        for name, spec in specs.items()
    }
    assert az.loo(trees["line"]).elpd == pytest.approx(brute_force(rows).sum(), abs=0.15)
    ours = bl.compare({name: bl.load(spec) for name, spec in specs.items()}, rows, loo=True)
    theirs = az.compare(trees, round_to=4).loc[list(specs)]
    for column in ("elpd", "se", "dse"):
        np.testing.assert_allclose(ours[column], theirs[column], atol=0.15)


def test_a_quadrature_against_an_integral():
    spec = {"parameters": {"m": "Normal(0, 3)"}, "observed": {"y": "Laplace(m, 1)"}}
    grid = np.linspace(-20, 20, 40_001)[:, None]
    terms = stats.laplace.pdf(Y, grid)
    joint = stats.norm.pdf(grid, 0, 3) * terms.prod(1, keepdims=True)
    expected = np.log(
        integrate.trapezoid(joint, axis=0) / integrate.trapezoid(joint / terms, axis=0)
    )
    found = bl.load(spec).evaluate(ROWS)
    assert abs(found.elpd - expected.sum()) < 4 * found.mcse < 0.2


def test_a_row_that_sets_a_bound_is_refitted_whatever_its_pareto_k():
    y = np.append(np.linspace(0.01, 1, 210), 1.05)
    spec = {"parameters": {"top": "Pareto(2, 0.5)"}, "observed": {"y": "Uniform(0, top)"}}
    # Without the last row, top is Pareto(212, 1).
    expected = np.log(212 / 213) - 213 * np.log(1.05)
    assert bl.load(spec).evaluate({"y": y}).pointwise[-1] == pytest.approx(expected)


def test_counts_are_left_out_one_at_a_time_and_only_the_target_is_scored():
    observed = {"k": "Poisson(rate)", "j": "Poisson(rate)"}
    spec = {"count": "n", "parameters": {"rate": "Gamma(2, 1)"}, "observed": observed}
    rows = {"k": [1, 4, None], "j": [2, 0, 3], "n": [3, 1, 2]}
    # With all the rows, the rate is Gamma(2 + 7 + 12, 1 + 4 + 6).
    expected = [stats.nbinom.logpmf(k, 21 - k, 10 / 11) for k in (1, 1, 1, 4)]
    found = bl.load(spec).evaluate(rows, target="k")
    assert (found.rows, found.elpd) == (4, pytest.approx(sum(expected)))
    assert found.se == pytest.approx(np.std(expected) * 2)


def test_a_score_that_cannot_be_trusted_is_withheld(monkeypatch):
    groups = {"parameters": {"a[g]": "Flat()"}, "observed": {"y": "Normal(a[g], 1)"}}
    with pytest.raises(bl.BayeslabError, match=r"without .*row 3 fails: .*improper"):
        bl.load(groups).evaluate({"y": [1, 2, 3], "g": list("aab")})
    monkeypatch.setattr(limits, "CLOSED_FORM_REFITS", 2)
    vague = groups | {"parameters": {"a[g]": "Normal(0, 100)"}}
    with pytest.raises(bl.LimitError, match=r"rows have a Pareto k above 0\.7; the limit is 2"):
        bl.load(vague).evaluate({"y": np.arange(250), "g": np.arange(250).clip(0, 10)})


def test_the_commands(cli, write, tmp_path):
    rows = line(15)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    specs = [write(str(FLAT), "line.yaml"), write(str(LEVEL), "level.yaml")]
    refusal = cli("compare", *specs, "--data", data)
    assert refusal.status == 2 and "--loo" in refusal.err
    scores = brute_force(rows), brute_force(rows, has_slope=False)
    models = cli("compare", *specs, "--data", data, "--loo", "--json").json["models"]
    for model, own in zip(models, scores, strict=True):
        gaps = own - max(scores, key=sum)
        expected = own.sum(), gaps.sum(), gaps.std() * 15**0.5
        assert (model["elpd"], model["elpd_diff"], model["dse"]) == pytest.approx(expected)
        assert "bayes_factor" not in model
    assert f"{scores[1].sum():.2f}" in cli("compare", *specs, "--data", data, "--loo").out
    assert f"{scores[0].sum():.2f}" in cli("evaluate", specs[0], "--data", data).out
    found = cli("evaluate", specs[0], "--data", data, "--json").json
    assert (found["target"], found["elpd"]) == ("y", pytest.approx(scores[0].sum()))


def test_rows_in_another_order_give_a_difference_with_no_error():
    rows = line(6)
    fits = [bl.load(FLAT).fit(rows), bl.load(LEVEL).fit(rows[::-1])]
    table = bl.compare(fits, loo=True)
    assert table.dse.isna().tolist() == (table.elpd_diff < 0).tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observed": {"log(j)": "Normal(a, 1)"}}, "write `y: LogNormal`"),
        ({"columns": {"j": "log(j)"}}, "values or rows differ in j"),
        ({"where": "j > 1"}, "values or rows differ in j"),
        ({"observed": {"j": "Poisson(exp(a))"}}, "the other gives it a density"),
        ({"observed": {"j": "Normal(a, 1, censored=flag)"}}, "censor the same rows"),
    ],
)
def test_other_scales_and_other_rows_are_refused(changes, message):
    spec = {"parameters": {"a": "Normal(0, 3)"}, "observed": {"j": "Normal(a, 1)"}}
    with pytest.raises(bl.BayeslabError, match=message):
        bl.compare([bl.load(spec), bl.load(spec | changes)], ROWS.assign(j=K + 1), loo=True)


@pytest.mark.parametrize(("groups", "nu"), [(1, 5), (2, 5), (1, 30)])
def test_a_row_that_alone_decides_between_two_modes_is_refitted(groups, nu):
    y, grid = np.array([0, 0.1, 0.2, 10, 10.1]), np.linspace(-5, 15, 20_001)
    each = stats.t.logpdf(y[:, None], nu, grid, 0.1)
    whole = stats.norm.logpdf(grid, 0, 10) + each.sum(0)
    expected = (special.logsumexp(whole) - special.logsumexp(whole - each, axis=1)).sum()
    spec = {
        "parameters": {"m[g]": "Normal(0, 10)"},
        "observed": {"y": f"StudentT({nu}, m[g], 0.1)"},
    }
    found = bl.load(spec).evaluate({"y": np.tile(y, groups), "g": np.arange(groups).repeat(5)})
    assert found.mcse < 0.1
    assert found.elpd == pytest.approx(groups * expected, abs=4 * found.mcse)
