"""Choosing the source for whatever a user gives as data."""

import glob
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayeslab.common.errors import DataError, nearest
from bayeslab.data.delimited import DelimitedSource
from bayeslab.data.files import FileSequence, reading
from bayeslab.data.frames import DaskSource, PandasSource
from bayeslab.data.memory import ColumnsSource, Matrix, MatrixSource
from bayeslab.data.source import Source

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_EXCEL_LOCK = "~$"
_PARQUET = (".parquet", ".parq", ".pq")


def open_source(data: Any, name: str = "the data", encoding: str | None = None) -> Source:
    """The source for a path, a glob, a list of these, a mapping of columns, a matrix or a frame.

    `name` is what messages call data that is not in a file. `encoding` is that of any text file
    that is not UTF-8 or UTF-16.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping):
        return ColumnsSource(name, data)
    if isinstance(data, Matrix):
        return MatrixSource(name, data)
    if isinstance(data, str | os.PathLike):
        return _open_files([data], encoding)
    if isinstance(data, list | tuple) and all(isinstance(p, str | os.PathLike) for p in data):
        return _open_files(data, encoding)
    if _is_dask_frame(data):
        return DaskSource(name, data)
    if hasattr(type(data), "iloc") and data.ndim == 2:
        return PandasSource(name, data)
    if hasattr(type(data), "to_frame") and isinstance(data.name, str):
        return open_source(data.to_frame(), name)
    if hasattr(data, "__arrow_c_stream__") and (
        hasattr(data, "schema") or hasattr(data, "columns")
    ):
        from bayeslab.data.arrow import ArrowSource

        return ArrowSource(name, data)
    raise DataError(
        f"Cannot read data of type {type(data).__name__}. Give a path, a glob, a mapping of"
        " columns, or a pandas, Polars, Arrow or Dask data frame."
    )


def _is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "columns") and data.ndim == 2


def _open_files(patterns: Sequence[str | os.PathLike[str]], encoding: str | None) -> Source:
    paths = [path for pattern in patterns for path in matching_files(pattern)]
    if not paths:
        raise DataError("The list of data files is empty.")
    [(commonest, times)] = Counter(path.resolve() for path in paths).most_common(1)
    if times > 1:
        raise DataError(f"{commonest} is among the data files {times} times. Give it once.")
    files = [_open_file(path, encoding) for path in paths]
    return files[0] if len(files) == 1 else FileSequence(files)


def matching_files(pattern: str | os.PathLike[str]) -> list[Path]:
    """Return the file at a path, or those that a glob matches in order of name: at least one."""
    with reading(os.fspath(pattern)):
        path = Path(pattern).expanduser()
        if path.is_dir():
            kinds = ("*.parquet", "*=*/**/*.parquet")
            example = path / next((kind for kind in kinds if any(path.glob(kind))), "*.csv")
            raise DataError(f"{path} is a folder. Give a file, or a glob such as {example}.")
        if path.is_file():
            return [path]
        if path.exists():
            raise DataError(f"{path} is not a regular file. Save the data to one first.")
        # The brackets of a folder that exists are part of its name.
        folder = next((parent for parent in path.parents if parent.is_dir()), Path())
        rest = str(path.relative_to(folder))
        if glob.escape(rest) == rest:
            match = nearest(rest, (entry.name for entry in folder.iterdir()), cutoff=0.8)
            hint = f" Did you mean {folder / match}?" if match else ""
            raise DataError(f"There is no file {path}.{hint}")
        # Unlike `Path.glob`, this leaves out hidden files, as a shell does.
        names = glob.glob(rest, root_dir=folder, recursive=True)  # noqa: PTH207
        found = sorted(folder / name for name in names)
        matches = [p for p in found if p.is_file() and not p.name.startswith(_EXCEL_LOCK)]
        if not matches:
            raise DataError(f"No file matches {path}.")
        return matches


def _open_file(path: Path, encoding: str | None) -> Source:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        from bayeslab.data.excel import ExcelSource

        return ExcelSource(path)
    if suffix in _PARQUET:
        from bayeslab.data.parquet import ParquetSource

        return ParquetSource(path)
    return DelimitedSource(path, encoding)
