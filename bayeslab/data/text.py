"""A text file, compressed or not, as blocks of whole lines."""

import codecs
import importlib
import io
import itertools
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bayeslab.common import limits
from bayeslab.common.errors import DataError
from bayeslab.data.files import reading

DEFAULT_ENCODING = "cp1252"

_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_STANDARD_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_SMALL_BLOCK_BYTES = 1 << 16
_PADDING = b" \r\n\x1a"


def is_known_encoding(name: str) -> bool:
    import chardet

    try:
        chardet.detect(b"a", include_encodings=[name], no_match_encoding=name)
    except ValueError:
        return False
    return True


@dataclass
class Decoder:
    """Turns one file into UTF-8."""

    code_page: str | None
    """The encoding of a file that is not Unicode, if the spec names one."""
    used_default: bool = False

    def in_utf8(self, pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
        """Yield the pieces in UTF-8, from the encoding of the first that is not plain ASCII."""
        for piece in pieces:
            if piece.isascii():
                yield piece
                continue
            import chardet

            other = self.code_page or DEFAULT_ENCODING
            found = chardet.detect(
                piece,
                include_encodings=(*_UNICODE, other),
                no_match_encoding=other,
                max_bytes=len(piece),
            )["encoding"]
            if found is None:
                raise not_text(name, self.code_page)
            self.used_default = not self.code_page and codecs.lookup(found).name == other
            try:
                for text in codecs.iterdecode(itertools.chain([piece], pieces), found):
                    yield text.encode()
            except UnicodeError:
                raise not_text(name, self.code_page) from None


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines of a file, without their ends. `encoding` is for one that is not Unicode."""
    for block in line_blocks(path, str(path), _SMALL_BLOCK_BYTES, Decoder(encoding)):
        yield from map(bytes.decode, block.splitlines())


def line_blocks(path: Path, name: str, size: int, decoder: Decoder) -> Generator[bytes]:
    """The file in UTF-8, as blocks of about `size` that end where a line does.

    The blank lines at its end are left out.
    """
    with reading(name), ExitStack() as stack:
        file = stack.enter_context(_open(path, name, stack))
        pending = b""
        pieces = iter(lambda: file.read(size) + file.readline(size), b"")
        for piece in decoder.in_utf8(pieces, name):
            # The last line with content waits, since only blank lines may follow it.
            end = len(pending.rstrip(_PADDING))
            cut = pending.rfind(b"\n", 0, end) + 1
            cut = max(cut, pending.rfind(b"\r", cut, end) + 1)
            if cut:
                yield pending[:cut]
            what = f"{name} has a line of {{}} bytes or more"
            limits.require_at_most(limits.LINE_BYTES, len(pending) - cut, what, "Is it a table?")
            pending = pending[cut:] + piece
        if pending := pending.rstrip(_PADDING):
            yield pending + b"\n"


def not_text(name: str, code_page: str | None = None) -> DataError:
    return DataError(
        f"{name} is not text in one encoding throughout: UTF-8, {code_page or 'Windows-1252'}, or"
        " UTF-16 with a byte-order mark. Name its code page under `encoding` in the spec, or save"
        " it as CSV in UTF-8, or as .xlsx or .parquet."
    )


def _open(path: Path, name: str, stack: ExitStack) -> IO[bytes]:
    suffix = path.suffix.lower()
    file = stack.enter_context(path.open("rb"))
    if suffix in _STANDARD_CODECS:
        unpacked: IO[bytes] = importlib.import_module(_STANDARD_CODECS[suffix]).open(file)
        return unpacked
    if suffix == ".zst":
        import pyarrow as pa

        return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
    if suffix == ".zip":
        import zipfile

        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [m for m in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", m)]
        if len(members) != 1:
            raise DataError(
                f"{name} holds {len(members)} files, where one was expected. Unpack it, and give"
                " a file or a glob."
            )
        return archive.open(members[0])
    return file
