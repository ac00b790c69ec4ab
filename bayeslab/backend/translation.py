"""Writes a PyMC model's graph as a spec. The result is a guess until its density is checked.

An expression is read at *places*: for each axis of a tensor, the position that each row of a
likelihood, or each cell of a prior, takes from it. Indexing and broadcasting only move places.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pytensor.compile.ops import DeepCopyOp, ViewOp
from pytensor.graph.traversal import walk
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from bayeslab.backend.graph import Graph, family_of
from bayeslab.common import limits
from bayeslab.common.arrays import Array, Ints
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.spec.evaluation import Tensor
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.syntax import Call, Name, Node, Number, Text, quote, unparse

type Places = tuple[Ints, ...]

_MOVES = (DimShuffle, Subtensor, AdvancedSubtensor, Reshape, Alloc, SpecifyShape)
_FUNCTIONS = {"Add": "+", "Sub": "-", "Mul": "*", "TrueDiv": "/", "Pow": "**", "Switch": "where"}
_FUNCTIONS |= {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NEQ": "!="}
_FUNCTIONS |= {"Maximum": "max", "Minimum": "min", "Sigmoid": "invlogit"}
"""The spec's function for each scalar Op whose own name, in lower case, is not that."""
_ZERO, _ONE = Number(0.0, "0"), Number(1.0, "1")


class UnreadableError(Exception):
    """The model says something that no spec can."""


def spec_and_data(graph: Graph) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the model as the dict of a spec, and the columns of its data."""
    draft, model = _Draft(graph, {*graph.model.named_vars, *graph.model.coords}), graph.model
    fields = {
        "observed": dict(map(draft.likelihood, model.observed_RVs)),
        "parameters": dict(map(draft.prior, model.free_RVs)),
        "derived": {quote(each.name): draft.entries(each) for each in model.deterministics},
        "potentials": {each.name: draft.potential(each) for each in model.potentials},
        "states": {dim: list(labels) for dim, labels in draft.states.items()},
        "constants": {name: table.tolist() for name, table in draft.constants.items()},
    }
    rows = max(map(len, draft.columns.values()), default=0)
    data = {name: _padded(column, rows) for name, column in draft.columns.items()}
    return {key: value for key, value in fields.items() if value}, data


def _padded(column: Array, rows: int) -> Array:
    """Return the column with missing cells for the rows that only longer observations have."""
    gaps = np.full(rows - len(column), None if column.dtype == object else np.nan)
    return np.concatenate([column, gaps])


@dataclass
class _Draft:
    """The lines of a spec, and the states, constants and columns that they come to need."""

    graph: Graph
    taken: set[str]
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)
    _values: dict[Tensor, Array] = field(default_factory=dict)

    def value(self, tensor: Tensor) -> Array:
        """Return a tensor's value at one point, which gives its shape, or all of it if fixed."""
        if tensor not in self._values:
            self._values[tensor] = self.graph.at([tensor], self.graph.centre)[0][0]
        return self._values[tensor]

    def is_fixed(self, tensor: Tensor) -> bool:
        model = self.graph.model

        def operands(each: Tensor) -> Sequence[Tensor]:
            is_end = not each.owner or isinstance(each.owner.op, Shape | Shape_i)
            return () if is_end or each in model.observed_RVs else each.owner.inputs

        return not any(each in model.free_RVs for each in walk([tensor], operands))

    def may_be_rows(self, tensor: Tensor) -> bool:
        """Return whether a fixed tensor varies along more entries than any parameter has."""
        values, centre = self.value(tensor), self.graph.centre.values()
        return values.size > max(map(np.size, centre)) and bool(np.any(values != values.flat[0]))

    def axes(self, variable: Tensor) -> dict[str, tuple[str, ...]]:
        return self.graph.axes(variable.name, np.shape(self.value(variable)))

    def stored(self, store: dict[str, Array], stem: str, values: Array) -> str:
        """Return the name of a column or a constant with these values, adding it if need be."""
        for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2))):
            is_own = name == stem and store is self.columns and stem in self.states
            if name not in store and (is_own or name not in self.taken):
                store[name] = values
                self.taken.add(name)
            if name in store and np.array_equal(store[name], values):
                return name
        raise AssertionError

    def cells(self, axes: Mapping[str, tuple[str, ...]]) -> tuple["_Line", Places]:
        self.states |= axes
        return _Line(self, tuple(axes)), tuple(np.indices([*map(len, axes.values())]))

    def prior(self, variable: Tensor) -> tuple[str, str]:
        axes = self.axes(variable)
        self.states |= axes
        line, places = self.cells(dict([*axes.items()][: variable.ndim - _rank(variable)]))
        call = line.distribution(variable, places)
        if _is_ordered(self.graph.model, variable):
            call = replace(call, keywords=(*call.keywords, ("ordered", Name("true"))))
        return unparse(Name(variable.name, tuple(map(Name, line.dims or ())))), unparse(call)

    def likelihood(self, variable: Tensor) -> tuple[str, str]:
        observed, column = self.graph.observed[variable.name], variable.name
        if _rank(variable):
            raise UnreadableError
        places = tuple(each.ravel() for each in np.indices(observed.shape))
        line = _Line(self, None, observed.size)
        self.columns[column] = observed.ravel().astype(float)
        call = line.distribution(variable, places)
        if isinstance(variable.owner.op, pm.Categorical):
            # A Dirichlet's axis takes the name of the column that it explains.
            shares = call.arguments[0] if call.function == "Categorical" else None
            if isinstance(shares, Name) and shares.name in self.graph.free:
                del self.columns[column]
                column, labels = [*self.axes(self.graph.free[shares.name]).items()][-1]
            else:
                labels = tuple(map(str, range(self.value(variable.owner.inputs[-1]).shape[-1])))
            self.states[column] = labels
            self.columns[column] = np.array(labels, object)[observed.ravel()]
        return quote(column), unparse(call)

    def entries(self, variable: Tensor) -> str:
        line, places = self.cells(self.axes(variable))
        return unparse(line.read(variable, places))

    def potential(self, variable: Tensor) -> str:
        """Return a potential's entries along the axes of a parameter of its shape, if any."""
        shape = np.shape(self.value(variable))
        parents = map(self.graph.free.get, sorted(self.graph.parents(variable.name, ())))
        alike = next((p for p in parents if np.shape(self.value(p)) == shape), variable)
        line, places = self.cells(self.axes(alike))
        return unparse(line.read(variable, places))


