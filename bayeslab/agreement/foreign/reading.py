"""Anyone's draws, as draws of a model's quantities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslab.agreement.draws import Draws, concatenate
from bayeslab.agreement.foreign.arrays import require_chains_first
from bayeslab.agreement.foreign.loading import load_runs, paths_in
from bayeslab.agreement.foreign.matching import match
from bayeslab.agreement.foreign.run import (
    LOG_WEIGHT,
    WEIGHT,
    Conversion,
    Role,
    Run,
    Variable,
    gather,
    require_equal_lengths,
    split_label,
)
from bayeslab.agreement.foreign.weights import names_weights, read_log_weights
from bayeslab.common.errors import DataError, listing, suggestion
from bayeslab.common.quantities import Quantity, tight


def read_draws(
    source: Any,
    quantities: Sequence[Quantity],
    rename: Mapping[str, str] | None = None,
    *,
    log_weights: Any = None,
    count_from: int | None = None,
    convert: Conversion | None = None,
) -> Draws:
    """Return the draws in a source, matched to the quantities. Extra variables are ignored.

    `source` is a DataTree or Dataset, `{name or label: array (chain, draw, ...)}`, a data frame
    with `chain` and `draw` columns, or paths of netCDF, zarr, CmdStan or plain CSV, each of which
    adds its chains. `rename` maps a variable, column, dimension or coordinate of the source to the
    model's name for it. `log_weights` is (chain, draw), or flat in the order of a table's rows.
    `count_from` is the number of a discrete parameter's first state.
    """
    if isinstance(source, Draws):
        if log_weights is None:
            return source
        runs = load_runs(source.values, lambda _: "number")
        return replace(source, log_weights=read_log_weights(runs, lambda _: None, log_weights))
    rename = {tight(theirs): ours.strip() for theirs, ours in (rename or {}).items()}
    named = {quantity.name: quantity for quantity in quantities}
    runs = _load(source, named, rename, convert)
    _require_known(rename, runs, quantities)
    if recased := _recased(runs, named, rename):
        rename |= recased
        runs = _load(source, named, rename, convert)
    if count_from is not None:
        # Beside a Categorical, which needs the option, a numbered parameter keeps its own values.
        renumbers = all(q.is_numbered for q in quantities if q.states)
        runs = [
            replace(run, count_from=count_from, renumbers=renumbers, holds_values=False)
            for run in runs
        ]

    def extra(name: str) -> str | None:
        return None if (target := _target(name, rename)) in named else target

    draws = combine(runs, [_match_run(run, named, rename) for run in runs], extra, log_weights)
    files = paths_in(source) if log_weights is None else []
    return replace(draws, files=tuple(path.absolute() for path in files))


def _load(
    source: Any,
    named: Mapping[str, Quantity],
    rename: Mapping[str, str],
    convert: Conversion | None,
) -> list[Run]:
    # An array is read whole, even if only one of its entries is renamed to something of ours.
    by_entry = {split_label(theirs)[0]: split_label(ours)[0] for theirs, ours in rename.items()}

    def role(label: str) -> Role | None:
        quantity = named.get(_target(label, rename)) or named.get(by_entry.get(label, ""))
        if quantity is None:
            is_single = split_label(label)[1] is None
            return "number" if is_single and names_weights(_target(label, rename)) else None
        return "derived" if quantity.derived else "number" if quantity.states is None else "state"

    return load_runs(source, role, convert)


def _recased(
    runs: Iterable[Run], named: Mapping[str, Quantity], rename: Mapping[str, str]
) -> dict[str, str]:
    """Return renames for the columns that differ from a quantity's name only in letter case."""
    theirs = {_target(name, rename) for run in runs if run.dialect == "table" for name in run.names}
    lacking = {name.casefold(): name for name in named if name not in theirs}
    extras = sorted(theirs - named.keys())
    return {name: lacking[name.casefold()] for name in extras if name.casefold() in lacking}


def _target(label: str, rename: Mapping[str, str]) -> str:
    """Return the name of the quantity that a foreign variable or column would belong to."""
    name = split_label(rename.get(tight(label), label))[0]
    return name if tight(label) in rename else rename.get(name, name)


