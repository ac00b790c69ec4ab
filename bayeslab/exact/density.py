"""The density of a part's outer variables, with its blocks integrated out or maximised."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.exact.conjugate import ConjugatePosterior
from bayeslab.exact.laws.named import row_density
from bayeslab.exact.normal_block import NormalPosterior
from bayeslab.plan.factor import Factor, complement, log_likelihood
from bayeslab.plan.roles import Cells
from bayeslab.plan.structure import Block, Part
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Distribution

type BlockPosterior = ConjugatePosterior | NormalPosterior
type Density = Callable[[Part, Values], Floats]

_BLOCK = 200_000


def solve_blocks(part: Part, outer: Mapping[str, Array]) -> list[BlockPosterior]:
    return [
        ConjugatePosterior.given(block, outer)
        if isinstance(block, Block)
        else NormalPosterior.given(block, outer)
        for block in part.blocks
    ]


def log_prior(cells: Cells, outer: Values) -> Floats:
    parameter = cells.parameter
    arguments, value = cells.prior(outer), outer[parameter.first.name]
    value = value.reshape(len(value), cells.size, *cells.own_shape())
    if parameter.first.discrete:
        terms = np.log(np.take_along_axis(arguments["p"], value[..., None], axis=-1))
    else:
        terms = row_density(parameter.prior, arguments, value)
    return np.asarray(terms.reshape(len(terms), -1).sum(-1))


def _log_likelihood(factors: tuple[Factor, ...], values: Values) -> Floats:
    total: Floats = np.zeros(1)
    for factor in factors:
        scope = factor.scope.given(values)
        terms = log_likelihood(factor, scope, partial(_row_density, scope))
        total = total + scope.full(terms).sum(-1) + factor.table.constant
    return total


def _row_density(
    scope: Scope, likelihood: Distribution, arguments: Mapping[str, Array], x: Floats
) -> Floats:
    if likelihood.name == "NegativeBinomial":
        # As it nears a Poisson, p rounds to 1, and only its complement still holds the mean.
        arguments = {**arguments, "q": scope(complement(likelihood.arguments["p"]))}
    return row_density(likelihood, arguments, x)


def _outside_blocks(part: Part, outer: Values) -> Floats:
    return sum(
        (log_prior(cells, outer) for cells in part.outer), _log_likelihood(part.loose, outer)
    )


def integrated(part: Part, outer: Values) -> Floats:
    """The log of the joint density of the outer variables and the data."""
    return sum(
        (block.log_evidence for block in solve_blocks(part, outer)), _outside_blocks(part, outer)
    )


def at_block_modes(part: Part, outer: Values) -> Floats:
    """The log of the joint density of everything, with each block at its mode."""
    peaks = (block.log_evidence + block.peak() for block in solve_blocks(part, outer))
    return sum(peaks, _outside_blocks(part, outer))


def profile_likelihood(part: Part, outer: Values) -> Floats:
    """The log likelihood of the outer variables, with each block at its maximum."""
    moved = [f for f in part.factors if any(name in outer for name in f.form.parameters)]
    values = dict(outer)
    if len(moved) > len(part.loose):
        for block in solve_blocks(part, outer):
            values |= block.best_fit()
    batch = max(map(len, values.values()))
    return _log_likelihood(
        tuple(moved), {k: np.broadcast_to(v, (batch, *v.shape[1:])) for k, v in values.items()}
    )


def joint(part: Part, values: Values) -> Floats:
    """The log of the joint density of everything, as the evidence times the exact posterior."""
    outer = {name: values[name] for cells in part.outer for name in cells.parameter.names}
    with np.errstate(all="ignore"):
        terms = (block.log_evidence + block.logpdf(values) for block in solve_blocks(part, outer))
        return sum(terms, _outside_blocks(part, outer))


def work(part: Part) -> int:
    """Roughly how many numbers one node takes."""
    width = 1 + sum(getattr(block, "width", 0) for block in part.blocks)
    cells = sum(c.size * math.prod(c.own_shape()) for c in part.members)
    return 1 + width * (
        cells + sum(f.table.size * (1 + len(f.form.regressors)) for f in part.factors)
    )


def evaluate(density: Density, part: Part, outer: Values) -> Floats:
    """A density at each of a batch of nodes, in bounded memory. Impossible nodes get -inf."""
    size, stride = max(map(len, outer.values()), default=1), max(1, _BLOCK // work(part))
    result = np.empty(size)
    with np.errstate(all="ignore"):
        for start in range(0, size, stride):
            nodes = {name: value[start : start + stride] for name, value in outer.items()}
            result[start : start + stride] = density(part, nodes)
    return np.where(np.isnan(result), -np.inf, result)
