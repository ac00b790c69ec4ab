"""What a spec does to rows before the model sees them: `where`, `columns` and summaries."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from bayeslab.common import limits
from bayeslab.common.errors import SpecError, suggestion
from bayeslab.spec.constants import fold
from bayeslab.spec.document import Document, located
from bayeslab.spec.expression import Constant
from bayeslab.spec.operations import INTERNAL, OPERATIONS
from bayeslab.spec.syntax import (
    OPERATORS,
    Call,
    Name,
    Node,
    Number,
    Text,
    Vector,
    children,
    parse,
    unparse,
)

SUMMARIES = ("mean", "sd", "min", "max")
FUNCTIONS = ("mean", "sd", "standardize", "lag", "row")
"""Those that only columns can be given to."""
ROW = Call("row")
ALL_ROWS = (("rows", Text("all")),)
"""The keywords of a summary within `where`, which cannot run over the rows kept."""


@dataclass(frozen=True)
class Formula:
    """An expression of the data's own columns, with constants and other columns written out."""

    node: Node
    text: str = field(compare=False)
    where: str = field(compare=False)


@dataclass(frozen=True)
class Preparation:
    where: Formula | None = None
    columns: Mapping[str, Formula] = field(default_factory=dict)
    statistics: Mapping[str, Formula] = field(default_factory=dict, compare=False)
    """The summaries that stand as numbers in priors, likelihoods and derived quantities."""

    @property
    def formulas(self) -> list[Formula]:
        return [*filter(None, [self.where]), *self.columns.values(), *self.statistics.values()]

    @property
    def summaries(self) -> dict[str, Formula]:
        """Every summary, by the text under which its value is settled."""
        return {
            unparse(node): Formula(node, formula.text, formula.where)
            for formula in self.formulas
            for node in summaries_in(formula.node)
        }

    @property
    def ordered(self) -> Formula | None:
        """A formula that depends on the order of the rows, if there is one."""
        return next((each for each in self.formulas if calls(each.node, "lag", "row")), None)


def parts_of(node: Node) -> Iterator[Node]:
    """Yield the node and everything within it."""
    yield node
    for child in children(node):
        yield from parts_of(child)


def calls(node: Node, *functions: str) -> bool:
    return any(isinstance(part, Call) and part.function in functions for part in parts_of(node))


def is_summary(node: Node) -> bool:
    match node:
        case Call(function, (operand,)):
            return function in SUMMARIES and not isinstance(operand, Vector)
    return False


def summaries_in(node: Node) -> list[Node]:
    return list(filter(is_summary, parts_of(node)))


def as_expression(key: str) -> Call | None:
    """Return what a key of `observed` would compute, if it can be read as more than a name."""
    try:
        node = parse(key)
    except SpecError:
        return None
    return node if isinstance(node, Call) and node.function in (*OPERATIONS, *FUNCTIONS) else None


