"""Writes files so that nothing is lost: not by replacing one, and not by failing midway."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from bayeslab.common.errors import BayeslabError, DataError

type Loss = Callable[[Path], str | None]
"""Returns what replacing this existing file would lose, such as "its 7 rows", or None."""


def require_no_loss(path: str | os.PathLike[str], loss: Loss | None, *, overwrite: bool) -> None:
    """Refuse to replace `path` if something would be lost, unless told to `overwrite`."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise BayeslabError(f"cannot write {path}: it is not a regular file. Choose another name.")
    if overwrite or loss is None or not target.is_file() or not target.stat().st_size:
        return
    if lost := loss(target):
        raise DataError(
            f"writing {path} would lose {lost}. Choose another name, or give --overwrite"
            " (overwrite=True in Python)."
        )


@contextlib.contextmanager
def replacing(
    path: str | os.PathLike[str], loss: Loss | None = None, *, overwrite: bool = False
) -> Iterator[Path]:
    """Give a temporary path, which takes the place of `path` once it is completely written."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        require_no_loss(path, loss, overwrite=overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        if target.exists():
            # Before any content, which may be private.
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise BayeslabError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
