import pytest
from report.pages import COIN, judged, page_of
from scipy import integrate, stats

import bayeslab as bl
from bayeslab.report.analysis.units import Unit, unit_of
from bayeslab.report.pages.cards import default_cards, headline_cards
from bayeslab.report.pages.opening import outcome_counts

ARMS = {"parameters": {"p[arm]": "Beta(1, 1)"}, "observed": {"k": "Binomial(n, p[arm])"}}
TRIAL = {"arm": ["A", "B"], "k": [3, 6], "n": [10, 10]}


def cards(posterior):
    (block,) = headline_cards(posterior, 0.95)
    return {card.name: card for card in block.items}


def ab_test(models, orders, visitors=(4100, 4050)):
    data = {"variant": ["A", "B"], "orders": orders, "visitors": list(visitors)}
    return bl.load(models / "ab_test.yaml").fit(data)


def test_a_test_has_a_chance_two_rates_and_a_gain_in_points(models):
    a, b = stats.beta(206, 3896), stats.beta(242, 3810)
    chance = integrate.quad(lambda x: a.cdf(x) * b.pdf(x), 0.03, 0.09)[0]
    *values, loss = (card.value for card in cards(ab_test(models, [205, 241])).values())
    gain = f"+{100 * (b.mean() - a.mean()):.2f} points"
    assert values == [f"{chance:.1%}", gain, f"{a.mean():.2%}", f"{b.mean():.2%}"]
    assert loss == "0.0058 points"


@pytest.mark.parametrize(
    ("orders", "chance"), [([20_500, 24_100], "over 99.9%"), ([24_100, 20_500], "under 0.1%")]
)
def test_much_traffic_gives_no_certainty(models, orders, chance):
    shown = cards(ab_test(models, orders, (410_000, 405_000)))
    assert shown["Chance that B is better"].value == chance
    assert shown["Chance that B is better"].detail == "The probability that lift > 0."
    assert not any("0 and 0 " in card.detail or card.value == "0" for card in shown.values())


def test_the_answer_comes_before_a_verdict_that_names_the_sampler(models, tmp_path):
    text = page_of(judged(ab_test(models, [241, 190])), tmp_path).text
    assert text.index("Should B replace A?") < text.index("0.8%") < text.index("The sampler agrees")
    assert "Agree" not in text


def test_a_gain_brings_its_two_rates():
    spec = ARMS | {"derived": {"gain": 'p["B"] - p["A"]'}, "labels": {"gain": "Gain"}}
    values = {name: card.value for name, card in cards(bl.load(spec).fit(TRIAL)).items()}
    assert values == {"Gain": "+25.0 points", "p[A]": "33.3%", "p[B]": "58.3%"}


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ('1 - p["A"]', Unit.PROPORTION),
        ('p["A"] * p["B"]', Unit.PROPORTION),
        ('p["A"] / (p["A"] + p["B"])', Unit.PROPORTION),
        ('p["A"] - 0.5', Unit.DIFFERENCE),
        ('abs(p["A"] - p["B"])', Unit.DIFFERENCE),
        ('(p["A"] > 0.2) * (p["B"] > 0.5)', Unit.EVENT),
        ('p["B"] / p["A"]', None),
        ('p["B"] / p["A"] - 1', None),
        ('100 * (p["B"] - p["A"])', None),
        ('0.5 * p["A"]', None),
        ('p["A"] + p["B"]', None),
        ('1 - p["A"] - p["B"]', None),
        ('logit(p["A"]) - logit(p["B"])', None),
    ],
)
def test_a_unit_follows_from_the_expression(text, unit):
    assert unit_of(bl.load(ARMS | {"derived": {"d": text}}).fit(TRIAL).plan, "d") is unit


@pytest.mark.parametrize("likelihood", ["Normal(t * x, 1)", "Bernoulli(t * x)", "Poisson(t)"])
def test_lying_between_0_and_1_makes_no_proportion(likelihood):
    spec = {"parameters": {"t": "Beta(2, 2)"}, "observed": {"y": likelihood}}
    assert unit_of(bl.load(spec).fit({"y": [1, 0], "x": [0.5, 0.2]}).plan, "t") is None


def test_a_small_plain_number_has_no_exponent_and_needs_no_label():
    spec = {"parameters": {"t": "Gamma(1, 1)"}, "observed": {"y": "Poisson(t * x)"}}
    (block,) = default_cards(bl.load(spec).fit({"y": [4], "x": [99_999]}), 0.95)
    assert block.items[0].value == "0.00005"
    assert "e-" not in block.items[0].detail


def test_a_page_counts_the_labels_of_its_outcome(models):
    for posterior, counts in (
        (bl.load(models / "coin.yaml").fit(), "toss has 7 heads and 3 tails"),
        (bl.load(models / "naive_bayes.yaml").fit(), "survived has 1,490 No and 711 Yes"),
        (bl.load(COIN).fit({"x": [0, 0, 1, None]}), 'x has 2 of "0" and 1 of "1"'),
    ):
        assert [block.text for block in outcome_counts(posterior)] == [f"In the data, {counts}."]


def test_the_terminal_has_the_figures_of_the_cards(models):
    posterior = ab_test(models, [241, 190])
    lines = {f"{name}: {card.value}" for name, card in cards(posterior).items()}
    assert "Gain in conversion from B: -1.19 points" in lines
    for shown in (posterior, judged(posterior)):
        assert lines <= {*repr(shown).splitlines()}
