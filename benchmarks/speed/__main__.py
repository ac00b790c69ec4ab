"""Prints the tables of docs/speed.md. A topic is a module here with `rows(scratch)`.

Arguments name topics. `checks` may be followed by spec files, to time in place of its own models.
"""

import compileall
import importlib
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import bayeslab
from benchmarks.speed.timing import shown

TOPICS = (
    *("checks", "growth", "fits", "references", "large"),
    *("classifiers", "files", "features", "reports"),
)


def main() -> None:
    # As an installer would have, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(Path(bayeslab.__file__).parent, quiet=1)
    topics = [each for each in sys.argv[1:] if each in TOPICS]
    specs = [Path(each) for each in sys.argv[1:] if each not in TOPICS]
    if specs and topics != ["checks"]:
        sys.exit(f"{specs[0]} is none of {', '.join(TOPICS)}. Only `checks` takes spec files.")
    for topic in topics or TOPICS:
        module = importlib.import_module(f"benchmarks.speed.{topic}")
        lines = []
        with tempfile.TemporaryDirectory() as scratch:
            for row in module.rows(Path(scratch), *specs):
                print(row, file=sys.stderr, flush=True)
                ratio = f"{row.theirs / row.ours:.2f}"
                lines.append(
                    (row.task, shown(row.ours), row.peer, shown(row.theirs), ratio, row.note)
                )
        headings = ("task", "bayeslab", "beside", "its time", "ratio", "note")
        print(f"## {topic}\n\n{tabulate(lines, headings, 'github', disable_numparse=True)}\n")


if __name__ == "__main__":
    main()
