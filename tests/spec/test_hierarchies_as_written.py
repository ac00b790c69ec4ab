"""Derived names in other lines, predictors of a group, and the 2 by 2 table."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslab as bl
from bayeslab.common.errors import DataError, SpecError

SCHOOLS = {"school": list("ABCD"), "y": [28, 8, -3, 7], "se": [15, 10, 16, 11]}
TOP = {"mu": "Normal(0, 5)", "tau": "HalfNormal(5)"}
CENTRED = {
    "parameters": TOP | {"theta[school]": "Normal(mu, tau)"},
    "observed": {"y": "Normal(theta[school], se)"},
}
NON_CENTRED = CENTRED | {
    "parameters": TOP | {"z[school]": "Normal(0, 1)"},
    "derived": {"theta": "mu + tau * z"},
}
RADON = {
    "parameters": {"g": "Normal(0, 2)", "u[county]": "Normal(g * uranium, 1)"},
    "observed": {"y": "Normal(u[county], 1)"},
}
HOMES = pd.DataFrame(
    {"county": list("aabcc"), "uranium": [1, 1, -2, 3, None], "y": [1.0, 2.0, -1.0, 4.0, 3.0]}
)
LINE = {"a": "Normal(0, 1)", "b": "Normal(0, 1)"}


def radon_slope():
    """The mean and the variance of g, from the counties' means."""
    x, y, variance = np.array([1, -2, 3]), np.array([1.5, -1, 3.5]), np.array([1.5, 2, 1.5])
    precision = 1 / 4 + (x**2 / variance).sum()
    return (x * y / variance).sum() / precision, 1 / precision


def test_a_non_centred_model_is_the_centred_one(tmp_path):
    centred, other = (bl.load(spec).fit(SCHOOLS) for spec in (CENTRED, NON_CENTRED))
    other.save(tmp_path / "p.json")
    other = bl.load_posterior(tmp_path / "p.json")
    for name in ("tau", "theta[A]"):
        assert other[name].mean() == pytest.approx(centred[name].mean(), rel=1e-5)
        assert other[name].ppf(0.025) == pytest.approx(centred[name].ppf(0.025), rel=1e-4)
    new = {"school": ["A", "Z"], "se": [10, 10]}
    pd.testing.assert_frame_equal(other.predict(new), centred.predict(new), rtol=1e-4)


def test_a_derived_name_serves_a_prior_and_may_hold_columns():
    spec = {
        "parameters": {"b": "Normal(twice, 1)", "a": "Normal(1, 1)"},
        "derived": {"mean": "b * x", "twice": "2 * a"},
        "observed": {"y": "Normal(mean, 1)"},
    }
    posterior = bl.load(spec).fit({"x": [2], "y": [10]})
    assert posterior["b"].mean() == pytest.approx((2 / 5 + 20) / (1 / 5 + 4))
    assert list(posterior.summary().index) == ["a", "b", "twice"]


def test_a_derived_name_takes_any_column_as_its_index():
    spec = {
        "parameters": {"z[team]": "Normal(0, 1)"},
        "derived": {"skill": "2 * z"},
        "observed": {"y": "Normal(skill[home] - skill[away], 1)"},
    }
    posterior = bl.load(spec).fit({"home": ["p"], "away": ["q"], "y": [9]})
    assert posterior["skill[p]"].mean() == pytest.approx(4)


def test_a_column_keeps_its_meaning_beside_a_derived_name(tmp_path):
    spec = {"parameters": LINE, "observed": {"y": "Normal(a + b * x, 1)"}}
    data = {"x": [1, 2, 3], "y": [1, 3, 4]}
    bl.load(spec | {"derived": {"x": "a - b"}}).fit(data).save(tmp_path / "p.json")
    assert json.loads((tmp_path / "p.json").read_text())["version"] == 1
    expected = bl.load(spec).fit(data)["b"].mean()
    assert bl.load_posterior(tmp_path / "p.json")["b"].mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        ({"m": "k", "k": "m"}, "cycle"),
        ({"m": "max(a)"}, "cannot take the min or max"),
        ({"m": "a", "k": "a * x"}, "'x' is not a parameter"),
        ({"m": "a + b"}, "both a derived name and a column"),
    ],
)
def test_a_derived_name_that_cannot_serve_is_refused(derived, message):
    spec = {"parameters": LINE, "derived": derived, "observed": {"y": "Normal(m, 1)"}}
    with pytest.raises(SpecError, match=message):
        bl.load(spec).fit({"m": [1], "y": [1]})


def test_a_predictor_of_a_group_is_saved_and_resumed(tmp_path):
    bl.load(RADON).fit(HOMES[:4]).save(tmp_path / "p.json")
    assert json.loads((tmp_path / "p.json").read_text())["version"] == 2
    posterior = bl.load_posterior(tmp_path / "p.json").update(HOMES[4:])
    assert (posterior["g"].mean(), posterior["g"].var()) == pytest.approx(radon_slope())
    rows = posterior.simulate(20)
    assert list(rows["uranium"]) == [{"a": 1, "b": -2, "c": 3}[each] for each in rows["county"]]


def test_each_new_group_is_predicted_from_its_own_predictor():
    posterior, (mean, variance) = bl.load(RADON).fit(HOMES), radon_slope()
    x = np.array([5.0, -1.0, 5.0])
    found = posterior.predict({"county": ["x", "y", "z", "b"], "uranium": [*x, None]})
    assert list(found["mean"]) == pytest.approx([*mean * x, (-2 * mean - 1) / 2])
    assert list(found["sd"][:3]) == pytest.approx(np.sqrt(variance * x**2 + 2))
    with pytest.raises(DataError, match="a new county depends on 'uranium'"):
        posterior.predict({"county": ["x"]})
    with pytest.raises(DataError, match=r"7\.0 for county 'a', but 1\.0"):
        posterior.predict({"county": ["a"], "uranium": [7]})


def test_a_predictor_must_have_one_value_in_each_group(tmp_path):
    model = bl.load(RADON)
    HOMES.to_csv(tmp_path / "1.csv", index=False)
    (tmp_path / "2.csv").write_text("county,uranium,y\nd,0,0\nb,5,0\n")
    with pytest.raises(DataError, match=r"2\.csv.* 3: .*5\.0 for county 'b', but -2\.0"):
        model.fit(str(tmp_path / "*.csv"))
    with pytest.raises(DataError, match=r"2\.0 for county 'a', but 1\.0"):
        model.fit(HOMES.assign(uranium=[1, 2, 3, 4, 4]))
    with pytest.raises(DataError, match="for county 'b'"):
        model.fit(HOMES).update(tmp_path / "2.csv")
    with pytest.raises(DataError, match="no row gives it for county 'c'"):
        model.fit(HOMES.drop(3))


def test_successes_may_count_among_their_own_trials():
    spec = {"parameters": {"p": "Beta(1, 1)"}, "observed": {"good": "Binomial(good + bad, p)"}}
    posterior = bl.load(spec).fit({"good": [14], "bad": [26]})
    found = posterior.predict({"good": [0, 7], "bad": [10, 3]})
    assert list(found["sd"]) == pytest.approx([stats.betabinom(10, 15, 27).std()] * 2)
    rows = posterior.simulate(50)
    assert set(rows["good"] + rows["bad"]) == {40}
    assert rows["good"].nunique() > 1
    with pytest.raises(DataError, match="counted from 'good' too"):
        posterior.predict({"bad": [10]})
    with pytest.raises(SpecError, match="cycle"):
        bl.load(spec | {"observed": {"good": "Binomial(2 * good + bad, p)"}})
