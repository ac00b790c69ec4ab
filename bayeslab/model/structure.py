"""Splits a model into independent components, and each component into blocks and outer variables.

A *block* is conjugate given the outer variables. Whatever is in no block is *outer*.
"""

import itertools
import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from bayeslab.common.disjoint_sets import DisjointSets
from bayeslab.distributions.continuous import NORMAL
from bayeslab.model.factor import Factor
from bayeslab.model.normals import Normals, jointly_normal
from bayeslab.model.plan import Plan
from bayeslab.model.regimes import Piece, pieces_of
from bayeslab.model.roles import ParameterCells, Role, role_in
from bayeslab.spec.algebra import affine_parts, affine_terms, is_affine
from bayeslab.spec.expression import Dim, Expr, Ref, parameters_in, walk
from bayeslab.spec.records import Parameter

# An integrator asks for a few nodes at a time, and each call on pieces costs about this many rows.
_ROWS_A_CALL = 100


@dataclass(frozen=True)
class Block:
    """A parameter with a conjugate prior, and the observations that use it."""

    cells: ParameterCells
    role: Role
    uses: tuple[Factor, ...]

    @property
    def members(self) -> tuple[ParameterCells, ...]:
        return (self.cells,)


@dataclass(frozen=True)
class Switched:
    """Blocks among which discrete states share out the rows, as those about a change point do."""

    parts: tuple[Block | Normals, ...]
    """They use the pieces of `divided`."""
    divided: tuple[Factor, ...]
    outer_pieces: tuple[Factor, ...]
    """The pieces that use outer variables alone."""

    @property
    def members(self) -> tuple[ParameterCells, ...]:
        return tuple(cells for part in self.parts for cells in part.members)

    @property
    def uses(self) -> tuple[Factor, ...]:
        whole = (use for part in self.parts for use in part.uses if not isinstance(use, Piece))
        return (*self.divided, *whole)

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts if isinstance(part, Normals))

    @property
    def rows(self) -> int:
        """Roughly how many rows, or runs of rows, one node takes."""
        count = sum(
            piece.switches.cost
            if isinstance(piece, Piece) and not piece.form.parameters
            else piece.table.size
            for piece in self.outer_pieces
        )
        for part in self.parts:
            names = {name for cells in part.members for name in cells.parameter.names}
            for use in part.uses:
                is_fixed = names.issuperset(use.form.parameters) or (
                    isinstance(part, Normals) and part.is_scaled_alike(use.form)
                )
                if isinstance(use, Piece) and use.switches.are_thresholds and is_fixed:
                    count += use.switches.cost * _entries(part)
                else:
                    count += use.table.size * (1 + len(use.form.regressors))
        return count


