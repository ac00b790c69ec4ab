"""A headline figure in its unit, and to the digits that mean something."""

import math
from collections.abc import Mapping
from decimal import Decimal

from bayeslab.report.analysis.entries import find_entry
from bayeslab.report.analysis.units import Unit, unit_of
from bayeslab.report.notes import entry_figure
from bayeslab.spec.expression import Apply
from bayeslab.workflow.pins import stated_error
from bayeslab.workflow.results import Fit

_MOST_DECIMALS = 10
_MOST_ZEROS = 8
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def entry_unit(fit: Fit, label: str) -> Unit | None:
    """Return the unit of an entry, or None if it is a plain number."""
    quantity = find_entry(fit, label).quantity
    if fit.has_spec:
        return unit_of(fit.plan, quantity.name)
    return Unit.EVENT if quantity.states else None


def centre_name(own: Mapping[str, float]) -> str:
    """Return which figure of a summary is its headline: the mean, if it has one."""
    return "mean" if math.isfinite(own["mean"]) else "median"


def headline(fit: Fit, label: str, own: Mapping[str, float]) -> str:
    """Return the centre of an entry whose summary is `own`, such as "97.0%" or "+0.95 points"."""
    unit, centre = entry_unit(fit, label), centre_name(own)
    if unit is Unit.EVENT and centre == "mean":
        return _hundredths(own["mean"], _supported(1, own.get("mcse")), is_proportion=True) + "%"
    value = in_unit(own, centre, unit)
    if unit is not Unit.DIFFERENCE:
        return value
    # A gain has a sign. A loss such as `max(-gain, 0)` has none.
    expression = fit.plan.derived[find_entry(fit, label).quantity.name].expression
    is_signed = isinstance(expression, Apply) and expression.function == "-"
    return f"{'+' * (is_signed and value[0].isdigit())}{value} points"


def in_unit(own: Mapping[str, float], name: str, unit: Unit | None) -> str:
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
