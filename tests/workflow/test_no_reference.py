"""Without a reference, `fit` refuses, and `check` and `report` show the draws."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import bayeslab as bl
from bayeslab.common import limits

SPEC = """
    data: {y: [3, 2]}
    parameters:
      k: DiscreteUniform(1, 3)
      r: Gamma(2, 1)
    observed:
      y: Poisson(r * k)
    derived:
      big: r > 1
    expect:
      r: {mean: 100}
"""


@pytest.fixture
def spec(write, monkeypatch):
    monkeypatch.setattr(limits, "NODES", 2)
    return write(SPEC)


@pytest.fixture
def draws():
    rng = np.random.default_rng(0)
    return {"k": rng.integers(1, 3, (4, 200)), "r": rng.gamma(2, size=(4, 200))}


@pytest.fixture
def csv(draws, tmp_path):
    columns = {name: values.ravel() for name, values in draws.items()}
    table = pd.DataFrame({"chain": np.arange(4).repeat(200), "draw": [*range(200)] * 4, **columns})
    table.to_csv(tmp_path / "draws.csv", index=False)
    return tmp_path / "draws.csv"


def test_fit_gives_the_reason(cli, spec):
    outcome = cli("fit", spec)
    assert outcome.status == 2
    assert "combinations" in outcome.err


def test_the_summary_is_that_of_the_draws(spec, draws):
    result = bl.load(spec).check(draws=draws)
    table = result.summary()
    assert result.verdict == "inconclusive"
    assert table.loc["r", "r_hat"] == pytest.approx(array_stats.rhat(draws["r"]))
    assert table.loc["r", "median"] == pytest.approx(np.median(draws["r"]), abs=0.01)
    expected = [draws["k"].mean(), (draws["k"] == 2).mean(), (draws["r"] > 1).mean()]
    assert table.loc[["k", "k[2]", "big"], "mean"].tolist() == pytest.approx(expected)
    assert "big" in result.draws.posterior
    assert "is inconclusive" in result._repr_html_()


def test_weights_and_only_apply(spec, draws):
    result = bl.load(spec).check(draws=draws, log_weights=-draws["r"], only=["r"])
    expected = np.average(draws["r"], weights=np.exp(-draws["r"]))
    assert result.summary()["mean"].to_dict() == {"r": pytest.approx(expected)}


def test_chains_that_have_not_mixed_are_named(spec, draws):
    draws["r"][0] += 5
    assert "r has an R-hat" in bl.load(spec).check(draws=draws, only=["r"]).sentence


def test_text_and_json(cli, spec, csv, draws):
    text, as_json = (cli("check", spec, "--draws-from", csv, *more) for more in ([], ["--json"]))
    assert text.status == as_json.status == 3
    assert all(words in text.out for words in ("INCONCLUSIVE", "R-hat", "pins were not checked"))
    assert "combinations" in as_json.json["no_reference"]
    entry = as_json.json["parameters"]["r"]
    assert entry["exact"] is None
    assert entry["sampled"]["mean"] == pytest.approx(draws["r"].mean())


def test_the_page_has_the_reason_and_the_chains_but_no_path(cli, spec, csv, tmp_path):
    assert cli("report", spec, "--draws-from", csv, "-o", tmp_path / "out").status == 3
    page = (tmp_path / "out" / "spec.html").read_text()
    assert all(words in page for words in ("combinations", "bulk ESS", "r: trace"))
    assert str(tmp_path) not in page
    assert "report spec.yaml --draws-from " in page
    assert "1 inconclusive" in (tmp_path / "out" / "index.html").read_text()


def test_a_model_that_no_method_can_solve_is_sampled(cli, write, tmp_path, monkeypatch):
    def refuse(*_):
        raise bl.UnsolvableError("No method serves.")

    monkeypatch.setattr("bayeslab.reference.solution.solve_component", refuse)
    spec = write(
        "{data: {y: [1, 1, 0]}, parameters: {p: 'Beta(2, 2)'}, observed: {y: Bernoulli(p)}}"
    )
    assert cli("fit", spec).status == 2
    outcome = cli("check", spec, "--json", "--save-draws", tmp_path / "draws.nc")
    sampled = outcome.json["parameters"]["p"]["sampled"]
    assert outcome.status == 3
    assert abs(sampled["mean"] - 4 / 7) < 5 * sampled["mcse"]
    assert (tmp_path / "draws.nc").exists()
