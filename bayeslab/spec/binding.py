"""Resolves the names in an expression, and gives every axis an explicit index."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import SpecError, nearest, suggestion
from bayeslab.spec import syntax
from bayeslab.spec.algebra import product
from bayeslab.spec.constants import fold
from bayeslab.spec.domains import Domains
from bayeslab.spec.expression import (
    ONE,
    ZERO,
    Apply,
    Choice,
    Column,
    Constant,
    Dim,
    Expr,
    Extreme,
    Index,
    Linear,
    Lookup,
    Ref,
    Same,
    Size,
    Term,
    dims_in,
    parameters_in,
    walk,
)
from bayeslab.spec.links import applied
from bayeslab.spec.operations import INTERNAL, OPERATIONS
from bayeslab.spec.preparation import FUNCTIONS, Preparer
from bayeslab.spec.records import Variable
from bayeslab.spec.syntax import Call, Name, Node, Number, Text, Vector, unparse

_FUNCTIONS = (*sorted(OPERATIONS.keys() - syntax.OPERATORS - INTERNAL), "linear", "states")
_NO_EXTREMES = (
    "a prior or a likelihood cannot take the min or max over a parameter's entries. "
    'List them, as in max(theta["A"], theta["B"]).'
)


@dataclass
class Names:
    """Everything that a name in the spec may stand for."""

    constants: dict[str, Constant]
    categorical: set[str]
    """The columns that `linear()` treats as categorical."""
    domains: Domains
    preparer: Preparer = field(init=False)
    variables: dict[str, Variable] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    """How many axes one cell of each parameter has, by its prior."""
    unused: set[str] = field(default_factory=set)
    """The parameters and constants that nothing mentions, one of which a typo may have meant."""
    derived: dict[str, Node] = field(default_factory=dict)
    """The definition of each derived name, after those that it mentions."""
    inlined: dict[str, None] = field(default_factory=dict)
    """The derived names that priors and likelihoods have used."""

    def mentioned(self, node: Node) -> list[str]:
        """Return the names in an expression, and in the definitions of the derived ones."""
        found = dict.fromkeys(syntax.names_in(node))
        for name in reversed(self.derived):
            if name in found:
                found |= dict.fromkeys(syntax.names_in(self.derived[name]))
        return list(found)

    def own_axes(self, name: str, met: tuple[str, ...] = ()) -> tuple[str, ...]:
        """Return the axes of one cell of a parameter. The first call names them after `met`."""
        variable, rank = self.variables[name], self.ranks[name]
        if rank and not variable.own:
            axis = met[0] if met and met[0] not in variable.index else f"{name}_dim"
            own = (axis, f"{axis}_bis")[:rank]
            self.domains.join(axis, own[-1])
            self.variables[name] = replace(variable, own=own)
        return self.variables[name].own


@dataclass(frozen=True)
class Binder:
    """Binds the expressions of one line of the spec."""

    names: Names
    where: str
    cells: tuple[str, ...] | None = None
    """In a prior, the axes of the parameter; no other column can be an index there."""
    event: tuple[str, ...] = ()
    """The axes of the vector or matrix argument being bound."""
    deriving: bool = False
    """In a derived quantity, an axis with no index stays an axis of the result."""
    has_columns: bool = True
    """Whether a name that is nothing else is a numeric column."""
    shadowed: Collection[str] = ()
    """The derived names that are columns here, unless they are indexed."""

    def bind(self, node: Node) -> Expr:
        match node:
            case Number():
                return node
            case Text(label):
                raise SpecError(f'the label "{label}" stands where a number belongs.')
            case Vector(items):
                return self._vector(node, items)
            case Call():
                prepared = self.names.preparer.replacement(node, self.where)
                return self.bind(prepared) if prepared else self._call(node)
            case Name(name, indices):
                return self._name(name, indices)

    def _name(self, name: str, indices: tuple[Node, ...]) -> Expr:
        if name in self.names.variables:
            return self._ref(name, indices)
        if name in self.names.constants:
            return self._lookup(self.names.constants[name], indices)
        if name in self.names.derived and (indices or name not in self.shadowed):
            return self._derived(name, indices)
        if indices or not self.has_columns or self._is_typo(name):
            raise self._unknown(name)
        return Column(name)

    def _is_typo(self, name: str) -> bool:
        return nearest(name, self.names.unused & set(self.names.variables), cutoff=0.7) is not None

    def _unknown(self, name: str) -> SpecError:
        known = [*self.names.variables, *self.names.constants, *self.names.derived]
        advice = suggestion(name, known) or "Declare it under constants or parameters."
        return SpecError(f"'{name}' is not a parameter or a constant. {advice}")

    def _derived(self, name: str, written: tuple[Node, ...]) -> Expr:
        """Return the definition of a derived name, at the written indices."""
        within = replace(self, shadowed=())
        if written:
            within = replace(within, cells=None, event=(), deriving=True)
        expr = within.bind(self.names.derived[name])
        size = sum(1 for _ in walk(expr))
        limits.require_at_most(limits.EXPRESSION_DEPTH * 4, size, f"{name} has {{}} parts in all")
        if not self.deriving:
            self.names.inlined |= dict.fromkeys(
                each for each in self.names.mentioned(Name(name)) if each in self.names.derived
            )
            if any(isinstance(part, Extreme) for part in walk(expr)):
                raise SpecError(_NO_EXTREMES)
        if not written:
            return expr
        dims = free_dims(expr)
        if len(written) > len(dims):
            raise SpecError(f"{name} has {len(dims)} axes, but is given {len(written)} indices.")
        indices = [self._index(node) for node in written]
        if not self.deriving:
            lacking = dims[len(written) :]
            along = self.event[: len(lacking)]
            indices += (self._index(Name(dim)) for dim in lacking[: len(lacking) - len(along)])
            indices += map(Dim, along)
        self._align(dims, indices)
        return substitute(expr, dict(zip(dims, indices, strict=False)))

    def _ref(self, name: str, written: tuple[Node, ...]) -> Ref:
        dims = self.names.variables[name].index + self.names.own_axes(name, self.event)
        if len(written) > len(dims):
            raise SpecError(
                f"{name} has {len(dims)} axes, but is given {len(written)} indices. "
                f"Declare it as {name}{unparse(Vector(written))} under parameters."
            )
        indices = self._cell(name, written)
        if lacking := dims[len(indices) :]:
            along = lacking if self.deriving else self.event[: len(lacking)]
            if len(along) < len(lacking):
                raise SpecError(
                    f"{name} is a vector or matrix, and stands where a smaller thing belongs. "
                    f'Pick a state, as in {name}["label"], or use the distribution that fits it.'
                )
            indices += map(Dim, along)
        self._align(dims, indices)
        return Ref(name, tuple(indices))

    def _cell(self, name: str, written: tuple[Node, ...]) -> list[Index]:
        """The written indices, then the parameter's own index columns for those left out."""
        declared = self.names.variables[name].index
        for dim, node in zip(declared, written, strict=False):
            if isinstance(node, Name) and node.name in declared and node.name != dim:
                raise SpecError(
                    f"{name} is declared as {name}[{', '.join(declared)}], but here '{node.name}' "
                    f"stands in the place of '{dim}'. Keep the indices in that order."
                )
        unwritten = declared[len(written) :]
        return [self._index(node) for node in (*written, *map(Name, unwritten))]

    def _align(self, dims: tuple[str, ...], indices: list[Index]) -> None:
        for dim, index in zip(dims, indices, strict=False):
            if not isinstance(index, Text):
                self.names.domains.join(dim, index.name)

    def _index(self, node: Node) -> Index:
        match node:
            case Text():
                return node
            case Number(_, text):
                return Text(text)
            case Call("lag" | "row"):
                return self._index(self.names.preparer.replacement(node, self.where) or node)
            case Name(name, indices) if name in self.names.variables:
                if not self.names.variables[name].discrete:
                    raise SpecError(f"{name} is continuous, so it cannot be an index.")
                return self._ref(name, indices)
            case Name(name, ()) if name not in self.names.constants:
                if self.cells is not None and name not in self.cells:
                    raise SpecError(
                        f"this prior varies with '{name}', so its parameter needs that index too. "
                        f"{suggestion(name, [*self.cells, *self.names.variables])}"
                    )
                is_axis = name in self.names.domains.axes or name in self.names.categorical
                if self.deriving and not (self.has_columns or is_axis):
                    raise SpecError(f"'{name}' is not an axis. Quote a label: \"{name}\".")
                if self._is_typo(name):
                    raise self._unknown(name)
                self.names.domains.join(name)
                return Dim(name)
        raise SpecError(
            f"{unparse(node)} cannot be an index. Use a column, a discrete parameter or a label."
        )

    def _lookup(self, table: Constant, written: tuple[Node, ...]) -> Expr:
        rank = table.values.ndim
        if len(written) > rank:
            raise SpecError(f"{table.name} has {rank} axes, but is given {len(written)} indices.")
        if rank == 0:
            return Number(float(table.values), table.name)
        indices = [self._index(node) for node in written]
        indices += self._trailing(rank - len(indices), table.name, indices)
        for index, keys, length in zip(indices, table.keys, table.values.shape, strict=True):
            if not isinstance(index, Text):
                self.names.domains.constrain(index.name, keys, length, table.name, self.where)
        return Lookup(table, tuple(indices))

    def _trailing(self, count: int, source: str, taken: list[Index]) -> list[Dim]:
        """The last axes of the context, along which an unindexed list runs, as in NumPy."""
        context = dict.fromkeys(Dim(dim) for dim in (*(self.cells or ()), *self.event))
        free = [dim for dim in context if dim not in taken]
        if count > len(free):
            raise SpecError(
                f"{source} has several values, and stands where fewer belong. "
                "Index a constant by a column or a parameter, as in table[column]."
            )
        return free[len(free) - count :]

    def _vector(self, node: Vector, items: tuple[Node, ...]) -> Expr:
        dim, *_ = self._trailing(_rank(node), unparse(node), [])
        self.names.domains.constrain(dim.name, None, len(items), unparse(node), self.where)
        numbers = [fold(item) for item in items]
        if None not in numbers:
            return Lookup(Constant(unparse(node), (None,), np.array(numbers)), (dim,))
        within = replace(self, event=tuple(axis for axis in self.event if axis != dim.name))
        return Choice(dim, tuple(map(within.bind, items)))

    def _call(self, call: Call) -> Expr:
        function, arguments = call.function, call.arguments
        if function not in syntax.OPERATORS and function not in _FUNCTIONS:
            advice = suggestion(function, (*_FUNCTIONS, *FUNCTIONS))
            raise SpecError(f"'{function}' is not a function. {advice}")
        if call.keywords or not arguments:
            raise SpecError(f"{function}() needs arguments, and takes them without names.")
        match function, arguments:
            case "linear", (coefficients, *terms):
                return self._linear(coefficients, terms)
            case "states", (Name(dim, ()),):
                self.names.domains.join(dim)
                return Size(dim)
            case "states", _:
                raise SpecError("states() takes the name of one categorical column.")
            case (("==" | "!="), (Text() as label, subject) | (subject, Text() as label)):
                return self._comparison(function, subject, label)
            case (("min" | "max"), (Vector(items),)):
                return self._call(Call(function, items)) if items[1:] else self.bind(items[0])
            case (("min" | "max"), (operand,)) if self.deriving:
                expr = self.bind(operand)
                return Extreme(function, expr, free_dims(expr))
            case (("min" | "max"), (operand,)) if parameters_in(self.bind(operand)):
                raise SpecError(_NO_EXTREMES)
            case (("min" | "max"), (_, _, *_)):
                return _pairwise(function, [self.bind(argument) for argument in arguments])
            case "**", (_, exponent):
                size = abs(fold(exponent) or 0)
                limits.require_at_most(limits.EXPONENT, size, "an exponent has size {}")
        arity = OPERATIONS[function][0]
        if len(arguments) != arity:
            raise SpecError(f"{function}() takes {arity} argument{'s' * (arity > 1)}.")
        return applied(function, *map(self.bind, arguments))

    def _comparison(self, operator: str, subject: Node, label: Text) -> Expr:
        index = self._index(subject)
        if isinstance(index, Text):
            raise SpecError("compare a label with a column or a discrete parameter.")
        same = Same(index, label)
        return same if operator == "==" else Apply("not", (same,))

    def _linear(self, coefficients: Node, written: list[Node]) -> Expr:
        if self.cells is not None or not self.has_columns:
            raise SpecError("linear() belongs in a likelihood.")
        if not (isinstance(coefficients, Name) and written):
            raise SpecError("linear() takes a parameter, then its terms: linear(coef, 1, x).")
        name = coefficients.name
        if name not in self.names.variables:
            raise self._unknown(name)
        variable = self.names.variables[name]
        if (
            variable.discrete
            or self.names.ranks[name] > 1
            or len(coefficients.indices) > len(variable.index)
        ):
            raise SpecError(f"{unparse(coefficients)} cannot be a vector of coefficients.")
        terms = tuple(map(self._term, written))
        if len({frozenset(term.names) for term in terms}) < len(terms):
            raise SpecError("linear() has the same term twice. Remove one.")
        self.names.ranks[name] = 1
        (axis,) = self.names.own_axes(name, (f"{name}_term",))
        if self.names.domains.terms.setdefault(axis, terms) != terms:
            raise SpecError(f"{name} is already the coefficients of other terms.")
        indices = self._cell(name, coefficients.indices)
        self._align(variable.index, indices)
        return Linear(Ref(name, tuple(indices)), terms)

    def _term(self, node: Node) -> Term:
        if node == Number(1.0, "1"):
            return Term(("Intercept",), node)
        names: list[str | Dim] = []
        numeric: list[tuple[Expr, float]] = []
        for factor in _multiplied(node):
            if isinstance(factor, Name) and factor.name in self.names.categorical:
                self.names.domains.join(factor.name)
                names.append(Dim(factor.name))
                continue
            expr = replace(self, shadowed=self.names.derived).bind(factor)
            if parameters_in(expr):
                raise SpecError(f"the term {unparse(node)} holds a parameter. Terms are data.")
            names.append(expr.name if isinstance(expr, Column) else unparse(factor))
            numeric.append((expr, 1))
        return Term(tuple(names), product(numeric))


