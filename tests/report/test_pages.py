import hashlib
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.pages import COIN, HOSTILE, Page, hostile_result, judged, page_of, svg_texts

import bayeslab as bl
from bayeslab.report.pages.rendering import render
from bayeslab.report.pages.tables import comparison_tables, estimate_tables

ALWAYS = {"Graph", "Prior, exact and draws", "Chains"}
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NOT_A_NUMBER = re.compile(r"\b(nan|inf|None)\b")


@pytest.mark.parametrize(
    ("name", "topics", "words"),
    [
        ("candy_box", {"As rows came in", "Predictive check"}, ["0.8956", "3.32"]),
        ("eight_schools", {"Groups", "Contours"}, ["by quadrature", "relative error"]),
        ("penguins", {"Probability table", "Cross-validation"}, ["Missing cells: sex 11"]),
        ("failure_rates", {"Draws less exact"}, ["Mean life of a bearing"]),
        ("multivariate_normal", {"ML, MAP and Bayes"}, ["States of species, from the data"]),
    ],
)
def test_the_figures_follow_from_the_model(models, tmp_path, name, topics, words):
    page = page_of(judged(bl.load(models / f"{name}.yaml").fit()), tmp_path)
    assert topics | ALWAYS <= page.topics
    assert not (page.topics - topics) & {"Groups", "Contours", "Cross-validation"}
    assert all(word in page.text for word in words)
    assert not NOT_A_NUMBER.search(page.text)
    assert "conflict" not in page.text


def test_a_page_reads_from_the_answer_down_and_can_be_reproduced(models, tmp_path):
    posterior = bl.load(models / "coin.yaml").fit()
    html = judged(posterior).report(tmp_path / "a.html", interval=0.9).read_text()
    page = Page(html)
    assert page.within("strong")[0] == "The sampler agrees"
    assert page.within("dt") == ["Chance of heads"]
    assert "between 42.7% and 83.4% with probability 90%" in page.text
    assert page.within("h2") == [
        "The model",
        "Exact beside sampled",
        "ML, MAP and Bayes",
        "How belief moved",
        "Does the prior matter?",
        "Predictive check",
        "Diagnostics",
        "To reproduce this page",
    ]
    assert hashlib.sha256((models / "data/coin.csv").read_bytes()).hexdigest() in page.text
    assert str(models.parent) not in html
    again = judged(bl.load(models / "coin.yaml").fit())
    assert again.report(tmp_path / "b.html", interval=0.9).read_text() == html


def test_the_worst_of_five_hundred_comes_first_on_a_small_page(tmp_path):
    spec = {"parameters": {"t[g]": "Beta(2, 2)"}, "observed": {"k": "Binomial(50, t[g])"}}
    successes = np.arange(500) % 40 + 5
    posterior = bl.load(spec).fit({"g": np.arange(500), "k": successes})
    draws = np.random.default_rng(1).beta(2 + successes, 52 - successes, (4, 250, 500))
    draws[..., 321] *= 0.8
    page = page_of(posterior.check({"t": draws}), tmp_path)
    assert page.within("strong")[0] == "The sampler disagrees"
    assert page.images[1]["alt"].endswith("t[321]")
    assert len({text for text in page.within("code") if re.fullmatch(r"t\[\d+]", text)}) == 500
    assert (tmp_path / "page.html").stat().st_size < 3e6


def test_tables_put_the_population_first_and_fold_a_long_run_of_groups(tmp_path):
    spec = {
        "parameters": {"u[g]": "Normal(mu, 1)", "mu": "Normal(0, 5)"},
        "observed": {"y": "Normal(u[g], 1)"},
        "derived": {"is_up": "mu > 0"},
        "labels": {"u[g17]": "Ours"},
    }
    fit = bl.load(spec).fit({"g": [f"g{n:02}" for n in range(30)], "y": np.sin(np.arange(30))})
    for shown, folded in (estimate_tables(fit, 0.95), comparison_tables(judged(fit), 0.95)):
        names = [row[0] for row in shown.rows]
        assert names[:3] == ["u[g17]", "mu", "is_up"]
        assert len(names) <= 13
        assert folded.folded
        assert len({*names, *(row[0] for row in folded.rows)}) == 32
        spreads = [n for n, heading in enumerate(shown.headings) if heading.endswith(("sd", "%"))]
        assert [{bool(row[n]) for n in spreads} for row in shown.rows[1:3]] == [{True}, {False}]


def test_every_estimate_is_listed_and_none_is_shown_for_its_place(models):
    fit = bl.load(models / "penguins.yaml").fit()
    (table,) = estimate_tables(fit, 0.95)
    assert [row[0] for row in table.rows] == list(fit.summary().index)
    assert table.folded == "The 42 entries"


def test_a_column_with_nothing_in_it_is_dropped():
    prior, posterior = (bl.load(COIN).fit(data) for data in (None, {"x": [1, 0]}))
    assert estimate_tables(prior, 0.9)[0].headings[:3] == ("entry", "MAP", "Bayes mean")
    assert estimate_tables(posterior, 0.9)[0].headings[:3] == ("entry", "ML", "MAP")


def test_markdown_has_the_folded_entries_itself(tmp_path):
    spec = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}
    states = [f"s{number}" for number in range(25)]
    text = judged(bl.load(spec).fit({"x": states})).report(tmp_path / "a.md").read_text()
    cells = Page(MARKDOWN.render(text)).within("td")
    assert all(cells.count(f"p[{state}]") >= 2 for state in states)
    assert "html" not in text.lower()