class Preparer:
    """Gathers a spec's preparation: its own keys first, then what its other expressions ask for."""

    def __init__(
        self,
        document: Document,
        constants: Mapping[str, Constant],
        unknowns: Collection[str],
        settled: Mapping[str, float],
        expressions: Collection[str],
    ) -> None:
        self._document, self._constants = document, constants
        self._unknowns, self._settled = unknowns, settled
        self._columns: dict[str, Formula] = {}
        self._statistics: dict[str, Formula] = {}
        self.is_draft = False
        """Whether a summary stands as NaN, since the data has not been read."""
        for name, text in document.fields.columns.items():
            where = document.where("columns", name)
            if name in constants or name in unknowns:
                raise SpecError(f"{where}: the name '{name}' is already taken. Choose another.")
            self._add_column(name, text, where)
        for key in expressions:
            self._add_column(key, key, document.where("observed", key))

    def _add_column(self, name: str, text: str, where: str) -> None:
        with located(where):
            self._columns[name] = Formula(self._resolved(parse(text), name), text, where)

    def replacement(self, call: Call, where: str) -> Node | None:
        """Return the number or the column that a call stands for, if it is one on the data."""
        is_extreme = call.function not in FUNCTIONS
        if is_extreme and not (is_summary(call) and self._is_of_data(call)):
            return None
        text = unparse(call)
        formula = Formula(self._resolved(call), text, where)
        if not is_summary(call):
            self._columns.setdefault(text, formula)
            return Name(text)
        self._statistics.setdefault(text, formula)
        self.is_draft |= unparse(formula.node) not in self._settled
        return Number(self._settled.get(unparse(formula.node), math.nan), text)

    def finished(self) -> Preparation:
        fields, condition = self._document.fields, None
        if fields.where:
            with located(where := self._document.where("where")):
                node = _over_all_rows(self._resolved(parse(fields.where)))
            condition = Formula(node, fields.where, where)
        preparation = Preparation(condition, self._columns, self._statistics)
        for formula in preparation.formulas if fields.count else ():
            if calls(formula.node, "lag"):
                raise SpecError(
                    f"{formula.where}: with `count`, a row stands for several, so lag() has no"
                    " meaning. Give each observation its own row."
                )
        return preparation

    def _is_of_data(self, call: Call) -> bool:
        names = [part for part in parts_of(call) if isinstance(part, Name)]
        derived = (key.partition("[")[0].strip() for key in self._document.fields.derived)
        unknowns = {*self._unknowns, *derived}
        if any(name.indices or name.name in unknowns for name in names):
            return False
        return calls(call, "row") or any(name.name not in self._constants for name in names)

    def _resolved(self, node: Node, own: str = "") -> Node:
        """Return the node over the data's own columns. `own` names the column that it defines."""
        resolved = self._written_out(node, own)
        # Level by level, since columns made of columns can double in size at each step.
        level, depth, size = [resolved], 0, 0
        while level:
            depth, size = depth + 1, size + len(level)
            what = "with its columns written out, the expression"
            limits.require_at_most(limits.EXPRESSION_DEPTH, depth, f"{what} nests {{}} deep")
            limits.require_at_most(limits.EXPRESSION_LENGTH, size, f"{what} has {{}} parts")
            level = [child for part in level for child in children(part)]
        return resolved

    def _written_out(self, node: Node, own: str) -> Node:
        match node:
            case Number(value):
                return Number(value, repr(value).removesuffix(".0"))
            case Text():
                return node
            case Name(name) if name in self._unknowns:
                raise SpecError(f"'{name}' is not data, and only columns and constants are here.")
            case Name(name, ()) if name in self._columns:
                return self._columns[name].node
            case Name(name, ()) if name != own and name in self._document.fields.columns:
                raise SpecError(f"the column '{name}' is made further down. Move it up.")
            case Name(name, ()) if name not in self._constants:
                return node
            case Name(name, ()) if not self._constants[name].values.ndim:
                return self._written_out(Number(float(self._constants[name].values), ""), own)
            case Call(function, arguments, ()):
                return _checked(function, tuple(self._written_out(a, own) for a in arguments))
            case Call(function):
                raise SpecError(f"{function}() takes its arguments without names.")
        raise SpecError(
            f"{unparse(node)} is a list or a table, and a column is made of single numbers. Use it"
            " in the likelihood, or choose with where(test, a, b)."
        )


def _checked(function: str, operands: tuple[Node, ...]) -> Node:
    """Return a call in its one canonical form."""
    match function, operands:
        case "row", ():
            return ROW
        case "standardize", (operand,):
            centred = Call("-", (operand, Call("mean", operands)))
            return Call("/", (centred, Call("sd", operands)))
        case "lag", (operand,):
            return Call("lag", (operand, Number(1.0, "1")))
        case "lag", (operand, steps):
            if (count := fold(steps) or 0) < 1 or count % 1:
                raise SpecError("lag() goes back a whole number of rows, 1 or more: lag(y, 1).")
            return Call("lag", (operand, Number(count, f"{count:.0f}")))
        case (("mean" | "sd" | "min" | "max"), (_,)):
            return Call(function, operands)
        case (("min" | "max"), (first, second, *rest)) if rest:
            return _checked(function, (Call(function, (first, second)), *rest))
    if function in FUNCTIONS:
        usage = {"row": "row()", "lag": "lag(column, 1)"}.get(function, f"{function}(column)")
        raise SpecError(f"{function}() has the wrong number of arguments. Write {usage}.")
    if function not in OPERATIONS or function in INTERNAL:
        known = sorted({*OPERATIONS, *FUNCTIONS} - OPERATORS - INTERNAL)
        raise SpecError(f"'{function}' is not a function. {suggestion(function, known)}")
    if len(operands) != (arity := OPERATIONS[function][0]):
        raise SpecError(f"{function}() takes {arity} argument{'s' * (arity > 1)}.")
    return Call(function, operands)


def _over_all_rows(node: Node) -> Node:
    if not isinstance(node, Call):
        return node
    operands = tuple(map(_over_all_rows, node.arguments))
    return Call(node.function, operands, ALL_ROWS if is_summary(node) else ())