def _multiplied(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.function == "*":
        return [factor for operand in node.arguments for factor in _multiplied(operand)]
    return [node]


def _rank(node: Node) -> int:
    return 1 + max(map(_rank, node.items)) if isinstance(node, Vector) else 0


def _pairwise(function: str, operands: list[Expr]) -> Expr:
    """Return `function` of all the operands as a balanced tree, which does not nest deeply."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return Apply(
        function, tuple(_pairwise(function, part) for part in (operands[:half], operands[half:]))
    )


def free_dims(expr: Expr) -> tuple[str, ...]:
    """The axes along which an expression varies."""
    match expr:
        case Extreme():
            return ()
        case Apply(_, operands):
            return tuple(dict.fromkeys(dim for operand in operands for dim in free_dims(operand)))
    return dims_in(expr)


def substitute[T: Expr | Index](node: T, indices: dict[str, Index]) -> T:
    """The expression at the given states of some of its free axes."""
    within = functools.partial(substitute, indices=indices)
    changed: Expr | Index = node
    match node:
        case Dim(name):
            changed = indices.get(name, node)
        case Ref() | Lookup():
            changed = replace(node, indices=tuple(map(within, node.indices)))
        case Apply(function, operands):
            changed = Apply(function, tuple(map(within, operands)))
        case Same(subject, label):
            changed = Same(within(subject), label)
            if isinstance(changed.left, Text):
                changed = ONE if changed.left == label else ZERO
        case Linear(coefficients, terms):
            changed = Linear(within(coefficients), terms)
    return changed  # type: ignore[return-value]
