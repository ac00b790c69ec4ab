"""Runs the examples in every module's docstrings."""

import doctest
import importlib
from pathlib import Path

import pytest

import bayeslab as bl

PACKAGE = Path(bl.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.fixture(scope="module")
def names():
    """What the package's own example defines, and all the others take as given."""
    namespace = {}
    exec(doctest.script_from_examples(bl.__doc__), namespace)
    return {name: namespace[name] for name in ("model", "posterior", "result")}


@pytest.mark.parametrize("module", MODULES)
def test_the_examples(module, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(module), extraglobs=names)
    assert tried
    assert not failed
