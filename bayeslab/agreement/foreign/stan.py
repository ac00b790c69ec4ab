"""CmdStan's CSV files, which hold a chain each."""

import math
import re
from pathlib import Path

import numpy as np

from bayeslab.agreement.foreign.run import Roles, Run, gather, require_equal_lengths
from bayeslab.agreement.foreign.tables import CHAIN_COLUMNS
from bayeslab.common.errors import DataError
from bayeslab.data import DEFAULT_ENCODING, text_lines

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")
_END_OF_WARM_UP = "Adaptation terminated"


def is_stan_csv(path: Path) -> bool:
    lines = text_lines(path, DEFAULT_ENCODING)
    try:
        header = next((line for line in lines if line.strip() and line[0] != "#"), "")
    except DataError:
        return False  # Perhaps a workbook. If not, the reader of tables says what is wrong.
    names = _names(header)
    return "lp__" in names and not set(CHAIN_COLUMNS) & set(names)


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
    return Run(str(path), "table", gather(str(path), columns), names, diverging, count_from=1)


def _names(header: str) -> list[str]:
    return [name.strip().strip('"') for name in header.split(",")]


def _saved_warm_up(settings: dict[str, str]) -> int:
    """Return the rows of warm-up, by the file's settings."""
    length, thin = settings.get("num_warmup", "1000"), settings.get("thin", "1")
    if settings.get("save_warmup") not in ("1", "true") or not (length + thin).isdecimal():
        return 0
    return math.ceil(int(length) / max(int(thin), 1))
