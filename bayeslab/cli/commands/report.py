"""`bayeslab report`: a check, written as a page a spec and an index."""

import functools
import itertools
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from bayeslab.cli.common import checked, status_of
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.common.errors import printable
from bayeslab.report import records
from bayeslab.report.pages import Listing, write_index

_INDEX = "index"
_SUFFIXES = {"html": ".html", "markdown": ".md"}


def run(options: Namespace) -> Status:
    folder, suffix = Path(options.output), _SUFFIXES[options.format]
    names = page_names(options.specs)
    failure = "This spec has no page. Run bayeslab report on it to see why."
    listings = {
        name: Listing(Path(spec).name, "failed", failure)
        for name, spec in zip(names, options.specs, strict=True)
    }

    def report_one(spec: str, name: str) -> Status:
        result = checked(spec, options)
        page = result.report(folder / f"{name}{suffix}", interval=options.interval)
        listings[name] = listing = Listing.of(result, page)
        if options.json:
            print_json(records.result_record(result, options.interval) | {"report": str(page)})
        else:
            print(printable(f"{page}: {listing.verdict.upper()}. {listing.sentence}"), flush=True)
        return status_of(result)

    statuses = [
        reporting(functools.partial(report_one, spec, name))
        for spec, name in zip(options.specs, names, strict=True)
    ]
    # A mistyped command leaves an earlier index as it was.
    if any(listing.link for listing in listings.values()):
        write_index(list(listings.values()), folder / f"{_INDEX}{suffix}")
    return gravest(statuses)


def page_names(specs: Sequence[str]) -> list[str]:
    """Each spec's stem, with a number if that is taken, in any letter case."""
    stems = [Path(spec).stem for spec in specs]
    natural, taken, names = {stem.casefold() for stem in stems}, {_INDEX}, []
    for stem in stems:
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        options = itertools.chain([stem], (n for n in numbered if n.casefold() not in natural))
        names.append(next(name for name in options if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names
