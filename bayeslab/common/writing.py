"""Writes files so that a failure leaves the old one whole."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from bayeslab.common.errors import BayeslabError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path, which takes the place of `path` once it is completely written."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise BayeslabError(
                f"cannot write {path}: it is not a regular file. Choose another name."
            )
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
