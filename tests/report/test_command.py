import json
import shlex

import numpy as np
import pandas as pd
import pytest
from report.pages import Page

from bayeslab.cli.commands.report import page_names


@pytest.fixture
def spec(write):
    def written(name, prior="Beta(2, 5)"):
        return write(f"title: {name} as {prior}\nparameters:\n  theta: {prior}\n", name)

    return written


@pytest.fixture
def report(cli, tmp_path):
    """Reports on draws of a Beta(2, 5)."""
    chain, draw = np.divmod(np.arange(2000), 500)
    theta = np.random.default_rng(1).beta(2, 5, 2000)
    pd.DataFrame({"chain": chain, "draw": draw, "theta": theta}).to_csv(
        tmp_path / "d.csv", index=False
    )
    options = ("-o", tmp_path / "out", "--draws-from", tmp_path / "d.csv")
    return lambda *arguments: cli("report", *arguments, *options)


def test_the_coin_is_sampled_and_written(cli, models, tmp_path):
    outcome = cli("report", models / "coin.yaml", "-o", tmp_path)
    assert (outcome.status, outcome.err) == (0, "")
    assert "coin.html: AGREE" in outcome.out
    assert "bayeslab report coin.yaml --seed 1" in Page((tmp_path / "coin.html").read_text()).text
    assert Page((tmp_path / "index.html").read_text()).links == ["coin.html"]


def test_the_command_on_a_page_makes_that_page(cli, models, tmp_path, monkeypatch):
    monkeypatch.chdir(models)
    options = ("--set", "weights={informed: 0.5, vague: 0.5}", "--seed", 7, "--interval", 0.8)
    cli("report", "mixture_prior.yaml", *options, "-o", tmp_path / "a")
    first = (tmp_path / "a/mixture_prior.html").read_text()
    cli(*shlex.split(Page(first).within("pre")[0])[1:], "-o", tmp_path / "b")
    assert Page((tmp_path / "b/mixture_prior.html").read_text()).text == Page(first).text


def test_no_page_overwrites_another_or_the_index(report, spec, tmp_path):
    specs = [spec("a.yaml"), spec("a.yml", "Beta(5, 2)"), spec("index.yaml"), spec("b #1.yaml")]
    outcome = report(*specs, "--json")
    records = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == 1
    assert [record["verdict"] for record in records] == ["agree", "disagree", "agree", "agree"]
    for record in records:
        assert Page((tmp_path / record["report"]).read_text()).within("h1") == [record["title"]]
    index = Page((tmp_path / "out/index.html").read_text())
    assert index.links == ["a.html", "a-2.html", "index-2.html", "b%20%231.html"]


def test_names_differ_in_more_than_case_and_keep_their_own_stems():
    specs = ["x/a.yaml", "y/A.yaml", "a-2.yaml", "INDEX.yaml"]
    assert page_names(specs) == ["a", "A-3", "a-2", "INDEX-2"]


def test_a_bad_spec_loses_no_other_page(report, spec, tmp_path):
    outcome = report(spec("bad.yaml", "Betta(1, 1)"), spec("good.yaml"), "--format", "markdown")
    assert outcome.status == 2
    assert "Did you mean 'Beta'" in outcome.err
    assert {path.name for path in (tmp_path / "out").glob("*.md")} == {"good.md", "index.md"}
    index = (tmp_path / "out/index.md").read_text()
    assert "| bad.yaml | **failed** |" in index
    assert "](good.md) | **agree** |" in index


def test_a_command_that_makes_no_page_leaves_the_folder_alone(report, tmp_path):
    assert report(tmp_path / "absent.yaml").status == 2
    assert not (tmp_path / "out").exists()
