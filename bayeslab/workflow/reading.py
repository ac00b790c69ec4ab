"""A PyMC model read as a spec and its data."""

from __future__ import annotations

from typing import Any

from bayeslab.spec.records import Spec


def spec_of(model: Any) -> tuple[Spec, Any] | None:
    """Return a spec and its data that passed the density check against the model, or None."""
    return None
