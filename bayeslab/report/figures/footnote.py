"""Small print under a plot, which stays with the figure when it is saved."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from bayeslab.report.figures.canvas import WIDTH, Panel, fitted

_SIZE = 8
_LINE = 0.14
_CHARACTERS = 68
_MOST_LINES = 4
_AXIS = 0.52
_ABOVE_LABEL = 0.3


def with_key_and_footnote(
    panel: Panel, handles: Mapping[str, Any], sentences: Iterable[str]
) -> Panel:
    """Return the finished panel, with each sentence on a new line under the axis."""
    lines = [
        fitted(line, WIDTH - 0.1, _SIZE)
        for sentence in sentences
        for line in textwrap.wrap(sentence, _CHARACTERS, max_lines=_MOST_LINES, placeholder=" …")
    ]
    panel.arrange(bottom=_AXIS + _LINE * len(lines))
    panel.key(handles)
    height = panel.get_figheight()
    plot_height = height * panel.plot.get_position().height
    panel.plot.xaxis.set_label_coords(0.5, -_ABOVE_LABEL / plot_height)
    panel.text(0.01, 0.03 / height, "\n".join(lines), fontsize=_SIZE, va="bottom")
    return panel
