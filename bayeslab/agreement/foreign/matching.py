"""A foreign variable's axes and values, matched to a quantity's cells and states."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslab.agreement.draws import cell_keys
from bayeslab.agreement.foreign.run import Axis, Run, Variable
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError, listing
from bayeslab.common.quantities import Quantity, are_integers, tight

_EXTRA = -1
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?")


@dataclass(frozen=True)
class Matched:
    cells: Ints
    """Flat positions, ascending."""
    values: Floats
    """Of shape (chain, draw, cell)."""
    notes: list[str]


@dataclass(frozen=True)
class _AxisMatch:
    positions: Ints
    """The model's position for each foreign coordinate, or `_EXTRA`."""
    by_label: bool


def match(variable: Variable, quantity: Quantity, run: Run, rename: Mapping[str, str]) -> Matched:
    if quantity.states is not None and _is_one_hot(variable, quantity):
        return _match_indicators(variable, quantity, run, rename)
    cells, notes = _match_cells(variable, quantity, run.origin, rename)
    kept = np.flatnonzero(cells != _EXTRA)
    kept = kept[np.argsort(cells[kept])]
    if len(np.unique(cells[kept])) < len(kept):
        raise DataError(f"In {run.origin}, a coordinate of {variable.name} occurs twice.")
    values = variable.values[..., kept]
    if quantity.states is not None:
        values, note = _match_states(values, quantity, variable.name, run, rename)
        return Matched(cells[kept], values, [*notes, note])
    return Matched(cells[kept], as_numbers(values, variable.name, run.origin), notes)


def as_numbers(values: Array, name: str, origin: str) -> Floats:
    try:
        return values.astype(float, casting="unsafe" if values.dtype.kind in "OU" else "same_kind")
    except (TypeError, ValueError):
        raise DataError(f"In {origin}, the draws of {name} are not real numbers.") from None


def _match_cells(
    variable: Variable, quantity: Quantity, origin: str, rename: Mapping[str, str]
) -> tuple[Ints, list[str]]:
    """Return the model's flat position for each foreign cell, and notes on how it was found."""
    if len(variable.axes) != len(quantity.shape):
        whole = _by_label(variable.keys, cell_keys(quantity), rename)
        if (whole != _EXTRA).any() and not any(axis.counted for axis in variable.axes):
            return whole, [f"{variable.name}: matched by label"]
        long = [number for number, axis in enumerate(variable.axes) if len(axis.coords) > 1]
        if len(long) != len(quantity.shape):
            raise _mismatch(variable, quantity, origin)
        axes = tuple(variable.axes[number] for number in long)
        variable = replace(variable, axes=axes, index=variable.index[:, long])
    if not quantity.shape:
        return np.zeros(1, dtype=int), []

    index, notes = [], []
    for dim, states, (number, found) in zip(
        quantity.dims, quantity.coords, _pair_axes(variable, quantity, origin, rename), strict=True
    ):
        index.append(found.positions[variable.index[:, number]])
        axis = variable.axes[number]
        where = f"{variable.name}: {axis.name or f'axis {number + 1}'} is {dim}"
        notes.append(f"{where}, {_describe(axis, states, found)}")
    cells = np.ravel_multi_index(index, quantity.shape, mode="clip")
    return np.where(np.any(np.equal(index, _EXTRA), axis=0), _EXTRA, cells), notes


def _pair_axes(
    variable: Variable, quantity: Quantity, origin: str, rename: Mapping[str, str]
) -> list[tuple[int, _AxisMatch]]:
    """Return the foreign axis for each of the model's: by labels, then by name, then by order."""
    matches = [
        [_match_axis(axis, states, rename) for axis in variable.axes] for states in quantity.coords
    ]
    merit = np.full((len(matches), len(matches)), -1e6)
    for ours, row in enumerate(matches):
        for theirs, (found, axis) in enumerate(zip(row, variable.axes, strict=True)):
            if found is not None:
                labelled = found.by_label * np.mean(found.positions != _EXTRA)
                named = rename.get(axis.name or "", axis.name) == quantity.dims[ours]
                merit[ours, theirs] = 1000 * labelled + 100 * named + (ours == theirs)
    chosen = list(range(len(matches)))
    # With neither labels nor names, a transposed shape is a mistake and not a hint.
    if len(matches) > 1 and merit.max() > 1:
        from scipy.optimize import linear_sum_assignment

        chosen = linear_sum_assignment(merit, maximize=True)[1].tolist()
    pairs = [
        (theirs, found)
        for row, theirs in zip(matches, chosen, strict=True)
        if (found := row[theirs])
    ]
    if len(pairs) < len(matches):
        raise _mismatch(variable, quantity, origin)
    return pairs


def _match_axis(axis: Axis, states: Sequence[str], rename: Mapping[str, str]) -> _AxisMatch | None:
    labelled = _by_label(axis.coords, states, rename)
    renamed = any(coord in rename for coord in axis.coords)
    if (labelled != _EXTRA).all() and (renamed or not axis.counted):
        return _AxisMatch(labelled, by_label=True)
    if all(coord.isdecimal() for coord in axis.coords) and not renamed:
        numbers = np.array([float(coord) for coord in axis.coords])
        if numbers.min() <= 1 and np.array_equal(
            np.sort(numbers - numbers.min()), np.arange(len(states))
        ):
            return _AxisMatch((numbers - numbers.min()).astype(int), by_label=False)
        if axis.counted or numbers.min() == 0:
            return None
    return _AxisMatch(labelled, by_label=True) if (labelled != _EXTRA).any() else None


