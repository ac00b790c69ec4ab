"""Run a command in the project's own environment, `.venv`, which is made on first use.

    python scripts/run.py bayeslab check models/coin.yaml
    python scripts/run.py pytest -n auto

It needs only a Python with pip. If that is older than the project's, uv finds or fetches another.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
INSTALLER = ROOT / ".uv"
PYTHON = "3.12"


def uv(*arguments):
    if not INSTALLER.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", INSTALLER]
        subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", "uv"], check=True)
    # pyenv hides the Pythons that are not selected.
    variables = {**os.environ, "PYENV_VERSION": PYTHON, "VIRTUAL_ENV": str(ENVIRONMENT)}
    program = next(INSTALLER.glob("*/uv.exe" if os.name == "nt" else "bin/uv"))
    subprocess.run([program, "--quiet", *arguments], check=True, cwd=ROOT, env=variables)


def install(*requirements):
    """Install into the environment, unless the same was installed from the same files."""
    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / hashlib.sha256(files + repr(requirements).encode()).hexdigest()
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT.name} ...", file=sys.stderr)
    if not PROGRAMS.exists():
        is_recent = sys.version_info >= tuple(map(int, PYTHON.split(".")))
        uv("venv", "--python", sys.executable if is_recent else PYTHON, ENVIRONMENT)
    # Without bytecode, importing PyMC takes three times as long.
    uv("pip", "install", "--compile-bytecode", "-c", "constraints.txt", "-e", *requirements)
    subprocess.run([PROGRAMS / "python", "-m", "compileall", "-q", ROOT / "bayeslab"], check=True)
    stamp.touch()


def main(command):
    if not command:
        return __doc__
    try:
        if command[0] == "bayeslab":
            install(".")
        else:
            install(".[dask,sklearn]", "--group", "dev")
    except subprocess.CalledProcessError:
        return "The installation failed, for the reason above."
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
