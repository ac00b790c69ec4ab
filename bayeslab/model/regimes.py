"""Splits an observation into regimes, where discrete parameters choose among expressions.

A *switch* is a comparison with discrete parameters, as in `day < c`, or one that is an index, as
in `rate[z]`. A *regime* is an outcome of every switch. Within it the likelihood is a simpler
expression, which may be conjugate, and the states decide only which rows it has.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.model.factor import Factor
from bayeslab.model.selection import Mask, Ranges, Selection
from bayeslab.model.statistics.forms import Form
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    Apply,
    Choice,
    Expr,
    Linear,
    Ref,
    Same,
    columns_in,
    dims_in,
    parameters_in,
    refs_to,
)
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.syntax import Number, Text, number

_MOST_REGIMES = 64
_MOST_MASKED = 20_000_000
_NUMBERS_AT_ONCE = 1_000_000
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


@dataclass(frozen=True)
class Switches:
    """The switches of some expressions, over some rows. A regime is numbered by their outcomes."""

    expressions: tuple[Expr, ...]
    scope: Scope

    @cached_property
    def outcomes(self) -> Mapping[Expr, int]:
        """Each switch, and how many outcomes it has."""
        found = (switch for expr in self.expressions for switch in self._within(expr))
        return {s: len(self.scope.states[s.name]) if isinstance(s, Ref) else 2 for s in found}

    def _within(self, expr: Expr) -> Iterator[Expr]:
        names = parameters_in(expr)
        is_discrete = names and all(self.scope.variables[name].discrete for name in names)
        match expr:
            case Same() | Apply("<" | "<=" | ">" | ">=" | "==" | "!=") if is_discrete:
                yield expr
            case Ref(_, indices) | Linear(Ref(_, indices)):
                yield from (index for index in indices if isinstance(index, Ref))
            case Apply(_, parts) | Choice(_, parts):
                for part in parts:
                    yield from self._within(part)

    def settled(self, expr: Expr, regime: int) -> Expr:
        """Return an expression as it is within a regime, less the terms that vanish there."""
        places = np.unravel_index(regime, list(self.outcomes.values()))
        outcome = dict(zip(self.outcomes, map(int, places), strict=True))

        def indexed(ref: Ref) -> Ref:
            indices = (
                Text(self.scope.states[i.name][outcome[i]]) if isinstance(i, Ref) else i
                for i in ref.indices
            )
            return Ref(ref.name, tuple(indices))

        def settle(part: Expr) -> Expr:
            match part:
                case Ref():
                    return indexed(part)
                case Linear(coefficients, terms):
                    return Linear(indexed(coefficients), terms)
                case _ if part in outcome:
                    return number(float(outcome[part]))
                case Apply(function, operands):
                    return _folded(function, tuple(map(settle, operands)))
                case Choice(dim, items):
                    return Choice(dim, tuple(map(settle, items)))
            return part

        return settle(expr)

    def form(self, form: Form, regime: int) -> Form:
        """Return a form as it is within a regime."""
        arguments = {key: self.settled(expr, regime) for key, expr in form.arguments.items()}
        slopes = tuple(self.settled(slope, regime) for slope in form.slopes)
        return replace(form, arguments=arguments, slopes=slopes)

    def of_rows(self, values: Mapping[str, Array]) -> Ints:
        """Return the regime of each row: shape (batch, rows)."""
        scope = self.scope.given(values)
        each = (scope.gather(s) if isinstance(s, Ref) else scope(s) for s in self.outcomes)
        return np.asarray(scope.full(self._numbered(list(each))))

    def _numbered(self, outcomes: list[Array]) -> Ints:
        places = tuple(np.asarray(each, np.intp) for each in outcomes)
        return np.asarray(np.ravel_multi_index(places, list(self.outcomes.values())))

    def _varies(self, expr: Expr) -> bool:
        """Return whether an expression may differ from row to row."""
        codes = (self.scope.codes.get(dim, np.arange(2)) for dim in dims_in(expr))
        return bool(columns_in(expr)) or any((each != each[:1]).any() for each in codes)

    @cached_property
    def _thresholds(self) -> Mapping[Expr, tuple[str, Expr, Expr]] | None:
        """Each switch that varies by row as `x < threshold` or the like, if all share that x."""
        found: dict[Expr, tuple[str, Expr, Expr]] = {}
        for switch in filter(self._varies, self.outcomes):
            if not isinstance(switch, Apply):
                return None
            test, (x, threshold) = switch.function, switch.operands
            if parameters_in(x):
                test, x, threshold = _MIRRORED[test], threshold, x
            if parameters_in(x) or self._varies(threshold):
                return None
            found[switch] = test, x, threshold
        return found if len({x for _, x, _ in found.values()}) == 1 else None

    @cached_property
    def _levels(self) -> tuple[Floats, Ints]:
        """The distinct values of that x in order, and each row's rank among them."""
        assert self._thresholds
        _, x, _ = next(iter(self._thresholds.values()))
        return np.unique(self.scope.wide(x)[0], return_inverse=True)

    def _segments(self, values: Mapping[str, Array]) -> tuple[Ints, Ints, Ints]:
        """Return the first rank, the end and the regime of the runs between the thresholds."""
        assert self._thresholds
        levels, first = self._levels[0], self.scope.take(np.zeros(1, np.intp)).given(values)
        cuts = {
            (threshold, side): np.searchsorted(levels, first.wide(threshold)[:, 0], side)
            for test, _, threshold in self._thresholds.values()
            for side in ("left", "right")
            if test not in (("<=", ">") if side == "left" else ("<", ">="))
        }
        edges = np.sort(np.stack(np.broadcast_arrays(0, len(levels), *cuts.values()), -1))
        x = levels[np.minimum(edges[:, :-1], len(levels) - 1)]

        def outcome(switch: Expr) -> Array:
            if switch not in (thresholds := self._thresholds or {}):
                return np.asarray(
                    first.gather(switch) if isinstance(switch, Ref) else first(switch)
                )
            test, _, threshold = thresholds[switch]
            return np.asarray(OPERATIONS[test][1](np, x, first.wide(threshold)))

        return edges[:, :-1], edges[:, 1:], self._numbered(list(map(outcome, self.outcomes)))

    def selection(self, regime: int, values: Mapping[str, Array]) -> Selection:
        """Return the rows that are in a regime, at each of a batch of states."""
        if not self._thresholds:
            return Mask(self.of_rows(values) == regime)
        starts, stops, regimes = self._segments(values)
        held = (regimes == regime) & (stops > starts)
        kept = np.argsort(~held, kind="stable")[:, : max(1, held.sum(1).max())]
        starts, stops = (np.take_along_axis(held * ends, kept, 1) for ends in (starts, stops))
        return Ranges(self._levels[1], starts, stops)

    @property
    def are_thresholds(self) -> bool:
        """Whether the switches cut the rows into runs, which prefix sums serve."""
        return bool(self._thresholds)

    @property
    def cost(self) -> int:
        """Roughly how many runs of rows one node has."""
        return 1 + len(self._thresholds) if self._thresholds else self.scope.shape[0]

    def occurring(self) -> list[int] | None:
        """Return the regimes that some row has at some states, or None if they are too many."""
        # Where a row sees one cell of a parameter, one state for all cells stands for any.
        shapes = {
            name: [
                len(self.scope.states[dim]) if len(refs_to(name, *self.outcomes)) > 1 else 1
                for dim in self.scope.variables[name].dims
            ]
            for name in parameters_in(*self.outcomes)
        }
        owners = [name for name, shape in shapes.items() for _ in range(math.prod(shape))]
        lengths = [len(self.scope.states[name]) for name in owners]
        count = math.prod(lengths)
        if (
            count > limits.NODES
            or count * self.cost > _MOST_MASKED
            or math.prod(self.outcomes.values()) > np.iinfo(np.int32).max
            or max(len(lengths), len(self.outcomes)) > _MOST_REGIMES // 2
        ):
            return None
        found: set[int] = set()
        chunks = min(count, count * self.cost // _NUMBERS_AT_ONCE + 1) if self.scope.shape[0] else 0
        for nodes in np.array_split(np.arange(count), chunks) if chunks else ():
            codes = iter(np.unravel_index(nodes, lengths))
            values = {
                name: np.stack(list(itertools.islice(codes, math.prod(s))), -1).reshape(-1, *s)
                if s
                else next(codes)
                for name, s in shapes.items()
            }
            if self._thresholds:
                starts, stops, regimes = self._segments(values)
                found.update(np.unique(regimes[stops > starts]).tolist())
            else:
                found.update(np.unique(self.of_rows(values)).tolist())
        return sorted(found) if len(found) <= _MOST_REGIMES else None


def _folded(function: str, operands: tuple[Expr, ...]) -> Expr:
    """Return an operation, simplified where some of its operands are numbers."""
    match function, operands:
        case "where", (Number(test), if_true, if_false):
            return if_true if test else if_false
        case _ if all(isinstance(each, Number) for each in operands):
            return number(float(Scope({}, {})(Apply(function, operands))))
        case ("*" | "and" | "/", (Number(0.0), _)) | ("*" | "and", (_, Number(0.0))):
            return number(0.0)
        case "**", (_, Number(0.0)):
            return number(1.0)
        case (
            ("*", (Number(1.0), other))
            | ("*" | "/" | "**", (other, Number(1.0)))
            | ("+", (Number(0.0), other))
            | ("+" | "-", (other, Number(0.0)))
        ):
            return other
    return Apply(function, operands)


@dataclass(frozen=True)
class Piece(Factor):
    """An observation within one regime. Its table has every row, and no constant."""

    switches: Switches
    regime: int

    def within(self, pinned: Mapping[str, int]) -> "Piece":
        rows = super().within(pinned)
        switches = replace(self.switches, scope=rows.scope)
        return Piece(rows.form, rows.table, rows.scope, switches, self.regime)


def pieces_of(factor: Factor) -> tuple[Piece, ...] | None:
    """Return a piece for each regime that occurs, or None if the factor is not to be split."""
    switches = Switches(factor.form.shared, factor.scope)
    is_by_row = set(dims_in(*switches.outcomes)).isdisjoint(factor.likelihood.event)
    if not switches.outcomes or not is_by_row or factor.form.kernel == "rows":
        return None
    if (regimes := switches.occurring()) is None:
        return None
    table = replace(factor.table, constant=0.0)
    return tuple(
        Piece(switches.form(factor.form, regime), table, factor.scope, switches, regime)
        for regime in regimes
    )


def selection_of(factor: Factor, values: Mapping[str, Array]) -> Selection:
    """Return the rows of a factor's table that count at each of a batch of states."""
    if isinstance(factor, Piece) and factor.table.size:
        return factor.switches.selection(factor.regime, values)
    return Mask(np.ones((1, factor.table.size), bool))
