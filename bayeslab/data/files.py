"""What all data files share, and several of them read as one."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bayeslab.data.cells import Batch, CellError
from bayeslab.data.chunk import Request
from bayeslab.data.source import Fingerprint, Source
from bayeslab.errors import BayeslabError, DataError


class FileSource(Source):
    """One file, opened anew for each pass."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        # A Dask worker may have another working directory.
        self.path = path.absolute()

    def fingerprints(self) -> tuple[Fingerprint, ...]:
        with reading(self.name), self.path.open("rb") as file:
            return (Fingerprint(self.path.name, hashlib.file_digest(file, "sha256").hexdigest()),)


class FileSequence(Source):
    """Files read one after another. Each has its own header."""

    def __init__(self, files: Sequence[Source]) -> None:
        self.name = f"{files[0].name} and {len(files) - 1:,} more"
        self._files = tuple(files)

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._files[0].header(expected)

    def batches(self, request: Request) -> Iterator[Batch]:
        for file in self._files:
            yield from file.batches(request)

    def parts(self) -> Sequence[Source]:
        return self._files

    def fingerprints(self) -> tuple[Fingerprint, ...]:
        return tuple(fingerprint for file in self._files for fingerprint in file.fingerprints())


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report the failure of a library that reads a file. Damage makes them raise almost anything."""
    try:
        yield
    except (BayeslabError, ImportError, MemoryError):
        raise
    except (PermissionError, FileNotFoundError) as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error
    except CellError as error:
        raise DataError(f"Cannot read {name}: {error}") from None
    except BaseException as error:
        # A panic in a Rust library is not an `Exception`, and has no importable class.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            f"Cannot read {name}: it is damaged, cut short, or not what its extension says"
            f" ({str(error).strip()})."
        ) from error
