"""Bambi samples the intercept of centred predictors, and reports that of the uncentred ones."""

import sys
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorConstant

from bayeslab.common.errors import BayeslabError


def is_bambi_model(candidate: object) -> bool:
    return "bambi" in sys.modules and isinstance(candidate, sys.modules["bambi"].Model)


def built_model(bambi_model: Any) -> Any:
    """Return the `pm.Model` of a Bambi model."""
    if not bambi_model.built:
        raise BayeslabError("the Bambi model has no PyMC model yet. Call its build() or fit().")
    return bambi_model.backend.model


def as_sampled(draws: Any, model: Any, bambi_model: Any) -> Any:
    """Return Bambi's draws as those of its PyMC model, and any other draws as they are."""
    attributes = getattr(getattr(draws, "posterior", None), "attrs", {})
    if attributes.get("modeling_interface") != "bambi":
        return draws
    if bambi_model is not None:
        # Private, but it is how Bambi itself hands its draws back to PyMC.
        return bambi_model._re_center_intercept(draws)
    has_intercept = any(rv.name.endswith("Intercept") for rv in model.free_RVs)
    arrays = (v.data for v in ancestors(model.observed_RVs) if isinstance(v, TensorConstant))
    if has_intercept and any(map(_is_centred, arrays)):
        raise BayeslabError(
            "Bambi has shifted the intercept in these draws, so they are not those of its PyMC "
            "model. Give the Bambi model itself: bl.check(bambi_model, draws)."
        )
    return draws


def _is_centred(array: Any) -> bool:
    return array.ndim == 2 and bool(np.all(np.abs(array.mean(0)) < 1e-9 * array.std(0)))
