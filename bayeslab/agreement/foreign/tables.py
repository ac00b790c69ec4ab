"""Draws in a table: a row a draw, and a column a label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslab.agreement.foreign.run import Roles, Run, gather, require_equal_lengths
from bayeslab.common.arrays import Array
from bayeslab.common.errors import DataError, listing
from bayeslab.data import Request, concatenate, open_source

CHAIN_COLUMNS = ("chain", ".chain", "chain__")
_DRAW_COLUMNS = ("draw", ".iteration", ".draw", "iter__", "draw__", "iteration", "iter")
_DIVERGING_COLUMNS = ("diverging", "divergent__")
_R_OR_STAN_COLUMNS = (".chain", ".iteration", ".draw", "chain__", "iter__", "draw__", "lp__")
_TRUTH = {"false": 0.0, "true": 1.0, "": np.nan}


def read_table(table: Any, roles: Roles, origin: str) -> Run:
    """Return the run in a data frame, or in any file that the data layer reads."""
    if "chain" in getattr(getattr(table, "index", None), "names", ()):
        table = table.reset_index(drop="chain" in table.columns)
    source = open_source(table, origin)
    names = source.names(CHAIN_COLUMNS + _DRAW_COLUMNS)
    chain, draw = _first(names, CHAIN_COLUMNS), _first(names, _DRAW_COLUMNS)
    if chain is None or draw is None:
        raise DataError(
            f"{origin} needs the columns `chain` and `draw`, and one for each label. "
            f"It has: {listing(names) or 'none'}."
        )
    diverging = _first(names, _DIVERGING_COLUMNS)
    role = {name: roles(name) for name in names if name not in (chain, draw)}
    maybe_true_or_false = [name for name in role if role[name] == "derived" or name == diverging]
    states = [name for name in role if role[name] == "state"]
    labels = dict.fromkeys([chain, *states, *maybe_true_or_false])
    texts = concatenate(source.chunks(Request(labels=labels)))
    require_equal_lengths(source.name, [texts.size])
    columns = {name: np.array([*x.names, ""])[x.codes] for name, x in texts.labels.items()}
    for name in maybe_true_or_false:
        words = np.char.lower(columns.pop(name))
        if np.isin(words, list(_TRUTH)).all():
            columns[name] = np.array([_TRUTH[word] for word in words])
    numbers = draw, *(n for n in role if (role[n] or n == diverging) and n not in columns)
    columns |= concatenate(source.chunks(Request(numbers=numbers))).numbers

    order = _order(origin, columns.pop(chain), columns.pop(draw))
    columns = {name: columns[name][order] for name in names if name in columns}
    diverged = columns.pop(diverging) == 1 if diverging else None
    is_coda = (chain, draw) == ("CHAIN", "ITER")
    count_from = 1 if is_coda or set(names) & set(_R_OR_STAN_COLUMNS) else None
    variables = gather(origin, columns)
    return Run(origin, "table", variables, names, diverged, rows=order, count_from=count_from)


def _first(names: Sequence[str], options: Sequence[str]) -> str | None:
    folded = {name.casefold(): name for name in names}
    return next((folded[option] for option in options if option in folded), None)


def _order(origin: str, chain: Array, draw: Array) -> Array:
    """Return the row of each (chain, draw)."""
    if (chain == "").any() or np.isnan(draw).any():
        raise DataError(f"Some rows of {origin} have no `chain` or no `draw`. Fill them in.")
    # Padded, so that chain 10 comes after chain 9.
    padded = np.char.rjust(chain, np.char.str_len(chain).max())
    _, chain_codes, lengths = np.unique(padded, return_inverse=True, return_counts=True)
    require_equal_lengths(origin, lengths.tolist())
    order = np.lexsort((draw, chain_codes)).reshape(len(lengths), -1)
    if (repeated := order[:, 1:][np.diff(draw[order], axis=1) == 0]).size:
        row = repeated[0]
        raise DataError(
            f"{origin} has draw {draw[row]:g} of chain {chain[row]} more than once. "
            "Give each draw one row, and each label a column."
        )
    return order
