"""Precision, seed and stated errors, through each workflow, on a model that needs sampling."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import bayeslab as bl
from bayeslab.common.settings import Accuracy
from bayeslab.report.notes import evidence_text, figure
from bayeslab.report.records import posterior_record
from bayeslab.workflow import sequence, simulation
from bayeslab.workflow.evaluation import validation

SPEC = """
    data:
      x: [-2, -1, -1, 0, 0, 1, 1, 2]
      z: [1, 0, 1, 0, 1, 0, 1, 0]
      y: [0, 0, 1, 0, 1, 1, 0, 1]
    parameters:
      b: Normal(0, 1)
    observed:
      y: Bernoulli(logit_p=linear(b, 1, x, z))
"""
MORE = {"x": [1, -1], "z": [0, 1], "y": [1, 0]}


@pytest.fixture
def spec(write):
    return write(SPEC)


@pytest.fixture(scope="module")
def truth():
    """The log evidence and the mean of the slope, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    b = np.stack(np.meshgrid(nodes, nodes, nodes)).reshape(3, -1)
    prior = np.einsum("i,j,k->ijk", *[weights / weights.sum()] * 3).ravel()
    design = np.array([[1] * 8, [-2, -1, -1, 0, 0, 1, 1, 2], [1, 0] * 4])
    chances = stats.bernoulli.pmf([0, 0, 1, 0, 1, 1, 0, 1], special.expit(b.T @ design))
    mass = prior * chances.prod(1)
    return {"log_evidence": np.log(mass.sum()), "slope": mass @ b[1] / mass.sum()}


def test_json_states_the_method_and_errors_that_cover_the_truth(cli, spec, truth):
    record = cli("fit", spec, "--json").json
    slope = record["parameters"]["b[x]"]
    assert slope["method"] == "by importance sampling"
    assert abs(slope["exact"]["mean"] - truth["slope"]) < 5 * slope["exact"]["mcse"]
    assert min(slope["exact"]["mcse_sd"], slope["exact"]["mcse_quantile"]) > 0
    assert abs(record["log_evidence"] - truth["log_evidence"]) < 5 * record["log_evidence_mcse"]
    assert record["importance_sampling"]["precision_reached"]


def test_the_summary_has_the_errors_and_the_method(spec):
    table = bl.load(spec).fit().summary()
    assert list(table)[-4:] == ["mcse", "mcse_sd", "mcse_quantile", "method"]
    assert (table["mcse"] <= 0.003 * table["sd"]).all()


def test_the_seed_decides_the_figures(cli, spec):
    first, again, other = (cli("fit", spec, "--json", "--seed", seed).json for seed in (5, 5, 6))
    assert first == again
    assert first["log_evidence"] != other["log_evidence"]


def test_precision_and_seed_are_kept(cli, spec, tmp_path):
    posterior = bl.load(spec).fit(precision=0.02, seed=7)
    saved = tmp_path / "saved.json"
    posterior.save(saved, with_data=True)
    for same in (pickle.loads(pickle.dumps(posterior)), bl.load_posterior(saved)):
        assert same.log_evidence == pytest.approx(posterior.log_evidence, abs=1e-9)
    for later in (posterior.update(MORE), bl.load(spec).fit(MORE, resume=saved)):
        assert later.solution.accuracy == posterior.solution.accuracy
    changed = bl.load(spec).fit(MORE, resume=saved, precision=0.01).solution.accuracy
    assert (changed.precision, changed.seed) == (0.01, 7)


def test_a_default_accuracy_is_not_saved(spec, tmp_path):
    bl.load(spec).fit().save(tmp_path / "saved.json", with_data=True)
    assert "accuracy" not in json.loads((tmp_path / "saved.json").read_text())["content"]


