"""The outer variables of a part: every state of the discrete ones, and axes for the others."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.common.links import BOUND_ARGUMENTS, Link
from bayeslab.exact.density import Density, evaluate, integrated
from bayeslab.exact.laws.named import law_of
from bayeslab.plan.roles import Cells
from bayeslab.plan.structure import Part
from bayeslab.spec.expression import parameters_in

_MOST_GRIDS = 1_000


def continuous_outer(part: Part) -> list[Cells]:
    return [cells for cells in part.outer if not cells.parameter.first.discrete]


def require_solvable(part: Part) -> None:
    """Refuse a part that no sum and no grid can cover, and say why."""
    continuous = continuous_outer(part)
    names = {cells.parameter.first.name for cells in continuous}
    advice = "`to_pymc` still builds the model."
    for cells in continuous:
        parameter, prior = cells.parameter, cells.parameter.prior
        if len(parameter.names) > 1 or prior.signature.support[0].rank:
            raise UnsolvableError(
                f"{prior.where}: there is no exact solution, since {parameter.key} is not used in "
                f"a way that is conjugate with {prior.name}, and it is too large to integrate. "
                f"{advice}"
            )
        bounds = (expr for key, expr in prior.arguments.items() if key in BOUND_ARGUMENTS)
        if moving := names & set(parameters_in(*bounds)):
            raise UnsolvableError(
                f"{prior.where}: there is no exact solution, since the range of {parameter.key} "
                f"moves with {listing(moving)}. Write it as a fraction of that instead. {advice}"
            )
    count = sum(math.prod(cells.shape()) for cells in continuous)
    if count > limits.CONTINUOUS_OUTER:
        raise UnsolvableError(
            f"{continuous[0].parameter.prior.where}: there is no exact solution, since {count} "
            f"continuous values ({listing(c.parameter.key for c in continuous)}) are not conjugate "
            f"and depend on each other. Quadrature handles {limits.CONTINUOUS_OUTER}. {advice}"
        )
    for block in part.blocks:
        what = f"{block.members[0].parameter.prior.where}: {{}} Normal values depend on each other"
        limits.require_at_most(limits.JOINT_NORMALS, getattr(block, "width", 0), what, advice)


def discrete_nodes(part: Part) -> tuple[Values, int]:
    """Every combination of the states of the discrete variables, and how many there are."""
    discrete = [cells for cells in part.outer if cells.parameter.first.discrete]
    lengths = [len(c.scope.states[c.parameter.first.name]) for c in discrete for _ in range(c.size)]
    if not discrete:
        return {}, 1
    count = math.prod(lengths)
    where = discrete[0].parameter.prior.where
    what = f"{where}: the discrete parameters have {{}} combinations or more"
    limits.require_at_most(
        _MOST_GRIDS if continuous_outer(part) else limits.NODES, min(count, 10**18), what
    )
    places = np.cumprod([1, *lengths[:0:-1]])[::-1]
    codes = iter(np.arange(count) // places[:, None] % np.array(lengths)[:, None])
    return {
        cells.parameter.first.name: np.stack(list(itertools.islice(codes, cells.size)), -1).reshape(
            count, *cells.scope.shape
        )
        for cells in discrete
    }, count


@dataclass(frozen=True)
class Plane:
    """The continuous outer variables, on an unbounded scale, at one state of the discrete ones."""

    part: Part
    discrete: Values
    """Each with a batch of one."""
    narrowed: Sequence[Link] = ()
    """The links, if the likelihood allows less than the priors do."""

    @cached_property
    def axes(self) -> list[tuple[Cells, int]]:
        """The variable and the flat cell behind each axis."""
        return [
            (c, cell) for c in continuous_outer(self.part) for cell in range(math.prod(c.shape()))
        ]

    @cached_property
    def links(self) -> Sequence[Link]:
        if self.narrowed:
            return self.narrowed
        links = []
        for cells, cell in self.axes:
            parameter = cells.parameter
            bounds = list(parameter.prior.signature.support[0].bounds)
            scope = cells.scope.along(parameter.first.own).given(self.discrete)
            for name, expr in parameter.prior.arguments.items():
                if name in BOUND_ARGUMENTS:
                    bounds[BOUND_ARGUMENTS[name]] = float(scope.wide(expr).flat[cell])
            links.append(Link(*bounds))
        return links

    def values(self, points: Floats) -> Values:
        """The outer variables at points of shape (batch, axes)."""
        columns: dict[str, list[Floats]] = {}
        for (cells, _), link, z in zip(self.axes, self.links, points.T, strict=True):
            columns.setdefault(cells.parameter.first.name, []).append(
                link.value(np.clip(z, *link.reach))
            )
        values = {name: value.repeat(len(points), axis=0) for name, value in self.discrete.items()}
        for cells in continuous_outer(self.part):
            name = cells.parameter.first.name
            values[name] = np.stack(columns[name], axis=-1).reshape(-1, *cells.shape())
        return values

    def height(self, density: Density, points: Floats) -> Floats:
        """A density of the variables in their own units."""
        low, high = np.transpose([link.reach for link in self.links])
        inside = np.all((points >= low) & (points <= high) & np.isfinite(points), axis=1)
        heights = np.full(len(points), -np.inf)
        if inside.any():
            heights[inside] = evaluate(density, self.part, self.values(points[inside]))
        return heights

    def log_density(self, points: Floats) -> Floats:
        """The joint density of the data and the variables, on their unbounded scale."""
        slopes = (link.log_slope(z) for link, z in zip(self.links, points.T, strict=True))
        return sum(slopes, self.height(integrated, points))

    @cached_property
    def scan(self) -> Floats:
        """A grid of quantiles of the priors: shape (..., axes)."""
        width = len(self.axes)
        levels = special.ndtr(np.linspace(-4, 4, 65 if width == 1 else 13))
        grid = np.stack(np.meshgrid(*[levels] * width, indexing="ij"), axis=-1)
        points = np.zeros((grid.size // width, width))
        for axis, ((cells, cell), link) in enumerate(zip(self.axes, self.links, strict=True)):
            arguments = cells.prior(self.values(points))
            law = law_of(
                cells.parameter.prior.name,
                {k: v.reshape(len(v), -1)[:, cell] for k, v in arguments.items()},
            )
            low, high = link.reach
            z = np.nan_to_num(link.free(law.ppf(grid[..., axis].ravel())))
            points[:, axis] = np.clip(z, max(low / 2, -1e100), min(high / 2, 1e100))
        return points.reshape(grid.shape)
