import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.pages import COIN, Page, judged

import bayeslab as bl
from bayeslab.cli.pages import page_paths
from bayeslab.report.notes import MISFIT, VERDICT_HEADINGS
from bayeslab.report.pages.blocks import Callout, Section
from bayeslab.report.pages.rendering import render
from bayeslab.report.pages.written import stamped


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


def test_no_page_overwrites_another_or_the_index(report, spec, tmp_path):
    specs = [spec("a.yaml"), spec("a.yml", "Beta(5, 2)"), spec("index.yaml"), spec("b #1.yaml")]
    outcome = report(*specs, "--json")
    records = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == 1
    assert [record["verdict"] for record in records] == ["agree", "disagree", "agree", "agree"]
    for record in records:
        assert Page((tmp_path / record["report"]).read_text()).within("h1") == [record["title"]]
    assert not any(tmp_path.name in page.read_text() for page in (tmp_path / "out").iterdir())
    index = Page((tmp_path / "out/index.html").read_text())
    assert index.links == ["a-2.html", "a.html", "index-2.html", "b%20%231.html"]


def test_names_differ_in_more_than_case_and_keep_their_own_stems(tmp_path):
    specs = ["x/a.yaml", "y/A.yaml", "a-2.yaml", "INDEX.yaml"]
    assert [page.stem for page in page_paths(specs, tmp_path / "index.html")] == [
        "a",
        "A-3",
        "a-2",
        "INDEX-2",
    ]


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


FORMATS = pytest.mark.parametrize(("form", "suffix"), [("html", "html"), ("markdown", "md")])


def verdicts(index):
    text = index.read_text()
    if index.suffix == ".html":
        return dict(re.findall(r'<a href="(.*?)".*\n.*"badge (\w+)', text))
    return dict(re.findall(r"]\((.*?)\) \| \*\*(\w+)", text))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["index.html", "b.html", "index.md", "b.md", "b.figures/01.svg"])
def test_a_file_of_the_users_stops_the_whole_command(report, spec, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("# Verdicts\n\nMine, on bayeslab.\n")
    before = contents(tmp_path / "out")
    form = "html" if name.endswith("html") else "markdown"
    arguments = (spec("a.yaml"), spec("b.yaml"), "--format", form)
    outcome = report(*arguments)
    assert (outcome.status, outcome.out, contents(tmp_path / "out")) == (2, "", before)
    assert "--overwrite" in outcome.err
    assert report(*arguments, "--overwrite").status == 0
    assert "Mine" not in theirs.read_text()


@FORMATS
def test_the_index_follows_a_folder_through_several_runs(report, spec, tmp_path, form, suffix):
    index, first, second = (tmp_path / f"out/{name}.{suffix}" for name in ("index", "a", "a-2"))
    (tmp_path / "other").mkdir()
    report(spec("a.yaml", "Beta(5, 2)"), "--format", form)
    report(spec("other/a.yaml"), "--format", form)
    assert verdicts(index) == {first.name: "disagree", second.name: "agree"}

    assert report(spec("other/a.yaml", "Betta(2, 5)"), "--format", form).status == 2
    assert verdicts(index) == {first.name: "disagree", second.name: "failed"}
    assert second.read_text().index("Failed") < second.read_text().lower().index("draws agree")

    first.write_bytes(first.read_bytes().replace(b"\n", b"\r\n"))
    assert report(spec("other/a.yaml"), spec("a.yaml"), "--format", form).status == 0
    assert verdicts(index) == {first.name: "agree", second.name: "agree"}

    first.write_text(first.read_text() + "My own note.")
    assert "the changes made to it" in report(spec("a.yaml"), "--format", form).err


@FORMATS
def test_the_index_counts_and_puts_the_gravest_first(report, spec, tmp_path, form, suffix):
    (out := tmp_path / "out").mkdir()
    misfit = Callout("warning", MISFIT, ["See x."])
    for name, callouts in {
        "b": [Callout("agree", VERDICT_HEADINGS["agree"], ["Nothing to add."]), misfit],
        "c": [Callout("inconclusive", "Inconclusive", ["Off by 1e-05."])],
    }.items():
        values = {"description": "", "index": None, "sections": [Section("", callouts)]}
        page = render(f"report.{suffix}", title=name, **values)
        (out / f"{name}.{suffix}").write_text(stamped(page, "report"))
    report(spec("a.yaml"), spec("d.yaml", "Beta(5, 2)"), spec("e.yaml", "?"), "--format", form)
    index = out / f"index.{suffix}"
    assert [link[0] for link in verdicts(index)] == ["d", "c", "b", "a"]
    text = Page(index.read_text()).text if form == "html" else index.read_text()
    assert "5 models: 1 failed, 1 disagree, 1 inconclusive, 2 agree. 1 misses a feature" in text
    assert text.index("e.yaml") < text.index("d.yaml") < text.index("by 1e-05") < text.index(MISFIT)
    assert "Nothing to add" not in text


@FORMATS
def test_a_page_links_back_only_where_there_is_an_index(report, spec, tmp_path, form, suffix):
    report(spec("a.yaml"), "--format", form)
    assert f"index.{suffix}" in (tmp_path / f"out/a.{suffix}").read_text()
    alone = judged(bl.load(COIN).fit()).report(tmp_path / f"alone.{suffix}")
    assert f"index.{suffix}" not in alone.read_text()


@FORMATS
def test_the_pages_of_0_1_0_are_listed_and_renewed(report, spec, tmp_path, form, suffix):
    shutil.copytree(Path(__file__).parent / "version_0_1_0", tmp_path / "out")
    index = tmp_path / f"out/index.{suffix}"
    report(spec("old.yaml"), "--format", form)
    assert verdicts(index) == {f"old.{suffix}": "disagree", f"old-2.{suffix}": "agree"}
    (tmp_path / f"out/old-2.{suffix}").unlink()
    assert report(spec("old.yaml", "Beta(5, 2)"), "--format", form).status == 1
    assert verdicts(index) == {f"old.{suffix}": "disagree"}
    assert "<!-- bayeslab report" in (tmp_path / f"out/old.{suffix}").read_text()


@FORMATS
def test_the_index_says_when_pins_were_skipped_or_missed(report, write, tmp_path, form, suffix):
    pinned = write("""
        constants: {a: 3}
        parameters:
          theta: Beta(a, 5)
        expect:
          theta: {mean: 0.375}
    """)
    index = tmp_path / f"out/index.{suffix}"
    report(pinned, "--set", "a=2", "--format", form)
    assert "pins were not checked" in index.read_text()
    pinned.write_text(pinned.read_text().replace("a: 3", "a: 2"))
    report(pinned, "--format", form)
    assert "pins were not checked" not in index.read_text()
    assert verdicts(index) == {f"spec.{suffix}": "missed"}
