"""Cross-validation in two passes: one for the statistics of each fold, one to predict its rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import BayeslabError, DataError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import MISSING, Chunk
from bayeslab.model.plan import make_plan
from bayeslab.model.statistics.collection import complete_chunks
from bayeslab.model.statistics.record import Statistics
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict import resolve_target
from bayeslab.predict.predictives import METHODS
from bayeslab.reference.solution import Solution, solve
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.evaluation.folds import in_folds, replayed
from bayeslab.workflow.evaluation.learner import FoldClassifier, Learner, Learnt
from bayeslab.workflow.evaluation.leave_one_out import LeaveOneOut, leave_one_out
from bayeslab.workflow.evaluation.scores import CrossValidation, Scorer
from bayeslab.workflow.results import Fit

_KEPT_FOLDS = 20
"""How many folds' solutions are held from one chunk of rows to the next."""


def score(
    fit: Fit, *, target: str | None = None, folds: int = 10, seed: int = DEFAULT_SEED
) -> CrossValidation | LeaveOneOut:
    """Return `evaluate` for a categorical target, and for a numeric one its leave-one-out score."""
    column = resolve_target(fit.spec, target)
    if any(column in each.columns and each.is_categorical for each in fit.spec.observations):
        return evaluate(fit, target=column, folds=folds, seed=seed)
    if seed < 0:
        raise BayeslabError("leave-one-out needs a seed of 0 or more.")
    return leave_one_out(fit, column, seed)


def evaluate(
    fit: Fit,
    *,
    target: str | None = None,
    folds: int = 10,
    seed: int = DEFAULT_SEED,
    most_rows: int | None = None,
) -> CrossValidation:
    """Return the scores of ML, MAP and Bayes on each fold of the data, fitted to the rest.

    Data of more than `most_rows` rows is not read: the sample that the posterior keeps stands in.
    With fewer rows than `folds`, each row is a fold.
    """
    if folds < 2 or seed < 0:
        raise BayeslabError("cross-validation needs 2 or more folds, and a seed of 0 or more.")
    limits.require_at_most(limits.FOLDS, folds, "{} folds are asked for")
    whole, reducer = fit.forecast(target), fit.accumulated.reducer
    spec, target, states = reducer.spec, whole.target, whole.states
    if states is None:
        raise BayeslabError(f"folds need a categorical target, and '{target}' is numeric.")

    learner = Learner(whole)

    @replayed
    def held_out() -> Iterator[tuple[int, Chunk]]:
        rows = map(learner.aligned, _rows(fit.accumulated, most_rows))
        return in_folds(rows, spec.document.fields.count, folds, seed)

    training = _training(learner, held_out())

    @lru_cache(maxsize=_KEPT_FOLDS)
    def classifier(fold: int) -> FoldClassifier:
        return learner.classifier(_solved(fit, learner.reducer, training[fold][0]), training[fold])

    scorers = {method: Scorer(len(states)) for method in reversed(METHODS)}
    for fold, chunk in held_out():
        truth = fit.plan.rows(chunk).codes[target]
        weights = np.broadcast_to(reducer.counts(chunk), chunk.size)
        if len(rows := np.flatnonzero((truth != MISSING) & (weights > 0))):
            chunk = chunk if len(rows) == chunk.size else chunk.take(rows)
            for method, logs in classifier(fold).log_probabilities(chunk).items():
                scorers[method].add(logs, truth[rows], weights[rows])
    if not (scored := scorers["bayes"].rows):
        raise DataError(f"no row has a value of '{target}' to compare a prediction with.")
    scores = {method: scorer.scores() for method, scorer in scorers.items()}
    return CrossValidation(target, states, scored, len(training), scores)


def _rows(accumulated: Accumulated, most_rows: int | None) -> Iterator[Chunk]:
    sample = accumulated.statistics.sample
    if (
        sample
        and most_rows is not None
        and (accumulated.statistics.rows > most_rows or not accumulated.sources)
    ):
        yield sample.rows
    elif accumulated.sources is None:
        raise BayeslabError(
            "cross-validation needs the rows, and a saved posterior holds only their statistics."
        )
    else:
        for source in accumulated.sources:
            yield from complete_chunks(accumulated.reducer, source)


def _training(learner: Learner, held_out: Iterable[tuple[int, Chunk]]) -> dict[int, Learnt]:
    """Return, for each fold that has rows, the statistics of the others."""
    own: dict[int, Learnt] = {}
    for fold, chunk in held_out:
        more = learner.reduce(chunk)
        own[fold] = learner.merge(own[fold], more) if fold in own else more
    if len(own) < 2:
        raise DataError("cross-validation needs 2 or more rows of data.")
    return dict(zip(own, _complements(learner, list(own.values())), strict=True))


def _complements(learner: Learner, parts: Sequence[Learnt]) -> Iterator[Learnt]:
    """Yield, for each part, the statistics of all the others."""
    before = list(accumulate(parts[:-1], learner.merge))
    after = list(accumulate(parts[:0:-1], lambda total, part: learner.merge(part, total)))[::-1]
    yield after[0]
    yield from map(learner.merge, before[:-1], after[1:])
    yield before[-1]


def _solved(fit: Fit, reducer: Reducer, training: Statistics) -> Solution:
    """Return a fold's posterior, with all the data's states but its own priors and vocabulary."""
    states = dict(fit.plan.states)
    for column in reducer.request.texts:
        domain = reducer.spec.domains[column]
        if not domain.states and len(domain.members) == 1:
            codes = np.unique(training.tables[column].codes[column]).tolist()
            states[column] = tuple(training.labels[column][c] for c in codes) or states[column]
    return solve(make_plan(reducer, training, states, fit.plan.predictors), fit.solution.accuracy)
