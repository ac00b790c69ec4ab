"""Matching the spec's column names to a source's."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bayeslab.common.errors import DataError, listing, nearest
from bayeslab.data.cells import clean
from bayeslab.data.chunk import Request

# What pandas, readr, Arrow and Dask call an index that was saved without a name.
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__|__null_dask_index__")


def is_named(heading: str) -> bool:
    return _UNNAMED.fullmatch(heading) is None


def fold(name: str) -> str:
    """A name without what does not tell columns apart: letter case and the width of spaces."""
    return " ".join(clean(name).casefold().split())


def find_columns(source: str, header: tuple[str, ...], request: Request) -> dict[str, int]:
    """The position in `header` of each requested column that is there."""
    positions = {}
    for name, found in _candidates(header, request.columns).items():
        if len(found) == 1:
            positions[name] = found[0]
        elif found:
            numbers = listing(str(position + 1) for position in found)
            raise DataError(
                f"{source} has {len(found)} columns named '{name}' (columns {numbers})."
                " Rename or remove all but one."
            )
        elif not request.optional:
            raise _absent(source, header, name, request.origins.get(name))
    return positions


@lru_cache(maxsize=32)
def _candidates(header: tuple[str, ...], names: tuple[str, ...]) -> dict[str, list[int]]:
    by_folded: dict[str, list[int]] = {}
    for position, heading in enumerate(header):
        by_folded.setdefault(fold(heading), []).append(position)
    alike = {name: by_folded.get(fold(name), []) for name in names}
    return {
        name: [position for position in found if header[position] == name] or found
        for name, found in alike.items()
    }


def _absent(source: str, header: Sequence[str], name: str, origin: str | None) -> DataError:
    names = list(filter(is_named, header))
    wanted_by = f" (named at {origin})" if origin else ""
    if match := nearest(name, names):
        hint = f"Did you mean '{match}'?"
    else:
        hint = f"Its columns are: {listing(names)}." if names else "It has no named columns."
    return DataError(f"{source} has no column '{name}'{wanted_by}. {hint}")
