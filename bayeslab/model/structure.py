"""Splits a model into independent components, and each component into blocks and outer variables.

A *block* is conjugate given the outer variables. Whatever is in no block is *outer*.
"""

import itertools
import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from bayeslab.common.disjoint_sets import DisjointSets
from bayeslab.model.factor import Factor
from bayeslab.model.normals import Normals, jointly_normal
from bayeslab.model.plan import Plan
from bayeslab.model.roles import ParameterCells, Role, role_in
from bayeslab.spec.expression import Dim, Expr, Ref, walk
from bayeslab.spec.records import Parameter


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
class Component:
    outer: tuple[ParameterCells, ...]
    """Each after those that its prior mentions."""
    blocks: tuple[Block | Normals, ...]
    outer_factors: tuple[Factor, ...]
    """The observations that use outer variables alone."""
    pinned: Mapping[str, int] = field(default_factory=dict)

    @property
    def members(self) -> tuple[ParameterCells, ...]:
        return (*self.outer, *(cells for block in self.blocks for cells in block.members))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (*self.outer_factors, *(use for block in self.blocks for use in block.uses))

    @property
    def continuous_outer(self) -> list[ParameterCells]:
        return [cells for cells in self.outer if not cells.parameter.first.discrete]

    def slices(self, plan: Plan) -> Iterator["Component"]:
        """The independent component for each state of the columns that index all of it."""
        plate = self._plate()
        for codes in itertools.product(*(range(len(plan.states[dim])) for dim in plate)):
            yield self._within(plan, dict(zip(plate, codes, strict=True))) if plate else self

    def _plate(self) -> list[str]:
        if not self.outer:
            return []
        parameters = [cells.parameter for cells in self.members]
        expressions: list[Expr] = [e for p in parameters for e in p.prior.arguments.values()]
        expressions += (expr for factor in self.factors for expr in factor.form.shared)
        refs = [node for expr in expressions for node in walk(expr) if isinstance(node, Ref)]
        index = {name: p.first.index for p in parameters for name in p.names}
        return [
            dim
            for dim in parameters[0].first.index
            if all(dim in own for own in index.values())
            and all(ref.indices[index[ref.name].index(dim)] == Dim(dim) for ref in refs)
        ]

    def _within(self, plan: Plan, pinned: Mapping[str, int]) -> "Component":
        def narrow(members: Iterable[ParameterCells]) -> tuple[ParameterCells, ...]:
            return tuple(cells_of(plan, cells.parameter, pinned) for cells in members)

        def rows(factors: Iterable[Factor]) -> tuple[Factor, ...]:
            return tuple(factor.within(pinned) for factor in factors)

        blocks = tuple(
            replace(block, cells=narrow(block.members)[0], uses=rows(block.uses))
            if isinstance(block, Block)
            else Normals(narrow(block.members), rows(block.uses))
            for block in self.blocks
        )
        return Component(narrow(self.outer), blocks, rows(self.outer_factors), pinned)


def cells_of(
    plan: Plan, parameter: Parameter, pinned: Mapping[str, int] | None = None
) -> ParameterCells:
    return ParameterCells(parameter, plan.scope.along(parameter.first.index, pinned))


def split(plan: Plan, families: Collection[tuple[str, Role]], *, coupled: bool) -> list[Component]:
    """The components of a model, given the pairs of prior and role that are conjugate.

    If `coupled`, a rate or a scale may share its likelihood with outer variables.
    """
    group = _linked(plan.parameters, plan.factors, plan.spec.variables)
    members: dict[str | None, list[ParameterCells]] = {}
    factors: dict[str | None, list[Factor]] = {}
    for parameter in plan.parameters:
        members.setdefault(group[parameter.first.name][0], []).append(cells_of(plan, parameter))
    for factor in plan.factors:
        name = next((group[name][0] for name in factor.form.parameters), None)
        factors.setdefault(name, []).append(factor)
    return [
        _component(members.get(name, []), factors.get(name, []), families, coupled)
        for name in dict.fromkeys([*members, *factors])
    ]


def _component(
    members: list[ParameterCells],
    factors: list[Factor],
    families: Collection[tuple[str, Role]],
    coupled: bool,
) -> Component:
    def uses(names: Collection[str]) -> tuple[Factor, ...]:
        return tuple(f for f in factors if any(name in names for name in f.form.parameters))

    parameters = [cells.parameter for cells in members]
    candidates: list[Block | Normals] = []
    normal = jointly_normal(parameters, (factor.form for factor in factors))
    for names in _linked(parameters, factors, normal).sets():
        linked = tuple(cells for cells in members if cells.parameter.first.name in names)
        candidates.append(Normals(linked, uses(names)))

    in_priors = {name for parameter in parameters for name in parameter.prior.parameters}
    for cells in members:
        parameter = cells.parameter
        own = uses(parameter.names)
        roles = {role_in(parameter, factor.form, coupled=coupled) for factor in own}
        fitting = [
            role for prior, role in families if prior == parameter.prior.name and roles <= {role}
        ]
        if fitting and in_priors.isdisjoint(parameter.names):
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


def _entries(block: Block | Normals) -> int:
    return sum(cells.size * math.prod(cells.own_shape()) for cells in block.members)


def _linked(
    parameters: Iterable[Parameter], factors: Iterable[Factor], among: Container[str]
) -> DisjointSets:
    """Return the sets of parameters, `among` some, that priors and observations tie together."""
    links = [(*p.names, *p.prior.parameters) for p in parameters]
    links += (factor.form.parameters for factor in factors)
    linked = DisjointSets()
    for link in links:
        linked.join(*(name for name in link if name in among))
    return linked
