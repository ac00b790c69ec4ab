"""The commands that give what comes with the package: the example models and the schema."""

import json
import os
from argparse import Namespace
from pathlib import Path

from bayeslab.cli.status import Status
from bayeslab.common.errors import printable
from bayeslab.common.examples import examples_folder
from bayeslab.common.writing import replacing, require_no_loss


def copy_examples(folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Copy all the examples and their data, or none. Return the paths of the specs."""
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


def examples(options: Namespace) -> Status:
    specs = copy_examples(options.folder, overwrite=options.overwrite)
    names = ", ".join(spec.name for spec in specs)
    print(printable(f"Copied {len(specs)} models to {options.folder}: {names}."))
    return Status.DONE


def schema(_: Namespace) -> Status:
    from bayeslab.spec.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))
    return Status.DONE
