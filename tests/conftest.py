import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from bayeslab.cli import main

pytest_plugins = ["pytester"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def models():
    return Path(__file__).parents[1] / "models"


@pytest.fixture
def penguins(models):
    return pd.read_csv(models / "data" / "penguins.csv")


@pytest.fixture
def messages(models):
    return pd.read_csv(models / "data" / "messages.csv")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes dedented text to a scratch file, and gives its path."""

    def run(text, name="spec.yaml"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return run
