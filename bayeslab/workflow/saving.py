"""Saves a posterior without losing what its file held, and without rows unless they are allowed."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bayeslab.common.errors import BayeslabError, DataError, listing
from bayeslab.common.writing import replacing
from bayeslab.model.statistics import lineage
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.spec.schema import Fields
from bayeslab.workflow import storage
from bayeslab.workflow.storage import Saved


def require_allowed(saved: Saved, path: str | os.PathLike[str], *, with_data: bool) -> None:
    """Refuse statistics that list rows of the data, unless `with_data`."""
    tables = [saved.statistics.tables[form.key] for form in Reducer(saved.spec).parts]
    columns = dict.fromkeys(name for table in tables if table.size for name in table.numbers)
    if columns and not with_data:
        raise DataError(
            f"{path} was not written: this model has no summary of {listing(columns)}, so the file"
            " would list the values in each row. To allow that, give --with-data (with_data=True"
            " in Python)."
        )


def save(saved: Saved, path: str | os.PathLike[str], *, overwrite: bool, with_data: bool) -> None:
    require_allowed(saved, path, with_data=with_data)
    try:
        content = storage.encode(saved)
    except UnicodeEncodeError as error:
        raise DataError(
            f"cannot write {path}: {error.object!a} is not valid text. Mend it."
        ) from None
    loss = functools.partial(_loss, saved)
    with locked(path), replacing(path, loss, overwrite=overwrite) as temporary:
        temporary.write_bytes(content)


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make other processes wait to save at `path`. The holder may take the lock again."""
    from filelock import FileLock

    target = Path(path).resolve()
    lock = FileLock(target.parent / f".{target.name}.lock", is_singleton=True)
    try:
        lock.acquire()
    except OSError as error:
        raise BayeslabError(f"cannot write {path}: {error.strerror or error}.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Safe while it is held: a process that then locks the removed file tries again.
            with contextlib.suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def _loss(new: Saved, path: Path) -> str | None:
    """Return what the file holds and `new` does not, if anything."""
    if not storage.begins_as_posterior(path):
        return "a file that is not a saved posterior"
    try:
        old = storage.load(path)
    except BayeslabError:
        return "a saved posterior that is damaged, or of a newer version"
    if not (old.statistics.rows or old.counted):
        return None
    has_data = {file.sha256 for file in old.counted} <= {file.sha256 for file in new.counted}
    has_data &= _share_summaries(old, new)
    ancestors = (*new.statistics.ancestors, *new.statistics.saved_ancestors)
    if has_data and lineage.digest(old.spec, old.statistics) in ancestors:
        return None
    rows = f"{old.statistics.rows:,.10g} row{'s' * (old.statistics.rows != 1)}"
    if _model(old) != _model(new):
        return f"the posterior of another model, '{old.spec.document.title}', on {rows}"
    if has_data and lineage.are_same(old.spec, old.statistics, new.spec, new.statistics):
        return None
    return f"its posterior of {rows}, which this one did not grow from (--resume adds to it)"


def _share_summaries(old: Saved, new: Saved) -> bool:
    """Whether the summaries agree. Standardised, other rows may have the very same statistics."""
    before, now = old.spec.survey.summaries, new.spec.survey.summaries
    return all(math.isclose(before[text], now[text], abs_tol=1e-12) for text in before.keys() & now)


def _model(saved: Saved) -> Fields:
    """Return the keys of the spec that bear on the posterior, given the rows."""
    fields = saved.spec.document.fields
    return msgspec.structs.replace(
        fields, title="", description="", labels={}, derived={}, data=None, expect=None
    )