def test_a_conflict_and_a_missed_pin_stand_beside_the_verdict(tmp_path):
    spec = COIN | {
        "parameters": {"theta": "Beta(200, 200)"},
        "data": {"x": [1] * 38 + [0] * 2},
        "expect": {"theta": {"mean": 0.5, "tolerance": 0.001}},
    }
    page = page_of(judged(bl.load(spec).fit()), tmp_path)
    assert page.within("strong")[:3] == [
        "The sampler agrees",
        "Missed 1 pinned value",
        "The prior and the data conflict",
    ]
    assert "the data alone points to 0.95" in page.text


@pytest.mark.parametrize(
    "draws",
    [
        np.full((4, 100), 0.5),
        np.linspace(0.1, 0.9, 3)[None],
        np.where(np.eye(4, 100), np.nan, np.linspace(0.1, 0.9, 100)),
        np.random.default_rng(1).normal(1e6, 1, (9, 50)),
    ],
    ids=["frozen", "three", "nan", "impossible"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_bad_draws_still_get_a_page(tmp_path, draws):
    result = bl.load(COIN).fit({"x": [1]}).check({"theta": draws})
    page = page_of(result, tmp_path)
    assert result.verdict != "agree"
    assert result.sentence in page.text
    assert not NOT_A_NUMBER.search(" ".join(page.within("td")))


@pytest.mark.parametrize("only", [None, ["var"]])
def test_what_has_no_draws_is_listed_and_not_drawn(models, tmp_path, only):
    posterior = bl.load(models / "normal_mean.yaml").fit()
    draws = {"var": posterior.sample(500, chains=2).posterior["var"].to_numpy()}
    page = page_of(posterior.check(draws, only=only), tmp_path)
    assert "unchecked" in page.within("span")
    assert [i["alt"] for i in page.images if "draws:" in i["alt"]] == [
        "Prior, exact and draws: var"
    ]


def test_with_no_data_the_page_is_that_of_the_prior(tmp_path):
    page = page_of(judged(bl.load(COIN).fit()), tmp_path)
    assert "this is the prior" in page.text
    assert not {"How belief moved", "Predictive check"} & set(page.within("h2"))


@pytest.mark.parametrize("has_more", [False, True])
def test_a_saved_posterior_shows_only_what_needs_no_lost_rows(models, tmp_path, has_more):
    bl.load(models / "spam.yaml").fit().save(tmp_path / "saved.json")
    posterior = bl.load_posterior(tmp_path / "saved.json")
    if has_more:
        posterior = posterior.update({"kind": ["ham", "spam"] * 3, "text": ["free lunch"] * 6})
    page = page_of(judged(posterior), tmp_path)
    assert ALWAYS | {"Probability table"} <= page.topics
    assert not {"As rows came in", "Cross-validation"} & page.topics
    assert ("6 rows of the data beside" in page.text) == has_more
    assert "saved posterior" in page.text


def test_a_dask_frame_gets_every_section(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_dict({"x": [0, 1, 1] * 20}, npartitions=3)
    page = page_of(judged(bl.load(COIN).fit(frame)), tmp_path)
    assert {"As rows came in", "Predictive check"} <= page.topics
    assert "60 rows" in page.text


def test_text_stays_text_in_html(tmp_path):
    page = page_of(hostile_result(), tmp_path)
    assert page.within("h1") == [" ".join(HOSTILE)]
    assert {f"p[{label}]" for label in HOSTILE} <= set(page.within("code"))
    assert set(HOSTILE) <= page.figure_texts
    assert "script" not in page.tags
    assert all(image["src"].startswith("data:") for image in page.images)


def test_text_stays_text_in_markdown(tmp_path):
    path = hostile_result().report(tmp_path / "a (b).md")
    page = Page(MARKDOWN.render(path.read_text()))
    assert page.within("h1") == [" ".join(HOSTILE)]
    assert page.within("p")[0] == "# one </p><img src=x> ![two](y)"
    assert {f"p[{label}]" for label in HOSTILE} <= set(page.within("td"))
    assert not {"script", "a", "em"} & set(page.tags)
    files = sorted((tmp_path / "a (b).figures").iterdir())
    assert [image["src"] for image in page.images] == [
        f"a%20%28b%29.figures/{f.name}" for f in files
    ]
    assert set(HOSTILE) <= {text for file in files for text in svg_texts(file.read_bytes())}


@given(st.text("a1 .)-+=_*`~#>|[]()!<&;:\\$\n", min_size=1).filter(str.strip))
@settings(derandomize=True, database=None, deadline=None, max_examples=500)
def test_any_text_survives_markdown(text):
    markdown = render("report.md", title="t", description=text, index=None, sections=[])
    page = Page(MARKDOWN.render(markdown))
    assert page.texts == [("h1", "t"), ("p", " ".join(text.split()))]


def test_a_notebook_shows_each_object(models):
    result = hostile_result()
    model = bl.load(models / "penguins.yaml")
    for shown, words in (
        (model, "species"),
        (result.posterior, "log evidence"),
        (result, "agree"),
    ):
        page = Page(shown._repr_html_())
        assert words in page.text
        assert page.images
        assert not {"script", "html", "body"} & set(page.tags)


def test_a_bad_interval_or_path_is_one_clear_error(tmp_path):
    result = judged(bl.load(COIN).fit())
    with pytest.raises(bl.BayeslabError, match="between 0 and 1"):
        result.report(tmp_path / "page.html", interval=95)
    with pytest.raises(bl.BayeslabError, match="cannot write"):
        result.report(tmp_path)
    assert not list(tmp_path.iterdir())


def test_thousands_of_states_take_little_memory():
    spec = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}
    posterior = bl.load(spec).fit({"x": [f"s{number}" for number in range(3000)]})
    tracemalloc.start()
    try:
        assert bl.figures.predictive_check(posterior).axes
        assert tracemalloc.get_traced_memory()[1] < 5e8
    finally:
        tracemalloc.stop()
