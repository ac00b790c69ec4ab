"""The look that all figures share: one small panel, which a narrow page shows whole.

Margins are set in inches from measured text, since a layout engine would draw everything twice.
"""

import contextlib
import io
import math
import textwrap
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from bayeslab.common.errors import printable
from bayeslab.predict.predictives import Method
from bayeslab.report.shortening import elided, told_apart

# Okabe and Ito's colours, which colour-blind readers can tell apart. No series differs from
# another by colour alone, so that a grey print reads too.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d55e00"
INK, GREY, PALE = "#1f2933", "#7b8794", "#cfe4f2"
COLOURS = (BLUE, ORANGE, "#009e73", INK, "#cc79a7", "#56b4e9")
MARKERS = "os^DvP"
METHOD_LINES: Mapping[Method, Mapping[str, Any]] = {
    "bayes": {"color": BLUE, "marker": "o", "linestyle": "-", "zorder": 4},
    "map": {"color": ORANGE, "marker": "s", "linestyle": "--", "zorder": 3},
    "ml": {
        "color": INK,
        "marker": "^",
        "linestyle": ":",
        "markerfacecolor": "none",
        "markersize": 7,
    },
}

WIDTH = 4.3
FONT_SIZE = 9
_TITLE_SIZE = 10
_TITLE_ROW = 0.17
_KEY_ROW = 0.2
_KEY_HANDLE = 0.45
_MOST_CHARACTERS = 120
_NAME_WIDTH = 1.9
_TWO_LINES = 0.29

_STYLE: dict[str, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 5),
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1.0,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": FONT_SIZE,
    "hatch.linewidth": 0.6,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "bayeslab",
    "text.color": INK,
    # A label such as `$a_{$` is text.
    "text.parse_math": False,
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # In an SVG, the viewer's fonts supply the letters that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


@styled()
def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return text.getvalue()


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """Return the width of some text, in inches."""
    font = FontProperties(family="DejaVu Sans", size=size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def fitted(text: str, inches: float, size: float = FONT_SIZE) -> str:
    """Return the text on one line, without its middle if it is too wide."""
    shown = text = printable(text)
    kept = min(len(text), _MOST_CHARACTERS)
    while kept > 2:
        shown = elided(text, kept)
        if (width := text_width(shown, size)) <= inches:
            break
        kept = min(kept - 1, int(kept * inches / width))
    return shown


def all_fitted(names: Sequence[str], inches: float) -> list[str]:
    """Return each name on one line of this width, and no two alike."""
    return told_apart(names, partial(fitted, inches=inches))


def _on_two_lines(name: str) -> str:
    """Return a name, broken if it is too wide: before its last state, or else near its middle."""
    if (whole := fitted(name, _NAME_WIDTH)) == name:
        return whole
    cut = name.rfind(", ") + 1 or name.find(" ", len(name) * 2 // 5)
    lines = (name[:cut], name[cut + 1 :]) if cut > 0 else (name,)
    return "\n".join(fitted(line, _NAME_WIDTH) for line in lines)


def _title_lines(title: str, inches: float) -> list[str]:
    """Return a title whole, on as many lines as it needs, unless it is very long."""
    title = printable(title)
    if len(title) > _MOST_CHARACTERS:
        # What is left out may be all that sets it apart from the next figure's.
        title = f"{elided(title, _MOST_CHARACTERS)} #{zlib.crc32(title.encode()):08x}"
    lines = [title]
    while (widest := max(text_width(line, _TITLE_SIZE) for line in lines)) > inches:
        lines = textwrap.wrap(title, max(1, int(max(map(len, lines)) * inches / widest)))
    return lines


class Panel(Figure):
    """A figure of one plot, whose size follows from that of the plot and of its margins."""

    def __init__(self, title: str, across: str = "", up: str = "", *, height: float = 1.8) -> None:
        super().__init__()
        self.plot: Axes = self.add_axes((0, 0, 1, 1))
        self._title, self._height, self._width = title, height, WIDTH
        self._margins = {"left": 0.72, "right": 0.2, "bottom": 0.5 if across else 0.3, "top": 0.4}
        # Ticks are made when the figure is drawn, under whatever settings hold then.
        self.plot.tick_params(labelsize=FONT_SIZE, labelcolor=INK, color=GREY)
        self.plot.set_xlabel(fitted(across, WIDTH - 1))
        self.plot.set_ylabel(fitted(up, height + 0.4))
        self.plot.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        self.plot.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        self.arrange()

    def arrange(self, *, plot_width: float | None = None, **margins: float) -> None:
        """Set some margins anew, and the width of the plot."""
        self._margins |= margins
        left, right, bottom, top = self._margins.values()
        if plot_width is not None:
            self._width = left + plot_width + right
        # Bold letters are wider.
        title = _title_lines(self._title, (self._width - 0.1) / 1.14)
        self._more_title = _TITLE_ROW * (len(title) - 1)
        width, height = self._width, bottom + self._height + top + self._more_title
        inner = width - left - right
        self.set_size_inches(width, height)
        self.plot.set_position(
            (left / width, bottom / height, inner / width, self._height / height)
        )
        self.plot.xaxis.set_label_coords(0.5, (0.2 - bottom) / self._height)
        self.plot.yaxis.set_label_coords((0.18 - left) / inner, 0.5)
        place = {"x": 0.04 / width, "y": 1 - 0.05 / height, "ha": "left"}
        self.suptitle("\n".join(title), fontsize=_TITLE_SIZE, fontweight="bold", **place)

    def name_rows(self, names: Sequence[str]) -> None:
        """Label positions 0, 1, ... from the top down."""
        has_room = self._height / len(names) >= _TWO_LINES
        shown = told_apart(names, _on_two_lines) if has_room else all_fitted(names, _NAME_WIDTH)
        self.plot.set_yticks(range(len(shown)), shown, linespacing=0.95)
        self.plot.set_ylim(len(shown) - 0.5, -0.5)
        self.plot.tick_params(axis="y", length=0)
        beside = 0.36 if self.plot.get_ylabel() else 0.16
        self.arrange(
            left=max(text_width(line) for own in shown for line in own.split("\n")) + beside
        )

    def hide_y_axis(self) -> None:
        self.plot.set_yticks([])
        self.plot.spines["left"].set_visible(False)
        self.arrange(left=0.2)

    def key(self, handles: Mapping[str, Any]) -> "Panel":
        """Name the series above the plot, where no key can hide one. This comes last."""
        names = all_fitted([*handles], 1.6)
        widths = [text_width(name) + _KEY_HANDLE for name in names]
        room = self._width - 0.05
        columns = len(names) if sum(widths) <= room else max(1, int(room / max(widths)))
        self.arrange(top=self._margins["top"] + _KEY_ROW * math.ceil(len(names) / columns))
        self.legend(
            list(handles.values()),
            names,
            loc="upper left",
            bbox_to_anchor=(0, 1 - (0.24 + self._more_title) / self.get_figheight()),
            ncols=columns,
            frameon=False,
            borderaxespad=0,
            columnspacing=1.1,
            handlelength=1.9,
            handletextpad=0.5,
        )
        return self

    def _repr_svg_(self) -> str:
        """Return SVG, since a notebook shows a plain figure only once pyplot is set up."""
        return as_svg(self)