@dataclass(frozen=True)
class Component:
    outer: tuple[ParameterCells, ...]
    """Each after those that its prior mentions."""
    blocks: tuple[Block | Normals | Switched, ...]
    outer_factors: tuple[Factor, ...]
    """The observations and the potentials that use outer variables alone."""
    pinned: Mapping[str, int] = field(default_factory=dict)

    @property
    def members(self) -> tuple[ParameterCells, ...]:
        return (*self.outer, *(cells for block in self.blocks for cells in block.members))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (*self.outer_factors, *(use for block in self.blocks for use in block.uses))

    @property
    def observed(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.form.kernel != "potential")

    @property
    def potentials(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.outer_factors if factor.form.kernel == "potential")

    @property
    def is_on_workers(self) -> bool:
        """Whether some rows are on Dask workers, where only their log likelihood can be had."""
        return any(factor.table.partitions for factor in self.factors)

    @property
    def is_huge(self) -> bool:
        return any(factor.table.is_huge for factor in self.factors)

    @property
    def unnormalised(self) -> list[str]:
        """The variables that have a flat prior or are in a potential."""
        flat = [c.parameter.first.name for c in self.members if c.parameter.prior.is_flat]
        return [*flat, *(name for each in self.potentials for name in each.form.parameters)]

    @property
    def normals(self) -> list[Normals]:
        parts = (b.parts if isinstance(b, Switched) else (b,) for b in self.blocks)
        return [part for part in itertools.chain(*parts) if isinstance(part, Normals)]

    @property
    def continuous_outer(self) -> list[ParameterCells]:
        return [cells for cells in self.outer if not cells.parameter.first.discrete]

    def is_non_centred(self, cells: ParameterCells) -> bool:
        """Return whether these are Normal effects that another parameter scales in a likelihood."""
        names = cells.parameter.names
        if cells.size == 1 or cells.parameter.prior.definition is not NORMAL:
            return False
        parts = affine_parts((e for f in self.outer_factors for e in f.form.shared), names)
        terms = (term for p in parts if is_affine(p, names) for term in affine_terms(p, names)[1])
        scales = set(parameters_in(*(scale for _, scale in terms)))
        return any(c.parameter.first.name in scales for c in self.continuous_outer)

    def slices(self, plan: Plan) -> Iterator["Component"]:
        """The independent component for each state of the columns that index all of it."""
        plate = self._plate()
        for codes in itertools.product(*(range(len(plan.states[dim])) for dim in plate)):
            yield self._within(plan, dict(zip(plate, codes, strict=True))) if plate else self

    def _plate(self) -> list[str]:
        if not self.outer or self.is_on_workers:
            return []
        parameters = [cells.parameter for cells in self.members]
        expressions: list[Expr] = [e for p in parameters for e in p.prior.arguments.values()]
        expressions += (expr for factor in self.factors for expr in factor.form.shared)
        refs = [node for expr in expressions for node in walk(expr) if isinstance(node, Ref)]
        index = {name: p.first.index for p in parameters for name in p.names}
        tied = {p.first.dims[-1] for p in parameters if p.prior.ordered}
        tied.update(dim for factor in self.factors for dim in factor.form.spanned)
        return [
            dim
            for dim in parameters[0].first.index
            if dim not in tied
            and all(dim in own for own in index.values())
            and all(ref.indices[index[ref.name].index(dim)] == Dim(dim) for ref in refs)
        ]

    def _within(self, plan: Plan, pinned: Mapping[str, int]) -> "Component":
        def narrow(members: Iterable[ParameterCells]) -> tuple[ParameterCells, ...]:
            return tuple(cells_of(plan, cells.parameter, pinned) for cells in members)

        def rows(factors: Iterable[Factor]) -> tuple[Factor, ...]:
            return tuple(factor.within(pinned) for factor in factors)

        def part(block: Block | Normals) -> Block | Normals:
            if isinstance(block, Block):
                return replace(block, cells=narrow(block.members)[0], uses=rows(block.uses))
            return replace(block, members=narrow(block.members), uses=rows(block.uses))

        blocks = tuple(
            Switched(tuple(map(part, b.parts)), rows(b.divided), rows(b.outer_pieces))
            if isinstance(b, Switched)
            else part(b)
            for b in self.blocks
        )
        return Component(narrow(self.outer), blocks, rows(self.outer_factors), pinned)


def cells_of(
    plan: Plan, parameter: Parameter, pinned: Mapping[str, int] | None = None
) -> ParameterCells:
    return ParameterCells(parameter, plan.scope.along(parameter.first.index, pinned))


def split(plan: Plan, families: Collection[tuple[str, Role]], *, coupled: bool) -> list[Component]:
    """The components of a model, given the pairs of prior and role that are conjugate.

    If `coupled`, a rate or a scale may share its likelihood with outer variables, and discrete
    states may share out the rows among blocks.
    """
    every = (*plan.factors, *plan.potentials)
    group = _linked(plan.parameters, every, plan.spec.variables)
    members: dict[str | None, list[ParameterCells]] = {}
    factors: dict[str | None, list[Factor]] = {}
    for parameter in plan.parameters:
        members.setdefault(group[parameter.first.name][0], []).append(cells_of(plan, parameter))
    for factor in every:
        name = next((group[name][0] for name in factor.form.parameters), None)
        factors.setdefault(name, []).append(factor)
    components = [
        _component(members.get(name, []), factors.get(name, []), families, coupled)
        for name in dict.fromkeys([*members, *factors])
    ]
    return [_by_regime(plan, each, families) for each in components] if coupled else components


