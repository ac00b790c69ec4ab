"""A text file, compressed or not, as blocks of whole lines."""

import codecs
import importlib
import itertools
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from bayeslab.data.cells import CellError, quoted
from bayeslab.data.files import reading
from bayeslab.errors import DataError, LimitError

BLOCK_BYTES = 4 << 20
LONGEST_LINE = 16 << 20

_STANDARD_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_PADDING = b" \r\n"
# Western words have an accent here and there; other alphabets have nothing else.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")


def decode(raw: bytes) -> str:
    """Text in UTF-8, or else in the Windows-1252 that Excel saves."""
    try:
        return raw.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        if _NOT_WESTERN.search(raw):
            raise CellError(
                f"{quoted(raw.decode(errors='replace'))} is not text in UTF-8, UTF-16 or"
                " Windows-1252. Save the file as CSV in UTF-8."
            ) from None
        return raw.decode("cp1252")


def line_blocks(path: Path, name: str) -> Generator[bytes]:
    """The file in blocks that end where a line does, without the blank lines at its end."""
    with reading(name), ExitStack() as stack:
        pending = b""
        for piece in _pieces(_open(path, name, stack)):
            # The last line with content waits, since only blank lines may follow it.
            end = len(pending.rstrip(_PADDING))
            cut = pending.rfind(b"\n", 0, end) + 1
            cut = max(cut, pending.rfind(b"\r", cut, end) + 1)
            if cut:
                yield pending[:cut]
            elif len(pending) > LONGEST_LINE:
                raise LimitError(f"{name} has a line of more than {LONGEST_LINE >> 20} MB.")
            pending = pending[cut:] + piece
        if pending := pending.rstrip(_PADDING):
            yield pending + b"\n"


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    first = file.read(BLOCK_BYTES)
    pieces = itertools.chain([first], iter(lambda: file.read(BLOCK_BYTES), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return map(str.encode, codecs.iterdecode(pieces, "utf-16"))
    return pieces


def _open(path: Path, name: str, stack: ExitStack) -> Any:
    suffix = path.suffix.lower()
    file = stack.enter_context(path.open("rb"))
    if suffix in _STANDARD_CODECS:
        return stack.enter_context(importlib.import_module(_STANDARD_CODECS[suffix]).open(file))
    if suffix == ".zst":
        import pyarrow as pa

        return stack.enter_context(pa.CompressedInputStream(file, "zstd"))
    if suffix == ".zip":
        import zipfile

        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [m for m in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", m)]
        if len(members) != 1:
            raise DataError(
                f"{name} holds {len(members)} files, where one was expected. Unpack it, and give"
                " a file or a glob."
            )
        return stack.enter_context(archive.open(members[0]))
    return file
