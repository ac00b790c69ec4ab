"""Collects each spec as a test of its pins and of its verdict, under `pytest --bayeslab`.

Without the flag it registers nothing, and it imports no more of bayeslab until a test runs.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_SPEC_KEY = re.compile(
    rb"""^(\xef\xbb\xbf)?[\s{]?["']?(observed|parameters|naive_bayes|network)["']?\s*:""",
    re.MULTILINE,
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--bayeslab", action="store_true", help="collect bayeslab specs (*.yaml) as tests"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("bayeslab"):
        config.pluginmanager.register(_Collector())


class _Collector:
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> pytest.Collector | None:
        # Other YAML files live beside specs: pins, CI settings.
        if file_path.suffix in (".yaml", ".yml") and _SPEC_KEY.search(file_path.read_bytes()):
            return SpecFile.from_parent(parent, path=file_path)
        return None


class SpecFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield SpecItem.from_parent(self, name="check")


class SpecItem(pytest.Item):
    def runtest(self) -> None:
        from bayeslab.model import load
        from bayeslab.testing import assert_agrees

        assert_agrees(load(self.path))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from bayeslab.common.errors import BayeslabError

        if isinstance(excinfo.value, AssertionError | BayeslabError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"bayeslab check {self.path.name}"
