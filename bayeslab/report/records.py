"""Results as plain data, for JSON. Numbers are unrounded, and what does not exist is None."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bayeslab.model.coverage import prior_only
from bayeslab.predict import Explanation, Predictions
from bayeslab.predict.predictives import METHODS
from bayeslab.reference.summary import AnySolution, exact_entries, nullable
from bayeslab.report.expanded import exact_prior
from bayeslab.report.notes import without_ml
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.evaluation.scores import CrossValidation, Scores
from bayeslab.workflow.results import SAMPLED_COLUMNS, Check, Fit, as_count
from bayeslab.workflow.sequence import Step

if TYPE_CHECKING:
    from bayeslab.backend.written import WrittenModel

type Record = dict[str, Any]


def _parameters(solution: AnySolution, interval: float, labels: Sequence[str] | None) -> Record:
    entries = exact_entries(solution, interval, labels)
    parameters: Record = {}
    for quantity in solution.quantities:
        if own := [label for label in quantity.labels if label in entries]:
            method = solution.method(quantity.name)
            parameters |= {label: {"exact": entries[label], "method": method} for label in own}
    return {label: parameters[label] for label in labels} if labels else parameters


def _evidence(solution: AnySolution) -> Record:
    error = solution.log_evidence_mcse
    return {"log_evidence": solution.log_evidence} | ({"log_evidence_mcse": error} if error else {})


def posterior_record(fit: Fit, interval: float = 0.95) -> Record:
    record = _spec_record(fit, interval) if fit.has_spec else _written_record(fit, interval)
    written = fit.written
    if written and (left_out := written.removed if fit.has_spec else written.left_out):
        record["deterministics_left_out"] = list(left_out)
    if errors := fit.errors_in_sds:
        accuracy, largest = fit.reference.accuracy, max(errors.values())
        record["importance_sampling"] = dataclasses.asdict(accuracy) | {
            "largest_mcse_in_sds": largest,
            "precision_reached": largest <= accuracy.precision,
        }
    return record


def _written_record(fit: Fit, interval: float) -> Record:
    return {
        "title": fit.title,
        "rows": None,
        **_evidence(fit.reference),
        "interval": interval,
        "parameters": _parameters(fit.reference, interval, fit.selected),
    }


def _spec_record(fit: Fit, interval: float) -> Record:
    plan, statistics = fit.plan, fit.accumulated.statistics
    record: Record = {
        "title": fit.title,
        "rows": fit.rows,
        **_evidence(fit.solution),
        "interval": interval,
        "missing": {column: as_count(count) for column, count in statistics.missing.items()},
        "dropped": {column: as_count(count) for column, count in statistics.dropped.items()},
        "inferred_states": dict(plan.inferred_states),
        "parameters": _parameters(fit.solution, interval, fit.selected),
    }
    for label in record["parameters"].keys() & prior_only(plan):
        record["parameters"][label]["prior_only"] = True
    for label in record["parameters"].keys() & without_ml(fit):
        record["parameters"][label]["not_applicable"] = ["ml"]
    optional = {
        "left_out": as_count(statistics.left_out) if plan.spec.preparation.where else None,
        "summaries": dict(plan.spec.survey.summaries),
        "default_encoding": dict.fromkeys(sorted(fit.accumulated.encodings.presumed), "cp1252"),
        "inferred_kinds": dict(plan.spec.survey.features),
        "default_priors": {p.key: exact_prior(p) for p in plan.parameters if p.scaled_to},
        "quadrature_error": fit.solution.quadrature_error,
        "expect_misses": [dataclasses.asdict(miss) for miss in fit.misses],
        "expect_skipped": fit.skips_pins or None,
    }
    return record | {key: value for key, value in optional.items() if value not in (None, [], {})}


def equations_record(written: "WrittenModel") -> Record:
    """Return the variables of a PyMC model that cannot be read as a spec."""
    equations = [{"equation": line, "role": role} for line, role in written.equations()]
    return {"title": written.title, "equations": equations}


def result_record(check: Check | Diagnosis, interval: float = 0.95) -> Record:
    if isinstance(check, Diagnosis):
        return _diagnosis_record(check, interval)
    record, judgement = posterior_record(check.fit, interval), check.judgement
    parameters = record.pop("parameters")
    for label, entry in judgement.entries.items():
        sampled = {name: _finite(getattr(entry, name)) for name in SAMPLED_COLUMNS}
        parameters[label] |= {"sampled": sampled, "verdict": str(entry.verdict)}
    findings = [
        {"labels": f.labels, "test": str(f.test), "verdict": str(f.verdict), "sentence": f.sentence}
        for f in judgement.findings
    ]
    more = {"findings": findings, "largest_error": _finite(judgement.largest_error)}
    return record | _run_record(check) | more | {"parameters": parameters}


def _diagnosis_record(diagnosis: Diagnosis, interval: float) -> Record:
    parameters = {}
    for label in diagnosis.entries:
        figures = diagnosis.figures(label, interval)
        sampled = {name: _finite(value) for name, value in figures.items()}
        parameters[label] = {"exact": None, "sampled": sampled, "verdict": str(diagnosis.verdict)}
    return {
        "title": diagnosis.title,
        "log_evidence": None,
        "interval": interval,
        "no_reference": diagnosis.reason,
        **({"expect_skipped": True} if diagnosis.skips_pins else {}),
        **_run_record(diagnosis),
        "findings": [],
        "largest_error": None,
        "parameters": parameters,
    }


def _run_record(check: Check | Diagnosis) -> Record:
    chains, draws = check.chains.shape
    return {
        "verdict": str(check.verdict),
        "sentence": check.sentence,
        "sampler": check.sampler,
        "seed": check.settings.seed,
        "chains": chains,
        "draws": draws,
        "divergences": check.chains.divergences,
        "mapping": check.chains.notes,
    }


def prediction_records(predictions: Predictions) -> Iterator[Record]:
    names = list(predictions.columns)
    extras = {name: nullable(values) for name, values in predictions.extras.items()}
    rows = zip(*map(nullable, predictions.columns.values()), strict=True)
    if not predictions.states:
        yield from (dict(zip(names, row, strict=True)) for row in rows)
        return
    explanation = predictions.explanation
    for number, (winner, row) in enumerate(zip(predictions.winners, rows, strict=True)):
        more = {name: values[number] for name, values in extras.items()}
        more |= _explanation_record(explanation, number) if explanation else {}
        yield {
            "prediction": winner or None,
            "probabilities": dict(zip(names, row, strict=True)),
            **more,
        }


def _explanation_record(explanation: Explanation, row: int) -> Record:
    lower, upper, weights = explanation.lower, explanation.upper, explanation.weights
    return {
        "intervals": {name: [float(lower[name][row]), float(upper[name][row])] for name in lower},
        "runner_up": explanation.runner_up[row],
        "prior_log_odds": _finite(float(explanation.prior_log_odds[row])),
        "weights_of_evidence": {name: _finite(float(each[row])) for name, each in weights.items()},
    }


def step_record(step: Step, interval: float = 0.95, labels: Sequence[str] | None = None) -> Record:
    predictions = {
        method: next(prediction_records(each)) for method, each in step.predictions.items()
    }
    return {
        "row": step.row,
        **_evidence(step.solution),
        "parameters": _parameters(step.solution, interval, labels),
        "predictions": predictions and {method: predictions.get(method) for method in METHODS},
    }


def sequence_row(step: Step, labels: Sequence[str] | None = None) -> dict[str, float | None]:
    """Return each entry's mean, or those of `labels`, then each method's next prediction."""
    solution = step.solution
    row: dict[str, float | None] = {}
    for quantity in solution.quantities:
        if not (labels and set(labels).isdisjoint(quantity.labels)):
            means = nullable(solution.marginal(quantity.name).mean())
            row |= dict(zip(quantity.labels, means, strict=True))
    row = {label: row[label] for label in labels} if labels else row
    if bayes := step.predictions.get("bayes"):
        # Of two states, the second says it all.
        shown = ("mean",) if not bayes.states else bayes.states[len(bayes.states) == 2 :]
        for name in shown:
            for method in METHODS:
                each = step.predictions.get(method)
                row[f"next {name} ({method})"] = nullable(each.columns[name])[0] if each else None
    return row


def evaluation_record(evaluation: CrossValidation) -> Record:
    return {
        "target": evaluation.target,
        "states": evaluation.states,
        "rows": evaluation.rows,
        "folds": evaluation.folds,
        "scores": {method: _scores_record(each) for method, each in evaluation.scores.items()},
    }


def _scores_record(scores: Scores) -> Record:
    return {
        "accuracy": scores.accuracy,
        "log_loss": _finite(scores.log_loss),
        "undecided": scores.undecided,
        "confusion": scores.confusion.tolist(),
        "undecided_by_state": scores.undecided_by_state.tolist(),
        "calibration": {name: bins.tolist() for name, bins in vars(scores.calibration).items()},
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
