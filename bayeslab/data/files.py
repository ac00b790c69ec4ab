"""What all data files share, and several of them read as one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bayeslab.common.errors import BayeslabError, DataError
from bayeslab.data.cells import Batch
from bayeslab.data.chunk import Request
from bayeslab.data.source import Source


class FileSource(Source):
    """One file, opened anew for each pass."""

    def __init__(self, path: Path) -> None:
        self.name, self.file_name = str(path), path.name
        # A Dask worker may have another working directory.
        self.path = path.absolute()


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

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        return self._files[0].orders(request)

    def parts(self) -> Sequence[Source]:
        return self._files


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report the failure of a library that reads a file. Damage makes one raise anything."""
    try:
        yield
    except (BayeslabError, ImportError, MemoryError):
        raise
    except (PermissionError, FileNotFoundError) as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error
    except BaseException as error:
        # A panic in a Rust library is not an `Exception`, and has no importable class.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            f"Cannot read {name}: {str(error).strip().rstrip('.')}. Is it damaged, cut short,"
            " or not what its extension says?"
        ) from error
