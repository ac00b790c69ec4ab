"""The graph of a model."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Patch

from bayeslab.report.figures.canvas import (
    BLUE,
    GREY,
    PALE,
    WIDTH,
    Panel,
    all_fitted,
    styled,
    text_width,
)
from bayeslab.report.figures.layers import Layout, Node, lay_out
from bayeslab.spec.expression import columns_in, parameters_in
from bayeslab.spec.records import Parameter, Spec
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_WITH_PARAMETERS = 24
_MOST_NODES = 60
_MOST_CHILDREN = 12
_ROW, _BOX, _GAP, _PADDING = 0.38, 0.27, 0.42, 0.18
_LOOKS: Mapping[str, Mapping[str, Any]] = {
    "unknown": {"facecolor": "white", "edgecolor": BLUE, "linewidth": 1.2},
    "observed": {"facecolor": PALE, "edgecolor": BLUE, "linewidth": 1.2},
    "given": {"facecolor": "#eceff2", "edgecolor": "none"},
    "derived": {"facecolor": "white", "edgecolor": GREY, "linestyle": "--"},
}

type Box = tuple[str, str]
"""A kind of `_LOOKS`, and a name."""


@styled()
def graph(source: Spec | Fit | Check) -> Figure:
    """Plot what depends on what. A large model is shown by its columns, or only in part."""
    spec = source if isinstance(source, Spec) else fit_of(source).spec
    whole = _dependencies(spec)
    shown = _abridged(whole)
    layout = lay_out(dict(shown.items()))
    names: dict[Node, str] = dict(
        zip(shown, all_fitted([box[1] for box in shown], 3.6), strict=True)
    )
    widths = np.zeros(1 + max(column for column, _ in layout.places.values()))
    for box, name in names.items():
        column = layout.places[box][0]
        widths[column] = max(widths[column], text_width(name) + _PADDING)
    lefts = np.cumsum(widths + _GAP) - widths - _GAP
    reach = _ROW * (max(abs(height) for _, height in layout.places.values()) + 0.5)

    part = f" ({len(shown)} of {len(whole):,} nodes)" if len(shown) < len(whole) else ""
    panel = Panel(f"What depends on what{part}", height=2 * reach)
    width = max(lefts[-1] + widths[-1] + 0.04, WIDTH - 0.1)
    panel.arrange(plot_width=width, left=0.05, right=0.05, bottom=0.05)
    panel.plot.set(xlim=(-0.02, width - 0.02), ylim=(reach, -reach))
    panel.plot.set_axis_off()
    for box in shown:
        column, height = layout.places[box]
        corner, y = (lefts[column], _ROW * height - _BOX / 2), _ROW * height
        shape = f"round,pad=0,rounding_size={0.02 if box[0] == 'given' else _BOX / 2}"
        panel.plot.add_artist(FancyBboxPatch(corner, widths[column], _BOX, shape, **_LOOKS[box[0]]))
        middle = lefts[column] + widths[column] / 2
        panel.plot.text(middle, y, names[box], ha="center", va="center_baseline")
    _edges(panel, layout, np.column_stack([lefts, lefts + widths]).tolist())
    kinds = {kind for kind, _ in shown}
    return panel.key({kind: Patch(**look) for kind, look in _LOOKS.items() if kind in kinds})


def _edges(panel: Panel, layout: Layout, sides: list[list[float]]) -> None:
    """Draw edges that leave and reach each box level, so that arrows into one share a head."""
    along = np.linspace(0, 1, 10)
    lines, heads = [], set()
    for route in layout.routes:
        points: list[tuple[float, float]] = []
        for (column, start), (_, end) in itertools.pairwise(map(layout.places.__getitem__, route)):
            x = np.interp(along, [0, 1], [sides[column][1], sides[column + 1][0] - 0.09])
            points += zip(
                x, _ROW * (start + (end - start) * along**2 * (3 - 2 * along)), strict=True
            )
        lines.append(points)
        heads.add((points[-1][0] + 0.04, points[-1][1]))
    panel.plot.add_collection(LineCollection(lines, colors=GREY, linewidths=0.9), autolim=False)
    panel.plot.plot(*np.reshape(sorted(heads), (-1, 2)).T, ">", color=GREY, markersize=5)


def _box(parameter: Parameter) -> Box:
    index = f"[{', '.join(parameter.first.index)}]" if parameter.first.index else ""
    return "unknown", ", ".join(parameter.names) + index


def _dependencies(spec: Spec) -> dict[Box, list[Box]]:
    unknown = {name: _box(p) for p in spec.parameters for name in p.names}
    observed = {column: ("observed", o.key) for o in spec.observations for column in o.columns}
    parents: dict[Box, list[Box]] = {
        _box(p): [unknown[name] for name in p.prior.parameters] for p in spec.parameters
    }
    for p in spec.parameters:
        columns = [("given", column) for column in columns_in(*p.prior.arguments.values())]
        parents |= {box: [] for box in columns} | {_box(p): [*parents[_box(p)], *columns]}
    for o in spec.observations:
        columns = [observed.get(c, ("given", c)) for c in o.needs if c not in o.columns]
        parents |= {box: [] for box in columns if box[0] == "given"}
        parents["observed", o.key] = [*(unknown[n] for n in o.likelihood.parameters), *columns]
    for derived in spec.derived:
        parents["derived", derived.name] = [unknown[n] for n in parameters_in(derived.expression)]
    return {box: list(dict.fromkeys(own)) for box, own in parents.items()}


def _abridged(parents: dict[Box, list[Box]]) -> dict[Box, list[Box]]:
    if len(parents) <= _MOST_WITH_PARAMETERS:
        return parents
    children = Counter(parent for own in parents.values() for parent in own)
    kept: list[Box] = []
    siblings: Counter[tuple[Box, ...]] = Counter()
    for box, own in parents.items():
        if box[0] != "unknown" or own or children[box] > 1:
            family = tuple(parent for parent in own if parent[0] != "unknown")
            siblings[family] += 1
            kept += [box] * (siblings[family] <= _MOST_CHILDREN or box in children)
    kept = (kept or list(parents))[:_MOST_NODES]
    return {box: [parent for parent in parents[box] if parent in kept] for box in kept}
