"""The density of a component's outer variables, with its blocks integrated out or maximised."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.model.log_density import log_density
from bayeslab.model.structure import Component, Switched
from bayeslab.reference.conjugate.block import ConjugatePosterior
from bayeslab.reference.conjugate.gaussian import NormalPosterior
from bayeslab.reference.conjugate.switched import SwitchedPosterior, solve_part

type BlockPosterior = ConjugatePosterior | NormalPosterior | SwitchedPosterior
type Density = Callable[[Component, Values], Floats]

_BLOCK = 200_000


def solve_blocks(component: Component, outer: Mapping[str, Array]) -> list[BlockPosterior]:
    return [
        SwitchedPosterior.given(block, outer)
        if isinstance(block, Switched)
        else solve_part(block, outer)
        for block in component.blocks
    ]


def outside_blocks(component: Component, outer: Values) -> Floats:
    return log_density(component.outer, component.outer_factors, outer)


def integrated(component: Component, outer: Values) -> Floats:
    """Return the log of the joint density of the outer variables and the data."""
    return sum(
        (block.log_evidence for block in solve_blocks(component, outer)),
        outside_blocks(component, outer),
    )


def at_block_modes(component: Component, outer: Values) -> Floats:
    """Return the log of the joint density of everything, with each block at its mode."""
    peaks = (block.log_evidence + block.peak() for block in solve_blocks(component, outer))
    return sum(peaks, outside_blocks(component, outer))


def profile_likelihood(component: Component, outer: Values) -> Floats:
    """Return the log likelihood of the outer variables, with each block at its maximum."""
    moved = [b for b in component.blocks if any(outer.keys() & u.form.parameters for u in b.uses)]
    blocks = solve_blocks(replace(component, blocks=tuple(moved)), outer)
    observed = replace(component, blocks=()).observed
    greatest = sum(
        (block.greatest_log_likelihood() for block in blocks),
        log_density((), observed, outer),
    )
    return np.broadcast_to(greatest, max(map(len, outer.values()), default=1))


def joint(component: Component, values: Values) -> Floats:
    """Return the log joint density of everything, as the evidence times the exact posterior."""
    outer = {name: values[name] for cells in component.outer for name in cells.parameter.names}
    with np.errstate(all="ignore"):
        terms = (
            block.log_evidence + block.logpdf(values) for block in solve_blocks(component, outer)
        )
        return sum(terms, outside_blocks(component, outer))


def work(component: Component) -> int:
    """Return roughly how many numbers one node takes."""
    width = 1 + sum(getattr(block, "width", 0) for block in component.blocks)
    cells = sum(c.size * math.prod(c.own_shape()) for c in component.members)
    factors, rows = list(component.outer_factors), 0
    for block in component.blocks:
        if isinstance(block, Switched):
            rows += block.rows
        else:
            factors += block.uses
    rows += sum(f.table.size * (1 + len(f.form.regressors)) for f in factors)
    return 1 + width * (cells + rows)


def held(component: Component) -> int:
    """Return roughly how many numbers one node holds at once. Long tables go a chunk at a time."""
    short = tuple(factor for factor in component.outer_factors if not factor.table.is_long)
    return work(replace(component, outer_factors=short))


def evaluate(density: Density, component: Component, outer: Values) -> Floats:
    """Return a density at each of a batch of nodes, in bounded memory; -inf if impossible."""
    size, stride = max(map(len, outer.values()), default=1), max(1, _BLOCK // held(component))
    result = np.empty(size)
    with np.errstate(all="ignore"):
        for start in range(0, size, stride):
            nodes = {name: value[start : start + stride] for name, value in outer.items()}
            result[start : start + stride] = density(component, nodes)
    return np.where(np.isnan(result), -np.inf, result)
