"""Collects each spec as a test of its pins and of its verdict, under `pytest --bayeslab`.

Without the flag it registers nothing, and it imports no more of bayeslab until a test runs.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_DISTRIBUTION = re.compile(r"\s*[A-Z]\w*\s*\(")
_SPEC_LINE = re.compile(rb"^\W*(observed|naive_bayes|parents)\W*:|: *[A-Z]\w*\(", re.MULTILINE)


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
        if file_path.suffix in (".yaml", ".yml") and _is_spec(file_path.read_bytes()):
            return SpecFile.from_parent(parent, path=file_path)
        return None


def _is_spec(content: bytes) -> bool:
    """Return whether some YAML is meant as a spec. Other tools have `parameters` and `network`."""
    import yaml

    def entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        return {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}

    try:
        top = entries(next(yaml.compose_all(content, yaml.BaseLoader), None))
    except (yaml.YAMLError, RecursionError):
        # A spec with a slip in its syntax must fail, and not be passed over.
        return bool(_SPEC_LINE.search(content))
    priors = (n for n in entries(top.get("parameters")).values() if isinstance(n, yaml.ScalarNode))
    return bool(
        top.keys() & {"observed", "naive_bayes"}
        or "parents" in entries(top.get("network"))
        or any(_DISTRIBUTION.match(prior.value) for prior in priors)
        or (top.keys() & {"parameters", "network"} and top.keys() & {"derived", "expect"})
    )


class SpecFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield SpecItem.from_parent(self, name="check")


class SpecItem(pytest.Item):
    def runtest(self) -> None:
        from bayeslab.api.model import load
        from bayeslab.testing import assert_agrees

        assert_agrees(load(self.path))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from bayeslab.common.errors import BayeslabError

        if isinstance(excinfo.value, AssertionError | BayeslabError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"bayeslab check {self.path.name}"
