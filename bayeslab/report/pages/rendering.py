"""Fills the templates. Every value is escaped for its format, unless a template marks it safe."""

import base64
import functools
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bayeslab.common.errors import printable

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\`*\[\]|$\#@]
    | __+ | (?<!\w)_ | _(?!\w)       # emphasis, which cannot start inside a word
    | (?<=\S)~ | ~(?=\S)             # strikethrough, and fences
    | :(?=\S) | (?<=www)\.           # emoji, and bare links
    | ^[-+=](?!\d) | ^\d+[.)](?!\S)   # lists and rules
    """,
    re.VERBOSE,
)
_TABLE_WIDTHS = (20, 26, 34, 42, 48, 55, 61, 1000)
"""In ems. The style sheet has a rule for each, since a container query takes no variable."""
_BREAKABLE_NUMBER = re.compile(r"-?(?<![\w.])\d[\d.]*e-\d+|(?<=[=(])-?\d[\d.]{7,}")
"""A browser may end a line at the sign of an exponent, or anywhere in a very long word."""
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render(template: str, **values: Any) -> str:
    """Return a filled template, whose name ends in `.html` or `.md`."""
    return _environment(is_html=template.endswith(".html")).get_template(template).render(values)


@functools.cache
def _environment(*, is_html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=is_html,
        finalize=_one_line if is_html else _as_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "lines": _lines,
        "data_url": _data_url,
        "longest_word": _longest_word,
        "whole_numbers": _whole_numbers,
    }
    environment.globals["table_widths"] = _TABLE_WIDTHS
    return environment


def _one_line(value: object) -> str:
    return value if isinstance(value, Markup) else printable(" ".join(str(value).split()))


def _as_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    escaped = _MARKDOWN_SYNTAX.sub(
        lambda match: re.sub(r"(\D)", r"\\\1", match[0]), _one_line(value)
    )
    return escaped.translate(_ENTITIES)


def _lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs()) for line in text.splitlines())


def _whole_numbers(text: str) -> Markup:
    """Return the text as HTML in which no line ends inside a number."""
    safe = str(escape(_one_line(text)))
    return Markup(_BREAKABLE_NUMBER.sub(r'<span class="number">\g<0></span>', safe))


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _data_url(svg: str) -> Markup:
    """Return an SVG as an image's URL, so that it runs no script and keeps its ids to itself."""
    return Markup(f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}")
