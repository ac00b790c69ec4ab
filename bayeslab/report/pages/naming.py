"""How a page names the files behind it: without their folders, since a page travels."""

import contextlib
import fnmatch
import glob
import hashlib
from collections.abc import Collection, Iterator, Sequence
from os.path import commonprefix
from pathlib import Path

_MOST_HASHED = 20


def argument(name: str) -> str:
    """Return a file's name in a form that is taken for neither an option nor a home folder."""
    return f"./{name}" if name.startswith(("-", "~")) else name


def pattern(paths: Sequence[Path], others: Collection[Path] = ()) -> str | None:
    """Return a name or glob that matches these files, and none of `others` or of their neighbours.

    Files of several folders, or of a folder such as `site=a`, are matched at any depth.

    >>> pattern([Path("a/jan.csv"), Path("a/feb.csv")], [Path("b/draws.csv")])
    '[fj][ae][bn].csv'
    """
    names, folders = {path.name for path in paths}, {path.parent for path in paths}
    is_nested = len(folders) > 1 or any("=" in folder.name for folder in folders)
    if len(paths) == 1 and not is_nested:
        return None if paths[0].name in {path.name for path in others} else argument(paths[0].name)
    near = {path for folder in folders for path in folder.glob("[!.]*")}.difference(paths)
    strangers = [path.name for path in (*near, *others)]
    found = next((each for each in _globs(names) if not fnmatch.filter(strangers, each)), None)
    return found and argument("**/" * is_nested + found)


def _globs(names: Collection[str]) -> Iterator[str]:
    """Yield a loose glob that matches all the names, and then a strict one."""
    # These are names, not paths.
    start = commonprefix([*names])  # noqa: RUF071
    end = commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    middles = [name[len(start) : len(name) - len(end)] for name in names]
    places = ("".join(sorted(set(letters))) for letters in zip(*middles, strict=False))
    strict = "".join(f"[{letters}]" if letters.isalnum() else "?" for letters in places)
    for middle in ("*" * any(middles), strict + "*" * (len(set(map(len, middles))) > 1)):
        yield glob.escape(start) + middle + glob.escape(end)


def hashes(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield a heading and the SHA-256 of each of the first files, as it is now.

    That of a folder, such as a zarr store, is of its files joined in the order of their paths.
    """
    for path in paths[:_MOST_HASHED]:
        digest = hashlib.sha256()
        with contextlib.suppress(OSError):
            for part in sorted(filter(Path.is_file, path.rglob("*"))) or [path]:
                with part.open("rb") as file:
                    hashlib.file_digest(file, lambda: digest)  # noqa: B023 (called at once)
            yield f"SHA-256 of {path.name}", digest.hexdigest()
    if rest := paths[_MOST_HASHED:]:
        yield "Further files", f"{len(rest):,}"
