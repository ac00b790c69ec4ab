"""YAML as a tree of text, lists and mappings that remembers its lines.

Scalars stay as written, so `no`, `NA` and `01` are never retyped. The tree is built from parser
events, so that nesting and aliases meet their limits before they cost anything.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import yaml

from bayeslab.common import limits
from bayeslab.common.errors import SpecError

type Tree = str | list[Tree] | dict[str, Tree] | None
type Keys = tuple[str, ...]

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_QUOTE_HINT = (
    "Inside { } or [ ], YAML splits an expression at its commas and brackets: "
    "put it in quotes, or on a line of its own."
)


@dataclass(frozen=True)
class Span:
    """Where a key and its value stand in the text."""

    line: int
    start: int
    end: int


@dataclass
class _Reader:
    events: Iterator[Any]
    name: str
    spans: dict[Keys, Span] = field(default_factory=dict)
    anchors: dict[str, tuple[Tree, int]] = field(default_factory=dict)
    items: int = 0
    end: int = 0

    def read(self, event: Any, keys: Keys, depth: int) -> Tree:
        where = f"{self.name}, line {event.start_mark.line + 1}"
        limits.require_at_most(limits.SPEC_DEPTH, depth, where + ": the YAML nests {} deep")
        before = self.items
        self.items += 1
        tree: Tree
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise SpecError(f"{where}: *{event.anchor} names no earlier anchor. Quote it.")
            tree, size = self.anchors[event.anchor]
            self.items += size
            self.end = event.end_mark.index  # type: ignore[union-attr]
            limits.require_at_most(limits.SPEC_ITEMS, self.items, where + ": aliases make {} items")
            return tree
        if isinstance(event, yaml.ScalarEvent):
            # Among the cells of inline data, YAML's `~` is a missing one.
            nulls = ("", "~") if keys[:1] == ("data",) else ("",)
            tree = None if event.value in nulls and not event.style else event.value
            self.end = event.end_mark.index  # type: ignore[union-attr]
        elif isinstance(event, yaml.SequenceStartEvent):
            tree = [self.read(item, keys, depth + 1) for item in self._members(event)]
        else:
            tree = self._mapping(event, keys, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = tree, self.items - before
        return tree

    def _members(self, opening: Any) -> Iterator[Any]:
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                if opening.flow_style:
                    self.end = event.end_mark.index  # type: ignore[union-attr]
                return
            yield event

    def _mapping(self, opening: Any, keys: Keys, depth: int) -> dict[str, Tree]:
        mapping: dict[str, Tree] = {}
        for event in self._members(opening):
            line = event.start_mark.line + 1
            where = f"{self.name}, line {line}"
            key = self.read(event, keys, depth)
            if not isinstance(key, str):
                raise SpecError(f"{where}: a key must be plain text. Put it in quotes.")
            if mapping.get(key) is not None or (key in mapping and not opening.flow_style):
                first = self.spans[*keys, key].line
                raise SpecError(f"{where}: '{key}' is a duplicate of the key on line {first}.")
            mapping[key] = value = self.read(next(self.events), (*keys, key), depth)
            if opening.flow_style and value is None and key.count(")") > key.count("("):
                raise SpecError(f"{where}: an expression broke apart before '{key}'. {_QUOTE_HINT}")
            self.spans[*keys, key] = Span(line, event.start_mark.index, self.end)
        return mapping


def read_yaml(text: str, name: str) -> tuple[Tree, dict[Keys, Span]]:
    """The tree of a YAML text, and the span of each key."""
    reader = _Reader(yaml.parse(text, Loader=_Loader), name)
    events = (event for event in reader.events if isinstance(event, yaml.NodeEvent))
    try:
        trees = [reader.read(event, (), 0) for event in events]
    except yaml.MarkedYAMLError as error:
        raise SpecError(_yaml_message(error, text, name)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise SpecError(f"{name}: this is not YAML text ({str(error).splitlines()[0]}).") from None
    trees = [tree for tree in trees if tree is not None]
    if len(trees) > 1:
        raise SpecError(f"{name}: the file holds several YAML documents. Keep one spec a file.")
    return (trees[0] if trees else None), reader.spans


def _yaml_message(error: yaml.MarkedYAMLError, text: str, name: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.splitlines()[number : number + 1])
    if "\t" in line:
        hint = "Indent with spaces, not tabs."
    elif "flow" in (error.context or ""):
        hint = _QUOTE_HINT
    else:
        hint = "Check the indentation, and quote a value that has ': ' or starts with ` [ or \"."
    return f"{name}, line {number + 1}: the YAML is broken ({error.problem}). {hint}"


def as_tree(value: object, name: str) -> Tree:
    """The tree that the YAML of a Python value would give."""
    items = 0

    def convert(value: object, depth: int) -> Tree:
        nonlocal items
        items += 1
        limits.require_at_most(limits.SPEC_DEPTH, depth, name + " nests {} deep")
        limits.require_at_most(limits.SPEC_ITEMS, items, name + " has {} items")
        match value:
            case None | str():
                return value
            case bool() | np.bool_():
                return str(value).lower()
            case Mapping():
                return {str(convert(k, depth + 1)): convert(v, depth + 1) for k, v in value.items()}
            case list() | tuple() | range():
                return [convert(item, depth + 1) for item in value]
        if hasattr(value, "tolist"):
            return convert(value.tolist(), depth + 1)
        return str(value)

    return convert(value, 0)