def _by_regime(plan: Plan, whole: Component, families: Collection[tuple[str, Role]]) -> Component:
    """Return the component with its observations split into regimes, if that gains anything."""
    if whole.is_on_workers or not any(cells.parameter.first.discrete for cells in whole.outer):
        return whole
    outer = {name for cells in whole.outer for name in cells.parameter.names}
    discrete = {name for name in outer if plan.spec.variables[name].discrete}
    found = [
        (factor, None if discrete.issuperset(factor.form.parameters) else pieces_of(factor))
        for factor in whole.observed
    ]
    divided = tuple(factor for factor, pieces in found if pieces is not None)
    factors = [
        each for factor, pieces in found for each in ((factor,) if pieces is None else pieces)
    ]
    members = sorted(whole.members, key=lambda cells: plan.parameters.index(cells.parameter))
    inner = _component(members, [*factors, *whole.potentials], families, coupled=True)

    mentioned = {name for factor in divided for name in factor.form.parameters}
    blocks = [block for block in inner.blocks if not isinstance(block, Switched)]
    is_part = [any(mentioned & set(c.parameter.names) for c in b.members) for b in blocks]
    switched = Switched(
        tuple(itertools.compress(blocks, is_part)),
        divided,
        tuple(factor for factor in inner.outer_factors if isinstance(factor, Piece)),
    )
    gain = sum(map(_entries, inner.blocks)) - sum(map(_entries, whole.blocks))
    saved = sum(factor.table.size for factor in divided) - switched.rows
    is_quicker = saved > (_ROWS_A_CALL if inner.continuous_outer else 0)
    if not switched.parts or (gain, is_quicker) <= (0, False) or not _can_predict(switched):
        return whole
    return Component(
        inner.outer,
        (switched, *(block for block, taken in zip(blocks, is_part, strict=True) if not taken)),
        tuple(factor for factor in inner.outer_factors if not isinstance(factor, Piece)),
    )


def _can_predict(switched: Switched) -> bool:
    """Return whether the regimes' predictives would each exist, and be of kinds that combine."""
    kernels = {factor.form.kernel for factor in switched.divided}
    is_mixed = len(set(map(type, switched.parts))) > 1
    if kernels & {"tally", "vector"} and (is_mixed or switched.outer_pieces):
        return False
    # A mean and a variance that no row has joined would both count as conjugate.
    return not is_mixed or all(part.uses for part in switched.parts)


def _component(
    members: list[ParameterCells],
    factors: list[Factor],
    families: Collection[tuple[str, Role]],
    coupled: bool,
) -> Component:
    def uses(names: Collection[str]) -> tuple[Factor, ...]:
        return tuple(f for f in factors if any(name in names for name in f.form.parameters))

    if (plain := Component(tuple(members), (), tuple(factors))).is_on_workers:
        return plain
    parameters = [cells.parameter for cells in members]
    candidates: list[Block | Normals] = []
    normal = jointly_normal(parameters, (factor.form for factor in factors))
    for names in _linked(parameters, factors, normal).sets():
        linked = tuple(cells for cells in members if cells.parameter.first.name in names)
        candidates.append(Normals(linked, uses(names), several_local=coupled))

    in_priors = {name for parameter in parameters for name in parameter.prior.parameters}
    for cells in members:
        parameter = cells.parameter
        own = uses(parameter.names)
        roles = {role_in(parameter, factor.form, coupled=coupled) for factor in own}
        fitting = [
            role for prior, role in families if prior == parameter.prior.name and roles <= {role}
        ]
        if fitting and not parameter.prior.ordered and in_priors.isdisjoint(parameter.names):
            candidates.append(Block(cells, fitting[0], own))

    # An observation belongs to one block. The larger takes it, which leaves less to integrate.
    blocks: list[Block | Normals] = []
    claimed: set[int] = set()
    for block in sorted(candidates, key=_entries, reverse=True):
        if claimed.isdisjoint(map(id, block.uses)):
            blocks.append(block)
            claimed.update(map(id, block.uses))
    solved = {id(cells) for block in blocks for cells in block.members}
    outer = tuple(cells for cells in members if id(cells) not in solved)
    return Component(outer, tuple(blocks), tuple(f for f in factors if id(f) not in claimed))


def _entries(block: Block | Normals | Switched) -> int:
    return sum(cells.size * math.prod(cells.own_shape()) for cells in block.members)


def _linked(
    parameters: Iterable[Parameter], factors: Iterable[Factor], among: Container[str]
) -> DisjointSets:
    """Return the sets of parameters, `among` some, that priors and observations tie together."""
    links = [(*p.names, *p.prior.parameters) for p in parameters]
    # The two parts of a hurdle stay together, since a prediction needs both.
    by_observation: dict[object, list[str]] = {}
    for form in (factor.form for factor in factors):
        key = form.observation.key if form.part else id(form)
        by_observation.setdefault(key, []).extend(form.parameters)
    links += map(tuple, by_observation.values())
    linked = DisjointSets()
    for link in links:
        linked.join(*(name for name in link if name in among))
    return linked
