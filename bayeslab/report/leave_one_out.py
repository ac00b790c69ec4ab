"""Leave-one-out scores as text and as JSON."""

from collections.abc import Sequence

from bayeslab.common.errors import printable
from bayeslab.report.notes import ABSENT, counted
from bayeslab.report.records import Record
from bayeslab.report.terminal import paragraphs, prose, table
from bayeslab.workflow.compare import Standing
from bayeslab.workflow.evaluation.leave_one_out import LeaveOneOut

_LEGEND = (
    "elpd is the log density of each row given all the others, summed: higher is better. se is how "
    "much it would vary with other rows. MCSE is the error of its computation, for which some "
    "rows may take refits."
)


def score_record(score: LeaveOneOut) -> Record:
    return {key: getattr(score, key) for key in ("target", "rows", "elpd", "se", "mcse", "refits")}


def score_text(score: LeaveOneOut) -> str:
    cells = ("Bayes", *_fixed(score.elpd, score.se, score.mcse), f"{score.refits:,}")
    return paragraphs(
        printable(
            f"Predicting {score.target}: {counted(score.rows, 'row')}, each left out in turn"
        ),
        table(("", "elpd", "se", "MCSE", "refits"), [cells]),
        prose([_LEGEND]),
    )


def standings_text(rows: Sequence[Standing]) -> str:
    cells = [
        (row.model, *_fixed(row.elpd, row.se, row.elpd_diff, row.dse, row.mcse), f"{row.refits:,}")
        for row in rows
    ]
    notes = [
        _LEGEND,
        "Differences are from the best model. One that is under 4, or under twice its own se, says "
        "little.",
    ]
    if any(row.dse is None for row in rows):
        notes.append("A difference has no se unless both models have their rows in one order.")
    headings = ("", "elpd", "se", "difference", "its se", "MCSE", "refits")
    return paragraphs(table(headings, cells), prose(notes))


def _fixed(*values: float | None) -> list[str]:
    return [ABSENT if value is None else f"{value:z.2f}" for value in values]
