"""Writes today's figures as a spec's `expect`."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from bayeslab.common.errors import BayeslabError, SpecError, listing, printable
from bayeslab.common.quantities import tight
from bayeslab.common.settings import DEFAULT_PRECISION
from bayeslab.common.writing import replacing
from bayeslab.reference.solution import Solution
from bayeslab.reference.summary import exact_entries
from bayeslab.spec.document import read_document
from bayeslab.spec.schema import Pin
from bayeslab.spec.yaml_tree import Keys, Span, read_yaml
from bayeslab.workflow.pins import (
    STATED_ERRORS,
    default_tolerances,
    pinned_error,
    pinned_figures,
    spread_of,
)

_RELATIVE_TOLERANCE = 1e-6
_INTEGRATED_TOLERANCE = 1e-4
_OWNER = re.compile(r"^# The pins of (.+)\n", re.MULTILINE)


def write_pins(solution: Solution, *, overwrite: bool = False) -> tuple[Path, int]:
    """Pin today's moments where the spec keeps them. Return that file and the number of pins.

    Only the pins themselves change. A tolerance that was set, and a choice of figures, are kept.
    """
    solution.plan.spec.require_parameters("pin")
    document = solution.plan.spec.document
    if document.path is None:
        raise SpecError("only a spec in a file can be pinned.")
    expect = document.fields.expect
    path = document.beside(expect) if isinstance(expect, str) else document.path
    old = document.pins() if path.exists() else {}
    lines = _lines(solution, {tight(label): pin for label, pin in old.items()})
    raw = path.read_bytes() if path.exists() else b""
    encoding = "utf-8-sig" if raw.startswith(b"\xef\xbb\xbf") else "utf-8"
    text = raw.decode(encoding)
    newline = "\r\n" if "\r\n" in text else "\n"
    parent: Keys = () if isinstance(expect, str) else ("expect",)
    text = text.replace("\r\n", "\n")
    edited = _edited(text, str(path), parent, lines)
    others = _other_specs(path, text, document.path) if old and not parent else []

    def loss(_: Path) -> str | None:
        if others and read_yaml(edited, str(path))[0] != read_yaml(text, str(path))[0]:
            return f"the pins of {listing(others)}, whose `expect` names it too"
        gone = listing(label for label in old if tight(label) not in lines)
        return f"the pins of {gone}, for which {document.name} has no entry" if gone else None

    if not parent:
        owner = os.path.relpath(document.path.resolve(), path.resolve().parent)
        edited = f"# The pins of {printable(Path(owner).as_posix())}\n{_OWNER.sub('', edited)}"
    with replacing(path, loss, overwrite=overwrite) as temporary:
        temporary.write_text(edited, encoding, newline=newline)
    return path, len(lines)


def _other_specs(path: Path, text: str, spec: Path) -> list[str]:
    """Return the specs but `spec` that keep their pins in `path`, whose content is `text`.

    A file of pins names the spec that wrote it. If it does not, any spec nearby may have.
    """
    path, spec = path.resolve(), spec.resolve()

    def names_it(other: Path) -> bool:
        try:
            document = read_document(other)
        except BayeslabError:
            return False
        expect = document.fields.expect
        return isinstance(expect, str) and document.beside(expect).resolve() == path

    if owner := _OWNER.search(text):
        candidates = {(path.parent / owner[1]).resolve()}
    else:
        candidates = {p.resolve() for each in (path, spec) for p in each.parent.glob("*.y*ml")}
    return sorted(p.name for p in candidates - {spec, path} if p.is_file() and names_it(p))


def _lines(solution: Solution, old: Mapping[str, Pin]) -> dict[str, str]:
    entries = exact_entries(solution, 0.95)
    lines, defaults = {}, default_tolerances(solution)
    for quantity in solution.quantities:
        integrated = solution.method(quantity.name) != "closed form"
        relative = _INTEGRATED_TOLERANCE if integrated else _RELATIVE_TOLERANCE
        for label in quantity.labels:
            entry, pin = entries[label], old.get(tight(label))
            usual = ("mean", "sd") if entry["mean"] is not None else ("mean", "sd", "median")
            figures = list((pinned_figures(pin) if pin else None) or usual)
            sampling = _sampling_tolerance(entry, figures)
            if pin is None:
                tolerance = max(_tolerance(entry, relative), sampling)
            elif pin.tolerance is msgspec.UNSET:
                tolerance = max(float(f"{defaults[label]:.1e}"), sampling)
            else:
                tolerance = pin.tolerance
            body = "".join(f"{name}: {_rounded(entry[name], tolerance)}, " for name in figures)
            lines[tight(label)] = f"{_as_key(label)}: {{{body}tolerance: {tolerance:g}}}"
    return lines


def _tolerance(entry: Mapping[str, float | None], relative: float) -> float:
    """Return a share of the entry's spread, but no less than rounding error."""
    size = abs(entry["mean"] or 0)
    spread = spread_of(entry) or size or 1
    return float(f"{max(relative * spread, 1e-13 * size):.0e}")


def _sampling_tolerance(entry: Mapping[str, float | None], figures: Sequence[str]) -> float:
    """Return room for the error of this fit, and of a later one with the default precision."""
    if not (error := max(pinned_error(entry, figure) for figure in figures)):
        return 0
    later = max(error, DEFAULT_PRECISION * (entry["sd"] or 0))
    return float(f"{STATED_ERRORS * math.hypot(error, later):.1e}")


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
    """Return the text with each old pin replaced where it stands, and the new ones after them."""
    # Not by ruamel.yaml, whose round trip changes the indents, joins wrapped lists and respells
    # cells that we read as text: TRUE as true, NULL as null and +1 as 1.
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
    """Return the comments within a span, each on a line of its own."""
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
