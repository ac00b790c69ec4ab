import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from report.pages import COIN, hostile_result, judged, svg_texts
from scipy import stats

import bayeslab as bl
from bayeslab import figures


@pytest.fixture(scope="module")
def coin(models):
    return judged(bl.load(models / "coin.yaml").fit())


def lines(figure):
    return [line.get_xydata().T for line in figure.axes[0].lines]


def test_the_curves_are_the_prior_and_the_posterior(coin):
    prior, exact = lines(figures.density(coin))
    assert prior[1] == pytest.approx(stats.beta(2, 2).pdf(prior[0]), abs=1e-3)
    assert exact[1] == pytest.approx(stats.beta(9, 5).pdf(exact[0]), abs=1e-3)


@pytest.mark.parametrize(("shapes", "leaves"), [((9, 5), False), ((8, 5), True)])
def test_only_wrong_draws_leave_the_band(coin, shapes, leaves):
    draws = stats.beta(*shapes).rvs((4, 1000), random_state=1)
    figure = figures.ecdf_difference(coin.posterior.check({"theta": draws}))
    levels, difference = lines(figure)[-1]
    expected = stats.ecdf(draws.ravel()).cdf.evaluate(stats.beta(9, 5).ppf(levels)) - levels
    assert difference == pytest.approx(expected, abs=2e-3)
    band = figure.axes[0].collections[0].get_paths()[0]
    assert band.contains_points(np.column_stack([levels, difference])[1:-1]).all() != leaves


def test_the_candy_box_has_its_two_classic_plots(models):
    posterior = bl.load(models / "candy_box.yaml").fit()
    lime = np.linspace(0, 1, 5)
    weights = np.array([0.1, 0.2, 0.4, 0.2, 0.1]) * lime ** np.arange(11)[:, None]
    weights /= weights.sum(1, keepdims=True)
    assert pytest.approx(weights) == np.array([y for _, y in lines(figures.belief(posterior))]).T
    bayes, by_map, by_ml = (y for _, y in lines(figures.next_observation(posterior)))
    assert bayes == pytest.approx(weights @ lime)
    assert by_map == pytest.approx([0.5, 0.5, 0.75] + [1] * 8)
    assert by_ml == pytest.approx([np.nan] + [1] * 10, nan_ok=True)


def test_a_table_has_the_smoothed_shares_and_marks_what_is_prior_only():
    spec = {"states": {"a": ["x", "y"]}, "network": {"parents": {"a": [], "b": ["a"]}}}
    posterior = bl.load(spec).fit({"a": ["x"] * 3, "b": ["u", "u", "v"]})
    (plot,) = figures.probability_table(posterior, "p_b").axes
    assert [text.get_text() for text in plot.texts] == ["0.60", "0.40", "0.50", "0.50"]
    assert [name.get_text() for name in plot.get_yticklabels()] == ["x", "y (prior only)"]


def test_shrinkage_starts_from_each_groups_own_estimate(models):
    posterior = bl.load(models / "eight_schools.yaml").fit()
    figure = figures.shrinkage(posterior)
    schools = [name.get_text() for name in figure.axes[0].get_yticklabels()]
    alone, pooled, _ = (x for x, _ in lines(figure))
    assert alone == pytest.approx([-3, -1, 1, 7, 8, 12, 18, 28])
    assert pooled == pytest.approx([posterior[f"theta[{school}]"].mean() for school in schools])


def test_a_confusion_matrix_has_a_row_for_each_true_state(models):
    (plot,) = figures.confusion(bl.load(models / "naive_bayes.yaml").evaluate(folds=2)).axes
    counts = np.reshape([int(text.get_text().replace(",", "")) for text in plot.texts], (2, 2))
    assert counts.sum(1).tolist() == [1490, 711]


def test_the_graph_runs_from_causes_to_effects(models):
    (plot,) = figures.graph(bl.load(models / "network.yaml")).axes
    x = {text.get_text(): text.get_position()[0] for text in plot.texts}
    assert x["p_cloudy"] < x["cloudy"] < x["rain"] == x["sprinkler"] < x["wet"]
    assert len({text.get_position() for text in plot.texts}) == 8


def test_labels_stay_text_when_the_user_saves_a_figure():
    result = hostile_result()
    for draw in (figures.density, figures.trace, figures.belief):
        figure = draw(result, "p[$a_{$]")
        figure.savefig(io.BytesIO(), format="png")
        assert any(text.startswith("p[$a_{$]") for text in svg_texts(figure._repr_svg_()))


def test_drawing_leaves_pyplot_and_the_settings_alone(coin):
    before, open_figures = dict(mpl.rcParams), plt.get_fignums()
    for draw in (figures.trace, figures.rank, figures.density, figures.graph):
        assert draw(coin).axes
    assert (dict(mpl.rcParams), plt.get_fignums()) == (before, open_figures)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda coin: figures.density(coin, "thetta"), "Did you mean 'theta'"),
        (figures.shrinkage, "no hierarchy"),
        (figures.contours, "by quadrature"),
        (figures.probability_table, "not a probability table"),
        (lambda coin: figures.predictive_check(coin, "tos"), "Did you mean 'toss'"),
        (lambda _: figures.predictive_check(bl.load(COIN).fit()), "no rows"),
    ],
)
def test_a_figure_that_does_not_fit_the_model_says_why(coin, draw, message):
    with pytest.raises(bl.BayeslabError, match=message):
        draw(coin)
