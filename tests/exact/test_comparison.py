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


def test_bad_calls_are_refused():
    with pytest.raises(bl.BayeslabError, match="two or more"):
        bl.compare([coin()], TOSSES)
    with pytest.raises(bl.BayeslabError, match="already has its data"):
        bl.compare([coin(), coin().fit(TOSSES)], TOSSES)
