"""Bambi samples the intercept of centred predictors, and reports that of the uncentred ones."""

import sys
from typing import Any

import numpy as np
import xarray as xr
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorConstant

from bayeslab.common.errors import BayeslabError, DataError


def is_bambi_model(candidate: object) -> bool:
    return "bambi" in sys.modules and isinstance(candidate, sys.modules["bambi"].Model)


def built_model(bambi_model: Any) -> Any:
    """Return the `pm.Model` of a Bambi model."""
    if not bambi_model.built:
        raise BayeslabError("the Bambi model has no PyMC model yet. Call its build() or fit().")
    return bambi_model.backend.model


def as_sampled(draws: Any, model: Any, bambi_model: Any) -> Any:
    """Return Bambi's draws as those of its PyMC model, and any other draws as they are."""
    posterior = getattr(draws, "posterior", draws)
    if not isinstance(posterior, xr.DataTree | xr.Dataset):
        if bambi_model is not None and _centres_predictors(model):
            raise DataError(
                "Bambi shifts the intercept after sampling, and a table or arrays do not say "
                "whether that was done. Give the result of Bambi's fit, or its netCDF file. For "
                "draws with the intercept of the centred predictors, check its `backend.model`."
            )
        return draws
    if posterior.attrs.get("modeling_interface") != "bambi":
        return draws
    if bambi_model is None:
        if _centres_predictors(model):
            raise DataError(
                "Bambi has shifted the intercept in these draws, so they are not those of its "
                "PyMC model. Give the Bambi model itself, in place of its `backend.model`."
            )
        return draws
    if posterior is draws:
        variables = xr.Dataset(dict(draws.data_vars), attrs=draws.attrs)
        draws = xr.DataTree.from_dict({"posterior": variables.unstack()})
    # Private, but it is how Bambi itself hands its draws back to PyMC.
    return bambi_model._re_center_intercept(draws)


def _centres_predictors(model: Any) -> bool:
    has_intercept = any(rv.name.endswith("Intercept") for rv in model.free_RVs)
    arrays = (v.data for v in ancestors(model.observed_RVs) if isinstance(v, TensorConstant))
    return has_intercept and any(map(_is_centred, arrays))


def _is_centred(array: Any) -> bool:
    return array.ndim == 2 and bool(np.all(np.abs(array.mean(0)) < 1e-9 * array.std(0)))