def _match_run(run: Run, named: Mapping[str, Quantity], rename: Mapping[str, str]) -> Draws:
    values, cells = {}, {}
    notes = [f"{theirs} is read as {ours}" for theirs, ours in rename.items()]
    for variable in _with_columns_renamed(run, rename):
        quantity = named.get(_target(variable.name, rename))
        if quantity is None:
            continue
        if quantity.name in values:
            raise DataError(f"Two variables in {run.origin} would both be {quantity.name}.")
        require_equal_lengths(run.origin, [variable.values.size])
        found = match(variable, quantity, run, rename)
        notes += found.notes
        if len(found.cells) == np.prod(quantity.shape):
            values[quantity.name] = found.values.reshape(*found.values.shape[:2], *quantity.shape)
        else:
            values[quantity.name], cells[quantity.name] = found.values, found.cells
    by_entry = {split_label(theirs)[0] for theirs in rename}
    unused = (name for name in run.names if _target(name, rename) not in named)
    ignored = (split_label(name)[0] for name in unused if name not in by_entry)
    if extras := [
        name for name in dict.fromkeys(ignored) if not _is_bookkeeping(rename.get(name, name))
    ]:
        notes.append(f"ignored: {listing(extras)}")
    return Draws(
        values, cells, diverging=run.diverging, notes=tuple(notes), resampled=run.resampled
    )


def _is_bookkeeping(name: str) -> bool:
    known = name.casefold() in ("chain", "draw", "diverging") or names_weights(name)
    return known or name[:1] == "." or name[-2:] == "__"


def _with_columns_renamed(run: Run, rename: Mapping[str, str]) -> list[Variable]:
    """Return the variables, regrouped by the renames of single columns: `p_a=theta[A]`."""
    moves = {
        split_label(theirs): ours
        for theirs, ours in rename.items()
        if split_label(theirs)[1] is not None or split_label(ours)[1] is not None
    }
    touched = {name for name, _ in moves} | {split_label(ours)[0] for ours in moves.values()}
    columns = {
        moves.get(split_label(tight(label)), label): column
        for variable in run.variables
        if variable.name in touched
        for label, column in variable.columns.items()
    }
    return [*(v for v in run.variables if v.name not in touched), *gather(run.origin, columns)]


def _require_known(
    rename: Mapping[str, str], runs: Iterable[Run], quantities: Sequence[Quantity]
) -> None:
    if not rename:
        return
    theirs: dict[str, None] = {}
    for run in runs:
        theirs |= dict.fromkeys([*(split_label(name)[0] for name in run.names), *run.names])
        for variable in run.variables:
            for axis in variable.axes:
                theirs |= dict.fromkeys([axis.name or variable.name, *axis.coords])
            theirs |= dict.fromkeys(variable.columns)
            if variable.values.dtype.kind in "OU":
                theirs |= dict.fromkeys(np.unique(variable.values.astype(str)).tolist())
    ours = [LOG_WEIGHT, WEIGHT, *(q.name for q in quantities)]
    for q in quantities:
        ours += [*q.labels, *q.dims, *(state for axis in q.entry_coords for state in axis)]
    for old, new in rename.items():
        for word, known, where in (new, dict.fromkeys(ours), "model"), (old, theirs, "draws"):
            if tight(word) not in map(tight, known):
                raise DataError(
                    f"Cannot rename {old} to {new}: there is no '{word}' in the {where}. "
                    f"The form is THEIRS=OURS. {suggestion(word, known)}"
                )


def combine(
    runs: Sequence[Run], parts: Sequence[Draws], extra: Callable[[str], str | None], given: Any
) -> Draws:
    """Return the draws of all runs as one, with the weights that `read_log_weights` finds."""
    first = parts[0]
    for run, part in zip(runs, parts, strict=True):
        names = first.values.keys() | part.values.keys()
        if differing := [
            n for n in names if not np.array_equal(first.cells_of(n), part.cells_of(n))
        ]:
            raise DataError(
                f"{runs[0].origin} and {run.origin} do not hold the same entries of "
                f"{listing(sorted(differing))}. Give the files of one run."
            )
    if not first.values:
        return first
    require_equal_lengths(listing(run.origin for run in runs), [part.shape[1] for part in parts])
    draws = concatenate(parts, axis=0) if len(parts) > 1 else first
    require_chains_first(draws.values.values(), runs[0].origin)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    draws = replace(draws, notes=notes, log_weights=read_log_weights(runs, extra, given))
    if not all(run.is_approximate for run in runs):
        return draws
    # Pathfinder lists its draws path by path, which would pass for a chain that has not mixed.
    order = np.random.default_rng(0).permutation(np.prod(draws.shape)).reshape(draws.shape)
    return replace(draws.take(np.unravel_index(order, draws.shape)), approximate=True)
