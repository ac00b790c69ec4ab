"""Runs every example of the manual, a page at a time, in a folder that holds the shipped models.

A fence with `title=NAME` is written to that file, and any other `yaml` fence must load. `python` is
executed, `pycon` is a doctest, and in `console` each command must print what is shown.
"""

import doctest
import glob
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


def words_of(text):
    """Draws differ between machines, and with them the numbers and the widths of columns."""
    return re.sub(r"-?\d[\d,]*(\.\d+)?(e[-+]\d+)?|--+", "0", text)


def run_console(text, cli):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *words = shlex.split(command, comments=True)
        assert program == "bayeslab"
        arguments = [path for word in words for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        outcome = cli(*arguments)
        printed = outcome.err + outcome.out
        assert (outcome.status == 2) == ("error:" in shown), f"{command}\n{printed}"
        if words[0] in ("check", "report"):
            shown, printed = words_of(shown), words_of(printed)
        is_as_shown = doctest.OutputChecker().check_output(shown or "...", printed, LENIENT)
        assert is_as_shown, f"{command}\n{outcome.err}{outcome.out}"


def run_doctest(text, namespace):
    example = doctest.DocTestParser().get_doctest(text, namespace, "example", None, 0)
    failures = []
    doctest.DocTestRunner(optionflags=LENIENT).run(example, out=failures.append, clear_globs=False)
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


def test_the_example_in_the_packages_docstring():
    assert doctest.testmod(bl) == (0, 3)
