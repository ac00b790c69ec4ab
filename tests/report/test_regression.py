import numpy as np
import pytest
from report.pages import COIN, judged, page_of
from scipy import special, stats

import bayeslab as bl
from bayeslab import figures
from bayeslab.report.analysis.regression import curves_of

X, W, NOISE = np.random.default_rng(1).normal([[5], [20], [0]], [[2], [3], [1]], (3, 40))
Y = 1 + 2 * X - 0.5 * W + NOISE
LINEAR = {"parameters": {"b": "Normal(0, 10)"}, "observed": {"y": "Normal(linear(b, 1, x, w), 1)"}}


def closed_form(*columns, y=Y):
    design = np.column_stack([np.ones(len(y)), *columns])
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]) / 100)
    return covariance @ design.T @ y, covariance


def curve(figure):
    return figure.axes[0].lines[0].get_xydata().T


def footnote(figure):
    return figure.texts[-1].get_text().replace("\n", " ")


@pytest.fixture(scope="module")
def linear():
    return bl.load(LINEAR).fit({"x": X, "w": W, "y": Y})


def test_the_forest_has_each_coefficients_interval(linear):
    mean, covariance = closed_form(X, W)
    (plot,) = figures.coefficients(linear, 0.9).axes
    ends = np.array(plot.collections[0].get_segments())[..., 0].T
    assert [name.get_text() for name in plot.get_yticklabels()] == ["Intercept", "x", "w"]
    expected = stats.norm(mean, np.diag(covariance) ** 0.5).interval(0.9)
    assert ends == pytest.approx(np.array(expected))


def test_a_large_intercept_is_left_out_and_named():
    figure = figures.coefficients(bl.load(LINEAR).fit({"x": X, "w": W, "y": Y + 30}))
    assert len(figure.axes[0].get_yticklabels()) == 2
    assert "b[Intercept]" in footnote(figure)


def test_the_band_is_that_of_the_mean_at_the_stated_values(linear):
    figure, (mean, covariance) = figures.fitted_curve(linear, "x"), closed_form(X, W)
    assert "Held at: w = 20." in footnote(figure)
    x, y = figure.axes[0].collections[0].get_paths()[0].vertices.T
    design = np.column_stack([np.ones(len(x)), x, np.full(len(x), 20)])
    sds = np.sqrt(np.einsum("ij,jk,ik->i", design, covariance, design))
    # A 2.5% quantile of 2,000 draws has a standard error of 0.06 sds.
    assert np.abs(y - design @ mean) / sds == pytest.approx(1.96, abs=0.25)


@pytest.mark.parametrize(
    ("likelihood", "mean"),
    [
        ("Bernoulli(logit_p=b * x)", lambda b, x: special.expit(b * x)),
        ("Binomial(n, logit_p=b * x)", lambda b, x: special.expit(b * x)),
        ("Poisson(exp(b * x))", lambda b, x: np.exp(b * x)),
        ("Normal(x / (b + x), 1)", lambda b, x: x / (b + x)),
        ("LogNormal(b * x, 1)", lambda b, x: np.exp(b * x + 0.5)),
        ("Cauchy(b * x, 1)", lambda b, x: b * x),
    ],
)
def test_the_curve_follows_the_mean_function(likelihood, mean):
    spec = {"parameters": {"b": "Normal(0.3, 0.0001)"}, "observed": {"y": likelihood}}
    y = np.ones(40) if "Log" in likelihood else np.arange(40) % 2
    posterior = bl.load(spec).fit({"x": np.abs(X), "y": y, "n": np.full(40, 7)})
    x, drawn = curve(figures.fitted_curve(posterior))
    assert drawn == pytest.approx(mean(0.3, x), rel=1e-3)


def test_a_column_made_from_the_predictor_moves_with_it():
    posterior = bl.load(LINEAR | {"columns": {"w": "x ** 2"}}).fit({"x": X, "y": X**2 + NOISE})
    x, drawn = curve(figures.fitted_curve(posterior, "x"))
    mean, _ = closed_form(X, X**2, y=X**2 + NOISE)
    assert drawn == pytest.approx(np.polyval(mean[::-1], x), abs=0.15)
    with pytest.raises(bl.BayeslabError, match="cannot be held still"):
        figures.fitted_curve(posterior, "w")


def test_without_data_neither_marks_nor_the_axis_show_a_row():
    def plot(extreme, **options):
        data = {"x": np.append(X[1:], extreme), "w": W, "y": Y}
        return figures.fitted_curve(bl.load(LINEAR).fit(data), **options).axes[0]

    assert plot(17.3).get_xlim() == plot(912.7).get_xlim()
    assert len(plot(17.3).lines) == 1
    assert 17.3 in plot(17.3, with_data=True).lines[1].get_xdata()


def test_a_page_has_a_curve_for_each_state(models, tmp_path):
    page = page_of(judged(bl.load(models / "regression.yaml").fit()), tmp_path)
    assert {"Forest plot", "Fitted curve"} <= page.topics
    assert {"Before", "After", "gas against temperature"} <= page.figure_texts


def test_what_is_no_regression_or_no_predictor_is_refused(linear):
    coin = bl.load(COIN).fit({"x": [1]})
    for draw in (figures.coefficients, figures.fitted_curve):
        with pytest.raises(bl.BayeslabError, match="predictor"):
            draw(coin)
    with pytest.raises(bl.BayeslabError, match="'z' is not a numeric predictor"):
        figures.fitted_curve(linear, "z")


def test_an_exposure_is_held_and_gets_no_curve():
    spec = {"parameters": {"b": "Normal(0, 1)"}, "observed": {"y": "Poisson(w * exp(b * x) / 10)"}}
    posterior = bl.load(spec).fit({"x": X, "w": W, "y": np.arange(40) % 3})
    assert [each.predictor for each in curves_of(posterior)] == ["x"]
    assert "Held at: w = 20." in footnote(figures.fitted_curve(posterior))
