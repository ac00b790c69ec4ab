"""Bayes factors."""

import pandas as pd
import pytest

import bayeslab as bl

TOSSES = pd.DataFrame({"y": [1, 1, 0, 1, 1], "g": list("aabbb")})


def coin(prior="Beta(1, 1)", **more):
    return bl.load({"parameters": {"p": prior}, "observed": {"y": "Bernoulli(p)"}} | more)


def test_evidence_factors_and_probabilities():
    by_group = bl.load({"parameters": {"p[g]": "Beta(1, 1)"}, "observed": {"y": "Bernoulli(p[g])"}})
    models = {"one": coin(), "two": by_group, "integrated": coin("Uniform(0.5, 1)")}
    table = bl.compare(models, TOSSES)
    # By hand: 4! 1! / 6!; 1/3 times 1/12; and twice p^5/5 - p^6/6 from 1/2 to 1.
    evidence = pd.Series([1 / 30, 1 / 36, 2 * (1 / 30 - 1 / 160 + 1 / 384)])
    assert list(table.index) == list(models)
    assert list(table.bayes_factor) == pytest.approx(list(evidence / evidence.max()))
    assert list(table.probability) == pytest.approx(list(evidence / evidence.sum()))


def test_a_point_hypothesis_needs_no_parameters():
    fair = bl.load({"observed": {"y": "Bernoulli(0.5)"}})
    assert list(bl.compare([coin(), fair], TOSSES).bayes_factor) == pytest.approx([1, 30 / 32])
    with pytest.raises(bl.SpecError, match="no parameters to check"):
        fair.check(TOSSES)


def test_order_counts_and_updates_do_not_make_data_different():
    counted = coin(count="n").fit({"y": [0, 1], "n": [1, 4]})
    table = bl.compare([counted, coin().fit(TOSSES[3:]).update(TOSSES[:3])])
    assert list(table.probability) == pytest.approx([0.5, 0.5])
    assert table.index.is_unique


def test_paths_of_specs(tmp_path):
    for name, prior in {"flat": "Beta(1, 1)", "heads": "Beta(2, 1)"}.items():
        text = f"parameters:\n  p: {prior}\nobserved:\n  y: Bernoulli(p)\n"
        (tmp_path / f"{name}.yaml").write_text(text)
    table = bl.compare(sorted(tmp_path.iterdir()), {"y": [1]})
    assert list(table.bayes_factor) == pytest.approx([0.75, 1])


def test_a_huge_gap_leaves_the_log_factor():
    table = bl.compare([coin(count="n"), coin("Beta(1, 1e6)", count="n")], {"y": [1], "n": [1000]})
    assert list(table.probability) == [1, 0]
    assert -1e5 < table.log_bayes_factor.iloc[1] < -1e3


@pytest.mark.parametrize("other", [[1, 1, 0, 1], [1, 0, 0, 1, 1], [1, 1, 0, 1, None]])
def test_other_rows_are_refused(other):
    with pytest.raises(bl.BayeslabError, match="values or rows differ in y"):
        bl.compare([coin().fit(TOSSES), coin().fit({"y": other})])


def test_other_columns_are_refused():
    groups = bl.load({"parameters": {"p": "Dirichlet(1)"}, "observed": {"g": "Categorical(p)"}})
    with pytest.raises(bl.BayeslabError, match="only one of them observes y, g"):
        bl.compare([coin(), groups], TOSSES)


def line(*terms):
    observed = {"y": f"Normal(linear(c, 1, {', '.join(terms)}), variance=v)"}
    return bl.load({"parameters": {"c, v": "NormalInverseGamma(0, 1, 2, 2)"}, "observed": observed})


POINTS = pd.DataFrame({"x": [1, 2, 3], "z": [0, 1, 5], "y": [1, 2, 4]})


def test_the_same_values_in_other_pairs_are_refused():
    fits = [line("z").fit(POINTS), line("x").fit(POINTS), line("x").fit(POINTS.assign(x=[3, 2, 1]))]
    with pytest.raises(bl.DataError, match="x, y are paired differently"):
        bl.compare(fits)


def test_observed_columns_in_other_pairs_are_refused():
    model = bl.load({"network": {"parents": {"a": [], "b": ["a"]}}})
    with pytest.raises(bl.DataError, match="a, b are paired differently"):
        bl.compare([model.fit({"a": list("uv"), "b": list(b)}) for b in ("uv", "vu")])


def test_other_predictors_and_another_order_compare():
    shuffled = line("x", "z").fit(POINTS[2:]).update(POINTS[1::-1])
    table = bl.compare([line("x").fit(POINTS), shuffled])
    assert table.log_evidence.iloc[1] == pytest.approx(line("x", "z").fit(POINTS).log_evidence)


def test_a_saved_posterior_compares_where_the_statistics_are_the_same(tmp_path):
    coin().fit({"y": [1]}).save(tmp_path / "saved.json")
    saved = bl.load_posterior(tmp_path / "saved.json")
    table = bl.compare([saved, coin("Beta(2, 1)").fit({"y": [1]})])
    assert list(table.bayes_factor) == pytest.approx([0.75, 1])
    with pytest.raises(bl.DataError, match="no longer has its rows"):
        bl.compare([saved, coin().fit({"y": [0]})])


def test_priors_that_were_scaled_to_the_data_are_refused():
    rows, shorthand = {"y": list("aab"), "x": [1.5, 2, 4]}, {"class": "y"}
    stated = bl.load(
        {"naive_bayes": shorthand | {"priors": {"x": "NormalInverseGamma(0, 1, 2, 1)"}}}
    )
    assert list(bl.compare([stated, stated], rows).probability) == [0.5, 0.5]
    with pytest.raises(bl.SpecError, match="priors of x were scaled to the data"):
        bl.compare([stated, bl.load({"naive_bayes": shorthand})], rows)


def test_bad_calls_are_refused():
    with pytest.raises(bl.BayeslabError, match="two or more"):
        bl.compare([coin()], TOSSES)
    with pytest.raises(bl.BayeslabError, match="already has its data"):
        bl.compare([coin(), coin().fit(TOSSES)], TOSSES)


@pytest.mark.parametrize("loo", [False, True])
def test_models_must_censor_the_same_rows(loo):
    def lifetime(more=""):
        observed = {"t": f"Exponential(rate{more})"}
        return bl.load({"parameters": {"rate": "Gamma(1, 1)"}, "observed": observed})

    rows = {"t": [1, 2, 3], "last": [0, 0, 1], "first": [1, 0, 0], "none": [0, 0, 0]}
    for other in ("", ", censored=first"):
        with pytest.raises(bl.DataError, match="censor the same rows"):
            bl.compare([lifetime(", censored=last"), lifetime(other)], rows, loo=loo)
    for pair in (("", ", censored=none"), (", censored=last", ", censored=last > 0")):
        table = bl.compare([*map(lifetime, pair)], rows, loo=loo)
        assert table.iloc[0, 0] == pytest.approx(table.iloc[1, 0])
