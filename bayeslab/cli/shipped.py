"""The example models that come with the package."""

import os
from pathlib import Path

from bayeslab.common.errors import BayeslabError, listing
from bayeslab.common.writing import replacing


def examples_folder() -> Path:
    """The wheel holds a copy of the repository's `models`, which a checkout uses in place."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parent / "models"


def copy_examples(folder: str | os.PathLike[str]) -> list[Path]:
    """Copy the examples and their data, and give the specs. No file that differs is replaced."""
    origin = examples_folder()
    files = {
        Path(folder, path.relative_to(origin)): path.read_bytes()
        for path in sorted(origin.rglob("*"))
        if path.is_file()
    }
    present = (path for path in files if path.is_file())
    if changed := [str(path) for path in present if path.read_bytes() != files[path]]:
        raise BayeslabError(
            f"{listing(changed)} would be overwritten, so nothing was copied. "
            "Choose another folder."
        )
    for path, content in files.items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return [path for path in files if path.suffix == ".yaml"]
