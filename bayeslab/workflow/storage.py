"""A saved posterior: a format version, the spec and the statistics. See docs/big-data.md."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bayeslab.common.errors import DataError
from bayeslab.common.settings import DEFAULT_ACCURACY, Accuracy
from bayeslab.data import Fingerprint
from bayeslab.model.statistics import lineage
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.record import Statistics, without_rows
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document, located
from bayeslab.spec.records import Spec, Survey
from bayeslab.spec.schema import FeatureKind, Fields, Pin

FORMAT = "bayeslab posterior"
VERSION = 2
"""The newest. A posterior that needs nothing of it is written as version 1."""


@dataclass(frozen=True)
class Saved:
    spec: Spec
    statistics: Statistics
    counted: Sequence[Fingerprint]
    accuracy: Accuracy = DEFAULT_ACCURACY

    def without_rows(self, pins: dict[str, Pin] | None) -> "Saved":
        """Return just what a file would hold, and these `pins`."""
        document = Document(_without_data(self.spec.document, pins))
        spec = build_spec(document, self.spec.survey)
        return replace(self, spec=spec, statistics=without_rows(spec, self.statistics))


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
    ancestors: tuple[str, ...] = ()
    orders: dict[str, tuple[str, ...]] = {}
    inlined: tuple[str, ...] = ()
    accuracy: Accuracy = DEFAULT_ACCURACY
    expressions: tuple[str, ...] = ()
    summaries: dict[str, float] = {}
    left_out: float = 0.0


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header):
    sha256: str
    content: msgspec.Raw


def encode(saved: Saved) -> bytes:
    """Return the bytes of the file."""
    content = msgspec.json.encode(_content(saved), enc_hook=lambda array: array.tolist())
    is_plain = not (
        saved.spec.inlined or saved.spec.preparation.formulas or Reducer(saved.spec).predictors
    )
    file = _File(FORMAT, 1 if is_plain else VERSION, _digest(content), msgspec.Raw(content))
    return msgspec.json.encode(file) + b"\n"


def _content(saved: Saved) -> dict[str, Any]:
    """Return what is saved, key by key, so that no data of the spec's or row is written."""
    statistics = without_rows(saved.spec, saved.statistics)
    own = lineage.digest(saved.spec, statistics)
    ancestors = [digest for digest in statistics.saved_ancestors if digest != own]
    survey = saved.spec.survey
    prepared = {
        "expressions": survey.expressions,
        "summaries": dict(survey.summaries),
        "left_out": statistics.left_out,
    }
    return {
        "spec": _stated(_without_data(saved.spec.document)),
        "features": dict(saved.spec.survey.features),
        "text_terms": saved.spec.survey.text_terms,
        **({"orders": dict(orders)} if (orders := saved.spec.survey.orders) else {}),
        **({"inlined": _not_columns(saved.spec)} if saved.spec.inlined else {}),
        "files": saved.counted,
        "rows": statistics.rows,
        "missing": dict(statistics.missing),
        "dropped": dict(statistics.dropped),
        "labels": dict(statistics.labels),
        "tables": {
            key: {name: getattr(table, name) for name in _Table.__struct_fields__}
            for key, table in statistics.tables.items()
        },
        **(prepared if saved.spec.preparation.formulas else {}),
        **({} if saved.accuracy == DEFAULT_ACCURACY else {"accuracy": saved.accuracy}),
    } | ({"ancestors": ancestors} if ancestors else {})


def _not_columns(spec: Spec) -> tuple[str, ...]:
    return spec.inlined if spec.survey.inlined is None else spec.survey.inlined


def _without_data(document: Document, pins: dict[str, Pin] | None = None) -> Fields:
    return msgspec.structs.replace(document.fields, title=document.title, data=None, expect=pins)


def _stated(fields: Fields) -> dict[str, Any]:
    blank = msgspec.to_builtins(Fields())
    return {key: value for key, value in msgspec.to_builtins(fields).items() if value != blank[key]}


def begins_as_posterior(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rf'\s*{{\s*"format"\s*:\s*"{FORMAT}"'.encode(), file.read(200)))


def _digest(content: bytes | msgspec.Raw) -> str:
    """Return the SHA-256 of JSON without its spacing, so that a formatter does no harm."""
    return hashlib.sha256(msgspec.json.format(content, indent=-1)).hexdigest()


def load(path: str | os.PathLike[str]) -> Saved:
    content = _read(path)
    with located(str(path)):
        survey = Survey(
            content.features,
            content.text_terms,
            content.orders,
            content.inlined,
            expressions=content.expressions,
            summaries=content.summaries,
        )
        spec = build_spec(Document(content.spec), survey)
    blank = Reducer(spec).nothing
    try:
        labels = {dim: content.labels[dim] for dim in blank.labels}
        tables = {
            key: _table(content.tables[key], table, labels) for key, table in blank.tables.items()
        }
    except (KeyError, ValueError, AttributeError, OverflowError):
        raise _damaged(path, "its statistics do not fit its spec") from None
    statistics = Statistics(tables, labels, content.rows, content.missing, content.dropped)
    ancestors = (*content.ancestors, lineage.digest(spec, statistics))
    statistics = replace(statistics, saved_ancestors=ancestors, left_out=content.left_out)
    return Saved(spec, statistics, content.files, content.accuracy)


def _read(path: str | os.PathLike[str]) -> _Content:
    try:
        raw = Path(path).read_bytes()
        header = msgspec.json.decode(raw, type=_Header)
        if header.format != FORMAT or header.version < 1:
            raise _damaged(path, "its format is another")
        if header.version > VERSION:
            raise DataError(
                f"{path} has format version {header.version}, which is newer than the {VERSION}"
                " that this bayeslab reads. Upgrade bayeslab."
            )
        file = msgspec.json.decode(raw, type=_File)
        if _digest(file.content) != file.sha256:
            raise _damaged(path, "its checksum does not match")
        return msgspec.json.decode(file.content, type=_Content)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: str | os.PathLike[str], cause: str) -> DataError:
    return DataError(
        f"{path} is damaged, or is not a saved posterior: {cause}. Restore it, or fit the data"
        " again."
    )


def _table(
    stored: _Table, blank: StatisticsTable, labels: dict[str, tuple[str, ...]]
) -> StatisticsTable:
    """Return a stored table, which must have the fields and the widths of the spec's empty one."""
    size = len(stored.sums["rows"])

    def like(values: Any, empty: Any) -> Any:
        return np.array(values, dtype=empty.dtype).reshape(size, *empty.shape[1:])

    codes = {dim: like(stored.codes[dim], np.zeros(0, np.intp)) for dim in blank.codes}
    if any(np.any((each < 0) | (each >= len(labels[dim]))) for dim, each in codes.items()):
        raise ValueError("a code has no label")
    return StatisticsTable(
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
