"""The lines of `parameters` and `observed`, parsed, whether written or made by a shorthand."""

import graphlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bayeslab.common.errors import SpecError
from bayeslab.spec.document import Document, located
from bayeslab.spec.preparation import as_expression
from bayeslab.spec.syntax import Call, Name, Node, parse

_NAME = r"(?:`(?:[^`]|``)+`|[^`,\[\]]+)"


@dataclass(frozen=True)
class Line:
    names: tuple[str, ...]
    index: tuple[str, ...]
    distribution: Call
    where: str
    scaled_to: str | None = None

    @property
    def key(self) -> str:
        return key_of(self.names, self.index)


def key_of(names: tuple[str, ...], index: tuple[str, ...]) -> str:
    brackets = f"[{', '.join(map(_quoted, index))}]" if index else ""
    return ", ".join(_quoted(name) + brackets for name in names)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`" if re.search(r"[`,\[\]]", name) else name


def written_lines(document: Document, section: str) -> list[Line]:
    lines = []
    for key, text in getattr(document.fields, section).items():
        where = document.where(section, key)
        with located(where):
            is_whole = section == "observed" and as_expression(key)
            items = [(key, ())] if is_whole else read_key(key, indexed=section == "parameters")
            if len({index for _, index in items}) > 1:
                raise SpecError(
                    f"give each name in '{key}' the same index. For groups that share one "
                    "variance, make the group a term of linear()."
                )
            names = tuple(name for name, _ in items)
            lines.append(Line(names, items[0][1], read_distribution(text), where))
    return lines


def read_key(key: str, *, indexed: bool) -> list[tuple[str, tuple[str, ...]]]:
    """The names in a key such as `mean[site], var[site]`, each with its index."""
    # A column may be called `weight [kg]`, so only a parameter's brackets are an index.
    item = rf"\s*({_NAME})\s*(?:\[([^\]]+)\])?\s*" if indexed else r"\s*(`(?:[^`]|``)+`|[^,]+)()\s*"
    items: list[tuple[str, tuple[str, ...]]] = []
    position = 0
    pattern = re.compile(rf"{item}(?:,(?!$)|$)")
    while position < len(key) or not items:
        found = pattern.match(key, position) if len(key) < 10_000 else None
        index = tuple(map(_bare, re.findall(rf"\s*({_NAME})", found[2] or ""))) if found else ()
        if not (found and _bare(found[1]) and all(index)) or len(set(index)) < len(index):
            raise SpecError(f"cannot read the key '{key}'. Write name, name[column] or a, b.")
        items.append((_bare(found[1]), index))
        position = found.end()
    return items


def _bare(name: str) -> str:
    name = name.strip()
    quoted = len(name) > 2 and name[0] == name[-1] == "`"
    return name[1:-1].replace("``", "`") if quoted else name


def read_distribution(text: str) -> Call:
    node: Node = parse(text)
    if isinstance(node, Name) and not node.indices:
        raise SpecError(f"{text} needs its arguments in brackets, as in Beta(1, 1).")
    if not isinstance(node, Call) or not node.function.isidentifier():
        raise SpecError(f"'{text}' is not a distribution. Write one such as Beta(1, 1).")
    return node


def parents_first(parents: Mapping[str, Collection[str]], wheres: Mapping[str, str]) -> list[str]:
    """The keys in their own order, except that each follows its parents."""
    graph = {name: [p for p in of if p in parents] for name, of in parents.items()}
    try:
        sorted_names = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise SpecError(
            f"{wheres[cycle[0]]}: these form a cycle: {' -> '.join(cycle)}. Remove a link."
        ) from None
    written = {name: place for place, name in enumerate(graph)}
    rank: dict[str, tuple[int, int]] = {}
    for name in sorted_names:
        after_parents = [(rank[parent][0], rank[parent][1] + 1) for parent in graph[name]]
        rank[name] = max([(written[name], 0), *after_parents])
    return sorted(graph, key=rank.__getitem__)
