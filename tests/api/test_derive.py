import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslab as bl

RATES = {
    "parameters": {"p[g]": "Beta(1, 1)"},
    "observed": {"x": "Bernoulli(p[g])"},
    "derived": {"gap": 'p["B"] - p["A"]'},
}
TOSSES = {"g": list("AAABBB"), "x": [1, 0, 0, 1, 1, 0]}
LINE = {
    "parameters": {"a": "Normal(0, 1)", "b": "Normal(0, 1)"},
    "observed": {"y": "Normal(a + b * x, 1)"},
}
POINTS = {"x": [0.0, 1.0, 5.0], "y": [0.5, 1.0, 3.0]}


@pytest.fixture
def rates():
    return bl.load(RATES).fit(TOSSES)


def test_it_uses_entries_and_earlier_names_and_leaves_the_original(rates):
    more = rates.derive(low='p["A"] < 0.3', odds="p / (1 - p)", points="100 * gap")
    more = more.derive(high="1 - low")
    assert more["high"].mean() == pytest.approx(stats.beta(2, 3).sf(0.3))
    assert more["odds"].mean() == pytest.approx([2 / 2, 3 / 1], rel=1e-6)
    assert more["points"].mean() == pytest.approx(20)
    assert rates.names == ["p", "gap"]
    assert more.solution.components is rates.solution.components


def test_it_is_saved_reopened_pickled_and_updated(rates, tmp_path):
    rates.save(path := tmp_path / "rates.json")
    bl.load_posterior(path).derive(low='p["A"] < 0.3').save(path)
    reopened = pickle.loads(pickle.dumps(bl.load_posterior(path)))
    assert reopened["low"].mean() == pytest.approx(stats.beta(2, 3).cdf(0.3))
    updated = reopened.update({"g": ["A"], "x": [1]})
    assert updated["low"].mean() == pytest.approx(stats.beta(3, 3).cdf(0.3))


def test_it_is_checked_and_reported(models, tmp_path):
    posterior = bl.load(models / "coin.yaml").fit()
    result = posterior.derive(low="theta < 0.5").check(posterior.sample(chains=4))
    assert result.summary(only=["low"])["verdict"].to_dict() == {"low": "agree"}
    assert not result.misses
    assert "low: theta < 0.5" in result.report(tmp_path / "coin.md").read_text()


def test_by_quadrature_and_by_importance_sampling():
    priors = dict.fromkeys("abc", "Gamma(3, 1)")
    for link, method in (("a * b", "by quadrature"), ("a * b * c", "by importance sampling")):
        posterior = bl.load({"parameters": priors, "potentials": {"link": f"-1e-9 * {link}"}}).fit()
        row = posterior.derive(low="a + b < 5").summary(only="low").iloc[0]
        assert posterior.methods["a"] == method
        assert row["mean"] == pytest.approx(stats.gamma(6).cdf(5), abs=5 * row["mcse"])


def test_a_summary_of_a_column_is_settled_from_the_rows(tmp_path):
    posterior = bl.load(LINE).fit(POINTS)
    expected = posterior["a"].mean() + 2 * posterior["b"].mean()
    posterior.derive(middle="a + b * mean(x)").save(tmp_path / "line.json")
    row = (reopened := bl.load_posterior(tmp_path / "line.json")).summary().loc["middle"]
    assert row["mean"] == pytest.approx(expected, abs=5 * row["mcse"])
    with pytest.raises(bl.BayeslabError, match=r"max\(x\): this needs the rows"):
        reopened.derive(last="a + b * max(x)")


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        ({"a": "b"}, "'a' is already taken"),
        ({"x": "a"}, "reads a column 'x'"),
        ({"d": "a + x"}, "derived.d: 'x' is not a parameter"),
        ({"d": "a +"}, r"derive\(d=...\)"),
        ({"d": 3}, "as text"),
        ({"d": "e", "e": "d"}, "cycle"),
    ],
)
def test_bad_expressions(expressions, message):
    with pytest.raises(bl.SpecError, match=message):
        bl.load(LINE).fit(POINTS).derive(**expressions)


def test_a_wrong_label_is_reported_at_once(rates):
    with pytest.raises(bl.BayeslabError, match=r"\bC\b"):
        rates.derive(d='p["C"]')


@pytest.mark.parametrize("is_read_as_spec", [True, False])
def test_of_a_pymc_model(is_read_as_spec, tmp_path):
    import pymc as pm

    with pm.Model(coords={"g": ["A", "B"]}) as model:
        x = pm.Normal("x", [0, 1], 1, dims="g")
        pm.DiscreteUniform("k", 2, 4)
        pm.Deterministic("twice", 2 * x, dims="g")
        if not is_read_as_spec:
            pm.Potential("nothing", 1e-12 * pm.math.sin(x).prod())
    posterior = bl.from_pymc(model).fit()
    more = posterior.derive(gap='twice["B"] - twice["A"]', moved="x + k").derive(ahead="gap > 0")
    table = more.summary(only=["gap", "moved", "ahead"])
    errors = np.abs(table["mean"] - [2, 3, 4, stats.norm.cdf(0.5**0.5)])
    assert posterior.has_spec == is_read_as_spec
    assert np.all(errors <= 5 * table.get("mcse", 0 * errors).fillna(0) + 1e-6)
    assert "gap" not in posterior.names

    rng = np.random.default_rng(0)
    draws = {"x": rng.normal([0, 1], 1, (4, 1000, 2)), "k": rng.integers(2, 5, (4, 1000))}
    result = more.check(draws)
    assert set(result.summary(only=["gap", "ahead"])["verdict"]) == {"agree"}
    assert "ahead" in result.report(tmp_path / "page.md").read_text()
    with pytest.raises(bl.SpecError, match="Did you mean 'twice'"):
        more.derive(d="twize")


@pytest.mark.parametrize("text", ['log(p["A"] - 1)', 'log(p["A"] - 1) + p["B"]'])
def test_a_quantity_that_is_nowhere_defined_has_no_figures(rates, text):
    assert rates.derive(odd=text).summary(only="odd").isna().all(axis=None)


def test_an_infinite_quantile_is_not_given_as_a_number(rates):
    assert rates.derive(odd='log(p["A"] > 0.5)')["odd"].interval(0.9) == (-np.inf, 0)


@pytest.mark.parametrize("collection", [np.array, pd.Index, pd.Series, iter])
def test_only_takes_any_collection_of_labels(rates, collection):
    assert list(rates.summary(only=collection(["gap", "p[A]"])).index) == ["gap", "p[A]"]
    with pytest.raises(bl.BayeslabError, match="Give names or labels"):
        rates.summary(only=collection([1, 2]))