def _rank(variable: Tensor) -> int:
    """Return how many axes one draw has."""
    return int(getattr(variable.owner.op, "ndim_supp", 0))


def _is_ordered(model: Any, variable: Tensor) -> bool:
    """Return whether a transform orders the entries. Any other may cut the support unseen."""
    transform = model.rvs_to_transforms[variable]
    steps = getattr(transform, "transform_list", [transform] if transform else [])
    others = [step for step in steps if step is not pm.distributions.transforms.ordered]

    def kind(step: Any) -> tuple[type, Any]:
        return type(step), getattr(getattr(step, "args_fn", None), "__code__", None)

    default = _default_transform(variable.owner.op, variable)
    if [*map(kind, others)] not in ([], [kind(default)]):
        raise UnreadableError
    return len(others) < len(steps)


@dataclass(frozen=True)
class _Line:
    """Reads the expressions of one line of the spec."""

    draft: _Draft
    dims: tuple[str, ...] | None
    """The axes of a prior or a derived quantity; None in a likelihood, which runs over rows."""
    rows: int = 0
    stem: str = "x"
    """The name for data that has none."""

    def distribution(self, variable: Tensor, places: Places) -> Call:
        if isinstance(variable.owner.op, pm.Censored.rv_type):
            return self._censored(variable, places)
        if not (family := family_of(variable)):
            raise UnreadableError
        name, arguments = family
        ranges, given = CATALOGUE[name].ranges, {}
        for key in (key for key in ranges if key in arguments):
            tensor, line = arguments[key], replace(self, stem=key)
            if ranges[key].rank:
                given[key] = line._vector(tensor, places, ranges[key].rank)
            elif not (self.draft.is_fixed(tensor) and np.isinf(self.draft.value(tensor)).all()):
                given[key] = line.read(tensor, self._broadcast(tensor, places))
        match given.get("p"):
            case Call("invlogit", (log_odds,)) if "logit_p" in ranges:
                del given["p"]
                given["logit_p"] = log_odds
        in_order = sum(1 for _ in itertools.takewhile(given.__contains__, ranges))
        return Call(name, tuple(given.values())[:in_order], tuple(given.items())[in_order:])

    def _censored(self, variable: Tensor, places: Places) -> Call:
        inner, lower, upper = variable.owner.inputs
        if self.dims is not None or not all(map(self.draft.is_fixed, (lower, upper))):
            raise UnreadableError
        observed = self.draft.graph.observed[variable.name]
        if np.any(observed <= self.draft.value(lower)):
            raise UnreadableError
        flags = (observed >= self.draft.value(upper)).ravel().astype(float)
        call = self.distribution(inner, places)
        column = Name(self.draft.stored(self.draft.columns, "censored", flags))
        return replace(call, keywords=(*call.keywords, ("censored", column)))

    def _vector(self, tensor: Tensor, places: Places, rank: int) -> Node:
        """Return a vector or matrix argument: a constant, or the last axis of a parameter."""
        shape = self.draft.value(tensor).shape
        batch = self._broadcast(tensor, places, rank)
        if self.draft.is_fixed(tensor):
            values = self.draft.value(tensor).astype(float)
            if np.all(values == values.flat[0]) and rank == 1:
                return _number(values.flat[0])
            if values.size == np.prod(shape[-rank:]):
                values = values.reshape(shape[-rank:])
            return Name(self.draft.stored(self.draft.constants, self.stem, values))
        match self.read(tensor, (*batch, *[np.zeros((), int)] * rank)):
            case shared if shape[-1] == 1:
                return shared
            case Name(name, indices) if rank == 1:
                return Name(name, indices[:-1])
        raise UnreadableError

    def _broadcast(self, tensor: Tensor, places: Places, rank: int = 0) -> Places:
        """Return the places in a tensor that is broadcast, less its last `rank` axes."""
        shape = np.shape(self.draft.value(tensor))[: tensor.ndim - rank]
        padded = (*[np.zeros((), int)] * len(shape), *places)[len(places) :] if shape else ()
        return tuple(at * (length > 1) for at, length in zip(padded, shape, strict=True))

    def read(self, tensor: Tensor, places: Places) -> Node:
        """Return the expression for a tensor's entries at some places."""
        draft = self.draft
        if draft.is_fixed(tensor):
            # Rows must stay data, since pages and saved posteriors show a spec's constants.
            if self.dims is not None and draft.may_be_rows(tensor):
                raise UnreadableError
            return self._data(tensor.name, draft.value(tensor)[places])
        if tensor in draft.graph.model.free_RVs:
            axes = draft.axes(tensor)
            draft.states |= axes
            return Name(tensor.name, tuple(map(self._index, axes, places)))
        op, inputs = tensor.owner.op, tensor.owner.inputs
        if isinstance(op, ViewOp | DeepCopyOp):
            return self.read(inputs[0], places)
        if isinstance(op, Elemwise):
            return self._elementwise(tensor, places)
        if isinstance(op, (*_MOVES, Join, MakeVector)):
            return self._moved(tensor, places)
        if isinstance(getattr(op, "core_op", op), Dot):
            left, right = inputs
            if draft.value(left).size * draft.value(right).shape[-1] <= limits.CELLS:
                return self._sum(
                    left[..., None] * right[..., None, :, :], [tensor.ndim - 1], places
                )
        if isinstance(op, Sum):
            return self._sum(inputs[0], op.axis, places)
        raise UnreadableError

    def _elementwise(self, tensor: Tensor, places: Places) -> Node:
        kind, inputs = type(tensor.owner.op.scalar_op).__name__, tensor.owner.inputs
        if kind == "Mul":
            # PyMC gives a negative precision a negative sd. No density is positive there.
            inputs = [each for each in inputs if not _is_sign_of_precision(each, inputs)]
        if kind == "Second":
            inputs = inputs[1:]
        line = replace(self, stem="x")
        operands = [line.read(each, self._broadcast(each, places)) for each in inputs]
        is_lossless = kind == "Cast" and np.can_cast(inputs[0].dtype, tensor.dtype)
        return (
            operands[0] if is_lossless or kind in ("Second", "Identity") else _apply(kind, operands)
        )

    def _moved(self, tensor: Tensor, places: Places) -> Node:
        """Return the expression under an Op that only moves entries, by moving their numbers."""
        op, inputs = tensor.owner.op, tensor.owner.inputs
        count = 1 if isinstance(op, _MOVES) else len(inputs)
        if not all(map(self.draft.is_fixed, inputs[count:])):
            raise UnreadableError
        shapes = [np.shape(self.draft.value(each)) for each in inputs[:count]]
        starts = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes)])
        numbered = (
            pt.constant(np.arange(start, stop, dtype=float).reshape(shape)).astype("float64")
            for (start, stop), shape in zip(itertools.pairwise(starts), shapes, strict=True)
        )
        picks = self.draft.value(op(*numbered, *inputs[count:]))[places].astype(int)
        [source, *others] = np.unique(np.searchsorted(starts, picks, "right") - 1)
        if others:
            raise UnreadableError
        shape = shapes[source]
        return self.read(
            inputs[source], np.unravel_index(picks - starts[source], shape) if shape else ()
        )

    def _sum(self, tensor: Tensor, axes: Sequence[int] | None, places: Places) -> Node:
        shape = self.draft.value(tensor).shape
        axes = range(len(shape)) if axes is None else sorted(axes)
        if np.prod([shape[axis] for axis in axes]) > limits.EXPRESSION_DEPTH:
            raise UnreadableError
        terms = []
        for positions in np.ndindex(*(shape[axis] for axis in axes)):
            within = list(places)
            for axis, position in zip(axes, positions, strict=True):
                within.insert(axis, np.asarray(position))
            terms.append(self.read(tensor, tuple(within)))
        return _apply("Add", terms)

    def _index(self, dim: str, positions: Ints) -> Node:
        labels = self.draft.states[dim]
        for axis, own in enumerate(self.dims or ()):
            is_alike = self.draft.states[own] == labels and np.ndim(positions)
            if is_alike and np.array_equal(positions, np.indices(positions.shape)[axis]):
                return Name(own)
        if np.ptp(positions) == 0:
            return Text(labels[positions.flat[0]])
        if self.dims is not None:
            raise UnreadableError
        return Name(self.draft.stored(self.draft.columns, dim, np.array(labels, object)[positions]))

    def _data(self, name: str | None, values: Array) -> Node:
        """Return a number, a column, or a constant along the axes on which the values vary."""
        draft, values = self.draft, np.asarray(values, float)
        if not np.isfinite(values).all():
            raise UnreadableError
        if np.ptp(values) == 0:
            return _number(values.flat[0])
        store = draft.columns if self.dims is None else draft.constants
        if name and name not in draft.columns and name not in draft.constants:
            draft.taken.discard(name)
        varies = [bool(np.ptp(values, axis).any()) for axis in range(values.ndim)]
        table = values[*(slice(None) if each else 0 for each in varies)]
        indices = map(Name, itertools.compress(self.dims or (), varies))
        return Name(draft.stored(store, name or self.stem, table), tuple(indices))


