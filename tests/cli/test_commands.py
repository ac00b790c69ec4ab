import contextlib
import json
import math
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import bayeslab as bl


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bayeslab", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_no_numerics_and_fit_no_pymc(models):
    assert "numpy" not in imports_of("--help")
    assert not {"pymc", "pytensor", "arviz", "pandas"} & imports_of("fit", models / "coin.yaml")


def test_fit_as_json(cli, models):
    record = cli("fit", models / "coin.yaml", "--json", "--interval", "0.9").json
    distribution = stats.beta(9, 5)
    figures = [
        distribution.mean(),
        distribution.std(),
        *distribution.ppf([0.5, 0.05, 0.95]),
        7 / 10,
        8 / 12,
    ]
    expected = dict(
        zip(["mean", "sd", "median", "lower", "upper", "ml", "map"], figures, strict=True)
    )
    assert record["parameters"]["theta"]["exact"] == pytest.approx(expected)
    assert record["log_evidence"] == pytest.approx(special.betaln(9, 5) - special.betaln(2, 2))
    assert (record["title"], record["rows"]) == ("The biased coin", 10)


def test_a_sequence_has_the_three_predictions_after_each_row(cli, models):
    steps = cli("fit", models / "candy_box.yaml", "--sequence", "--json").json["sequence"]
    limes = {name: each["probabilities"]["lime"] for name, each in steps[0]["predictions"].items()}
    assert len(steps) == 10
    assert limes == pytest.approx({"bayes": 0.65, "map": 0.5, "ml": 1})
    assert "next lime (bayes)" in cli("fit", models / "candy_box.yaml", "--sequence").out


def test_check_prints_a_line_a_spec_and_the_gravest_status(cli, models, write):
    outcome = cli(
        "check", models / "coin.yaml", write("nonsense"), models / "ab_test.yaml", "--json"
    )
    coin, test = map(json.loads, outcome.out.splitlines())
    assert outcome.status == 2
    assert (coin["verdict"], test["verdict"]) == ("agree", "agree")
    sampled = test["parameters"]["lift"]["sampled"]
    assert set(sampled) == {"mean", "sd", "mcse", "ess_bulk", "ess_tail", "r_hat"}


def test_saved_draws_get_the_same_verdict(cli, models, tmp_path):
    spec, file = models / "naive_bayes.yaml", tmp_path / "draws.nc"
    own = cli("check", spec, "--save-draws", file, "--json").json["parameters"]
    read = cli("check", spec, "--draws-from", file, "--json").json["parameters"]
    assert read == own


@pytest.mark.parametrize(("beta", "length", "status"), [(5, 1000, 0), (7, 1000, 1), (5, 20, 3)])
def test_the_status_is_the_verdict(cli, models, write, beta, length, status):
    draws = np.random.default_rng(1).beta(9, beta, (4, length))
    rows = "".join(f"{c},{d},{draws[c, d]}\n" for c, d in np.ndindex(draws.shape))
    file = write("chain,draw,p\n" + rows, "draws.csv")
    outcome = cli("check", models / "coin.yaml", "--draws-from", file, "--rename", "p=theta")
    assert outcome.status == status


def test_what_show_prints_is_the_same_model(cli, models, write):
    for spec in sorted(models.glob("*.yaml")):
        original = bl.load(spec)
        again = bl.load(write(cli("show", spec).out)).fit(original.spec.document.data)
        assert again.log_evidence == pytest.approx(original.fit().log_evidence, abs=1e-6), spec


def test_show_says_how_each_parameter_is_solved(cli, models):
    solved = cli("show", models / "eight_schools.yaml", "--json").json["solved"]
    assert solved["tau"] == "by quadrature"
    assert solved["theta[school]"].startswith("closed form")


def test_compare(cli, write):
    def coin(name, prior):
        text = f"data: {{x: [1, 1]}}\nparameters: {{p: '{prior}'}}\nobserved: {{x: Bernoulli(p)}}"
        return write(text, name)

    flat, tilted = coin("flat.yaml", "Beta(1, 1)"), coin("tilted.yaml", "Beta(2, 1)")
    best, other = cli("compare", tilted, flat, "--json").json["models"]
    assert (best["log_evidence"], other["log_evidence"]) == pytest.approx(np.log([1 / 2, 1 / 3]))
    assert math.isclose(best["probability"], 0.6)


def test_examples_are_copied_and_no_edit_is_lost(cli, tmp_path):
    assert cli("examples", tmp_path).status == 0
    assert cli("fit", tmp_path / "coin.yaml").status == 0
    (tmp_path / "coin.yaml").write_text("mine")
    assert cli("examples", tmp_path).status == 2
    assert (tmp_path / "coin.yaml").read_text() == "mine"
    assert cli("examples", tmp_path, "--overwrite").status == 0
    assert cli("fit", tmp_path / "coin.yaml").status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--data", "absent.csv"], "absent.csv"),
        (["--set", "prior=1"], "no constant 'prior'"),
        (["--interval", "95"], "between 0 and 1"),
    ],
)
def test_bad_input_is_exit_2_and_a_message(cli, models, arguments, words):
    outcome = cli("fit", models / "coin.yaml", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err


def test_a_title_cannot_command_the_terminal(cli, write):
    spec = write('title: "\\e[2J"\nparameters: {p: "Beta(1, 1)"}')
    assert cli("fit", spec).out.startswith("\\x1b[2J")


def test_a_terminal_gets_a_progress_bar_on_standard_error(models):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "bayeslab", "check", models / "coin.yaml", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as run:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
        assert json.load(run.stdout)["verdict"] == "agree"
    os.close(ours)
    assert b"Sampling" in shown
