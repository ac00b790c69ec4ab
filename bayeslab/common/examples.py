"""Where the example models are."""

from pathlib import Path


def examples_folder() -> Path:
    """Return the wheel's copy of `models`, or in a checkout the folder itself."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parent / "models"
