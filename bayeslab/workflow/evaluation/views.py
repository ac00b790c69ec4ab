"""An evaluation as text, and as plain data for JSON."""

import math

from bayeslab.common.errors import printable
from bayeslab.report.notes import counted
from bayeslab.report.records import Record
from bayeslab.report.terminal import paragraphs, prose, table
from bayeslab.workflow.evaluation.scores import Evaluation, Scores

_NAMES = {"ml": "ML", "map": "MAP", "bayes": "Bayes"}
_MOST_STATES_SHOWN = 30


def evaluation_text(evaluation: Evaluation) -> str:
    scores = {_NAMES[method]: each for method, each in evaluation.scores.items()}
    rows = [
        (name, f"{each.accuracy:.4f}", f"{each.log_loss:.4f}", _count(each.undecided))
        for name, each in scores.items()
    ]
    notes = []
    if any(math.isinf(each.log_loss) for each in scores.values()):
        notes.append("The log loss is inf where a true state got probability 0, or no answer.")
    if any(each.undecided for each in scores.values()):
        notes.append("Undecided rows, for which a method has no answer, count as wrong.")
    if len(evaluation.states) > _MOST_STATES_SHOWN:
        notes.append("The confusion matrices are too large to show. --json has them.")
        scores = {}
    size = f"{counted(evaluation.rows, 'row')} in {evaluation.folds} folds"
    return paragraphs(
        printable(f"Predicting {evaluation.target}: {size}"),
        table(("", "accuracy", "log loss", "undecided"), rows),
        *(_confusion(name, each, evaluation.states) for name, each in scores.items()),
        prose(notes),
    )


def _confusion(method: str, scores: Scores, states: tuple[str, ...]) -> str:
    rows = zip(states, scores.confusion.tolist(), strict=True)
    return table(
        (f"{method}: true \\ predicted", *states),
        [(state, *map(_count, counts)) for state, counts in rows],
    )


def _count(rows: float) -> str:
    return f"{rows:,.0f}" if rows.is_integer() else f"{rows:,.2f}"


def evaluation_record(evaluation: Evaluation) -> Record:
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
        "log_loss": scores.log_loss if math.isfinite(scores.log_loss) else None,
        "undecided": scores.undecided,
        "confusion": scores.confusion.tolist(),
        "calibration": {name: bins.tolist() for name, bins in vars(scores.calibration).items()},
    }
