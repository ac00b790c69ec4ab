"""Naive Bayes beside scikit-learn's, and networks beside pyAgrum's."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum
from scipy import sparse
from sklearn.model_selection import KFold, cross_validate
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.preprocessing import OrdinalEncoder

import bayeslab as bl
from benchmarks.speed.timing import Row, seconds

ROWS, FEATURES, CLASSES, STATES = 1_000_000, 50, 3, 5
TEXTS, VOCABULARY, WORDS_A_TEXT = 100_000, 50_000, 100
WIDE_ROWS, QUERIES = 10_000, 10_000
# ALARM has 37 nodes of 2 to 4 states, and 46 arcs.
NODES, ARCS = 37, 46


def rows(scratch: Path) -> Iterator[Row]:
    rng = np.random.default_rng(1)
    y = rng.integers(CLASSES, size=ROWS)
    shifts = rng.uniform(0, 0.1, (CLASSES, FEATURES))
    labels = rng.binomial(STATES - 1, 0.45 + shifts[y])
    yield from _classifier("1M x 50 categorical", "categorical", CategoricalNB(), labels, y)
    yield from _classifier("1M x 50 normal", "normal", GaussianNB(), rng.normal(shifts[y]), y)
    yield from _words(rng, y[:TEXTS])
    yield from _evaluations(rng, y[:WIDE_ROWS])
    yield from _network(rng, scratch)


def _each(work: Callable[[], object], calls: int = 200) -> float:
    """The time of a call that is too quick to time alone."""
    work()
    return seconds(lambda: [work() for _ in range(calls)]) / calls


def _classifier(task: str, kind: str, peer: Any, x: Any, y: Any) -> Iterator[Row]:
    name, ours = type(peer).__name__, bl.NaiveBayes(features=kind)
    yield Row(
        f"{task}: fit", seconds(lambda: ours.fit(x, y)), name, seconds(lambda: peer.fit(x, y))
    )
    own, theirs = (seconds(partial(model.predict_proba, x)) for model in (ours, peer))
    yield Row(f"{task}: predict_proba", own, name, theirs)
    if kind != "normal":
        own, theirs = (_each(partial(model.predict_proba, x[:1])) for model in (ours, peer))
        yield Row(f"{task}: one row", own, name, theirs)


def _words(rng: np.random.Generator, y: Any) -> Iterator[Row]:
    zipf = 1 / np.arange(10, VOCABULARY + 10)
    texts = np.arange(TEXTS).repeat(WORDS_A_TEXT)
    words = (rng.choice(VOCABULARY, len(texts), p=zipf / zipf.sum()) + y[texts]) % VOCABULARY
    counts = sparse.csr_array((np.ones(len(texts)), (texts, words)), (TEXTS, VOCABULARY))
    task = "100k texts of 50,000 words"
    yield from _classifier(task, "words", MultinomialNB(), counts, y)

    ours = bl.NaiveBayes(method="map", smoothing=2)
    tracemalloc.start()
    ours.fit(counts, y).predict_proba(counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    peer = MultinomialNB().fit(counts, y)
    own, theirs = (seconds(partial(model.predict_proba, counts)) for model in (ours, peer))
    dense = TEXTS * VOCABULARY * 8
    note = f"fit and predict peak at {peak / 1e6:.0f} MB; a dense matrix takes {dense / 1e9:.0f} GB"
    yield Row(f"{task}: predict_proba, MAP", own, "MultinomialNB", theirs, note)


def _evaluations(rng: np.random.Generator, y: Any) -> Iterator[Row]:
    letters = np.array(list("abcde"))
    for columns in (200, 2000):
        labels = letters[rng.integers(STATES, size=(len(y), columns))]
        # The peer's labels are coded once, outside its folds, as ours are.
        yield _evaluation("categorical", labels, y, OrdinalEncoder().fit_transform, CategoricalNB())
    yield _evaluation("normal", rng.normal(size=labels.shape), y, np.asarray, GaussianNB())


def _evaluation(kind: str, x: Any, y: Any, encode: Callable[[Any], Any], peer: Any) -> Row:
    features = pd.DataFrame(x).add_prefix("x")
    frame = pd.concat([features, pd.Series(y, name="y")], axis=1)
    model = bl.load({"naive_bayes": {"class": "y", "features": dict.fromkeys(features, kind)}})
    folds, scores = KFold(10, shuffle=True, random_state=1), ("accuracy", "neg_log_loss")
    return Row(
        f"10k x {x.shape[1]:,} {kind}: 10 folds",
        seconds(partial(model.evaluate, frame)),
        "cross_validate",
        seconds(lambda: cross_validate(peer, encode(features), y, cv=folds, scoring=scores)),
        "ML, MAP and Bayes against one method",
    )


def _graph(rng: np.random.Generator) -> dict[str, list[str]]:
    pairs = [(i, j) for j in range(NODES) for i in range(max(0, j - 8), j)]
    arcs = rng.permutation(pairs)[:ARCS]
    return {f"n{node}": [f"n{i}" for i, j in arcs if j == node] for node in range(NODES)}


def _network(rng: np.random.Generator, scratch: Path) -> Iterator[Row]:
    parents, path = _graph(rng), scratch / "network.csv"
    names = ["LOW", "NORMAL", "HIGH", "ZERO"]
    states = {node: names[: rng.integers(2, 5)] for node in parents}
    network = {"parents": parents, "prior": "Dirichlet(1)"}
    world = bl.load({"states": states, "network": network}).fit().simulate(ROWS, one_draw=True)
    world.to_csv(path, index=False)

    def ours() -> bl.Posterior:
        return bl.load({"network": network}).fit(path)

    def theirs() -> Any:
        learner = gum.BNLearner(str(path))
        learner.useSmoothingPrior(1)
        graph = gum.DAG()
        graph.addNodes(NODES)
        for node, own in parents.items():
            for parent in own:
                graph.addArc(learner.idFromName(parent), learner.idFromName(node))
        return learner.learnParameters(graph, False)

    yield Row("ALARM-sized network from 1M CSV rows", seconds(ours), "pyAgrum", seconds(theirs))
    leaves = [node for node in parents if not any(node in own for own in parents.values())]
    target = max(parents, key=lambda node: sum(node in own for own in parents.values()))
    yield from _queries(ours(), theirs(), target, world[leaves][:QUERIES])


def _queries(posterior: bl.Posterior, net: Any, target: str, given: pd.DataFrame) -> Iterator[Row]:
    engine = gum.LazyPropagation(net)
    engine.addTarget(target)

    def theirs(records: list[Any]) -> None:
        for record in records:
            engine.setEvidence(record)
            engine.posterior(target).toarray()

    for task, timer, new in (("10,000 queries", seconds, given), ("one query", _each, given[:1])):
        own = timer(partial(posterior.predict, new, target=target))
        yield Row(
            f"that network: {task}", own, "pyAgrum", timer(partial(theirs, new.to_dict("records")))
        )
