"""Matches the arguments of a written distribution to its definition."""

from dataclasses import replace

import numpy as np

from bayeslab.common.errors import SpecError, listing, suggestion
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.distributions.definition import Definition
from bayeslab.distributions.pymc_names import PYMC_DISTRIBUTIONS
from bayeslab.distributions.ranges import COUNTS, COVARIANCE, SIMPLEX, Range
from bayeslab.spec import syntax
from bayeslab.spec.algebra import total
from bayeslab.spec.binding import Binder
from bayeslab.spec.constants import fold
from bayeslab.spec.expression import Apply, Column, Dim, Expr, Lookup, Same, dims_in, parameters_in
from bayeslab.spec.records import DistributionSpec
from bayeslab.spec.syntax import Call, Name, Node, Number

_ROUNDING_OF_SHARES = 1e-5


def definition_of(call: Call, use: str) -> Definition:
    """The definition of a distribution that is used as a `prior` or as a `likelihood`."""
    usable = [name for name, entry in CATALOGUE.items() if entry.use in (use, "either")]
    name = call.function
    if name not in CATALOGUE and name in PYMC_DISTRIBUTIONS:
        raise SpecError(
            f"{name} is a PyMC distribution that bayeslab lacks. Choose from: {', '.join(usable)}."
        )
    if name not in CATALOGUE:
        raise SpecError(f"unknown distribution '{name}'. {suggestion(name, usable)}")
    if name not in usable:
        raise SpecError(f"{name} cannot be a {use}. Choose from: {', '.join(usable)}.")
    return CATALOGUE[name]


def bind_distribution(
    call: Call, binder: Binder, event: tuple[str, ...], columns: tuple[str, ...] = ()
) -> DistributionSpec:
    """Bind a prior, or the likelihood of `columns`. `event` names the axes of its vectors."""
    definition = CATALOGUE[call.function]
    written = {
        name: _bind_argument(node, definition.ranges[name], binder, event)
        for name, node in by_name(call).items()
    }
    if "censored" in written and not columns:
        raise SpecError("only a likelihood can be censored.")
    if definition.support is COUNTS:
        written.setdefault("n", total([Column(column) for column in columns]))
        if parameters_in(written["n"]):
            raise SpecError("Multinomial's n is the sum of its columns, so it cannot be unknown.")
    arguments = _canonical(call.function, definition, written)
    return DistributionSpec(
        call.function, arguments, event, written, syntax.unparse(call), binder.where
    )


def by_name(call: Call) -> dict[str, Node]:
    names = list(CATALOGUE[call.function].ranges)
    if not names and (call.arguments or call.keywords):
        raise SpecError(f"{call.function} takes no arguments. Write {call.function}().")
    if len(call.arguments) > len(names):
        raise SpecError(f"{call.function} is given too many arguments. It takes {listing(names)}.")
    given = dict(zip(names, call.arguments, strict=False))
    for name, node in call.keywords:
        if name not in names:
            raise SpecError(f"{call.function} has no argument '{name}'. {suggestion(name, names)}")
        if name in given:
            raise SpecError(f"{call.function} is given '{name}' twice. Remove one.")
        given[name] = node
    return given


def _bind_argument(node: Node, allowed: Range, binder: Binder, event: tuple[str, ...]) -> Expr:
    axes = event[: allowed.rank]
    expr = replace(binder, event=axes).bind(node)
    if allowed is COVARIANCE and not set(axes) & set(dims_in(expr)):
        return Apply("*", (expr, Same(Dim(axes[0]), Dim(axes[1]))))
    if allowed is SIMPLEX and isinstance(expr, Lookup) and expr.indices[-1] == Dim(axes[0]):
        # Thirds written to a few places are thirds. A larger miss is reported with the plan.
        sums = expr.table.values.sum(-1, keepdims=True)
        if np.all(np.abs(sums - 1) <= _ROUNDING_OF_SHARES):
            return replace(expr, table=replace(expr.table, values=expr.table.values / sums))
    return expr


def _canonical(name: str, definition: Definition, written: dict[str, Expr]) -> dict[str, Expr]:
    standing_in = {
        argument: other
        for argument, other in definition.substitutes.items()
        if other in written and argument not in written
    }
    wanted = tuple(standing_in.get(argument, argument) for argument in definition.canonical)
    wanted += ("censored",) * ("censored" in written)
    arguments, used = {}, set(wanted)
    for argument in wanted:
        ways = (Name(argument), *map(syntax.parse, definition.formulas.get(argument, ())))
        way = next((w for w in ways if set(syntax.names_in(w)) <= set(written)), None)
        if way is None:
            raise SpecError(f"{name} needs the argument '{argument}'. It takes {listing(wanted)}.")
        arguments[argument] = _filled(way, written)
        used.update(syntax.names_in(way))
    if extra := [argument for argument in written if argument not in used]:
        others = listing(argument for argument in written if argument in used)
        raise SpecError(
            f"{name} cannot take '{extra[0]}' beside {others or 'its defaults'}. Remove one."
        )
    # A formula may read an argument that stands on its own too, as in Gamma(alpha, mu, sigma).
    for argument in (each for each in wanted if each in written):
        for formula in definition.formulas.get(argument, ()):
            names = dict.fromkeys(syntax.names_in(syntax.parse(formula)))
            if names and names.keys() <= written.keys():
                raise SpecError(
                    f"{name} cannot take '{argument}' beside {listing(names)}, which give it "
                    "already. Write one parametrisation."
                )
    return arguments


def _filled(formula: Node, written: dict[str, Expr]) -> Expr:
    if isinstance(formula, Name):
        return written[formula.name]
    if isinstance(formula, Call) and fold(formula) is None:
        return Apply(formula.function, tuple(_filled(part, written) for part in formula.arguments))
    return formula if isinstance(formula, Number) else syntax.number(fold(formula) or 0)