def _by_label(words: Sequence[str], states: Sequence[str], rename: Mapping[str, str]) -> Ints:
    exact = {state: at for at, state in enumerate(states)}
    normalised = {_normalised(state): at for at, state in enumerate(states)}

    def find(word: str, otherwise: int = _EXTRA) -> int:
        return exact.get(word, normalised.get(_normalised(word), otherwise))

    # A rename to no state is meant for a variable of the same name, as in `x=coef[x]`.
    found = (find(rename[w], find(w)) if w in rename else find(w) for w in words)
    return np.fromiter(found, dtype=int)


def _normalised(label: str) -> str:
    """Return a label without the case, spaces, quotes and `.0` that writers add.

    A date or a time comes back in one form, whichever of ISO 8601's it had.
    """
    if _DATE.fullmatch(label):
        with contextlib.suppress(ValueError):
            return str(pd.to_datetime(label, format="ISO8601", utc=True))
    return tight(label).strip("'\"").casefold().removesuffix(".0")


def _describe(axis: Axis, states: Sequence[str], found: _AxisMatch) -> str:
    pairs = list(zip(axis.coords, found.positions, strict=True))
    if not found.by_label:
        return f"by position: {listing(f'{coord} = {states[at]}' for coord, at in pairs)}"
    extras = [coord for coord, at in pairs if at == _EXTRA]
    return f"by label, ignoring {listing(extras)}" if extras else "by label"


def _mismatch(variable: Variable, quantity: Quantity, origin: str) -> DataError:
    def layout(coords: Sequence[Sequence[str]]) -> str:
        return " by ".join(f"[{listing(axis)}]" for axis in coords) or "a single number"

    theirs = layout([axis.coords for axis in variable.axes])
    return DataError(
        f"In {origin}, each draw of {variable.name} is {theirs}, "
        f"and the model's {quantity.name} is {layout(quantity.coords)}. Arrays have the shape "
        "(chain, draw, ...). Match a label that differs with --rename THEIRS=OURS."
    )


def _match_states(
    values: Array, quantity: Quantity, name: str, run: Run, rename: Mapping[str, str]
) -> tuple[Floats, str]:
    """Return the positions of the states that these values stand for. A missing one is NaN."""
    distinct, inverse = np.unique(values.astype(str), return_inverse=True)
    present = ~np.isin(distinct, ["", "nan"])
    words = distinct[present].tolist()
    states = quantity.states or ()

    def read(first: int | None) -> Ints:
        if first is None:
            return _by_label(words, states, rename)
        return _by_label(words, [str(first + at) for at in range(len(states))], {})

    is_text = run.dialect == "arrays" and values.dtype.kind in "OU"
    allowed = _readings(quantity, run, is_text=is_text)
    if any(word in rename for word in words):
        allowed = [None]
    fitting = [first for first in allowed if (read(first) != _EXTRA).all()]
    if words and {0, 1} <= set(fitting):
        raise DataError(
            f"In {run.origin}, {name} takes the values {listing(words)}, so its first state "
            f"({states[0]}) may be 0 or 1. Say which with --count-from, or give labels."
        )
    if not fitting:
        counts = [f"positions from {first}" for first in allowed if first is not None]
        expected = " or ".join([f"its states ({listing(states)})"] * (None in allowed) + counts)
        other = next((first for first in (0, 1) if (read(first) != _EXTRA).all()), "0 or 1")
        raise DataError(
            f"In {run.origin}, {name} takes the values {listing(words)}, but this source is read "
            f"as {expected}. If they are positions from {other}, add --count-from {other}."
        )
    positions = np.full(len(distinct), np.nan)
    positions[present] = read(first := fitting[0])
    reading = "labels of states" if first is None else f"positions, {first} = {states[0]}"
    return positions[inverse].reshape(values.shape), f"{name}: values are {reading}"


def _readings(quantity: Quantity, run: Run, *, is_text: bool) -> list[int | None]:
    """Return what a source may hold: positions from some number, or labels (`None`).

    The model and the source decide, never the draws. Labels are a second reading only where no
    label is also a position.
    """
    states = quantity.states or ()
    firsts = [0, 1] if run.count_from is None else [run.count_from]
    is_value = are_integers(states) and (run.holds_values or run.count_from is None)
    if quantity.is_numbered and not run.renumbers:
        firsts, is_value = [quantity.least], False
    positions = [str(first + at) for first in firsts for at in range(len(states))]
    if (_by_label(positions, states, {}) == _EXTRA).all():
        return [None, *firsts]
    return [None] if is_value or is_text else [*firsts]


def _is_one_hot(variable: Variable, quantity: Quantity) -> bool:
    """Return whether a discrete parameter comes as a 0/1 column for each of its entries."""
    return (
        len(variable.axes) == len(quantity.entry_coords)
        and len(variable.index) == quantity.entries > 1
    )


def _match_indicators(
    variable: Variable, quantity: Quantity, run: Run, rename: Mapping[str, str]
) -> Matched:
    as_array = Quantity(quantity.name, (*quantity.dims, "its state"), quantity.entry_coords)
    found = match(variable, as_array, run, rename)
    if len(found.cells) < quantity.entries:
        raise _mismatch(variable, as_array, run.origin)
    marks = found.values.reshape(*found.values.shape[:2], -1, as_array.shape[-1])
    valid = np.isin(marks, (0, 1)).all(axis=-1) & (marks.sum(axis=-1) == 1)
    positions = np.where(valid, marks.argmax(axis=-1), np.nan)
    return Matched(np.arange(positions.shape[-1]), positions, found.notes)
