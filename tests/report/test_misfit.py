import numpy as np
import pytest
from report.pages import judged, page_of

import bayeslab as bl
from bayeslab.report.analysis.misfit import misfits
from bayeslab.report.notes import MISFIT
from bayeslab.report.pages.writing import write_index

# Newcomb's passage times of light, as in Stigler (1977).
NEWCOMB = np.repeat(
    [-44, -2, 16, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 36, 37, 39, 40],
    [1, 1, 2, 1, 1, 2, 2, 3, 5, 5, 5, 6, 7, 5, 3, 2, 5, 2, 1, 4, 1, 1, 1],
)
NORMAL = {
    "parameters": {"m, v": "NormalInverseGamma(0, 0.001, 1, 1)"},
    "observed": {"y": "Normal(mu=m, variance=v)"},
}
POISSON = {"parameters": {"t": "Gamma(1, 0.2)"}, "observed": {"y": "Poisson(t)"}}
CENSORED = {"parameters": {"t": "Gamma(1, 1)"}, "observed": {"y": "Exponential(t, censored=c)"}}


def features(spec, **data):
    return {misfit.feature for misfit in misfits(bl.load(spec).fit(data))}


def test_an_outlier_is_told_at_the_top_and_in_the_index_without_its_value(tmp_path):
    page = page_of(judged(bl.load(NORMAL).fit({"y": NEWCOMB})), tmp_path)
    assert MISFIT in page.within("strong")
    assert page.text.index("further below its prediction") < page.text.index("equation")
    assert not any("-44" in text.replace("\N{MINUS SIGN}", "-") for text in page.figure_texts)
    assert "-44" not in page.text
    write_index(tmp_path / "index.html", {}, overwrite=False)
    assert "misses a feature" in (tmp_path / "index.html").read_text()


def test_newcomb_fits_once_his_outliers_are_gone():
    assert not features(NORMAL, y=NEWCOMB[2:])


def test_naive_bayes_misses_who_sailed_in_which_class(models):
    (misfit,) = misfits(bl.load(models / "naive_bayes.yaml").fit())
    assert misfit.columns == ("class", "sex")


def test_counts_can_be_too_scattered_or_too_regular():
    rng = np.random.default_rng(1)
    assert "wide" in features(POISSON, y=rng.negative_binomial(3, 0.4, 100))
    assert features(POISSON, y=rng.binomial(10, 0.8, 100)) == {"narrow"}


def test_an_outlier_that_the_kept_sample_lacks_is_found():
    y = np.append(np.random.default_rng(1).normal(size=50_000), 9)
    posterior = bl.load(NORMAL).fit({"y": y})
    assert posterior.accumulated.statistics.sample.rows.numbers["y"].max() < 9
    assert [misfit.feature for misfit in misfits(posterior)] == ["high"]


def test_an_outlier_is_measured_from_its_own_prediction():
    x = np.linspace(0, 100, 60)
    y = x + np.random.default_rng(1).normal(size=60)
    y[10] += 12
    spec = {"parameters": {"b": "Normal(0, 5)"}, "observed": {"y": "Normal(b * x, 1)"}}
    assert "high" in features(spec, x=x, y=y)


def test_rounding_is_no_misfit():
    rng = np.random.default_rng(1)
    assert not features(NORMAL, y=rng.normal(50, 3, 1000).round())
    y = rng.exponential(size=100).round(1)
    assert y.min() == 0
    assert not features(CENSORED, y=y, c=np.zeros(100))


def censored(rng):
    life, end = rng.exponential([[1], [2]], (2, 60))
    return {"y": np.minimum(life, end), "c": (life > end) * 1}


def tallied(rng):
    return dict(zip("yw", np.unique(rng.poisson(3, 300), return_counts=True), strict=True))


@pytest.mark.parametrize(
    ("spec", "simulate"),
    [
        (NORMAL, lambda rng: {"y": rng.normal(size=40)}),
        (POISSON, lambda rng: {"y": rng.poisson(0.7, 60)}),
        (POISSON | {"count": "w"}, tallied),
        (POISSON | {"weight": "w"}, lambda rng: {"y": rng.poisson(3, 60), "w": 9 * rng.random(60)}),
        (CENSORED, censored),
    ],
    ids=["normal", "poisson", "counted", "weighted", "censored"],
)
def test_a_right_model_is_seldom_faulted(spec, simulate):
    rng = np.random.default_rng(1)
    # At a rate of 1%, three alarms in 40 have a chance below 1%.
    assert sum(bool(features(spec, **simulate(rng))) for _ in range(40)) <= 2


def test_a_logistic_regression_that_lacks_an_interaction_is_flagged(models, tmp_path):
    # Without the interactions, the deviance of the Titanic's table is 112.6 on 8 degrees.
    page = page_of(judged(bl.load(models / "logistic.yaml").fit()), tmp_path)
    assert page.text.index("the rate of survived is far") < page.text.index("equation")
    assert "survived and sex and class" in page.figure_texts
    # Most on board were men, and the crew was the largest class.
    assert "sex = Male, age = Adult, class = Crew" in page.text


@pytest.mark.parametrize(("interaction", "found"), [(0, set()), (3, {"rates"})])
def test_rates_are_faulted_only_if_the_terms_do_not_add_up(interaction, found):
    spec = {
        "parameters": {"b": "Normal(0, 2)"},
        "observed": {"y": "Bernoulli(logit_p=linear(b, 1, g, h))"},
    }
    rng = np.random.default_rng(0)
    g, h = rng.integers(2, size=(2, 600))
    y = rng.logistic(size=600) < g - h + interaction * (g - 0.5) * (h - 0.5)
    g, h = np.array(["a", "b"])[[g, h]]
    assert features(spec, g=g, h=h, y=y) & {"rates"} == found


def test_the_predictive_check_says_what_its_figure_may_not_show(models, tmp_path):
    # With a rate for each type, Pearson's statistic for the ships is 92.8 on 29 degrees.
    page = page_of(judged(bl.load(models / "hierarchical_rates.yaml").fit()), tmp_path)
    assert "These tests fault incidents" in page.text
    assert "Regression" not in page.within("h2")


def test_counts_are_checked_at_whole_numbers():
    posterior = bl.load(POISSON).fit({"y": np.random.default_rng(0).poisson(1, 200)})
    assert not (bl.figures.predictive_check(posterior).axes[0].lines[0].get_xdata() % 1).any()
