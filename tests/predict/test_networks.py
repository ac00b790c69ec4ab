import itertools

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslab as bl
from bayeslab.predict.inference import elimination

PARENTS = {
    "a": [],
    "b": [],
    "c": ["a", "b"],
    "d": ["c"],
    "e": ["c", "a"],
    "f": ["e", "d", "b"],
    "g": ["f"],
    "h": [],
}
SIZES = dict(zip(PARENTS, [2, 3, 3, 2, 4, 2, 3, 2], strict=True))


@pytest.fixture(scope="module")
def data():
    rng, codes = np.random.default_rng(0), {}
    for node, parents in PARENTS.items():
        codes[node] = (sum(codes[p] for p in parents) + rng.poisson(0.7, 150)) % SIZES[node]
    return "s" + pd.DataFrame(codes).astype(str)


def fit(data, prior="Dirichlet(1)", parents=PARENTS, **more):
    return bl.load({"network": {"parents": parents, "prior": prior}, **more}).fit(data)


def learnt_by_pyagrum(data, use_prior):
    structure = gum.BayesNet()
    for node, size in SIZES.items():
        structure.add(gum.LabelizedVariable(node, node, [f"s{code}" for code in range(size)]))
    structure.addArcs([(parent, node) for node in PARENTS for parent in PARENTS[node]])
    learner = gum.BNLearner(data, structure)
    use_prior(learner)
    return learner.learnParameters(structure.dag(), False)


@pytest.mark.parametrize(
    ("prior", "method", "use_prior"),
    [
        ("Dirichlet(0.5)", "bayes", lambda learner: learner.useSmoothingPrior(0.5)),
        ("Dirichlet(3)", "map", lambda learner: learner.useSmoothingPrior(2)),
        ("BDeu(5)", "bayes", lambda learner: learner.useBDeuPrior(5)),
    ],
)
def test_queries_equal_pyagrums(data, prior, method, use_prior):
    posterior, engine = fit(data, prior), gum.LazyPropagation(learnt_by_pyagrum(data, use_prior))
    rng = np.random.default_rng(1)
    new = (
        data[:25].apply(rng.permutation).mask(rng.random((25, 8)) < np.linspace(0, 1, 25)[:, None])
    )
    for target in PARENTS:
        expected = []
        for _, row in new.drop(columns=target).iterrows():
            engine.setEvidence(row.dropna().to_dict())
            expected.append(engine.posterior(target).toarray().copy())
        for rows in (slice(None), slice(12, 13)):
            found = posterior.predict(new[rows], target=target, method=method)
            assert_allclose(found.drop(columns="prediction"), expected[rows], rtol=0, atol=1e-12)


