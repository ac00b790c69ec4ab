"""CmdStan's CSV files, which hold a chain each, or the draws of an approximation."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from bayeslab.agreement.foreign.run import Roles, Run, gather, require_equal_lengths
from bayeslab.agreement.foreign.tables import CHAIN_COLUMNS
from bayeslab.common.errors import DataError
from bayeslab.data import DEFAULT_ENCODING, text_lines

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)\s*(\(Default\))?\s*$")
_END_OF_WARM_UP = "Adaptation terminated"


def is_stan_csv(path: Path) -> bool:
    """Return whether a file has Stan's own columns, or its comment on generated quantities."""
    is_generated = False
    try:
        for line in text_lines(path, DEFAULT_ENCODING):
            if line.strip() and line[0] != "#":
                names = {name.casefold() for name in _names(line)}
                is_stans = is_generated or not names.isdisjoint(("lp__", "log_p__"))
                return is_stans and names.isdisjoint(CHAIN_COLUMNS)
            is_generated |= line.split() == ["#", "method", "=", "generate_quantities"]
    except DataError:
        pass  # Perhaps a workbook. If not, the reader of tables says what is wrong.
    return False


def read_stan_csv(path: Path, roles: Roles) -> Run:
    rows: list[tuple[int, str]] = []
    settings: dict[str, str] = {}
    warm_up = None
    for number, line in enumerate(text_lines(path, DEFAULT_ENCODING), start=1):
        if not line.startswith("#"):
            rows += [(number, line)] if line.strip() else []
        elif _END_OF_WARM_UP in line:
            warm_up = max(len(rows) - 1, 0)
        elif setting := _SETTING.match(line):
            settings.setdefault(setting[1], setting[2])
    names = _names(rows[0][1])
    if settings.get("method") == "optimize":
        raise DataError(f"{path} holds a mode, not draws. Stan's `laplace` draws around one.")
    if settings.get("method") == "variational":
        warm_up = 1  # The first row is the approximation's mean.
    rows = rows[1 + (_saved_warm_up(settings) if warm_up is None else warm_up) :]
    require_equal_lengths(str(path), [len(rows)])

    wanted = [at for at, name in enumerate(names) if roles(name) or name == "divergent__"]
    table = np.empty((len(rows), len(wanted)))
    for row, (number, line) in zip(table, rows, strict=True):
        cells = line.split(",")
        if len(cells) != len(names):
            raise DataError(
                f"{path}, line {number}: {len(cells)} cells under {len(names)} columns. "
                "See whether the file was cut short."
            )
        try:
            row[:] = [float(cells[at]) for at in wanted]
        except ValueError:
            raise DataError(f"{path}, line {number}: a cell is not a number.") from None
    columns = {names[at]: column[None] for at, column in zip(wanted, table.T, strict=True)}
    diverging = columns.pop("divergent__") == 1 if "divergent__" in columns else None
    run = Run(str(path), "table", gather(str(path), columns), names, diverging, count_from=1)
    return replace(run, fitted_params=settings.get("fitted_params"))


def with_generated(runs: Sequence[Run]) -> list[Run]:
    """Return the runs, with any generated quantities beside the draws that they were made from."""
    joined = dict(enumerate(runs))
    for at, run in enumerate(runs):
        name = _file_name(run.fitted_params or "")
        fits = [k for k in joined if k != at and _file_name(joined[k].origin) == name]
        if len(fits) != 1:
            continue
        fit, _ = joined[fits[0]], joined.pop(at)
        # A fit may hold generated quantities of its own, which the newer ones replace.
        variables = [*{v.name: v for v in (*fit.variables, *run.variables)}.values()]
        if lengths := [variable.values.shape[1] for variable in variables]:
            require_equal_lengths(f"{fit.origin} and {run.origin}", lengths)
        joined[fits[0]] = replace(fit, variables=variables, names=[*fit.names, *run.names])
    return [*joined.values()]


def _file_name(path: str) -> str:
    """Return the last part of a path from any system, as it was before compression."""
    return PureWindowsPath(path).name.removesuffix(".gz")


def _names(header: str) -> list[str]:
    return [name.strip().strip('"') for name in header.split(",")]


def _saved_warm_up(settings: dict[str, str]) -> int:
    """Return the rows of warm-up, by the file's settings."""
    length, thin = settings.get("num_warmup", "1000"), settings.get("thin", "1")
    if settings.get("save_warmup") not in ("1", "true") or not (length + thin).isdecimal():
        return 0
    return math.ceil(int(length) / max(int(thin), 1))
