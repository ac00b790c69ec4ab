"""One cell of a derived quantity, as a formula in a few independent continuous inputs."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.reference.derived.evaluation import LogScope, from_log
from bayeslab.reference.derived.scores import Scores
from bayeslab.spec.binding import substitute
from bayeslab.spec.evaluation import Scope, States
from bayeslab.spec.expression import Apply, Expr, Extreme, Index, columns_in, walk
from bayeslab.spec.syntax import Text

_KINKED = frozenset({"<", "<=", ">", ">=", "min", "max"})
_LARGEST_LOG = 150.0


def cells_of(expr: Expr, dims: Sequence[str], states: States) -> Iterator[Expr]:
    """Yield the expression at each cell of some axes, with each `min` or `max` written out."""

    def written_out(node: Expr) -> Expr:
        match node:
            case Apply(function, operands):
                return Apply(function, tuple(map(written_out, operands)))
            case Extreme(function, operand, own) if np.prod([len(states[d]) for d in own]) <= 8:
                cells = cells_of(operand, own, states)
                return functools.reduce(lambda a, b: Apply(function, (a, b)), cells)
        return node

    for labels in itertools.product(*(states[dim] for dim in dims)):
        cell: dict[str, Index] = dict(zip(dims, map(Text, labels), strict=True))
        yield written_out(substitute(expr, cell))


def switches(expr: Expr) -> list[Expr]:
    """Return the expressions at whose zeros it may jump, bend or turn, the innermost first."""
    found: list[Expr] = []
    for node in reversed(list(walk(expr))):
        match node:
            case Apply(function, operands) if function in _KINKED:
                found.append(Apply("-", operands))
            case Apply("abs" | "**", (operand, *_)) | Apply("/", (_, operand)):
                found.append(operand)
            case Apply("*", (left, right)) if left == right:
                found.append(left)
    return [each for each in dict.fromkeys(found) if columns_in(each)]


@dataclass(frozen=True)
class Formula:
    """An expression whose only leaves are numbers, and columns that stand for its inputs."""

    expression: Expr
    inputs: Sequence[Scores]
    columns: Mapping[str, tuple[int, bool]]
    """For each continuous column, its input, and whether it is 1 less that input."""
    by_state: Mapping[str, Floats]
    """Each other column, under each state of the discrete inputs: shape (states,)."""
    chances: Floats
    """Shape (states,)."""

    @np.errstate(all="ignore")
    def at(self, expr: Expr, states: Ints, scores: Sequence[Floats]) -> Floats:
        """Return a part of the expression at a batch of states, and of scores of each input."""
        free = [each.free(z) for each, z in zip(self.inputs, scores, strict=True)]
        numbers = {name: values[states] for name, values in self.by_state.items()}
        for name, (place, is_complement) in self.columns.items():
            numbers[name] = self.inputs[place].value(free[place], is_complement=is_complement)
        result = np.array(np.broadcast_to(Scope({}, {}, numbers=numbers)(expr), states.shape))
        is_lost = ~np.isfinite(result)
        for each, own in zip(self.inputs, free, strict=True):
            is_lost |= any(each.transform.bounded) & (np.abs(own) > _LARGEST_LOG)
        if is_lost.any():
            logs = {name: np.log(numbers[name][is_lost] + 0j) for name in self.by_state}
            for name, (place, is_complement) in self.columns.items():
                own = free[place][is_lost]
                logs[name] = self.inputs[place].log(own, is_complement=is_complement)
            result[is_lost] = from_log(LogScope({}, {}, numbers=logs)(expr))
        return result
