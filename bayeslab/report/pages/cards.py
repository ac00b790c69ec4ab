"""The headline figures, each in its unit and to the digits that mean something."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice

from bayeslab.report.analysis.entries import Entry, find_entry
from bayeslab.report.analysis.units import Unit, unit_of
from bayeslab.report.notes import entry_figure
from bayeslab.report.pages.blocks import Card, Cards, clipped
from bayeslab.report.pages.tables import exact_figures
from bayeslab.spec import syntax
from bayeslab.spec.expression import Apply, Ref
from bayeslab.workflow.pins import stated_error
from bayeslab.workflow.results import Fit

_MOST_CARDS = 12
_MOST_UNNAMED = 6
_LONGEST_EVENT = 120
_MOST_DECIMALS = 10
_MOST_ZEROS = 8
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def headline_cards(fit: Fit, interval: float) -> list[Cards]:
    """Return the cards of the entries under `labels`, and of the rates whose gap is one of them."""
    names = dict(islice(fit.headlines.items(), _MOST_CARDS))
    rates = {rate: rate for label in names for rate in _compared(fit, label) if rate not in names}
    return _cards(fit, names | rates, interval)


def default_cards(fit: Fit, interval: float) -> list[Cards]:
    """Return the cards of a few small quantities, derived ones first, for want of `labels`."""
    labels: list[str] = []
    quantities = fit.reference.quantities
    integers = {quantity.value_of for quantity in quantities}
    for quantity in sorted(quantities, key=lambda each: not each.derived):
        if quantity.name not in integers and len(labels) + quantity.entries <= _MOST_UNNAMED:
            labels += quantity.labels
    return _cards(fit, {label: label for label in labels}, interval)


def _compared(fit: Fit, label: str) -> Iterator[str]:
    """Yield the labels of the two proportions of which an entry is the difference, if it is."""
    name = find_entry(fit, label).quantity.name
    if unit_of(fit.plan, name) is Unit.DIFFERENCE:
        match fit.plan.derived[name].expression:
            case Apply("-", (Ref() as left, Ref() as right)):
                for ref in (right, left):
                    states = [each.label for each in ref.indices if isinstance(each, syntax.Text)]
                    if len(states) == len(ref.indices):
                        yield f"{ref.name}[{', '.join(states)}]" if states else ref.name


def _cards(fit: Fit, names: Mapping[str, str], interval: float) -> list[Cards]:
    cards = [
        Card(name, *_value_and_detail(fit, label, interval))
        for label, name in islice(names.items(), _MOST_CARDS)
    ]
    return [Cards(cards)] if cards else []


def _value_and_detail(fit: Fit, label: str, interval: float) -> tuple[str, str]:
    entry, own = find_entry(fit, label), exact_figures(fit, label, interval)
    unit = unit_of(fit.plan, entry.quantity.name) if fit.has_spec else None
    centre = "mean" if math.isfinite(own["mean"]) else "median"
    if (entry.quantity.states or unit is Unit.EVENT) and centre == "mean":
        chance = _hundredths(own["mean"], _supported(1, own.get("mcse")), is_proportion=True)
        return f"{chance}%", f"The probability that {_event(fit, entry)}."
    value, lower, upper = (_text(own, name, unit) for name in (centre, "lower", "upper"))
    if own["lower"] == own["upper"]:
        claim = f"is {lower} with probability {100 * interval:g}% or more"
    else:
        claim = f"lies between {lower} and {upper} with probability {100 * interval:g}%"
    if unit is not Unit.DIFFERENCE:
        return value, f"The {centre} of {label}, which {claim}."
    # A gain has a sign. A loss such as `max(-gain, 0)` has none.
    expression = fit.plan.derived[entry.quantity.name].expression
    is_signed = isinstance(expression, Apply) and expression.function == "-"
    sign = "+" * (is_signed and value[0].isdigit())
    return f"{sign}{value} points", f"The {centre} of {label} in percentage points. It {claim}."


def _event(fit: Fit, entry: Entry) -> str:
    """Return the statement whose probability is the entry's mean."""
    quantity = entry.quantity
    if quantity.states:
        return f"{entry.cell_label} is {quantity.states[entry.position % len(quantity.states)]}"
    text = clipped(fit.plan.derived[quantity.name].text, _LONGEST_EVENT)
    states = entry.label.removeprefix(quantity.title)[1:-1]
    return f"{text}, for {states}" if states else text


def _text(own: Mapping[str, float], name: str, unit: Unit | None) -> str:
    """Return one figure of a summary: a plain number, a percentage, or a number of points."""
    value, is_end = own[name], name in ("lower", "upper")
    if unit is None or not math.isfinite(value):
        return _without_exponent(entry_figure(own, name))
    if unit is Unit.DIFFERENCE and is_end and value == 0:
        return "0"
    # Two digits of the interval's quarter, or of a value close to 0 if that takes just two more.
    width = own["upper"] - own["lower"]
    decimals = max(1, _two_digits(width / 4)) if width > 0 else 1
    decimals = max(decimals, min(_two_digits(value), decimals + 2))
    decimals = _supported(decimals, stated_error(own, name))
    is_proportion = unit is Unit.PROPORTION
    return _hundredths(value, decimals, is_proportion=is_proportion) + "%" * is_proportion


def _two_digits(fraction: float) -> int:
    """Return the decimals that show two digits of a fraction, written as a percentage."""
    return -1 - math.floor(math.log10(max(abs(fraction), 10.0 ** (-1 - _MOST_DECIMALS))))


def _supported(decimals: int, error: float | None) -> int:
    """Return at most `decimals`, so that a percentage ends by the first digit of its error."""
    return max(0, min(decimals, _two_digits(error) - 1)) if error and error > 0 else decimals


def _hundredths(fraction: float, decimals: int, *, is_proportion: bool) -> str:
    """Return 100 times a fraction, as a bound where it would round to a false certainty."""
    rounded, step = round(100 * fraction, decimals), 10.0**-decimals
    if rounded == 0:
        is_negative = fraction < 0 and not is_proportion
        return f"over {-step:.{decimals}f}" if is_negative else f"under {step:.{decimals}f}"
    if rounded >= 100 and is_proportion:
        return f"over {100 - step:.{decimals}f}"
    return f"{rounded:.{decimals}f}"


def _without_exponent(text: str) -> str:
    """Return a number with its zeros written out or, if they are many, with a power of ten."""
    digits, _, exponent = text.partition("e")
    if not exponent:
        return text
    if abs(int(exponent)) <= _MOST_ZEROS:
        return f"{Decimal(text):f}"
    return f"{digits} \N{MULTIPLICATION SIGN} 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
