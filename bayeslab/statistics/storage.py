"""A saved posterior: a format version, the spec and the statistics. See docs/big-data.md."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bayeslab.data import Fingerprint
from bayeslab.errors import DataError
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document, located
from bayeslab.spec.records import Spec, Survey
from bayeslab.spec.schema import FeatureKind, Fields
from bayeslab.statistics.moments import Moments
from bayeslab.statistics.record import Statistics
from bayeslab.statistics.reduction import Reducer
from bayeslab.statistics.table import Table
from bayeslab.writing import replacing

FORMAT = "bayeslab posterior"
VERSION = 1


@dataclass(frozen=True)
class Saved:
    spec: Spec
    statistics: Statistics
    counted: Sequence[Fingerprint]


class _Moments(msgspec.Struct):
    weight: list[float]
    mean: list[list[float]]
    root: list[list[list[float]]]


class _Table(msgspec.Struct, omit_defaults=True):
    codes: dict[str, list[int]]
    numbers: dict[str, list[float]]
    sums: dict[str, list[float]]
    constant: float
    moments: _Moments | None = None
    maximum: list[float] | None = None


class _Content(msgspec.Struct):
    spec: Fields
    features: dict[str, FeatureKind]
    text_terms: tuple[str, ...]
    files: list[Fingerprint]
    rows: float
    missing: dict[str, float]
    dropped: dict[str, float]
    labels: dict[str, tuple[str, ...]]
    tables: dict[str, _Table]


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header):
    sha256: str
    content: msgspec.Raw


def save(saved: Saved, path: str | os.PathLike[str]) -> None:
    if Path(path).is_file() and Path(path).stat().st_size and not _is_posterior(Path(path)):
        raise DataError(
            f"{path} exists and is not a saved posterior, so it is left alone. Choose another name."
        )
    document, statistics = saved.spec.document, saved.statistics
    content = {
        "spec": _stated(
            msgspec.structs.replace(document.fields, title=document.title, data=None, expect=None)
        ),
        "features": dict(saved.spec.survey.features),
        "text_terms": saved.spec.survey.text_terms,
        "files": saved.counted,
        "rows": statistics.rows,
        "missing": dict(statistics.missing),
        "dropped": dict(statistics.dropped),
        "labels": dict(statistics.labels),
        "tables": dict(statistics.tables),
    }
    encoded = msgspec.json.encode(content, enc_hook=lambda array: array.tolist())
    with replacing(path) as temporary:
        temporary.write_bytes(
            msgspec.json.encode(_File(FORMAT, VERSION, _digest(encoded), msgspec.Raw(encoded)))
            + b"\n"
        )


def _stated(fields: Fields) -> dict[str, Any]:
    blank = msgspec.to_builtins(Fields())
    return {key: value for key, value in msgspec.to_builtins(fields).items() if value != blank[key]}


def _is_posterior(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(200)


def _digest(content: bytes | msgspec.Raw) -> str:
    """Of the content with no space between its tokens, so that a JSON formatter does no harm."""
    return hashlib.sha256(msgspec.json.format(content, indent=-1)).hexdigest()


def load(path: str | os.PathLike[str]) -> Saved:
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    damaged = (
        f"{path} is damaged, or is not a saved posterior: {{}}. Restore it, or fit the data again."
    )
    try:
        header = msgspec.json.decode(raw, type=_Header)
        if header.format != FORMAT or header.version < 1:
            raise ValueError("its format is another")
        if header.version <= VERSION:
            file = msgspec.json.decode(raw, type=_File)
            if _digest(file.content) != file.sha256:
                raise ValueError("its checksum does not match")
            content = msgspec.json.decode(file.content, type=_Content)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise DataError(damaged.replace("{}", str(error))) from None
    if header.version > VERSION:
        raise DataError(
            f"{path} has format version {header.version}, which is newer than the {VERSION} that "
            "this bayeslab reads. Upgrade bayeslab."
        )
    with located(str(path)):
        spec = build_spec(Document(content.spec), Survey(content.features, content.text_terms))
    try:
        blank = Reducer(spec).nothing
        labels = {dim: content.labels[dim] for dim in blank.labels}
        tables = {
            key: _table(content.tables[key], table, labels) for key, table in blank.tables.items()
        }
    except (KeyError, ValueError, AttributeError, OverflowError):
        raise DataError(damaged.replace("{}", "its statistics do not fit its spec")) from None
    return Saved(
        spec,
        Statistics(tables, labels, content.rows, content.missing, content.dropped),
        content.files,
    )


def _table(stored: _Table, blank: Table, labels: dict[str, tuple[str, ...]]) -> Table:
    """A stored table, which must have the fields and the widths of the spec's empty one."""
    size = len(stored.sums["rows"])

    def like(values: Any, empty: Any) -> Any:
        return np.array(values, dtype=empty.dtype).reshape(size, *empty.shape[1:])

    codes = {dim: like(stored.codes[dim], np.zeros(0, np.intp)) for dim in blank.codes}
    if any(np.any((each < 0) | (each >= len(labels[dim]))) for dim, each in codes.items()):
        raise ValueError("a code has no label")
    return Table(
        codes,
        {name: like(stored.numbers[name], empty) for name, empty in blank.numbers.items()},
        {name: like(stored.sums[name], empty) for name, empty in blank.sums.items()},
        stored.constant,
        blank.moments
        and Moments(
            **{k: like(getattr(stored.moments, k), v) for k, v in vars(blank.moments).items()}
        ),
        None if blank.maximum is None else like(stored.maximum, blank.maximum),
    )
