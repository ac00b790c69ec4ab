"""What reproduces a page: a command, the hashes of its files, the versions and the spec."""

import json
import platform
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PureWindowsPath
from typing import Any

from bayeslab.common.errors import listing
from bayeslab.common.settings import DEFAULT_PRECISION, Settings
from bayeslab.common.version import __version__
from bayeslab.data.columns import fold
from bayeslab.data.files import FileSource
from bayeslab.model.statistics.collection import columns_read
from bayeslab.report.analysis.digests import statistics_digest
from bayeslab.report.expanded import as_yaml, expanded_record
from bayeslab.report.pages.blocks import Block, Code, TableBlock, Text, View
from bayeslab.report.pages.naming import argument, hashes, pattern
from bayeslab.spec.document import Document
from bayeslab.spec.yaml_tree import read_yaml
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check

_LIBRARIES = ("pymc", "nutpie", "pytensor", "arviz", "numpy", "scipy", "matplotlib")
_MOST_PRINTED_LINES, _CHARACTERS_A_LINE = 40, 90
_SETTINGS = ("sampler", "parametrisation", "error_rate", "count_from", "tolerance")


class _NoCommandError(Exception):
    """No command makes the page. The message says why."""


@dataclass(frozen=True)
class _Inputs:
    """What a page was made from."""

    accumulated: Accumulated | None
    """None if the model is a PyMC model."""
    script: str | None
    """FILE.py:NAME, whether that is the model or is held against the spec."""
    draws: tuple[Path, ...]

    @classmethod
    def of(cls, result: Check | Diagnosis, view: View) -> "_Inputs":
        source = result.fit if isinstance(result, Check) else result
        if source.written:
            return cls(None, source.written.source, result.chains.files)
        model = view.invocation.model if view.invocation else None
        return cls(source.accumulated, model, result.chains.files)

    @property
    def data(self) -> list[Path]:
        """The data files, or none if some of the rows are in no file."""
        sources = self.accumulated.sources if self.accumulated else None
        parts = [part for source in sources or () for part in source.parts()]
        paths = [part.path for part in parts if isinstance(part, FileSource)]
        return paths if len(paths) == len(parts) else []

    @property
    def code(self) -> list[Path]:
        return [Path(self.script.rpartition(":")[0])] if self.script else []

    @property
    def data_pattern(self) -> str | None:
        spec = self.accumulated.reducer.spec.document.path if self.accumulated else None
        others = [*self.draws, *self.code, *filter(None, [spec])]
        return pattern(self.data, others) if self.data else None


def provenance(result: Check | Diagnosis, view: View) -> Iterator[Block]:
    inputs = _Inputs.of(result, view)
    try:
        command = shlex.join([*_file_arguments(result, inputs), *_options(result, inputs, view)])
    except _NoCommandError as reason:
        yield Text(f"No command makes this page, since {reason}.")
    else:
        yield Text("Run this in a folder that holds the files named here.")
        yield Code(f"bayeslab report {command}")
    if (accumulated := inputs.accumulated) and accumulated.sources is None:
        yield Text(
            "This builds on a saved posterior, which holds no rows. So there is no path of belief "
            "and no cross-validation, and the predictive check has only the rows added since."
        )
    yield TableBlock(("what", "value"), [*_facts(result, inputs)], is_prose=True, code=[1])
    if accumulated:
        yield from _quoted_spec(accumulated, inputs, view)


