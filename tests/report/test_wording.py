"""What a page says must hold for the whole model, and be enough to act on."""

import numpy as np
from report.pages import COIN, Page, judged, page_of

import bayeslab as bl
from bayeslab.report.pages import sensitivity
from bayeslab.report.pages.writing import write_index


def test_the_most_sensitive_entry_is_found_wherever_it_stands():
    spec = {
        "parameters": {"p": "Dirichlet(1)", "m": "Normal(0, 99)", "t": "Normal(0, 0.5)"},
        "observed": {"x": "Categorical(p)", "y": "Normal(m + t * z, 10)"},
    }
    data = {"x": [f"k{n}" for n in range(70)], "y": np.zeros(70), "z": np.arange(70) % 2}
    answer, table, notes = sensitivity.section(judged(bl.load(spec).fit(data)), None)
    assert answer.text.startswith("Yes, for t:")
    assert [row[0] for row in table.rows] == ["m", "t"]
    assert notes.items[0] == "Only 60 of the 72 figures were tested."
    assert "uniform prior: p. " in notes.items[1]
    assert "--sweep" in notes.items[1]


def test_each_faulted_entry_has_its_reason_under_the_table(models, tmp_path):
    posterior = bl.load(models / "eight_schools.yaml").fit()
    draws = posterior.sample(chains=4)
    draws.posterior["theta"].values[..., :2] += [2, 3]
    text = page_of(posterior.check(draws), tmp_path).text
    reasons = text[text.index("error of the sampled mean") : text.index("worst first")]
    assert "theta[A]" in reasons
    assert "theta[B]" in reasons
    assert "theta[C]" not in reasons


def test_pages_of_one_title_are_told_apart_in_the_index(tmp_path):
    result = judged(bl.load(COIN | {"title": "Coin"}).fit({"x": [1]}))
    for name in ("a b.html", "c.html"):
        result.report(tmp_path / name)
    write_index(tmp_path / "index.html", {}, overwrite=False)
    links = Page((tmp_path / "index.html").read_text()).within("a")
    assert links == ["Coin (a b.html)", "Coin (c.html)"]


def test_the_ticks_of_a_sweep_are_told_apart():
    priors = [[1.0625] * 6 + [middle] + [1.0625] * 6 for middle in (7, 9)]
    spec = {
        "constants": {"a": priors[0]},
        "states": {"x": [*"abcdefghijklm"]},
        "parameters": {"p": "Dirichlet(a)"},
        "observed": {"x": "Categorical(p)"},
    }
    swept = bl.load(spec).sweep("a", priors, {"x": ["a"]})
    first, second = (t.get_text() for t in bl.figures.sweep(swept).axes[0].get_xticklabels())
    assert "7" in first
    assert "9" in second


def test_a_key_has_no_mark_that_the_figure_lacks():
    spec = {
        "parameters": {"m": "Normal(0, 1)", "s": "HalfNormal(1)", "a[g]": "Normal(0, s)"},
        "observed": {"y": "Normal(m + a[g], 1)"},
    }
    figure = bl.figures.shrinkage(bl.load(spec).fit({"g": [*"abc"], "y": [1, 2, 4]}))
    texts = [each.get_text() for each in figure.findobj(lambda each: hasattr(each, "get_text"))]
    assert "Bayes mean, 95%" in texts
    assert "alone (ML)" not in texts
