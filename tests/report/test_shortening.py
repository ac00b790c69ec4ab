from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.pages import judged, svg_texts

import bayeslab as bl
from bayeslab import figures
from bayeslab.report.pages.tables import estimate_tables
from bayeslab.report.shortening import elided, told_apart

SPEC = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}
WORDS = ("tax", "fee")


def states(length):
    return [f"{'Billing and ' * length}{word}{' other questions' * length}" for word in WORDS]


@given(
    st.lists(st.text("ab ", max_size=30), max_size=8),
    st.text("ab ", max_size=20),
    st.integers(6, 24),
)
@settings(derandomize=True, database=None, deadline=None, max_examples=300)
def test_names_that_differ_are_short_and_still_differ(middles, ends, kept):
    names = [ends + middle + ends for middle in middles]
    shown = told_apart(names, partial(elided, kept=kept))
    assert len(set(shown)) == len(set(names)) == len(set(zip(names, shown, strict=True)))
    assert all(len(text) <= kept + 1 for text in shown)


@pytest.mark.parametrize("draw", ["estimates", "probability_table", "predictive_check"])
def test_a_figure_shows_the_word_in_which_its_labels_differ(draw):
    figure = getattr(figures, draw)(bl.load(SPEC).fit({"x": states(4) * 2}))
    texts = svg_texts(figure._repr_svg_())
    assert all(any(word in text for text in texts) for word in WORDS)


def test_so_do_a_key_and_the_rows_of_a_discrete_parameter():
    spec = {
        "states": {"h": states(4)},
        "parameters": {"h": "Categorical([0.5, 0.5])"},
        "constants": {"rate": dict(zip(states(4), (0.2, 0.7), strict=True))},
        "observed": {"x": "Bernoulli(rate[h])"},
    }
    result = judged(bl.load(spec).fit({"x": [1, 0, 1]}))
    for draw in (figures.belief, figures.density, figures.trace):
        texts = svg_texts(draw(result, "h")._repr_svg_())
        assert all(any(word in text for text in texts) for word in WORDS)


@pytest.mark.parametrize("length", [3, 30])
def test_titles_and_the_rows_of_a_table_differ(length):
    fit = bl.load(SPEC).fit({"x": states(length)})
    titles = {figures.density(fit, f"p[{state}]").get_suptitle() for state in states(length)}
    assert len(titles) == 2
    names = [row[0] for row in estimate_tables(fit, 0.95)[0].rows]
    assert all(any(word in name and len(name) <= 201 for name in names) for word in WORDS)
