"""Runs every example of the manual, a page at a time, in a folder that holds the shipped models.

A fence with `title=NAME` is written to that file, and any other `yaml` fence must load. `python` is
executed, `pycon` is a doctest, and in `console` each command must print what is shown.
"""

import doctest
import glob
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest

import bayeslab as bl

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
NUMBER = re.compile(r"-?\d[\d,]*(\.\d+)?(e[-+]\d+)?")
DECIMAL = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?")
SAMPLED = ("sampled", "MCSE", "ESS", "R-hat")
OF_DRAWS = re.compile(r"chains? of|AGREE\.|INCONCLUSIVE\.")


class NumberChecker(doctest.OutputChecker):
    """Takes a number for the one shown if they differ only as processors round."""

    def check_output(self, want, got, optionflags):
        shown = DECIMAL.findall(want)

        def as_shown(match):
            close = (own for own in shown if math.isclose(float(own), float(match[0])))
            return match[0] if match[0] in shown else next(close, match[0])

        return super().check_output(want, DECIMAL.sub(as_shown, got), optionflags)


def without_draws(text):
    """Draws differ between machines, and with them some numbers and the widths of columns."""
    lines, sampled, is_of_draws = [], [], False
    for line in text.splitlines():
        cells = re.split(r"\s{2,}", line.strip())
        is_of_draws = bool(line) and (is_of_draws or bool(OF_DRAWS.search(line)))
        if "sampled" in cells:
            sampled = [place - len(cells) for place, cell in enumerate(cells) if cell in SAMPLED]
        elif not line:
            sampled = []
        elif len(cells) > len(sampled):
            for place in sampled:
                cells[place] = "#"
        kept = re.sub(r"--+", "-", " ".join(cells))
        lines.append(NUMBER.sub("#", kept) if is_of_draws else kept)
    return "\n".join(lines)


def is_as_shown(command, shown, printed):
    if command in ("check", "report"):
        shown, printed = without_draws(shown), without_draws(printed)
    return NumberChecker().check_output(shown or "...", printed, LENIENT)


def run_console(text, cli):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *words = shlex.split(command, comments=True)
        assert program == "bayeslab"
        arguments = [path for word in words for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        outcome = cli(*arguments)
        printed = outcome.err + outcome.out
        assert (outcome.status == 2) == ("error:" in shown), f"{command}\n{printed}"
        assert is_as_shown(words[0], shown, printed), f"{command}\n{printed}"


def run_doctest(text, namespace):
    example = doctest.DocTestParser().get_doctest(text, namespace, "example", None, 0)
    failures = []
    runner = doctest.DocTestRunner(NumberChecker(), optionflags=LENIENT)
    runner.run(example, out=failures.append, clear_globs=False)
    namespace.update(example.globs)
    assert not failures, "".join(failures)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if FENCE.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples(page, cli, models, tmp_path, monkeypatch):
    shutil.copytree(models, tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, title, text in FENCE.findall(page.read_text()):
        if title or language == "yaml":
            Path(title or "untitled.yaml").write_text(text)
            assert title or bl.load("untitled.yaml").spec.parameters
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "pycon":
            run_doctest(text, namespace)
        elif language == "console":
            run_console(text, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


@pytest.mark.parametrize(
    ("command", "old", "new", "passes"),
    [
        ("predict", "0.5813953488372093", "0.5813953488372092", True),
        ("predict", "0.5813953488372093", "0.5813963488372093", False),
        ("check", "0.7192", "0.71", True),
        ("check", "3177", "2950", True),
        ("check", "under 0.10", "under 0.12", True),
        ("check", "0.7143", "0.7144", False),
        ("check", "0.1597", "0.1598", False),
        ("check", " 0.8 ", " 0.9 ", False),
        ("check", "-1.6094", "-1.6095", False),
    ],
)
def test_only_rounding_and_draws_may_differ_from_the_manual(command, old, new, passes):
    shown = """
        coin: 3 rows, log evidence -1.6094

                 ML    MAP    mean    sampled      sd    sampled    MCSE    ESS    verdict
        -----  ----  -----  ------  ---------  ------  ---------  ------  -----  ---------
        theta     1    0.8  0.7143     0.7192  0.1597     0.1605  0.0027   3177      agree

        yes,0.5813953488372093
        AGREE. Any error left is under 0.10 posterior sds.
    """
    assert is_as_shown(command, shown, shown.replace(old, new)) == passes
