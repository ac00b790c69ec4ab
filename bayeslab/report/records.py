"""Results as plain data, for JSON. Numbers are unrounded, and what does not exist is None."""

import dataclasses
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bayeslab.api.posterior import Posterior
from bayeslab.model.coverage import prior_only
from bayeslab.predict import Explanation, Predictions
from bayeslab.reference.solution import Solution
from bayeslab.reference.summary import exact_entries, nullable
from bayeslab.workflow.sequence import Step

if TYPE_CHECKING:
    from bayeslab.api.result import Result

type Record = dict[str, Any]


def _parameters(solution: Solution, interval: float) -> Record:
    entries = exact_entries(solution, interval)
    parameters: Record = {}
    for quantity in solution.quantities:
        method = solution.method(quantity.name)
        parameters |= {
            label: {"exact": entries[label], "method": method} for label in quantity.labels
        }
    return parameters


def posterior_record(posterior: Posterior, interval: float = 0.95) -> Record:
    plan, statistics = posterior.plan, posterior.accumulated.statistics
    record: Record = {
        "title": posterior.title,
        "rows": posterior.rows,
        "log_evidence": posterior.log_evidence,
        "interval": interval,
        "missing": {column: _count(count) for column, count in statistics.missing.items()},
        "dropped": {column: _count(count) for column, count in statistics.dropped.items()},
        "inferred_states": dict(plan.inferred_states),
        "parameters": _parameters(posterior.solution, interval),
    }
    for label in prior_only(plan):
        record["parameters"][label]["prior_only"] = True
    optional = {
        "default_encoding": dict.fromkeys(
            sorted(posterior.accumulated.encodings.presumed), "cp1252"
        ),
        "inferred_kinds": dict(plan.spec.survey.features),
        "default_priors": {p.key: p.prior.text for p in plan.parameters if p.scaled_to},
        "quadrature_error": posterior.solution.quadrature_error,
        "expect_misses": [dataclasses.asdict(miss) for miss in posterior.misses],
        "expect_skipped": (plan.spec.document.fields.expect and not posterior.is_pinnable) or None,
    }
    return record | {key: value for key, value in optional.items() if value not in (None, [], {})}


def result_record(result: "Result", interval: float = 0.95) -> Record:
    from bayeslab.api.result import SAMPLED_COLUMNS

    record, judgement = posterior_record(result.posterior, interval), result.judgement
    parameters = record.pop("parameters")
    for label, entry in judgement.entries.items():
        sampled = {name: _finite(getattr(entry, name)) for name in SAMPLED_COLUMNS}
        parameters[label] |= {"sampled": sampled, "verdict": str(entry.verdict)}
    findings = [
        {"labels": f.labels, "test": str(f.test), "verdict": str(f.verdict), "sentence": f.sentence}
        for f in judgement.findings
    ]
    chains, draws = result.chains.shape
    return record | {
        "verdict": str(result.verdict),
        "sentence": result.sentence,
        "findings": findings,
        "largest_error": _finite(judgement.largest_error),
        "sampler": result.sampler,
        "seed": result.settings.seed,
        "chains": chains,
        "draws": draws,
        "divergences": result.chains.divergences,
        "mapping": result.chains.notes,
        "parameters": parameters,
    }


def prediction_records(predictions: Predictions) -> Iterator[Record]:
    names, extras = (
        list(predictions.columns),
        {k: nullable(v) for k, v in predictions.extras.items()},
    )
    rows = zip(*map(nullable, predictions.columns.values()), strict=True)
    if not predictions.states:
        yield from (dict(zip(names, row, strict=True)) for row in rows)
        return
    explanation = predictions.explanation
    for number, (winner, row) in enumerate(zip(predictions.winners, rows, strict=True)):
        more = {name: values[number] for name, values in extras.items()}
        more |= _explanation_record(explanation, number) if explanation else {}
        yield {"prediction": winner, "probabilities": dict(zip(names, row, strict=True)), **more}


def _explanation_record(explanation: Explanation, row: int) -> Record:
    lower, upper, weights = explanation.lower, explanation.upper, explanation.weights
    return {
        "intervals": {name: [float(lower[name][row]), float(upper[name][row])] for name in lower},
        "runner_up": explanation.runner_up[row],
        "prior_log_odds": _finite(float(explanation.prior_log_odds[row])),
        "weights_of_evidence": {name: _finite(float(each[row])) for name, each in weights.items()},
    }


def step_record(step: Step, interval: float = 0.95) -> Record:
    predictions = {
        method: next(prediction_records(each)) for method, each in step.predictions.items()
    }
    return {
        "row": step.row,
        "log_evidence": step.solution.log_evidence,
        "parameters": _parameters(step.solution, interval),
        "predictions": predictions
        and {method: predictions.get(method) for method in ("bayes", "map", "ml")},
    }


def sequence_row(step: Step) -> dict[str, float | None]:
    """Each entry's mean, then the prediction for the next row under each method."""
    solution = step.solution
    row: dict[str, float | None] = {}
    for quantity in solution.quantities:
        row |= dict(
            zip(quantity.labels, nullable(solution.marginal(quantity.name).mean()), strict=True)
        )
    if bayes := step.predictions.get("bayes"):
        # Of two states, the second says it all.
        shown = ("mean",) if not bayes.states else bayes.states[len(bayes.states) == 2 :]
        for name in shown:
            for method in ("bayes", "map", "ml"):
                each = step.predictions.get(method)
                row[f"next {name} ({method})"] = nullable(each.columns[name])[0] if each else None
    return row


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _count(count: float) -> float:
    return int(count) if count % 1 == 0 else count
