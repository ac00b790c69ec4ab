"""Every kind of feature under full Bayes, against SciPy's distributions."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeslab as bl

KINDS = {"colour": "categorical", "size": "normal", "legs": "poisson", "note": "words"}
PRIORS = {"size": "NormalInverseGamma(1, 2, 3, 4)", "legs": "Gamma(2, 0.5)"}
VOCABULARY = ["aa", "bb", "cc"]
DATA = pd.DataFrame(
    [
        ("x", "red", 1.0, 2, "aa aa bb"),
        ("x", "red", 2.5, None, "aa"),
        ("x", None, 1.5, 4, None),
        ("y", "blue", None, 8, "cc bb cc"),
        ("y", "red", 4.0, 6, "cc"),
        ("y", "blue", 5.5, 7, "bb"),
        ("y", "blue", 5.0, 9, "aa"),
    ],
    columns=["kind", *KINDS],
)
NEW = pd.DataFrame(
    [
        ("red", 3.0, 5, "aa cc cc cc unheard"),
        (None, 3.0, None, "bb"),
        ("blue", None, 0, None),
        (None, None, None, None),
    ],
    columns=list(KINDS),
)


def word_counts(texts):
    counts = Counter(" ".join(texts).split())
    return np.array([counts[word] for word in VOCABULARY])


def joint_t(sizes):
    """Under the prior, the sizes of one class are jointly Student t."""
    count = len(sizes)
    return stats.multivariate_t(np.ones(count), (np.eye(count) + 1 / 2) * 4 / 3, df=6).logpdf(sizes)


def log_chance(column, seen, cell):
    match column:
        case _ if pd.isna(cell):
            return 0.0
        case "colour":
            return np.log((seen.count(cell) + 1) / (len(seen) + 2))
        case "size":
            return joint_t([*seen, cell]) - joint_t(seen)
        case "legs":
            return stats.nbinom.logpmf(cell, 2 + sum(seen), 1 - 1 / (1.5 + len(seen)))
    counts = word_counts([cell])
    return stats.dirichlet_multinomial.logpmf(counts, word_counts(seen) + 1, counts.sum())


def terms(row):
    """By feature and class."""
    classes = [rows for _, rows in DATA.groupby("kind")]
    return np.array(
        [[log_chance(c, rows[c].dropna().tolist(), row[c]) for rows in classes] for c in KINDS]
    )


LOG_PRIOR = np.log([4 / 9, 5 / 9])
EXPECTED = special.softmax([LOG_PRIOR + terms(row).sum(0) for _, row in NEW.iterrows()], axis=1)
SPEC = {"naive_bayes": {"class": "kind", "features": KINDS, "priors": PRIORS}}


@pytest.fixture(scope="module")
def posterior():
    return bl.load(SPEC).fit(DATA)


def test_mixed_kinds_with_missing_cells(posterior):
    assert_allclose(posterior.predict(NEW)[["x", "y"]], EXPECTED, rtol=1e-10)


@pytest.mark.parametrize("method", ["bayes", "map", "ml"])
def test_elimination_gives_the_same_as_the_sum_over_features(posterior, method):
    # A column that does not depend on the class changes nothing, but the model is no longer naive.
    spec = SPEC | {"parameters": {"q": "Beta(2, 2)"}, "observed": {"flag": "Bernoulli(q)"}}
    general, new = bl.load(spec).fit(DATA.assign(flag=1)), NEW.assign(flag=1)
    assert general.forecast().inference.naive is None
    pd.testing.assert_frame_equal(
        general.predict(new, method=method), posterior.predict(NEW, method=method), rtol=1e-10
    )


def test_a_feature_is_predicted_from_the_others(posterior):
    found = posterior.predict(NEW[:1], target="legs", at_least=5).iloc[0]
    shares = special.softmax(LOG_PRIOR + terms(NEW.iloc[0])[[0, 1, 3]].sum(0))
    distributions = stats.nbinom([8, 32], [2.5 / 3.5, 4.5 / 5.5])
    assert found["mean"] == pytest.approx(shares @ distributions.mean())
    assert found.at_least == pytest.approx(shares @ distributions.sf(4))


def test_absent_columns_are_summed_out(posterior):
    assert_allclose(posterior.predict(NEW[["size", "note"]][1:2])[["x", "y"]], EXPECTED[1:2])


def test_an_unknown_label_names_its_cell(posterior):
    with pytest.raises(bl.DataError, match=r"row 2, column 'colour': 'rde'.*'red'"):
        posterior.predict({"colour": ["red", "rde"]})


def test_a_long_text_does_not_underflow(posterior):
    forecast = posterior.forecast(method="map")
    (chunk,) = forecast.chunks({"note": ["aa " * 5000]})
    # Under MAP, "aa" is 3 of x's 4 words and 1 of y's 6.
    expected = np.log(4 / 3) + 5000 * np.log((1 / 6) / (3 / 4))
    assert_allclose(forecast.log_probabilities(chunk), [[0, expected]])


def test_many_far_values_do_not_overflow():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 40)), np.arange(8) % 2
    model, far = bl.NaiveBayes().fit(x, y), np.full((1, 40), 1e12)
    total = model.explain(far).filter(regex="weight|prior").sum(axis=1)
    assert_allclose(np.ptp(model.predict_log_proba(far)), total, rtol=1e-9)


def test_ml_that_rules_out_every_class_says_so_and_points_to_smoothing(cli, write):
    spec = write("""
        data: {kind: [x, y], a: [p, q], b: [r, s]}
        naive_bayes: {class: kind}
    """)
    new = write("a,b\np,r\np,s\n", "new.csv")
    outcome = cli("predict", spec, "--on", new, "--method", "ml")
    assert outcome.status == 2 and "nan" not in outcome.out.lower()
    assert "new.csv, row 3" in outcome.err and "probability zero" in outcome.err
    assert "Smoothing" in outcome.err


def test_ml_needs_no_estimate_for_a_class_without_rows():
    spec = SPEC | {"states": {"kind": ["x", "y", "z"]}}
    found = bl.load(spec).fit(DATA).predict(NEW[1:], method="ml")
    expected = bl.load(SPEC).fit(DATA).predict(NEW[1:], method="ml")
    pd.testing.assert_frame_equal(found, expected.assign(z=0.0))


def test_ml_with_no_spread_in_a_class_is_refused_only_where_it_matters():
    posterior = bl.load(SPEC).fit(DATA.assign(size=[1, 1, 1, 2, 3, 4, 5]))
    assert posterior.predict(NEW[2:], method="ml").prediction.tolist() == ["y", "y"]
    # In the first row, a word that x never had rules it out whatever the size says.
    with pytest.raises(bl.BayeslabError, match=r"row 2: .*value of mean_size, var_size.*bayes"):
        posterior.predict(NEW, method="ml")


def test_default_priors_leave_predictions_alone_when_the_unit_changes(penguins):
    model = bl.load({"naive_bayes": {"class": "species"}})
    moved = penguins.assign(body_mass_g=penguins.body_mass_g / 1e6 + 40)
    pd.testing.assert_frame_equal(
        model.fit(moved).predict(moved), model.fit(penguins).predict(penguins), rtol=1e-6
    )


def test_weights_of_evidence_are_log_likelihood_ratios(posterior):
    for (_, found), (_, row) in zip(
        posterior.predict(NEW, explain=True).iterrows(), NEW.iterrows(), strict=True
    ):
        assert {found.prediction, found.runner_up} == {"x", "y"}
        towards = np.array([1, -1] if found.prediction == "x" else [-1, 1])
        weights = [found[f"weight({column})"] for column in KINDS]
        assert_allclose(weights, terms(row) @ towards, atol=1e-10)
        assert found.prior_log_odds == pytest.approx(LOG_PRIOR @ towards)


def test_weights_add_up_to_the_odds_against_the_runner_up(penguins):
    x = penguins.drop(columns="species")[::20]
    model = bl.NaiveBayes().fit(penguins[x.columns], penguins.species)
    found, logs = model.explain(x), np.sort(model.predict_log_proba(x))
    assert found.index.equals(x.index)
    assert_allclose(found.filter(regex="weight|prior").sum(axis=1), logs[:, -1] - logs[:, -2])


def test_the_interval_holds_its_share_of_independent_draws(posterior):
    rng, size, row = np.random.default_rng(0), 100_000, NEW.iloc[0]
    logs = np.log(rng.dirichlet([4, 5], size))
    for place, (_, rows) in enumerate(DATA.groupby("kind")):
        sizes, legs, colours = rows["size"].dropna(), rows.legs.dropna(), rows.colour.dropna()
        kappa = 2 + len(sizes)
        centre = (2 + sizes.sum()) / kappa
        spread = 4 + (((sizes - centre) ** 2).sum() + 2 * (centre - 1) ** 2) / 2
        distribution = stats.normal_inverse_gamma(centre, kappa, 3 + len(sizes) / 2, spread)
        mean, variance = distribution.rvs(size, random_state=rng)
        words = rng.dirichlet(word_counts(rows.note.dropna()) + 1, size)
        logs[:, place] += (
            np.log(rng.beta(1 + sum(colours == "red"), 1 + sum(colours == "blue"), size))
            + stats.norm.logpdf(row["size"], mean, np.sqrt(variance))
            + stats.poisson.logpmf(row.legs, rng.gamma(2 + legs.sum(), 1 / (0.5 + len(legs)), size))
            + np.log(words) @ word_counts([row.note])
        )
    draws = special.softmax(logs, axis=1)[:, 0]
    found = posterior.predict(NEW[:1], explain=True, interval=0.8).iloc[0]
    # Four standard errors of a tenth among 4,000 draws.
    assert np.mean(draws < found["lower(x)"]) == pytest.approx(0.1, abs=0.02)
    assert np.mean(draws > found["upper(x)"]) == pytest.approx(0.1, abs=0.02)


def test_explanations_in_csv_and_json(cli, models, write):
    command = ("predict", models / "spam.yaml", "--on", write("text\nfree prize\n", "new.csv"))
    header, cells = (line.split(",") for line in cli(*command, "--explain").out.splitlines())
    row = dict(zip(header, cells, strict=True))
    (record,) = cli(*command, "--explain", "--json").json["predictions"]
    assert record["prediction"] == row["prediction"] == "spam" and record["runner_up"] == "ham"
    lower, upper = record["intervals"]["spam"]
    assert float(row["lower(spam)"]) == lower < record["probabilities"]["spam"] < upper
    assert record["weights_of_evidence"] == {"text": float(row["weight(text)"])}


def test_only_naive_bayes_is_explained(cli, models):
    outcome = cli("predict", models / "network.yaml", "--target", "rain", "--explain")
    assert outcome.status == 2 and "only the class of Naive Bayes" in outcome.err


def test_a_row_of_empty_cells_keeps_its_place_among_predictions(write):
    rows = {"class": ["a", "a", "b"], "x": ["u", "u", "v"], "z": ["u", "v", "v"]}
    posterior = bl.load({"naive_bayes": {"class": "class"}}).fit(rows)
    predictions = posterior.predict(write("x,z\n,\nv,\n\nu,\n", "new.csv"))
    # By hand: the class table, and then 3/5 times 1/4 against 2/5 times 2/3, and so on.
    assert list(predictions["a"]) == pytest.approx([3 / 5, 9 / 25, 27 / 35])


def test_a_misspelt_heading_is_pointed_out(cli, write):
    spec = write("data: {y: [a, b], colour: [u, v], size: [u, v]}\nnaive_bayes: {class: y}")
    outcome = cli("predict", spec, "--on", write("color,size,note\nu,u,\n", "new.csv"))
    assert outcome.status == 0
    assert outcome.err == "The rows to predict have no column 'colour'. Is 'color' meant for it?\n"
