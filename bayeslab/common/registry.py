"""Finds the families in a folder, so that adding one edits no list."""

import importlib
import pkgutil


def subclasses_in[T](package: str, base: type[T]) -> list[type[T]]:
    """The subclasses of `base` that the modules of a package define, and that name a prior."""
    found = []
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        members = vars(importlib.import_module(module.name)).values()
        classes = (
            each for each in members if isinstance(each, type) and each.__module__ == module.name
        )
        found += [each for each in classes if issubclass(each, base) and "prior" in vars(each)]
    return found
