"""What reproduces a page. Files go by their base names, since a page travels."""

import hashlib
import platform
import shlex
from collections.abc import Iterator
from importlib import metadata

from bayeslab import __version__
from bayeslab.report.expanded import expanded_text
from bayeslab.report.pages.blocks import Block, Code, Table, Text, clipped
from bayeslab.result import Result
from bayeslab.settings import Settings
from bayeslab.statistics.record import Statistics

_LIBRARIES = ("pymc", "nutpie", "pytensor", "arviz", "numpy", "scipy", "matplotlib")
_MOST_FILES = 20
_LONGEST_SPEC = 30_000


def provenance(result: Result, interval: float) -> Iterator[Block]:
    posterior = result.posterior
    document, learnt = posterior.plan.spec.document, posterior.learnt
    if document.path:
        yield Code(shlex.join(_command(result, document.path.name, interval)))
    if learnt.sources is None:
        yield Text("Some of the rows came from a saved posterior.")
    if document.is_altered:
        yield Text("Some constants were set anew. The spec below has the values that were used.")
    rows = [(f"SHA-256 of {file.name}", file.sha256) for file in learnt.counted[:_MOST_FILES]]
    if posterior.rows and len(learnt.counted) != 1:
        rows.append(("SHA-256 of the data's statistics", _digest(learnt.statistics)))
    versions = [f"bayeslab {__version__}", f"Python {platform.python_version()}"]
    versions += (f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    rows += [("Seed", str(result.settings.seed)), ("Versions", ", ".join(versions))]
    yield Table(("what", "value"), rows, is_prose=True, code=[1])
    text = (
        document.text
        if document.text and not document.is_altered
        else expanded_text(posterior.plan)
    )
    yield Code(clipped(text, _LONGEST_SPEC), folded="The spec")


def _command(result: Result, spec: str, interval: float) -> Iterator[str]:
    settings, learnt = result.settings, result.posterior.learnt
    yield from ("bayeslab", "report", spec, "--seed", str(settings.seed))
    if not learnt.is_own_data:
        yield from ("--data", learnt.counted[0].name if len(learnt.counted) == 1 else "DATA")
    for name in ("sampler", "parametrisation", "error_rate"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            yield from (f"--{name.replace('_', '-')}", str(value))
    if interval != 0.95:
        yield from ("--interval", str(interval))
    if result.is_foreign:
        yield from ("--draws-from", "DRAWS")
    if settings.rename:
        yield from ("--rename", *(f"{theirs}={ours}" for theirs, ours in settings.rename.items()))
    if only := settings.only:
        yield from ("--only", *([only] if isinstance(only, str) else only))


def _digest(statistics: Statistics) -> str:
    """For rows that came from no one file."""
    digest = hashlib.sha256(ascii(statistics.labels).encode())
    for table in statistics.tables.values():
        moments = vars(table.moments).values() if table.moments else ()
        maxima = () if table.maximum is None else (table.maximum,)
        for columns in (
            table.codes.values(),
            table.numbers.values(),
            table.sums.values(),
            moments,
            maxima,
        ):
            for column in columns:
                digest.update(column.tobytes())
    return digest.hexdigest()