def _facts(result: Check | Diagnosis, inputs: _Inputs) -> Iterator[tuple[str, str]]:
    for files in (inputs.data, inputs.code, inputs.draws):
        yield from hashes(files)
    if inputs.accumulated and (statistics := inputs.accumulated.statistics).rows:
        yield "SHA-256 of the statistics learnt", statistics_digest(statistics)
    if isinstance(result, Check) and result.fit.errors_in_sds:
        accuracy = result.fit.reference.accuracy
        yield "Seed of the reference", str(accuracy.seed)
        yield "Precision of the reference", str(accuracy.precision)
    yield "Seed", str(result.settings.seed)
    versions = [f"bayeslab {__version__}", f"Python {platform.python_version()}"]
    versions += (f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    yield "Versions", ", ".join(versions)


def _quoted_spec(accumulated: Accumulated, inputs: _Inputs, view: View) -> Iterator[Block]:
    """Yield the spec without its folders, its rows and its comments, which may hold both."""
    spec = accumulated.reducer.spec
    document, text = spec.document, spec.document.text
    tree: Any = read_yaml(text, document.name)[0] if text else expanded_record(accumulated.plan())
    if document.is_altered:
        yield Text("Some constants were set anew. The spec below has the values that were used.")
        tree["constants"] = document.fields.constants
    if document.fields.derived:
        # `derive` may have added some.
        tree["derived"] = document.fields.derived
    for key in ("data", "expect"):
        if isinstance(tree.get(key), str):
            # A Windows path is split at slashes of both kinds.
            tree[key] = PureWindowsPath(tree[key]).name
    if accumulated.is_own_data and "data" in tree and (own := inputs.data_pattern):
        tree["data"] = own
    pins = tree.pop("expect") if isinstance(tree.get("expect"), dict) else None
    columns = tree.pop("data") if isinstance(tree.get("data"), dict) else None
    comment = ""
    if columns and view.with_data and accumulated.is_own_data:
        needed = set(map(fold, columns_read(spec).columns))
        tree["data"] = {name: cells for name, cells in columns.items() if fold(name) in needed}
    elif columns:
        comment = "# The data written in the spec is left out.\n"
    quoted = comment + as_yaml(tree)
    lines = sum(1 + len(line) // _CHARACTERS_A_LINE for line in quoted.splitlines())
    yield Code(quoted, folded="The spec", is_printed=lines <= _MOST_PRINTED_LINES)
    if pins:
        yield Code(as_yaml({"expect": pins}), folded="The spec's pins", is_printed=False)


def _file_arguments(result: Check | Diagnosis, inputs: _Inputs) -> Iterator[str]:
    if added := _derived_since(result):
        raise _NoCommandError(f"derive added {listing(added)} in Python")
    script = inputs.script and argument(Path(inputs.script).name)
    if not (accumulated := inputs.accumulated):
        yield _known(script, "the model is in no file")
    else:
        document = accumulated.reducer.spec.document
        yield argument(
            _known(document.path.name if document.path else None, "the spec is in no file")
        )
        if not accumulated.is_own_data:
            yield from ("--data", _known(inputs.data_pattern, "no file or glob has just its rows"))
        for name, value in _set_anew(document).items():
            yield from ("--set", f"{name}={value if isinstance(value, str) else json.dumps(value)}")
        if isinstance(result, Check) and result.has_own_model:
            yield from ("--model", _known(script, "the PyMC model is in no file"))
    if result.is_foreign and result.chains.values:
        names = [argument(path.name) for path in inputs.draws]
        if not names or len(set(names)) < len(names):
            shared = pattern(inputs.draws, inputs.data) if names else None
            names = [_known(shared, "no file or glob has just its draws")]
        yield from ("--draws-from", *names)


def _derived_since(result: Check | Diagnosis) -> list[str]:
    """Return the derived quantities that the file of the model lacks."""
    source = result.fit if isinstance(result, Check) else result
    if source.written:
        names = (quantity.name for quantity in result.quantities if quantity.derived)
        return [name for name in names if name not in source.written.model]
    document = source.spec.document if source.spec else None
    if not (document and document.text):
        return []
    written: Any = read_yaml(document.text, document.name)[0]
    return [key for key in document.fields.derived if key not in (written.get("derived") or ())]


def _known(name: str | None, otherwise: str) -> str:
    if not name:
        raise _NoCommandError(otherwise)
    return name


def _options(result: Check | Diagnosis, inputs: _Inputs, view: View) -> Iterator[str]:
    settings = result.settings
    yield from ("--seed", str(settings.seed))
    for name in _SETTINGS:
        if (chosen := getattr(settings, name)) != getattr(Settings, name):
            yield from (f"--{name.replace('_', '-')}", str(chosen))
    solved = result.fit.reference if isinstance(result, Check) else inputs.accumulated
    if solved and solved.accuracy.precision != DEFAULT_PRECISION:
        yield from ("--precision", str(solved.accuracy.precision))
    if settings.rename:
        yield from ("--rename", *(f"{theirs}={ours}" for theirs, ours in settings.rename.items()))
    if only := settings.only:
        yield from ("--only", *([only] if isinstance(only, str) else only))
    if view.invocation and view.invocation.allow_repeats:
        yield "--allow-repeats"
    if view.interval != View.interval:
        yield from ("--interval", str(view.interval))
    if view.with_data:
        yield "--with-data"
    if view.is_markdown:
        yield from ("--format", "markdown")
    yield from ("-o", "reports")


def _set_anew(document: Document) -> dict[str, object]:
    if not (document.is_altered and document.text):
        return {}
    written: Any = read_yaml(document.text, document.name)[0]
    constants = document.fields.constants.items()
    return {name: value for name, value in constants if value != written["constants"][name]}
