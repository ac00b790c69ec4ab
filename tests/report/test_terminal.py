import re

import numpy as np
import pytest
import yaml

import bayeslab as bl
from bayeslab.reference import solution


@pytest.fixture
def counties(write):
    rng = np.random.default_rng(0)
    county, floor = np.arange(170) % 85, rng.integers(2, size=170)
    y = rng.normal(1, 0.3, 85)[county] - 0.7 * floor + rng.normal(0, 0.5, 170)
    spec = {
        "data": {"county": county.tolist(), "floor": floor.tolist(), "y": y.tolist()},
        "parameters": {"mu": "Normal(0, 9)", "a[county]": "Normal(mu, 0.3)", "b": "Normal(0, 9)"},
        "observed": {"y": "Normal(a[county] + b * floor, 0.5)"},
        "derived": {"falls": "b < 0"},
        "labels": {"b": "Slope", "a": "Level"},
    }
    return write(yaml.safe_dump(spec, sort_keys=False))


def rows(text):
    table = text.split("\n\n")[1].splitlines()[2:]
    return {line.split()[0]: line.split()[1:] for line in table}


def test_the_population_comes_first_and_groups_are_folded(cli, counties):
    text = cli("fit", counties).out
    assert list(rows(text)) == ["b", "mu", "falls", *(f"a[{n}]" for n in range(5)), "..."]
    assert "... and 80 more of a. --json has them all." in text
    assert len(cli("fit", counties, "--json").json["parameters"]) == 88
    assert len(rows(cli("fit", counties, "--only", "a").out)) == 85


def test_a_check_has_the_population_and_the_faulted_groups(counties):
    posterior = bl.load(counties).fit()
    draws = posterior.sample(chains=4)
    draws.posterior["a"].values[..., 30:80] += 1
    found = rows(repr(posterior.check(draws)))
    assert list(found)[:3] == ["b", "mu", "falls"]
    assert sum(row[-1] == "disagree" for row in found.values()) == 30


def test_a_probability_has_no_spread_and_an_empty_column_is_dropped(cli, write):
    spec = write("parameters: {p: 'Beta(2, 2)'}\nderived: {low: p < 0.5}")
    text = cli("fit", spec).out
    assert text.splitlines()[2].split() == ["mean", "sd", "2.5%", "97.5%", "MAP"]
    assert rows(text)["low"] == ["0.5", "0"]
    assert "n/a" not in text
    assert cli("fit", spec, "--json").json["parameters"]["low"]["exact"]["sd"] == pytest.approx(0.5)


def test_only_gives_those_entries_in_order_and_works_out_no_other(cli, counties, monkeypatch):
    posterior = bl.load(counties).fit()
    whole = posterior.summary()
    monkeypatch.setattr(solution, "derived_marginal", None)
    only = ["b", "a[7]", "mu"]
    record = cli("fit", counties, "--only", *only, "--json").json
    assert (
        list(record["parameters"]) == list(rows(cli("fit", counties, "--only", *only).out)) == only
    )
    assert record["parameters"]["a[7]"]["exact"]["upper"] == pytest.approx(whole["upper"]["a[7]"])
    assert posterior.summary(only=only)["sd"].to_dict() == pytest.approx(
        whole["sd"][only].to_dict()
    )
    assert "Did you mean 'falls'" in cli("fit", counties, "--only", "fals").err


def test_only_limits_a_sequence(cli, models):
    command = ("fit", models / "candy_box.yaml", "--sequence", "--only", "box[h3]")
    assert list(cli(*command, "--json").json["sequence"][0]["parameters"]) == ["box[h3]"]
    assert "box[h4]" not in cli(*command).out


def test_default_priors_are_rounded_for_readers_and_whole_for_reuse(cli, models, penguins, write):
    spec = models / "penguins.yaml"
    text = cli("fit", spec).out
    assert f"mu={penguins['bill_length_mm'].mean():.4g}," in text
    assert not re.search(r"\d{9}", text)
    again = bl.load(write(cli("show", spec).out)).fit(penguins)
    assert again.log_evidence == pytest.approx(bl.load(spec).fit().log_evidence, rel=1e-13)