def _is_sign_of_precision(factor: Tensor, factors: Sequence[Tensor]) -> bool:
    return len(factors) == 2 and str(factor.owner and factor.owner.op) == "Sign"


def _number(value: float) -> Number:
    return Number(float(value), repr(float(value)).removesuffix(".0"))


def _apply(kind: str, operands: Sequence[Node]) -> Node:
    """Return the spec's expression for a scalar Op."""
    function = _FUNCTIONS.get(kind, kind.lower())
    match function, operands:
        case "+" | "*", _:
            neutral = _ZERO if function == "+" else _ONE
            kept = [each for each in operands if each != neutral] or [neutral]
            return functools.reduce(lambda left, right: Call(function, (left, right)), kept)
        case "**", [Call("abs", (precision,)), Number(-0.5) as power]:
            return Call("**", (precision, power))
        case "reciprocal", [x]:
            return Call("/", (_ONE, x))
        case "sqr", [x]:
            return Call("**", (x, _number(2)))
        case "softplus", [x]:
            return Call("log1p", (Call("exp", (x,)),))
        case "erf" | "erfc", [x]:
            twice = Call(
                "*", (_number(2), Call("invprobit", (Call("*", (_number(-(2**0.5)), x)),)))
            )
            return twice if function == "erfc" else Call("-", (_ONE, twice))
    if function not in OPERATIONS:
        raise UnreadableError
    return Call(function, tuple(operands))
