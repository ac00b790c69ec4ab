"""Lays a directed acyclic graph out in columns, with every edge running from left to right."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean

_SWEEPS = 4
_BEND_HEIGHT = 0.4

type Node = Hashable


@dataclass(frozen=True)
class Layout:
    places: Mapping[Node, tuple[int, float]]
    """The column of each node and bend, and its height, in nodes, from the middle."""
    routes: Sequence[Sequence[Node]]
    """Each edge, with a bend in each column that it crosses."""


def lay_out(parents: Mapping[Node, Sequence[Node]]) -> Layout:
    column = _columns(parents)
    routes = []
    for child, own in parents.items():
        for parent in own:
            bends = {(parent, child, c): c for c in range(column[parent] + 1, column[child])}
            routes.append([parent, *bends, child])
            column.update(bends.items())
    layers: dict[int, list[Node]] = {number: [] for number in sorted(set(column.values()))}
    for node, number in column.items():
        layers[number].append(node)
    neighbours: dict[Node, list[Node]] = {node: [] for node in column}
    for first, second in (pair for route in routes for pair in itertools.pairwise(route)):
        neighbours[first].append(second)
        neighbours[second].append(first)

    heights: dict[Node, float] = {}
    for layer in list(layers.values()) * _SWEEPS:
        # Beside the mean of its neighbours, a node's edges seldom cross others.
        layer.sort(
            key=lambda node: fmean([heights[n] for n in neighbours[node] if n in heights] or [0])
        )
        sizes = [1 if node in parents else _BEND_HEIGHT for node in layer]
        for node, size, end in zip(layer, sizes, itertools.accumulate(sizes), strict=True):
            heights[node] = end - size / 2 - sum(sizes) / 2
    return Layout({node: (column[node], heights[node]) for node in column}, routes)


def _columns(parents: Mapping[Node, Sequence[Node]]) -> dict[Node, int]:
    """Return each node's column: after all its parents, and as near its children as can be."""
    order = list(TopologicalSorter(parents).static_order())
    column: dict[Node, int] = dict.fromkeys(parents, 0)
    for node in order:
        column[node] = max((column[parent] + 1 for parent in parents[node]), default=0)
    for node in reversed(order):
        children = (column[child] - 1 for child, own in parents.items() if node in own)
        column[node] = min(children, default=column[node])
    return column
