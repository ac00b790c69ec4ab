"""What reproduces a page. Files go by their base names, since a page travels."""

import contextlib
import hashlib
import json
import platform
import shlex
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path, PureWindowsPath
from typing import Any

from bayeslab.common.settings import DEFAULT_PRECISION, Settings
from bayeslab.common.version import __version__
from bayeslab.data.columns import fold
from bayeslab.data.files import FileSource
from bayeslab.model.statistics.collection import columns_read
from bayeslab.report.analysis.digests import statistics_digest
from bayeslab.report.expanded import as_yaml, expanded_record
from bayeslab.report.pages.blocks import Block, Code, TableBlock, Text, View, clipped
from bayeslab.spec.document import Document
from bayeslab.spec.yaml_tree import read_yaml
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.results import Check, Fit

_LIBRARIES = ("pymc", "nutpie", "pytensor", "arviz", "numpy", "scipy", "matplotlib")
_MOST_FILES = 20
_LONGEST_SPEC = 30_000


def provenance(check: Check, view: View) -> Iterator[Block]:
    fit = check.fit
    if fit.written:
        if source := fit.written.source:
            yield Code(shlex.join(_command(check, Path(source).name, view)))
        seeds = [("Seed of the reference", str(fit.reference.accuracy.seed))]
        yield run_table(check.settings.seed, seeds if fit.errors_in_sds else [])
        return
    document, accumulated = fit.spec.document, fit.accumulated
    if document.path:
        yield Code(shlex.join(_command(check, document.path.name, view)))
    if accumulated.sources is None:
        yield Text(
            "This builds on a saved posterior, which holds no rows. So there is no path of belief "
            "and no cross-validation, and the predictive check has only the rows added since."
        )
    if document.is_altered:
        yield Text("Some constants were set anew. The spec below has the values that were used.")
    rows = list(_file_hashes(accumulated))
    if fit.rows:
        rows.append(("SHA-256 of the statistics learnt", statistics_digest(accumulated.statistics)))
    if fit.errors_in_sds:
        rows.append(("Seed of the reference", str(accumulated.accuracy.seed)))
    yield run_table(check.settings.seed, rows)
    yield Code(clipped(_quoted_spec(fit, view), _LONGEST_SPEC), folded="The spec")


def run_table(seed: int, rows: Sequence[tuple[str, str]]) -> TableBlock:
    """Return a table of these rows, then the seed and the versions."""
    versions = [f"bayeslab {__version__}", f"Python {platform.python_version()}"]
    versions += (f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    rows = [*rows, ("Seed", str(seed)), ("Versions", ", ".join(versions))]
    return TableBlock(("what", "value"), rows, is_prose=True, code=[1])


def _quoted_spec(fit: Fit, view: View) -> str:
    """Return the spec without its folders, its rows and its comments, which may hold both."""
    document = fit.spec.document
    tree: Any = (
        read_yaml(document.text, document.name)[0] if document.text else expanded_record(fit.plan)
    )
    if document.is_altered:
        tree["constants"] = document.fields.constants
    for key in ("data", "expect"):
        if isinstance(tree.get(key), str):
            # A Windows path is split at slashes of both kinds.
            tree[key] = PureWindowsPath(tree[key]).name
    if not isinstance(columns := tree.get("data"), dict):
        return as_yaml(tree)
    if view.with_data and fit.accumulated.is_own_data:
        needed = set(map(fold, columns_read(fit.spec).columns))
        kept = {name: cells for name, cells in columns.items() if fold(name) in needed}
        return as_yaml(tree | {"data": kept})
    del tree["data"]
    return f"# The data written in the spec is left out.\n{as_yaml(tree)}"


def _command(check: Check, spec: str, view: View) -> Iterator[str]:
    settings, accuracy = check.settings, check.fit.reference.accuracy
    yield from ("bayeslab", "report", spec, "--seed", str(settings.seed))
    yield from () if check.fit.written else _spec_options(check.fit)
    for name in ("sampler", "parametrisation", "error_rate", "count_from", "tolerance"):
        if (chosen := getattr(settings, name)) != getattr(Settings, name):
            yield from (f"--{name.replace('_', '-')}", str(chosen))
    if accuracy.precision != DEFAULT_PRECISION:
        yield from ("--precision", str(accuracy.precision))
    if view.interval != View.interval:
        yield from ("--interval", str(view.interval))
    if view.with_data:
        yield "--with-data"
    if check.has_own_model:
        yield from ("--model", "FILE.py:NAME")
    if check.is_foreign and check.chains.values:
        yield from ("--draws-from", "DRAWS")
    if settings.rename:
        yield from ("--rename", *(f"{theirs}={ours}" for theirs, ours in settings.rename.items()))
    if only := settings.only:
        yield from ("--only", *([only] if isinstance(only, str) else only))


def _spec_options(fit: Fit) -> Iterator[str]:
    if not fit.accumulated.is_own_data:
        names = [source.file_name for source in fit.accumulated.sources or ()]
        yield from ("--data", (len(names) == 1 and names[0]) or "DATA")
    for name, value in _set_anew(fit.spec.document).items():
        yield from ("--set", f"{name}={value if isinstance(value, str) else json.dumps(value)}")


def _set_anew(document: Document) -> dict[str, object]:
    if not (document.is_altered and document.text):
        return {}
    written: Any = read_yaml(document.text, document.name)[0]
    constants = document.fields.constants.items()
    return {name: value for name, value in constants if value != written["constants"][name]}


def _file_hashes(accumulated: Accumulated) -> Iterator[tuple[str, str]]:
    """Yield a heading and the SHA-256 of each data file, as it is now."""
    parts = (part for source in accumulated.sources or () for part in source.parts())
    for path in [part.path for part in parts if isinstance(part, FileSource)][:_MOST_FILES]:
        with contextlib.suppress(OSError), path.open("rb") as file:
            yield f"SHA-256 of {path.name}", hashlib.file_digest(file, "sha256").hexdigest()
