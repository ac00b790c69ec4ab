"""Which quantities are chances, proportions, or differences of proportions.

A unit is given only where the model proves it: a value that merely lies between 0 and 1 has none.
"""

from collections.abc import Iterator, Set
from enum import Enum, auto

from bayeslab.distributions.ranges import SIMPLEX
from bayeslab.model.plan import Plan
from bayeslab.spec.expression import (
    Apply,
    Choice,
    Expr,
    Extreme,
    Ref,
    Same,
    columns_in,
    parameters_in,
)
from bayeslab.spec.operations import TESTS
from bayeslab.spec.records import DistributionSpec, Spec
from bayeslab.spec.syntax import Number


class Unit(Enum):
    EVENT = auto()
    """0 or 1, so that its mean is a chance."""
    PROPORTION = auto()
    DIFFERENCE = auto()
    """Of proportions."""


def unit_of(plan: Plan, name: str) -> Unit | None:
    """Return the unit of a quantity's entries, or None if they are plain numbers."""
    if plan.quantities[name].states:
        return Unit.EVENT
    derived = plan.derived.get(name)
    return _unit(derived.expression if derived else Ref(name), _proportions(plan.spec))


def _proportions(spec: Spec) -> set[str]:
    """Return the parameters that are kept between 0 and 1 and that serve as probabilities."""
    lines = [*(o.likelihood for o in spec.observations), *(p.prior for p in spec.parameters)]
    used = {name for line in lines for expr in _probabilities(line) for name in _factors(expr)}
    found = set()
    for parameter in reversed(spec.parameters):
        prior, name = parameter.prior, parameter.first.name
        if prior.definition.support is SIMPLEX:
            found.add(name)
        elif name in used and not parameter.first.discrete and all(map(_is_fraction, prior.bounds)):
            found.add(name)
            if prior.name == "Beta":  # The mean of some proportions is one too.
                used.update(_beta_mean(prior))
    return found


def _probabilities(line: DistributionSpec) -> Iterator[Expr]:
    for name, expr in line.arguments.items():
        allowed = line.definition.ranges[name]
        if allowed is SIMPLEX or (allowed.bounds == (0, 1) and not allowed.whole):
            yield expr


def _factors(expr: Expr) -> Iterator[str]:
    """Yield the parameters that a probability is made of by the rules of sums and products."""
    match expr:
        case Ref(name):
            yield name
        case Apply("where", (_, *parts)) | Choice(_, [*parts]):
            for part in parts:
                yield from _factors(part)
        case Apply("+" | "-" | "*", operands) if not columns_in(expr):
            if all(_is_fraction(each) for each in operands if not parameters_in(each)):
                for operand in operands:
                    yield from _factors(operand)


def _beta_mean(prior: DistributionSpec) -> Iterator[str]:
    """Yield `m`, if the prior is like `Beta(m * k, (1 - m) * k)`."""
    match prior.written.get("mu"), prior.arguments["alpha"], prior.arguments["beta"]:
        case Ref(name), _, _:
            yield name
        case _, Apply("*", first), Apply("*", second):
            for factor in second:
                match factor:
                    case Apply("-", (Number(1), Ref(name) as mean)) if mean in first:
                        yield name


def _is_fraction(expr: Expr | None) -> bool:
    return isinstance(expr, Number) and 0 <= expr.value <= 1


def _unit(expr: Expr, proportions: Set[str]) -> Unit | None:
    match expr:
        case Ref(name) if name in proportions:
            return Unit.PROPORTION
        case Same():
            return Unit.EVENT
        case Apply(function) if function in TESTS:
            return Unit.EVENT
        case Apply("invlogit" | "invprobit"):
            return Unit.PROPORTION
        case Extreme(_, operand):
            return _unit(operand, proportions)
        case Apply("where", (_, Number(0 | 1), Number(0 | 1))):
            return Unit.EVENT
        case Apply("where", (_, *branches)):
            return _combined(Apply("max", tuple(branches)), proportions)
        case Apply():
            return _combined(expr, proportions)
    return None


def _combined(expr: Apply, proportions: Set[str]) -> Unit | None:
    """Return the unit of an operation's result, from those of its operands."""
    operands = expr.operands
    # A number from 0 to 1 takes the unit of what it is set against.
    units = [_unit(each, proportions) for each in operands if not _is_fraction(each)]
    match expr.function, operands, units:
        case "-", (Number(1), _), [Unit.EVENT | Unit.PROPORTION as unit]:
            return unit
        case "-", (Apply("-", (Number(1), _)), _), _:
            return None  # `1 - a - b` may be the share that is left.
        case "-", _, [Unit.PROPORTION] | [Unit.PROPORTION, Unit.PROPORTION]:
            return Unit.DIFFERENCE
        case "+" | "-" | "neg" | "abs" | "min" | "max", _, _ if {*units} == {Unit.DIFFERENCE}:
            return Unit.DIFFERENCE
        case "min" | "max", _, _ if {*units} == {Unit.PROPORTION}:
            return Unit.PROPORTION
        case "*", _, [left, right] if left == right != Unit.DIFFERENCE:
            return left
        case "*", _, _ if {*units} == {Unit.EVENT, Unit.DIFFERENCE}:
            return Unit.DIFFERENCE
        case "/", (part, Apply("+", parts)), _ if part in parts:
            is_share = all(_unit(each, proportions) is Unit.PROPORTION for each in parts)
            return Unit.PROPORTION if is_share else None
    return None
