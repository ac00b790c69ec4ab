"""Keeps a library from importing a module that it seldom uses."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType


class _Deferred(ModuleType):
    def __getattr__(self, attribute: str) -> object:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), attribute)


@contextlib.contextmanager
def deferring(name: str) -> Iterator[None]:
    """Within, `import name` gives a stand-in, which imports the module when it is first used."""
    stand_in = sys.modules.setdefault(name, _Deferred(name))
    try:
        yield
    finally:
        if isinstance(stand_in, _Deferred) and sys.modules.get(name) is stand_in:
            del sys.modules[name]
