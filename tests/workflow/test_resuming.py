"""Learning in parts, through a saved file or not, equals learning at once."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

import bayeslab as bl

MODELS = sorted((Path(__file__).parents[2] / "models").glob("*.yaml"))
COUNTS = {
    "constants": {"scale": 10, "lag": 0},
    "parameters": {"rate[site]": "Gamma(1, 1)"},
    "observed": {"faults": "Poisson(rate[site] * (months + lag) / scale)"},
}
FIRST = {"site": ["x", "y"], "faults": [1, 4], "months": [12, 30]}
SECOND = {"site": ["a", "y"], "faults": [2, 0], "months": [24, 6]}
BOTH = {name: FIRST[name] + SECOND[name] for name in FIRST}


def rows_of(path):
    data = yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)["data"]
    if isinstance(data, dict):
        return pd.DataFrame(data)
    return pd.read_csv(path.parent / data, dtype=str, keep_default_na=False)


def assert_same(posterior, expected):
    pd.testing.assert_frame_equal(posterior.summary(), expected.summary(), rtol=1e-10, atol=1e-12)
    assert posterior.log_evidence == pytest.approx(expected.log_evidence, rel=1e-10)
    assert posterior.rows == expected.rows
    assert posterior.accumulated.statistics.missing == expected.accumulated.statistics.missing


@pytest.fixture
def saved(tmp_path):
    def save(posterior):
        posterior.save(tmp_path / "saved.json", with_data=True)
        return tmp_path / "saved.json"

    return save


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_shipped_model_resumes_to_the_posterior_of_all_its_rows(path, saved):
    model, rows = bl.load(path), rows_of(path)
    cut = len(rows) * 2 // 3 + 1
    resumed = model.fit(rows[cut:], resume=saved(model.fit(rows[:cut])))
    assert_same(resumed, model.fit(rows))
    assert_same(bl.load_posterior(saved(resumed)), resumed)


@pytest.mark.parametrize(
    ("prior", "likelihood"),
    [
        ({"top": "Pareto(2, 1)"}, "Uniform(0, top)"),
        ({"shape": "Gamma(2, 1)"}, "Weibull(shape, 3)"),
        ({"m, v": "NormalInverseGamma(0, 1, 2, 1)"}, "LogNormal(m, variance=v)"),
    ],
)
def test_maxima_distinct_rows_and_logs_resume(prior, likelihood, saved):
    model = bl.load({"parameters": prior, "observed": {"x": likelihood}})
    earlier = bl.load_posterior(saved(model.fit({"x": [1.5, 4.0, 1.5]})))
    assert_same(earlier.update({"x": [1.5, 2.0]}), model.fit({"x": [1.5, 4, 1.5, 1.5, 2]}))


def test_update_leaves_the_earlier_posterior_as_it_was():
    first = bl.load(COUNTS).fit(FIRST)
    both = first.update(SECOND)
    assert both["rate[y]"].mean() == pytest.approx((1 + 4) / (1 + 3.6))
    assert first["rate[y]"].mean() == pytest.approx((1 + 4) / (1 + 3.0))
    assert list(first.summary().index) == ["rate[x]", "rate[y]"]


def test_a_prior_leaves_the_kinds_of_its_columns_open(saved):
    model = bl.load({"states": {"y": ["a", "b"]}, "naive_bayes": {"class": "y"}})
    rows = {"y": ["a", "b", "a", "b"], "x": [1.5, 2.5, 1.0, 4.0]}
    assert_same(bl.load_posterior(saved(model.fit())).update(rows), model.fit(rows))


def test_flags_may_be_spelt_differently_from_part_to_part():
    model = bl.load({"parameters": {"p": "Beta(1, 1)"}, "observed": {"x": "Bernoulli(p)"}})
    posterior = model.fit({"x": ["yes", "no"]}).update({"x": [1, 1]})
    assert posterior["p"].mean() == pytest.approx(4 / 6)
    assert posterior.sequence()["p"].tolist() == pytest.approx([2 / 3, 2 / 4, 3 / 5, 4 / 6])


@pytest.mark.parametrize(
    "change",
    [
        {"constants": {"scale": 2, "lag": 0}},
        {"parameters": {"rate[site]": "Gamma(2, 5)"}},
        {"derived": {"twice": '2 * rate["y"]'}, "title": "Another"},
    ],
)
def test_a_spec_may_change_its_priors_and_what_it_shows(change, saved):
    path, model = saved(bl.load(COUNTS).fit(FIRST)), bl.load(COUNTS | change)
    assert_same(model.fit(SECOND, resume=path), model.fit(BOTH))


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        ({"constants": {"scale": 10, "lag": 3}}, "observations"),
        ({"observed": {"faults": "Poisson(rate[site])"}}, "observations"),
        ({"observed": {"months": "Exponential(rate[site])"}}, "observations"),
        ({"states": {"site": ["y", "x", "a"]}}, "states"),
        ({"count": "months"}, "count column"),
        ({"missing": ["x"]}, "missing cells"),
    ],
)
def test_a_spec_that_reads_rows_differently_is_refused(change, aspect, saved):
    with pytest.raises(bl.SpecError, match=f"saved posterior in its {aspect}"):
        bl.load(COUNTS | change).fit(SECOND, resume=saved(bl.load(COUNTS).fit(FIRST)))


@pytest.mark.parametrize("change", [{"ignore": ["months"]}, {"features": {"faults": "poisson"}}])
def test_other_features_are_refused(change, saved):
    path = saved(bl.load({"naive_bayes": {"class": "site"}}).fit(BOTH))
    with pytest.raises(bl.SpecError, match="in its features"):
        bl.load({"naive_bayes": {"class": "site", **change}}).fit(SECOND, resume=path)


def test_what_needs_the_rows_says_so(saved):
    with pytest.raises(bl.BayeslabError, match="holds only their statistics"):
        bl.load_posterior(saved(bl.load(COUNTS).fit(FIRST))).sequence()


def test_rows_that_changed_since_the_fit_are_not_read_again(tmp_path):
    pd.DataFrame(FIRST).to_csv(tmp_path / "log.csv", index=False)
    posterior = bl.load(COUNTS).fit(tmp_path / "log.csv")
    pd.DataFrame(BOTH).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(bl.DataError, match="had 2 rows when it was fitted, and now has 4"):
        posterior.sequence()


def test_the_commands_save_resume_and_predict(cli, write, models, tmp_path):
    spec, path = models / "coin.yaml", tmp_path / "coin.json"
    assert cli("fit", spec, "--save", path).status == 0
    more = write("toss\ntails\ntails\n", "more.csv")
    resumed = cli("fit", spec, "--data", more, "--resume", path, "--save", path, "--json")
    assert resumed.json["parameters"]["theta"]["exact"]["mean"] == pytest.approx(9 / 16)
    [row] = cli("predict", spec, "--posterior", path, "--json").json["predictions"]
    assert row["probabilities"]["heads"] == pytest.approx(9 / 16)

    before = path.read_bytes()
    again = cli("fit", spec, "--data", more, "--resume", path, "--save", path)
    assert (again.status, path.read_bytes()) == (2, before)
    assert "more.csv is already counted" in again.err
