"""The cards at the top of a page, one for each headline figure."""

from collections.abc import Iterator, Mapping
from itertools import islice

from bayeslab.report.analysis.entries import Entry, find_entry
from bayeslab.report.analysis.units import Unit, unit_of
from bayeslab.report.headlines import centre_name, entry_unit, headline, in_unit
from bayeslab.report.pages.blocks import Card, Cards, clipped
from bayeslab.report.pages.tables import exact_figures
from bayeslab.spec import syntax
from bayeslab.spec.expression import Apply, Ref
from bayeslab.workflow.results import Fit

_MOST_CARDS = 12
_MOST_UNNAMED = 6
_LONGEST_EVENT = 120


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
    own, unit = exact_figures(fit, label, interval), entry_unit(fit, label)
    value, centre = headline(fit, label, own), centre_name(own)
    if unit is Unit.EVENT and centre == "mean":
        return value, f"The probability that {_event(fit, find_entry(fit, label))}."
    lower, upper = (in_unit(own, name, unit) for name in ("lower", "upper"))
    if own["lower"] == own["upper"]:
        claim = f"is {lower} with probability {100 * interval:g}% or more"
    else:
        claim = f"lies between {lower} and {upper} with probability {100 * interval:g}%"
    if unit is Unit.DIFFERENCE:
        return value, f"The {centre} of {label} in percentage points. It {claim}."
    return value, f"The {centre} of {label}, which {claim}."


def _event(fit: Fit, entry: Entry) -> str:
    """Return the statement whose probability is the entry's mean."""
    quantity = entry.quantity
    if quantity.states:
        return f"{entry.cell_label} is {quantity.states[entry.position % len(quantity.states)]}"
    text = clipped(fit.plan.derived[quantity.name].text, _LONGEST_EVENT)
    states = entry.label.removeprefix(quantity.title)[1:-1]
    return f"{text}, for {states}" if states else text
