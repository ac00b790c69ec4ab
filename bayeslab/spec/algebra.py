"""The little algebra that finds sufficient statistics and conjugacy in an expression."""

import functools
from collections.abc import Collection, Iterable

from bayeslab.spec.expression import (
    ONE,
    ZERO,
    Apply,
    Choice,
    Column,
    Expr,
    Linear,
    Ref,
    Share,
    columns_in,
    dims_in,
    parameters_in,
)
from bayeslab.spec.syntax import Number, number

type Factor = tuple[Expr, float]
"""A base and its exponent."""


def factors(expr: Expr, power: float = 1.0) -> list[Factor]:
    """The expression as a product of powers."""
    match expr:
        case Apply("*", (left, right)):
            return factors(left, power) + factors(right, power)
        case Apply("/", (left, right)):
            return factors(left, power) + factors(right, -power)
        case Apply("sqrt", (operand,)):
            return _root_factors(operand, power / 2)
        case Apply("**", (base, Number(exponent))):
            split = factors if exponent.is_integer() else _root_factors
            return split(base, power * exponent)
    return [(expr, power)]


def _root_factors(expr: Expr, power: float) -> list[Factor]:
    # sqrt(x ** 2) is not x, so a root is not taken through an even power.
    inner = factors(expr)
    if any(exponent % 2 == 0 for _, exponent in inner):
        return [(expr, power)]
    return [(base, exponent * power) for base, exponent in inner]


def product(parts: list[Factor]) -> Expr:
    powers = [base if p == 1 else Apply("**", (base, number(p))) for base, p in parts]
    return functools.reduce(lambda a, b: Apply("*", (a, b)), powers) if powers else ONE


def total(parts: list[Expr]) -> Expr:
    return functools.reduce(lambda a, b: Apply("+", (a, b)), parts) if parts else ZERO


def summands(expr: Expr, sign: float = 1.0) -> list[Expr]:
    """The expression as a sum."""
    match expr:
        case Apply("+", (left, right)):
            return summands(left, sign) + summands(right, sign)
        case Apply("-", (left, right)):
            return summands(left, sign) + summands(right, -sign)
        case Apply("neg", (operand,)):
            return summands(operand, -sign)
    return [expr if sign > 0 else Apply("*", (number(sign), expr))]


def separate(expr: Expr) -> tuple[Expr, Expr]:
    """The expression as a product of two: all the rest, and what numeric columns alone give."""
    rest: list[Factor] = []
    numeric: list[Factor] = []
    for base, power in factors(expr):
        alone = columns_in(base) and not parameters_in(base) and not dims_in(base)
        (numeric if alone else rest).append((base, power))
    return (product(rest), product(numeric)) if numeric else (expr, ONE)


def sole_power(expr: Expr) -> tuple[Ref, float] | None:
    """The cell and the exponent, if the expression is a known multiple of a power of one cell."""
    unknown = [(base, power) for base, power in factors(expr) if parameters_in(base)]
    match unknown:
        case [(Ref() as ref, power)]:
            return ref, power
    return None


def is_affine(expr: Expr, names: Collection[str]) -> bool:
    """Whether the expression is a constant plus multiples of these parameters."""

    def mentions(part: Expr) -> bool:
        return any(name in names for name in parameters_in(part))

    if not mentions(expr):
        return True
    match expr:
        case Ref() | Linear():
            return True
        case Apply("+" | "-" | "neg", parts) | Choice(_, parts):
            return all(is_affine(part, names) for part in parts)
        case Apply("*", (left, right)):
            fixed_one = not (mentions(left) and mentions(right))
            return fixed_one and is_affine(left, names) and is_affine(right, names)
        case Apply("/", (left, right)):
            return not mentions(right) and is_affine(left, names)
        case Apply("where", (test, *branches)):
            return not mentions(test) and all(is_affine(part, names) for part in branches)
    return False


def affine_parts(expressions: Iterable[Expr], names: Collection[str]) -> list[Expr]:
    """Return the largest parts of some expressions that are affine in these parameters."""
    parts: list[Expr] = []
    for expr in expressions:
        if any(name in names for name in parameters_in(expr)):
            is_whole = is_affine(expr, names) or not isinstance(expr, Apply)
            parts += [expr] if is_whole else affine_parts(expr.operands, names)  # type: ignore[union-attr]
    return list(dict.fromkeys(parts))


def affine_terms(expr: Expr, names: Collection[str]) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    """Return the offset of an affine expression, and each unknown in it with its multiple."""
    offsets: list[Expr] = []
    terms: list[tuple[Expr, Expr]] = []
    for summand in summands(expr):
        parts = factors(summand)
        unknown = next((b for b, _ in parts if any(n in names for n in parameters_in(b))), None)
        multiple = product([part for part in parts if part[0] is not unknown])
        if unknown is None:
            offsets.append(summand)
        elif isinstance(unknown, Ref | Linear):
            terms.append((unknown, multiple))
        elif isinstance(unknown, Apply) and unknown.function == "where":
            test, *branches = unknown.operands
            for branch, is_first in zip(branches, (True, False), strict=True):
                offset, within = affine_terms(Apply("*", (multiple, branch)), names)
                offsets.append(_only_where(test, is_first, offset))
                terms += [(each, _only_where(test, is_first, own)) for each, own in within]
        else:
            offset, within = affine_terms(unknown, names)
            offsets.append(Apply("*", (multiple, offset)))
            terms += [(each, Apply("*", (multiple, own))) for each, own in within]
    return total(offsets), terms


def _only_where(test: Expr, holds: bool, expr: Expr) -> Expr:
    return Apply("where", (test, expr, ZERO) if holds else (test, ZERO, expr))


def other_trials(n: Expr, column: str) -> Expr | None:
    """Return the failures, if a number of trials is written as them plus the column."""
    parts = summands(n)
    rest = [part for part in parts if column not in columns_in(part)]
    is_sum = rest and [part for part in parts if part not in rest] == [Column(column)]
    return total(rest) if is_sum else None


def replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    """Return the expression with `new` wherever `old` is an operand, or the whole."""
    if isinstance(expr, Share) and expr != old:
        return Share(expr.link, replaced(expr.operand, old, new), expr.axis, expr.outcome)
    if isinstance(expr, Apply) and expr != old:
        return Apply(expr.function, tuple(replaced(each, old, new) for each in expr.operands))
    if isinstance(expr, Choice) and expr != old:
        return Choice(expr.dim, tuple(replaced(each, old, new) for each in expr.items))
    return new if expr == old else expr
