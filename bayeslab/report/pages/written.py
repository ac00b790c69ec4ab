"""Knows the files that bayeslab wrote, and reads a page's verdict back for the index.

Each ends in a stamp, with digests of its text and of where its spec lies. Those of 0.1.0 have no
stamp, and are known by their form.
"""

import hashlib
import html
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from bayeslab.common.errors import BayeslabError
from bayeslab.report.notes import MISFIT, VERDICT_HEADINGS
from bayeslab.spec.document import read_text

type Kind = Literal["report", "index", "figure"]

PINS_SKIPPED = "The pins were not checked"
_GRAVEST_FIRST = ("failed", "disagree", "missed", "inconclusive", "agree")
_VERDICTS = {heading: verdict for verdict, heading in VERDICT_HEADINGS.items()}
_MOST_CHARACTERS = 50_000_000
_STAMP = re.compile(r"<!-- bayeslab (report|index|figure), spec (\w+), text (\w+) -->\n?")
_MAIN = r'<!DOCTYPE html>\n<html lang="en-GB">\n(?>.*?<main class="bayeslab page">\n)'
_END = r"</main>\n</body>\n</html>\s*"
_UNSTAMPED: dict[Kind, str] = {
    "index": rf'{_MAIN}<h1>Verdicts</h1>\n<p class="lead">Whether the draws[^<]*</p>\n'
    rf'(<div class="callout \w+">\n[^\n]*\n[^\n]*\n</div>\n)*{_END}'
    r"|# Verdicts\n\n\| model \| verdict \| in words \|\n(\|[^\n]*\n)*\s*",
    "report": rf"{_MAIN}(?>.*?<h2>To reproduce this page</h2>).*</section>\n{_END}"
    r"|# (?>.*?\n\| Versions \| bayeslab [^\n]*)\s*The spec:\n(?:    [^\n]*|\n)*+",
    "figure": r'<\?xml (?!.*<metadata>)(?>.*?<g id="figure_1">).*fill: #1f2933.*',
}
_TITLE = re.compile(r"^(?:# (.*)|<h1>(.*)</h1>)\n", re.MULTILINE)
_HTML_CALLOUT = re.compile(r'<div class="callout \w+"><strong>(.*)</strong>\n<p>(.*)</p>')
_MARKDOWN_CALLOUT = re.compile(r"^> \*\*(.*?)\.\*\* (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Listing:
    """A line of the index."""

    title: str
    verdict: str
    sentence: str
    link: str = ""
    warnings: tuple[str, ...] = ()
    """The headings of the page's other findings."""

    @property
    def fault(self) -> str:
        """The sentence, unless all that it says is that the sampler agrees."""
        return "" if self.verdict in ("agree", "missed") else self.sentence

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """Least for what most needs a look. A page edited to say something else comes first."""
        gravity = _GRAVEST_FIRST.index(self.verdict) if self.verdict in _GRAVEST_FIRST else -1
        return gravity, MISFIT not in self.warnings, not self.warnings


@dataclass(frozen=True)
class Written:
    """A file that bayeslab wrote."""

    path: Path
    kind: str
    text: str
    """Without the stamp."""
    spec_key: str | None = None
    is_edited: bool = False

    @classmethod
    def read(cls, path: Path) -> "Written | None":
        """Return the file, or None if it is absent or bayeslab did not write it."""
        try:
            if not path.is_file():
                return None
            with path.open(encoding="utf-8") as file:
                text = file.read(_MOST_CHARACTERS)
        except (OSError, UnicodeError):
            return None
        if stamp := max(_STAMP.finditer(text), key=re.Match.start, default=None):
            text = text[: stamp.start()] + text[stamp.end() :]
            key = None if stamp[2] == "unknown" else stamp[2]
            return cls(path, stamp[1], text, key, is_edited=stamp[3] != _digest(text))
        kinds = (kind for kind, form in _UNSTAMPED.items() if re.fullmatch(form, text, re.DOTALL))
        return next((cls(path, kind, text) for kind in kinds), None)

    def listing(self) -> Listing | None:
        """Return the title and the verdict at the top of a report, or None for another file."""
        pattern = _MARKDOWN_CALLOUT if is_markdown(self.path) else _HTML_CALLOUT
        top = re.split(r"\n(?:<h2>|## )", self.text, maxsplit=1)[0]
        title, callouts = _TITLE.search(top), pattern.findall(top)
        if not (self.kind == "report" and title and callouts):
            return None
        (heading, sentence), *others = callouts
        # Earlier releases have the verdict itself as the heading.
        verdict, warnings = _VERDICTS.get(heading, heading.lower()), []
        if verdict != "failed":
            warnings = [self._plain(heading) for heading, _ in others]
            warnings += [PINS_SKIPPED] * (f"{PINS_SKIPPED}, since" in self.text)
        if verdict == "agree" and any(warning.startswith("Missed") for warning in warnings):
            verdict = "missed"
        name, link = self._plain(title[1] or title[2] or ""), url(self.path.name)
        return Listing(name, verdict, self._plain(sentence), link, tuple(dict.fromkeys(warnings)))

    def is_of(self, spec: Path) -> bool:
        """Return whether this is the report on that spec, however the spec has changed since."""
        if self.spec_key:
            return self.spec_key == spec_key(spec, self.path)
        # With no key to tell specs apart, only one that the page quotes may undo a bad verdict.
        if (listing := self.listing()) and listing.verdict in ("agree", "failed"):
            return True
        try:
            quoted = _squeezed(read_text(spec))
        except BayeslabError:
            return False
        return quoted in _squeezed(self.text if is_markdown(self.path) else self._plain(self.text))

    def below_title(self, addition: str) -> str:
        """Return the text with something put in before all else."""
        return _TITLE.sub(lambda title: f"{title[0]}\n{addition}", self.text, count=1)

    def _plain(self, text: str) -> str:
        markup = r"\\(.)" if is_markdown(self.path) else r"<span[^<>]*>([^<]*)</span>"
        return html.unescape(re.sub(markup, r"\1", text))


def loss(kind: Kind, path: Path) -> str | None:
    """Return what writing a file of this kind over `path` would lose, if anything."""
    if not (written := Written.read(path)):
        return "its content, which bayeslab did not write"
    if written.is_edited:
        return "the changes made to it since bayeslab wrote it"
    return None if written.kind == kind else f"the {written.kind} that it holds"


def stamped(text: str, kind: Kind, key: str | None = None) -> str:
    return f"{text}<!-- bayeslab {kind}, spec {key or 'unknown'}, text {_digest(text)} -->\n"


def spec_key(spec: Path, page: Path) -> str:
    """Return a digest of the relative path from a page to its spec."""
    try:
        way = os.path.relpath(spec.resolve(), page.parent.resolve())
    except ValueError:  # They are on different drives.
        way = str(spec.resolve())
    return _digest(ascii(Path(way).parts))


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def url(name: str) -> str:
    return quote(os.fsencode(name))


def _digest(text: str) -> str:
    return hashlib.sha256(_squeezed(text).encode()).hexdigest()[:16]


def _squeezed(text: str) -> str:
    """Return text without white space, which editors and version control change unasked."""
    return "".join(text.split())
