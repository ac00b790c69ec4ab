"""`bayeslab report`: a check, written as a page a spec and an index."""

import functools
import itertools
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from bayeslab.cli.commands import checked, status_of
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.common.errors import printable
from bayeslab.report import records
from bayeslab.report.pages.blocks import Invocation, View
from bayeslab.report.pages.writing import (
    listing_of,
    mark_failed,
    require_renewable,
    write_index,
    write_report,
)
from bayeslab.report.pages.written import Written

_INDEX = "index"
_SUFFIXES = {"html": ".html", "markdown": ".md"}


def report(options: Namespace) -> Status:
    index = Path(options.output, _INDEX + _SUFFIXES[options.format])
    specs, overwrite = page_paths(options.specs, index), options.overwrite
    require_renewable(index, "index", overwrite=overwrite)
    for page in specs:
        require_renewable(page, "report", overwrite=overwrite)
    invocation = Invocation(index.name, options.model, options.allow_repeats)
    view = View(options.interval, options.with_data, invocation)

    def report_one(spec: Path, page: Path) -> Status:
        try:
            result = checked(str(spec), options)
            write_report(result, page, view, overwrite=overwrite)
        except Exception:
            mark_failed(page, overwrite=overwrite)
            raise
        if options.json:
            print_json(records.result_record(result, options.interval) | {"report": str(page)})
        elif listing := listing_of(page):
            words = " ".join([listing.sentence, *(f"{each}." for each in listing.warnings)])
            print(printable(f"{page}: {listing.verdict.upper()}. {words}"), flush=True)
        return status_of(result)

    tried: dict[Path, Path] = {}
    statuses = []
    try:
        for page, spec in specs.items():
            tried[page] = spec
            statuses.append(reporting(functools.partial(report_one, spec, page)))
    finally:
        # A mistyped command leaves the folder as it was.
        if any(page.exists() or (index.exists() and spec.exists()) for page, spec in tried.items()):
            write_index(index, tried, overwrite=overwrite)
    return gravest(statuses)


def page_paths(specs: Sequence[str], index: Path) -> dict[Path, Path]:
    """Return each spec by the path of its page: the one it had, or one named for its stem.

    The stem gets a number if another spec's page has it, in any letter case.
    """
    pages = filter(None, map(Written.read, sorted(index.parent.glob(f"*{index.suffix}"))))
    earlier = {page.path.stem.casefold(): page for page in pages if page.kind == "report"}
    natural, taken = {Path(spec).stem.casefold() for spec in specs}, {_INDEX}

    def name_of(spec: Path) -> str:
        own = {name: page for name, page in earlier.items() if page.is_of(spec)}
        numbered = (f"{spec.stem}-{number}" for number in range(2, len(earlier) + len(specs) + 3))
        names = itertools.chain([spec.stem], (n for n in numbered if n.casefold() not in natural))
        free = [name for name in names if name.casefold() not in taken]
        kept = (own[n].path.stem for n in map(str.casefold, free) if n in own and own[n].spec_key)
        unused = (n for n in free if n.casefold() in own or n.casefold() not in earlier)
        return next(itertools.chain(kept, unused))

    paths = {}
    for spec in map(Path, specs):
        name = name_of(spec)
        taken.add(name.casefold())
        paths[index.with_name(name + index.suffix)] = spec
    return paths
