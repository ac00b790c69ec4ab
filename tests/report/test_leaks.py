import numpy as np
import pytest
from report.pages import COIN, Page, judged, page_of

import bayeslab as bl
from bayeslab import figures
from bayeslab.report.analysis.history import history
from bayeslab.report.expanded import as_yaml
from bayeslab.spec.yaml_tree import read_yaml

STAFF = """
    data:
      badge: [QZX0, QZX1, QZX2, QZX3]
      hours: [37.125, 21.375, 44.625, 30.875]
      # old: [QZX9]
      pay: [912.25, 547.75, 995.25, 722.75]
    parameters:
      rate: Normal(20, 10)
    observed:
      pay: Normal(rate * hours, 50)
"""


def test_only_with_data_does_a_page_show_rows_and_then_of_needed_columns(write, tmp_path):
    result = judged(bl.load(write(STAFF)).fit())
    by_row = "rows, from the least prediction to the greatest"
    for page in (page_of(result, tmp_path), Page(result._repr_html_())):
        assert not any(cell in page.text for cell in ("QZX", "37.12", "912.2", str(tmp_path)))
        assert by_row not in page.figure_texts
    page = page_of(result, tmp_path, with_data=True)
    assert "hours: [37.125, 21.375, 44.625, 30.875]" in page.text
    assert by_row in page.figure_texts
    assert "QZX" not in page.text


def test_no_figure_with_rows_outlasts_its_page(write, tmp_path):
    result = judged(bl.load(write(STAFF)).fit())
    result.report(tmp_path / "a.md", with_data=True)
    text = result.report(tmp_path / "a.md").read_text()
    assert len(list((tmp_path / "a.figures").iterdir())) == text.count("](a.figures/")


def test_a_page_names_the_specs_files_without_their_folders(write, tmp_path):
    data, pins = write("x\n1\n0\n", "d.csv"), write("theta: {mean: 0.5}\n", "pins.yaml")
    spec = write(f"""
        # Copied from {tmp_path}
        data: {data}
        expect: {pins}
        parameters:
          theta: Beta(2, 2)
        observed:
          x: Bernoulli(theta)
    """)
    text = page_of(judged(bl.load(spec).fit()), tmp_path).text
    assert "data: d.csv" in text
    assert tmp_path.name not in text


def test_the_path_of_belief_does_not_give_the_order_of_labels_away():
    def path(tosses, with_data):
        posterior = bl.load(COIN).fit({"x": tosses})
        return figures.belief(posterior, with_data=with_data).axes[0].lines[0].get_ydata().tolist()

    first, second = [1, 1, 1, 0, 0, 1, 0], [0, 0, 1, 0, 1, 1, 1]
    assert path(first, False) == path(second, False)
    assert path(first, True) != path(second, True)


def test_numbers_are_shown_only_many_rows_at_a_time():
    x = np.random.default_rng(1).normal(50, 5, 45)
    spec = {"parameters": {"m": "Normal(50, 10)"}, "observed": {"x": "Normal(m, 5)"}}
    posterior = bl.load(spec).fit({"x": x})
    steps = np.diff([each.plan.statistics.rows for each in history(posterior, False)])
    assert len(steps) > 2
    assert steps.min() >= 10
    edges, shares = figures.predictive_check(posterior).axes[0].lines[0].get_xydata().T
    assert not (edges % 1).any()
    assert shares == pytest.approx((x[:, None] <= edges).mean(0))


def test_a_quoted_spec_means_what_the_file_does(models):
    texts = [path.read_text() for path in models.glob("*.yaml")]
    for text in (*texts, "network:\n  parents:\n    a:\n    no: [a, 'x, y', '']\n"):
        tree = read_yaml(text, "spec")[0]
        assert read_yaml(as_yaml(tree), "quoted")[0] == tree
