"""The example models that come with the package."""

import os
from pathlib import Path

from bayeslab.common.writing import replacing, require_no_loss


def examples_folder() -> Path:
    """The wheel holds a copy of the repository's `models`, which a checkout uses in place."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parent / "models"


def copy_examples(folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Copy the examples and their data, and give the specs. All are copied, or none."""
    origin = examples_folder()
    files = {
        Path(folder, path.relative_to(origin)): path.read_bytes()
        for path in sorted(origin.rglob("*"))
        if path.is_file()
    }

    def loss(path: Path) -> str | None:
        return None if path.read_bytes() == files[path] else "what differs from the shipped file"

    for path in files:
        require_no_loss(path, loss, overwrite=overwrite)
    for path, content in files.items():
        with replacing(path, loss, overwrite=overwrite) as temporary:
            temporary.write_bytes(content)
    return [path for path in files if path.suffix == ".yaml"]