@pytest.mark.parametrize("cells_ahead", [1, 30, 1 << 15])
def test_single_queries_reuse_their_pattern_and_not_their_evidence(data, cells_ahead, monkeypatch):
    monkeypatch.setattr(elimination, "_CELLS_AHEAD", cells_ahead)
    posterior = fit(data)
    engine = gum.LazyPropagation(learnt_by_pyagrum(data, lambda each: each.useSmoothingPrior(1)))
    # There are more patterns than are kept.
    patterns = list(itertools.combinations("abdefgh", 3))[:20]
    for given, row in itertools.product([*patterns, patterns[0]], range(3)):
        new = data.loc[[row], list(given)]
        engine.setEvidence(new.iloc[0].to_dict())
        found = posterior.predict(new, target="c").drop(columns="prediction")
        assert_allclose(found.loc[row], engine.posterior("c").toarray(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_query_of_any_graph_equals_the_sum_over_its_joint_table(data, seed):
    rng = np.random.default_rng(seed)
    nodes = rng.permutation(list(SIZES))[:5].tolist()
    parents = {node: [p for p in nodes[:i] if rng.random() < 0.5] for i, node in enumerate(nodes)}
    joint = pd.MultiIndex.from_product([data[n].unique() for n in nodes], names=nodes).to_frame()
    joint, mass = joint.reset_index(drop=True), 1
    for node, own in parents.items():
        alike = (joint[own].to_numpy()[:, None] == data[own].to_numpy()).all(-1)
        hits = alike & (joint[node].to_numpy()[:, None] == data[node].to_numpy())
        mass = mass * (hits.sum(1) + 1) / (alike.sum(1) + SIZES[node])
    target, *others = rng.permutation(nodes).tolist()
    new = data[others][:6].mask(rng.random((6, 4)) < 0.5)
    found = fit(data, parents=parents).predict(new, target=target)
    for place, row in new.iterrows():
        fits = (joint[row.dropna().index] == row.dropna()).all(axis=1)
        expected = (mass * fits).groupby(joint[target]).sum()
        assert_allclose(found[expected.index].iloc[place], expected / expected.sum(), rtol=1e-10)


def test_bdeu_evidence_is_the_product_of_dirichlet_multinomials(data):
    expected = 0
    for node, parents in PARENTS.items():
        weights = np.full(SIZES[node], 5 / np.prod([SIZES[each] for each in (node, *parents)]))
        for _, rows in data.groupby(parents) if parents else [((), data)]:
            counts = np.array([sum(rows[node] == f"s{code}") for code in range(SIZES[node])])
            orders = special.gammaln(len(rows) + 1) - special.gammaln(counts + 1).sum()
            expected += stats.dirichlet_multinomial.logpmf(counts, weights, len(rows)) - orders
    assert fit(data, "BDeu(5)").log_evidence == pytest.approx(expected, rel=1e-12)


def test_bdeu_cannot_tell_the_direction_of_an_arc(data):
    forward = fit(data, "BDeu(2)", {"a": [], "c": ["a"]})
    backward = fit(data, "BDeu(2)", {"a": ["c"], "c": []})
    assert forward.log_evidence == pytest.approx(backward.log_evidence, rel=1e-12)


def test_many_rows_in_blocks_answer_as_one_at_a_time(data):
    posterior, new = fit(data), data[["g", "b"]]
    many = posterior.predict(pd.concat([new] * 120, ignore_index=True), target="a")
    assert_allclose(many.s0, np.tile(posterior.predict(new, target="a").s0, 120))


SPARSE = """
    data: {a: [x, x, y, y], b: [p, q, p, p], c: [on, off, on, off]}
    network:
      parents: {a: [], b: [a], c: [a, b]}
"""


def test_a_parent_combination_that_never_occurs_is_prior_only(cli, write):
    entries = cli("fit", write(SPARSE), "--json").json["parameters"]
    marked = {label for label, entry in entries.items() if entry.get("prior_only")}
    assert marked == {"p_c[y, q, off]", "p_c[y, q, on]"}
    assert entries["p_c[y, q, on]"]["exact"]["mean"] == 0.5
    assert entries["p_c[y, q, on]"]["exact"]["ml"] is None


def test_ml_answers_unless_the_query_reaches_a_prior_only_cell(write):
    assert bl.load(write(SPARSE)).fit().predict(target="c", method="ml").on[0] == pytest.approx(0.5)
    data = {"a": list("xxy"), "b": list("pqp"), "c": ["on", "off", "on"]}
    posterior = fit(data, parents={"a": [], "b": [], "c": ["a", "b"]})
    assert posterior.predict({"a": ["x"]}, target="c", method="ml").on[0] == pytest.approx(2 / 3)
    with pytest.raises(bl.BayeslabError, match=r"row 2: .*maximum likelihood value of p_c"):
        posterior.predict({"a": ["x", "y"]}, target="c", method="ml")


def test_impossible_evidence_is_named(write):
    with pytest.raises(bl.DataError, match="row 2: this row is impossible under ML"):
        bl.load(write(SPARSE)).fit().predict(
            {"a": list("xy"), "b": list("qq")}, target="c", method="ml"
        )
    fixed = {
        "constants": {"never": {"on": 0, "off": 1}},
        "observed": {"lamp": "Categorical(p=never)"},
    }
    posterior = fit({"a": ["x", "y"], "lamp": ["off", "off"]}, parents={"a": []}, **fixed)
    with pytest.raises(bl.DataError, match="row 1: these cells are impossible under the model"):
        posterior.predict({"lamp": ["on"]}, target="a")


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"a": ["c"], "b": ["a"], "c": ["b"], "d": ["a"]}, "cycle: a -> b -> c -> a"),
        ({"a": ["a"]}, "a is its own parent"),
        ({"a": [], "b": ["A"]}, "the parent 'A' is not a node"),
        ({"a": [], "b": ["a", "a"]}, "listed twice"),
    ],
)
def test_a_faulty_graph_is_named(parents, message):
    with pytest.raises(bl.SpecError, match=message):
        bl.load({"network": {"parents": parents}})


def test_a_query_too_large_is_refused_and_a_small_one_answered():
    roots = [f"r{number}" for number in range(8)]
    leaves = {f"{a}{b}": [a, b] for a, b in itertools.combinations(roots, 2)}
    states = dict.fromkeys(roots, range(10)) | {leaf: ["no", "yes"] for leaf in leaves}
    posterior = fit(None, parents={root: [] for root in roots} | leaves, states=states)
    with pytest.raises(bl.LimitError, match=r"row 1: this query is too large.* 100,000,000 cells"):
        posterior.predict({leaf: ["yes"] * 2 for leaf in leaves}, target="r0")
    # Two rows that are each small are answered, though their columns together are too many.
    given = {leaf: ["yes", None] for leaf in leaves} | {root: [1, None] for root in roots}
    assert_allclose(posterior.predict(given, target="r0")["3"], 0.1)


def test_the_target_must_be_named_and_known(cli, models):
    assert "--target" in cli("predict", models / "network.yaml").err
    assert "Did you mean 'rain'" in cli("predict", models / "network.yaml", "--target", "rian").err
