"""The command on a page is run, in a new folder that holds just the files that the page names."""

import hashlib
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.pages import Page, judged, page_of

import bayeslab as bl
from bayeslab.report.pages.naming import pattern

COIN = """
    constants: {a: 2}
    parameters:
      theta: Beta(a, 2)
    observed:
      x: Bernoulli(theta)
"""
SCRIPT = """
    import pymc as pm
    with pm.Model() as coin:
        theta = pm.Beta("theta", 2, 2)
        pm.Bernoulli("x", theta, observed=[1, 1, 0, 1, 0])
"""


@pytest.fixture
def private(write, tmp_path, monkeypatch):
    """The working folder. Its files lie in folders of their own, and the draws are a Beta(5, 4)."""
    for folder in ("rows", "runs", "code"):
        (tmp_path / f"private/hush-{folder}").mkdir(parents=True)
    write("x\n1\n1\n0\n", "private/hush-rows/jan.csv")
    write("x\n1\n0\n", "private/hush-rows/march.csv")
    write(COIN, "private/hush-code/bare.yaml")
    write(f"{COIN}    data: ../hush-rows/*.csv\n", "private/hush-code/coin.yaml")
    write(SCRIPT, "private/hush-code/model.py")
    chain, draw = np.divmod(np.arange(1000), 500)
    for seed, name in enumerate(("my draws.csv", "-more.csv")):
        theta = np.random.default_rng(seed).beta(5, 4, 1000)
        table = pd.DataFrame({"chain": chain, "draw": draw, "theta": theta})
        table.to_csv(tmp_path / "private/hush-runs" / name, index=False)
    monkeypatch.chdir(tmp_path / "private")
    return tmp_path / "private"


@pytest.mark.parametrize(
    "arguments",
    [
        "coin.yaml --seed 7 --interval 0.8",
        "bare.yaml --data hush-rows/*.csv --set a=2.01",
        "coin.yaml --data hush-rows/jan.csv --model hush-code/model.py:coin",
        "model.py:coin",
    ],
)
def test_the_command_on_a_page_makes_that_page(cli, private, tmp_path, monkeypatch, arguments):
    cli("report", *f"hush-code/{arguments} --draws-from hush-runs/*.csv -o hush-out".split())
    (path,) = set((private / "hush-out").iterdir()) - {private / "hush-out/index.html"}
    first = Page(path.read_text())
    assert "hush" not in first.text

    (again := tmp_path / "again").mkdir()
    for file in (file for file in private.glob("hush-[rc]*/*") if file.name in first.text):
        shutil.copy(file, again)
        if file.suffix == ".yaml" and "--set" not in arguments:
            (again / file.name).write_text(first.within("pre")[1])
        elif file.suffix != ".yaml":
            assert hashlib.sha256(file.read_bytes()).hexdigest() in first.text
    monkeypatch.chdir(again)
    assert cli(*shlex.split(first.within("pre")[0])[1:]).err == ""
    assert Page((again / "reports" / path.name).read_text()).text == first.text


def test_a_page_from_python_has_a_command_only_if_all_is_in_files(private):
    posterior = bl.load("hush-code/coin.yaml").fit()
    result = posterior.check("hush-runs/my draws.csv")
    command = "report coin.yaml --draws-from 'my draws.csv' --seed 1 --format markdown -o reports"
    assert command in result.report("page.md").read_text()
    page = page_of(judged(posterior), private)
    assert "No command makes this page" in page.text
    assert "bayeslab report" not in page.text


def test_a_long_spec_is_quoted_whole_with_its_pins_apart(write, tmp_path):
    pins = "    expect:\n      theta: {mean: 0.5}\n"
    spec = write(f"    description: {'word ' * 8000}\n{pins}{COIN}")
    model, pins = page_of(judged(bl.load(spec).fit()), tmp_path).within("pre")
    assert model.endswith("x: Bernoulli(theta)")
    assert pins.startswith("expect:")


@pytest.mark.parametrize(
    ("chosen", "others"),
    [
        (["p-1.csv", "p-2.csv"], ["draws.csv"]),
        (["p-1.csv", "p-2.csv"], ["p-3.csv", "p-12.csv"]),
        (["a[1].csv", "a[22].csv"], ["a.csv"]),
        (["-a.csv", "-b.csv"], []),
        (["site=a/x.csv", "site=b/x.csv"], ["y.csv"]),
    ],
)
def test_a_glob_matches_just_the_files_that_were_read(tmp_path, chosen, others):
    for path in (tmp_path / name for name in chosen + others):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    paths = [tmp_path / name for name in chosen]
    assert sorted(tmp_path.glob(pattern(paths))) == paths


def test_files_of_one_name_have_no_glob():
    assert pattern([Path("rows/a.csv")], [Path("draws/a.csv")]) is None


@pytest.mark.parametrize("is_pymc", [False, True])
def test_no_command_makes_the_page_of_a_derived_posterior(private, is_pymc):
    if is_pymc:
        model = bl.from_pymc(runpy.run_path("hush-code/model.py")["coin"])
    else:
        model = bl.load("hush-code/coin.yaml")
    result = model.fit().derive(low="theta < 0.5").check("hush-runs/my draws.csv")
    text = page_of(result, private).text
    assert "No command makes this page, since derive added low" in text
    assert "bayeslab report" not in text
