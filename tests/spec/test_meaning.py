"""What a spec says, checked on models small enough to work by hand."""

import math
import pickle

import pytest

import bayeslab as bl


def means(posterior):
    return posterior.summary()["mean"].to_dict()


def test_labels_are_text_as_written(write):
    spec = write("""
        data: {x: [yes, no, NA, 01, 1, 01, null]}
        states: {x: [yes, no, NA, 01, 1, null]}
        parameters: {p: Dirichlet(1e-6)}
        observed: {x: Categorical(p)}
    """)
    counts = {"p[yes]": 1, "p[no]": 1, "p[NA]": 1, "p[01]": 2, "p[1]": 1, "p[null]": 1}
    assert means(bl.load(spec).fit()) == pytest.approx({k: n / 7 for k, n in counts.items()}, 1e-5)


def test_a_table_aligns_by_label_and_a_list_by_order():
    spec = {"states": {"x": ["b", "a"]}, "observed": {"x": "Categorical(p)"}}
    for counts in ({"a": 1, "b": 3}, [3, 1]):
        model = bl.load(spec | {"constants": {"c": counts}, "parameters": {"p": "Dirichlet(c)"}})
        assert means(model.fit()) == {"p[b]": 0.75, "p[a]": 0.25}


def test_inferred_states_sort_as_numbers_if_all_are():
    model = bl.load({"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}})
    assert [*means(model.fit({"x": ["10", "9", "2"]}))] == ["p[2]", "p[9]", "p[10]"]
    assert [*means(model.fit({"x": ["10", "9", "a"]}))] == ["p[10]", "p[9]", "p[a]"]


def test_awkward_column_names():
    spec = {
        "parameters": {"lambda[class]": "Gamma(1, 1)"},
        "observed": {"yield": "Poisson(lambda[class] * `area (ha)`)"},
    }
    data = {"class": ["a", "a", "b"], "yield": [3, 4, 1], "area (ha)": [1, 2, 4]}
    assert means(bl.load(spec).fit(data)) == pytest.approx({"lambda[a]": 2, "lambda[b]": 0.4})


def test_a_count_is_so_many_rows_and_adds_no_coefficient():
    spec = {"count": "n", "parameters": {"p": "Beta(1, 1)"}, "observed": {"x": "Bernoulli(p)"}}
    posterior = bl.load(spec).fit({"x": [1, 0], "n": [2, 1]})
    assert posterior.rows == 3
    assert posterior.log_evidence == pytest.approx(math.log(1 / 2 * 2 / 3 * 1 / 4))


def test_the_candy_box_after_two_limes(models):
    posterior = bl.load(models / "candy_box.yaml").fit({"candy": ["lime", "lime"]})
    expected = [0, 0.0385, 0.3077, 0.3462, 0.3077]
    assert [*means(posterior).values()] == pytest.approx(expected, abs=5e-5)
    assert posterior.summary()["ml"].tolist() == [0, 0, 0, 0, 1]
    assert posterior.summary()["map"].tolist() == [0, 0, 0, 1, 0]


def test_a_constant_is_set_anew(models):
    weights = {"informed": 0, "vague": 1}
    model = bl.load(models / "mixture_prior.yaml", constants={"weights": weights})
    assert model.fit()["theta"].mean() == pytest.approx(12 / 26)


def test_a_spec_saved_on_windows(models, tmp_path):
    text = (models / "candy_box.yaml").read_text()
    (tmp_path / "box.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    assert means(bl.load(tmp_path / "box.yaml").fit()) == means(
        bl.load(models / "candy_box.yaml").fit()
    )


def test_the_first_table_of_a_spec_orders_the_states():
    spec = {
        "constants": {"shares": {"fair": 0.9, "bent": 0.1}, "bias": {"bent": 0.75, "fair": 0.5}},
        "parameters": {"coin": "Categorical(shares)"},
        "observed": {"y": "Bernoulli(bias[coin])"},
    }
    assert list(bl.load(spec).fit().summary().index) == ["coin[fair]", "coin[bent]"]


def test_two_entries_never_share_a_label():
    model = bl.load({"parameters": {"p[g, h]": "Beta(1, 1)"}, "observed": {"x": "Bernoulli(p)"}})
    with pytest.raises(bl.DataError, match=r"both be called p\[a, b, c\]"):
        model.fit({"g": ["a, b", "a"], "h": ["c", "b, c"], "x": [0, 1]})


@pytest.mark.parametrize("name", ["ab_test", "penguins"])
def test_a_posterior_goes_to_another_process(models, name):
    posterior = bl.load(models / f"{name}.yaml").fit()
    before = posterior.summary()
    assert pickle.loads(pickle.dumps(posterior)).summary().equals(before)


def test_a_regression_on_a_header_alone_is_its_prior(models, write):
    header = write("insulation,temperature,gas\n", "empty.csv")
    assert bl.load(models / "regression.yaml").fit(header)["coef[temperature]"].mean() == 0
