"""Regression tests on exact moments: checking a spec's `expect`, and writing it."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bayeslab.common.errors import SpecError, suggestion
from bayeslab.common.quantities import tight
from bayeslab.common.writing import replacing
from bayeslab.exact.solution import Solution
from bayeslab.exact.summary import COLUMNS, exact_entries
from bayeslab.spec.schema import Pin
from bayeslab.spec.yaml_tree import Keys, Span, read_yaml

_RELATIVE_TOLERANCE = 1e-6
_INTEGRATED_TOLERANCE = 1e-4
_MCSES = 6


@dataclass(frozen=True)
class Miss:
    label: str
    figure: str
    expected: float | None
    exact: float | None
    tolerance: float


def misses(solution: Solution) -> list[Miss]:
    """The pinned values that the exact posterior does not have."""
    document = solution.plan.spec.document
    if not (pins := document.pins()):
        return []
    entries, found = exact_entries(solution, 0.95), []
    labels = {tight(label): label for label in entries}
    for written, pin in pins.items():
        if (label := labels.get(tight(written))) is None:
            raise SpecError(
                f"{document.where('expect', written)}: the model has no entry '{written}'. "
                f"{suggestion(written, entries)} `bayeslab pin` writes the pins afresh."
            )
        if not (pinned := _pinned(pin)):
            raise SpecError(
                f"{document.where('expect', written)}: nothing is pinned. Give a mean or an sd."
            )
        for figure, expected in pinned.items():
            exact = entries[label][figure]
            is_met = (
                exact == expected
                if exact is None or expected is None
                else abs(exact - expected) <= pin.tolerance
            )
            if not is_met:
                found.append(Miss(label, figure, expected, exact, pin.tolerance))
    return found


def _pinned(pin: Pin) -> dict[str, float | None]:
    return {name: value for name in COLUMNS if (value := getattr(pin, name)) is not msgspec.UNSET}


def write_pins(solution: Solution) -> tuple[Path, int]:
    """Pin today's moments where the spec keeps them, and give that file and the number of entries.

    Only the pins themselves change. A tolerance that was set, and a choice of figures, are kept.
    """
    solution.plan.spec.require_parameters("pin")
    document = solution.plan.spec.document
    if document.path is None:
        raise SpecError("only a spec in a file can be pinned.")
    expect = document.fields.expect
    path = document.beside(expect) if isinstance(expect, str) else document.path
    old = {tight(label): pin for label, pin in (document.pins() if path.exists() else {}).items()}
    lines = _lines(solution, old)
    raw = path.read_bytes() if path.exists() else b""
    encoding = "utf-8-sig" if raw.startswith(b"\xef\xbb\xbf") else "utf-8"
    text = raw.decode(encoding)
    newline = "\r\n" if "\r\n" in text else "\n"
    parent: Keys = () if isinstance(expect, str) else ("expect",)
    text = _edited(text.replace("\r\n", "\n"), str(path), parent, lines)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding, newline=newline)
    return path, len(lines)


def _lines(solution: Solution, old: Mapping[str, Pin]) -> dict[str, str]:
    entries = exact_entries(solution, 0.95)
    lines = {}
    for quantity in solution.quantities:
        integrated = quantity.derived or any(part.sheets for part in solution.owners[quantity.name])
        relative = _INTEGRATED_TOLERANCE if integrated else _RELATIVE_TOLERANCE
        for label in quantity.labels:
            entry, pin = entries[label], old.get(tight(label))
            tolerance = pin.tolerance if pin else _tolerance(entry, relative)
            figures = (_pinned(pin) if pin else None) or ("mean", "sd")
            body = "".join(f"{name}: {_rounded(entry[name], tolerance)}, " for name in figures)
            lines[tight(label)] = f"{_as_key(label)}: {{{body}tolerance: {tolerance:g}}}"
    return lines


def _tolerance(entry: Mapping[str, float | None], relative: float) -> float:
    """A share of the entry's spread, but no less than rounding or Monte Carlo error."""
    size = abs(entry["mean"] or 0)
    spread = entry["sd"] or (entry["upper"] or 0) - (entry["lower"] or 0) or size or 1
    return float(f"{max(relative * spread, 1e-13 * size, _MCSES * (entry.get('mcse') or 0)):.0e}")


def _as_key(label: str) -> str:
    is_plain = re.fullmatch(r"\w+(\[[\w, =.+-]+\])?", label)
    return label if is_plain else json.dumps(label, ensure_ascii=not label.isprintable())


def _rounded(value: float | None, tolerance: float) -> str:
    if value is None:
        return "null"
    return repr(
        round(value, 2 - math.floor(math.log10(tolerance))) if 0 < tolerance < math.inf else value
    )


def _edited(text: str, name: str, parent: Keys, lines: Mapping[str, str]) -> str:
    """The text with each old pin replaced where it stands, and the new ones after the last."""
    before, spans = read_yaml(text, name)
    old = {keys[-1]: span for keys, span in spans.items() if keys[:-1] == parent}
    section = spans.get(parent)
    if old and not (indent := _indent(text, next(iter(old.values())))).strip():
        waiting = dict(lines)
        edits = [
            (span, _comments(text, span, indent) + waiting.pop(tight(label), ""))
            for label, span in old.items()
        ]
        end = text.find("\n", edits[-1][0].end) % (len(text) + 1)
        edits.append((Span(0, end, end), "".join(f"\n{indent}{line}" for line in waiting.values())))
    else:
        block = "\n  ".join(["expect:", *lines.values()]) if parent else "\n".join(lines.values())
        if section:
            edits = [(section, _comments(text, section, "") + block)]
        else:
            tail, gap = Span(0, len(text.rstrip()), len(text)), "\n\n" * bool(text.strip())
            edits = [(tail, f"{gap}{block}\n")]
    pieces, position = [], 0
    for span, replacement in edits:
        pieces += [text[position : span.start], replacement]
        position = span.end
    edited = "".join([*pieces, text[position:]])
    _require_only_pins_changed(before, edited, name, parent, len(lines))
    return edited


def _indent(text: str, span: Span) -> str:
    return text[text.rfind("\n", 0, span.start) + 1 : span.start]


def _comments(text: str, span: Span, indent: str) -> str:
    """The comments within a span, each on a line of its own."""
    found: Sequence[str] = re.findall(
        r"(?<=\s)#[^\n\"']*$|(?<=\s)#.*(?=\n)", text[span.start : span.end], re.MULTILINE
    )
    return "".join(f"{comment}\n{indent}" for comment in found)


def _require_only_pins_changed(
    before: object, edited: str, name: str, parent: Keys, count: int
) -> None:
    try:
        after = read_yaml(edited, name)[0]
    except SpecError:
        after = None
    pins = after.get("expect") if parent and isinstance(after, dict) else after
    rest_is_same = not parent or (isinstance(before, dict) and after == before | {"expect": pins})
    if not (rest_is_same and isinstance(pins, dict) and len(pins) == count):
        raise SpecError(
            f"{name}: its layout leaves no safe place for the pins, so it is unchanged. "
            "Add `expect: pins.yaml` to keep them in a file of their own."
        )