@pytest.mark.parametrize(
    ("module", "command", "solutions"),
    [
        (sequence, ["fit", "--sequence"], 8),
        (validation, ["evaluate", "--folds", 2], 2),
        (simulation, ["simulate", "--prior"], 1),
    ],
)
def test_each_further_solution_has_the_precision(
    cli, spec, monkeypatch, module, command, solutions
):
    solve, asked = module.solve, []

    def recorded(plan, accuracy):
        asked.append(accuracy.precision)
        return solve(plan, accuracy)

    monkeypatch.setattr(module, "solve", recorded)
    assert cli(*command, spec, "--precision", 0.02).status == 0
    assert asked == [0.02] * solutions


def test_an_unreached_precision_is_told(spec):
    reached = bl.load(spec).fit()
    short = replace(reached, reference=replace(reached.solution, accuracy=Accuracy(1e-9)))
    assert "budget" not in repr(reached)
    assert "budget ended above the precision asked for, 1e-09 sds" in repr(short)
    assert not posterior_record(short)["importance_sampling"]["precision_reached"]


def test_compare_gives_the_error_of_a_sampled_evidence(cli, spec, write):
    fair = write(SPEC.partition("parameters:")[0] + "observed: {y: Bernoulli(0.5)}", "fair.yaml")
    sampled, exact = cli("compare", spec, fair, "--json").json["models"]
    assert sampled["log_evidence_mcse"] > 0
    assert exact["log_evidence_mcse"] is None
    assert cli("compare", spec, fair).out.count(" ± ") == 1
    assert "log_evidence_mcse" in bl.compare([spec, fair])


def test_written_pins_hold_under_another_seed_or_precision(cli, spec):
    assert cli("pin", spec).status == 0
    assert cli("fit", spec, "--seed", 2).status == 0
    assert cli("fit", spec, "--precision", 0.05).status == 0


@pytest.mark.parametrize(("name", "error"), [("sd", "mcse_sd"), ("upper", "mcse_quantile")])
def test_a_pin_holds_to_five_times_its_own_error(spec, write, name, error):
    own = bl.load(spec).fit().summary().loc["b[x]"]
    for times, count in ((4.9, 0), (5.1, 1)):
        pin = f"    expect:\n      b[x]: {{{name}: {own[name] + times * own[error]}}}\n"
        assert len(bl.load(write(SPEC + pin)).fit().misses) == count


def test_the_page_calls_it_a_reference(spec, tmp_path):
    posterior = bl.load(spec).fit(precision=0.002)
    page = posterior.check(posterior.sample(chains=4)).report(tmp_path / "page.md").read_text()
    assert "## Reference beside sampled" in page
    assert re.search(r"Precision of the reference\W+0\.002", page)
    assert "exact" not in page.partition("## The model")[2].casefold()


def test_what_does_not_exist_is_told_from_what_does_not_apply(cli, write):
    spec = write("""
        data: {y: [1]}
        parameters:
          p: Beta(1, 1)
          wide: Cauchy(3, 1)
        observed:
          y: Bernoulli(p)
    """)
    row = next(line for line in cli("fit", spec).out.splitlines() if line.startswith("wide"))
    assert row.split()[1:4] == ["median", "3", "-"]
    assert row.split()[6] == "n/a"
    entries = cli("fit", spec, "--json").json["parameters"]
    assert entries["wide"]["not_applicable"] == ["ml"]
    assert "not_applicable" not in entries["p"]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.549263, 0.002, "0.549"),
        (0.549263, 1e-9, "0.5493"),
        (-0.0004, 0.002, "0.000"),
        (0.99996, 0.0003, "1.0000"),
        (12345.6, 30, "12350"),
        (1.23456e-9, 4e-11, "1.23e-09"),
        (1.23456e12, 2e10, "1.23e+12"),
    ],
)
def test_a_figure_ends_at_the_first_digit_of_its_error(value, error, text):
    assert figure(value, error=error) == text


def test_an_evidence_ends_at_the_first_digit_of_its_error():
    assert evidence_text(-65.46123, 0.00097) == "-65.461 ± 0.001"
