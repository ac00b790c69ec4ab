import os
import resource
import subprocess
import sys

import pytest
from report.pages import COIN, judged

import bayeslab as bl
from bayeslab.cli import commands

SPEC = "parameters:\n  theta: Beta(2, 2)\n"


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("command", [["schema"], ["pin", "spec.yaml", "spec.yaml"]])
def test_output_that_cannot_be_written_is_one_line(command, write, tmp_path):
    write(SPEC)
    with open("/dev/full", "w") as full:  # noqa: PTH123
        for options in ({"stdout": full}, {"preexec_fn": lambda: os.close(1)}):
            outcome = python("-m", "bayeslab", *command, cwd=tmp_path, **options)
            assert (outcome.returncode, outcome.stderr.count("\n")) == (2, 1)
            assert "output" in outcome.stderr


def test_an_unexpected_error_is_one_line_a_spec(cli, monkeypatch):
    def fail(spec, _):
        raise RuntimeError(f"first\nsecond {spec}")

    monkeypatch.setattr(commands, "accumulated_of", fail)
    outcome = cli("check", "a.yaml", "b.yaml")
    assert (outcome.status, outcome.err.count("\n")) == (2, 2)
    assert "unexpected RuntimeError: first second b.yaml" in outcome.err


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize("command", ["predict", "simulate", "evaluate", "show", "fit"])
def test_no_label_reaches_a_terminal_as_a_command(cli, write, command, options):
    write("x,f\n" + "\x1b[2Ja,u\n\x9b2Jb,v\n" * 5, "d.csv")
    outcome = cli(command, write("data: d.csv\nnaive_bayes: {class: x}\n"), *options)
    assert outcome.status == 0
    assert "2Ja" in outcome.out
    assert not {"\x1b", "\x9b"} & set(outcome.out + outcome.err)


def test_draws_replace_only_the_same_draws(tmp_path):
    first, second = (judged(bl.load(COIN).fit({"x": [x]})) for x in (0, 1))
    path = tmp_path / "d.nc"
    first.save_draws(path)
    first.save_draws(path)
    before = path.read_bytes()
    with pytest.raises(bl.BayeslabError, match="other draws"):
        second.save_draws(path)
    assert path.read_bytes() == before
    second.save_draws(path, overwrite=True)
    assert second.posterior.check(path).draws.equals(second.draws)


def test_draws_over_data_are_refused_before_the_check(cli, write):
    data = write("x\n1\n", "d.csv")
    outcome = cli("check", write(SPEC), "--save-draws", data)
    assert (outcome.status, outcome.out, data.read_text()) == (2, "", "x\n1\n")
    assert "--overwrite" in outcome.err


def test_the_draws_of_another_run_are_refused_before_sampling(cli, write, tmp_path):
    options = ("--save-draws", tmp_path / "d.nc")
    assert [cli("check", write(SPEC), *options).status for _ in range(2)] == [0, 0]
    for spec, seed in ((SPEC, 2), (SPEC.replace("2, 2", "2, 3"), 1)):
        outcome = cli("check", write(spec), "--seed", seed, *options)
        assert (outcome.status, outcome.out) == (2, "")
        assert "other draws" in outcome.err


def test_a_disk_that_fills_under_the_draws_is_one_line(write, tmp_path):
    spec = write(SPEC)
    judged(bl.load(spec).fit()).save_draws(tmp_path / "d.nc")
    outcome = python(
        *("-B", "-m", "bayeslab", "check", spec, "--draws-from", "d.nc", "--save-draws", "e.nc"),
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert outcome.returncode == 2
    assert outcome.stderr.startswith("error: cannot write e.nc")
    assert {path.name for path in tmp_path.iterdir()} == {"d.nc", "spec.yaml"}


def test_every_public_name_loads_without_scikit_learn():
    code = """if True:
        import pydoc, sys
        sys.modules["sklearn"] = None
        import bayeslab
        from bayeslab import *
        assert "load_posterior" in pydoc.render_doc(bayeslab)
    """
    assert python("-c", code).stderr == ""
