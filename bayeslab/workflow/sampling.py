"""Draws of a reference posterior as ArviZ holds them, with the groups that its checks need."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayeslab.agreement import Draws, to_datatree
from bayeslab.backend.environment import isolated
from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import BayeslabError, listing
from bayeslab.model.log_density import prior_terms
from bayeslab.model.pointwise import is_observed, log_likelihoods
from bayeslab.workflow.evaluation.leave_one_out import fitted_rows
from bayeslab.workflow.results import Fit
from bayeslab.workflow.sensitivity import top_level_priors

if TYPE_CHECKING:
    from bayeslab.backend.written import WrittenModel


def sample(
    fit: Fit,
    shape: tuple[int, int],
    seed: int | None,
    *,
    log_likelihood: bool = False,
    log_prior: bool = False,
) -> xr.DataTree:
    """Return independent draws of this shape, (chains, draws)."""
    if min(shape) < 1:
        raise BayeslabError("ask for 1 or more draws and chains.")
    size = shape[0] * shape[1]
    if log_likelihood:
        limits.require_at_most(
            limits.LOG_LIKELIHOODS,
            size * _observations(fit),
            "the log likelihood would have {} values, one for each observation and draw",
            "Ask for fewer draws.",
        )
    values = fit.reference.sample(size, np.random.default_rng(seed), fit.names)
    shaped = {name: value.reshape(*shape, *value.shape[1:]) for name, value in values.items()}
    tree = to_datatree(Draws(shaped), fit.reference.quantities)
    if log_likelihood:
        terms = _of_pymc(fit.written, tree) if fit.written else _of_spec(fit, values, size)
        tree["log_likelihood"] = _group(terms, shape)
    if log_prior:
        tree["log_prior"] = _group(_log_priors(fit, values), shape)
    return tree


def _observations(fit: Fit) -> float:
    if not fit.written:
        rows = fitted_rows(fit)[0].size if fit.spec.document.fields.weight else fit.rows
        return rows * len(fit.spec.observations)
    from bayeslab.backend.pointwise import observed_size

    return observed_size(fit.written)


def _of_spec(fit: Fit, values: Values, size: int) -> dict[str, xr.DataArray]:
    """Return each observation's terms, by the place of their rows among all that were fitted."""
    rows, counts = fitted_rows(fit)
    # A count stands for that many rows, and a weight is a power of one row's likelihood.
    is_weighted = bool(fit.spec.document.fields.weight)
    repeats, powers = (counts > 0, counts) if is_weighted else (counts, np.ones(rows.size))
    every, found = np.repeat(np.arange(rows.size), repeats.astype(np.intp)), {}
    for observation in fit.spec.observations:
        places = np.flatnonzero(is_observed(observation, rows)[every])
        terms = log_likelihoods(fit.plan, observation, rows.take(every[places]), values, size)
        terms *= powers[every[places]]
        # xarray takes a slash for a path.
        name = observation.key.replace("/", "_per_")
        found[name] = _labelled(name, terms).assign_coords({f"{name}_dim_0": places})
    return found


def _of_pymc(written: "WrittenModel", tree: xr.DataTree) -> dict[str, xr.DataArray]:
    from bayeslab.backend import pointwise

    model = written.model
    if potentials := [each.name for each in model.potentials]:
        warnings.warn(
            f"the log likelihood leaves out the potentials ({listing(potentials)}), and so any "
            "rows that they hold.",
            stacklevel=4,
        )
    drawn = {rv.name: tree["posterior"][rv.name].to_numpy() for rv in model.free_RVs}
    with isolated():
        terms = pointwise.log_likelihoods(written, {k: np.concatenate(v) for k, v in drawn.items()})
    return {name: _labelled(name, each) for name, each in terms.items()}


def _log_priors(fit: Fit, values: Values) -> dict[str, xr.DataArray]:
    if not (priors := top_level_priors(fit.plan)):
        raise BayeslabError(f"{fit.title} has only flat priors at its top level, so no log prior.")
    with np.errstate(all="ignore"):
        terms = {cells.parameter.first.name: prior_terms(cells, values) for cells in priors}
    return {name: _labelled(name, each.sum(1)) for name, each in terms.items()}


def _labelled(name: str, terms: Floats) -> xr.DataArray:
    """Return terms of shape (batch, ...) with ArviZ's default names for the other axes."""
    return xr.DataArray(terms, dims=["draw", *(f"{name}_dim_{k}" for k in range(terms.ndim - 1))])


def _group(terms: Mapping[str, xr.DataArray], shape: Sequence[int]) -> xr.Dataset:
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    variables = {
        name: xr.DataArray(
            each.to_numpy().reshape(*shape, *each.shape[1:]), each.coords, ("chain", *each.dims)
        )
        for name, each in terms.items()
    }
    return xr.Dataset(variables, coords)
