"""The exact posterior of a whole model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.progress import progress
from bayeslab.common.quantities import Quantity
from bayeslab.common.settings import DEFAULT_ACCURACY, Accuracy
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import joined
from bayeslab.model.like_columns import LikeColumns, like_columns
from bayeslab.model.log_density import LogDensity
from bayeslab.model.normals import Normals
from bayeslab.model.plan import Plan
from bayeslab.model.structure import Block, Component
from bayeslab.reference import collapsed
from bayeslab.reference.component import IMPORTANCE, ComponentPosterior, Estimator, PairDensity
from bayeslab.reference.conjugate.block import ConjugatePosterior
from bayeslab.reference.derived import derived_marginal, evaluate_derived
from bayeslab.reference.enumeration import of_blocks
from bayeslab.reference.methods import components_of, solve_component
from bayeslab.reference.tails import TYPICAL_DRAWS, Tails
from bayeslab.reference.truncation import require_whole_posterior
from bayeslab.spec.expression import parameters_in

_SEED = 20_260_101
DRAWN_AT_ONCE = 5_000_000


def log_joint(plan: Plan, values: Values) -> Floats:
    """Return the log of prior times likelihood, as the evidence times the exact posterior."""
    return np.asarray(sum(collapsed.joint(component, values) for component in components_of(plan)))


@dataclass(frozen=True)
class Solution:
    """All that the rest of the code knows of a posterior, whichever methods found it.

    A batch of values has the shape (batch, *quantity.shape).
    """

    plan: Plan
    components: Sequence[ComponentPosterior]
    accuracy: Accuracy
    like_columns: Sequence[tuple[LikeColumns, ConjugatePosterior]] = ()
    """Each set of like columns, with their posterior as one long column."""
    summaries: dict[tuple[str, float], Mapping[str, Floats]] = field(
        default_factory=dict, repr=False
    )
    """Kept for `summarise`, by quantity and interval."""
    _marginals: dict[str, Distribution] = field(default_factory=dict, repr=False)
    _estimates: dict[Estimator, Values] = field(default_factory=dict, repr=False)
    _draws: dict[tuple[int, frozenset[str]], Values] = field(default_factory=dict, repr=False)
    _tails: dict[tuple[str, ...], Tails] = field(default_factory=dict, repr=False)

    @property
    def quantities(self) -> Sequence[Quantity]:
        return list(self.plan.quantities.values())

    @property
    def log_evidence(self) -> float | None:
        """None under a flat prior or a potential, which leave its constant arbitrary."""
        if not self.plan.spec.has_normalised_prior:
            return None
        return math.fsum(component.log_evidence for component in self.components)

    @property
    def log_evidence_mcse(self) -> float | None:
        """The standard error of the log evidence, if any of it comes from sampling."""
        error = math.hypot(*(solved.log_evidence_error for solved in self.components))
        return error if error and self.plan.spec.has_normalised_prior else None

    @property
    def quadrature_error(self) -> float | None:
        """The largest relative error estimate, if any component was integrated numerically."""
        return max(
            (component.error for component in self.components if component.error is not None),
            default=None,
        )

    @property
    def integrals(self) -> int:
        """How many numerical integrals it took, which is what solving it again would cost."""
        return sum(solved.integrals for solved in self.components)

    @property
    def pair_densities(self) -> list[PairDensity]:
        """The joint density of two entries, for each component that has one to draw."""
        return [pair for solved in self.components if (pair := solved.pair_density)]

    @property
    def component_count(self) -> int:
        """How many independent components were solved."""
        return len(self.components)

    def relative_error(self, name: str) -> float:
        """Return the error estimate of the quadratures behind a quantity; 0 if there are none."""
        return max((each.error or 0 for each in self.owners.get(name, self.components)), default=0)

    def method(self, name: str) -> str:
        """Return how the figures of a quantity were found."""
        quantity = self.plan.quantities[name]
        if quantity.derived and not quantity.value_of:
            if self.marginal(name).mcse is None:
                return "by quadrature"
            return "by exact draws" if self.effective_size(name) == math.inf else IMPORTANCE
        methods = {solved.method for solved in self.owners[quantity.title]}
        return IMPORTANCE if IMPORTANCE in methods else methods.pop()

    def effective_size(self, name: str) -> float:
        """Return how many independent draws `sample` can give at most; infinite if exact."""
        derived = self.plan.derived.get(name)
        names = parameters_in(derived.expression) if derived else [name]
        return min(
            (each.effective_size for n in names for each in self.owners[n]), default=math.inf
        )

    def log_density(self, values: Values) -> Floats:
        """Return the model's log density at a batch of values. It owes nothing to the solution."""
        density, size = LogDensity(self.plan), max(map(len, values.values()))
        rows = sum(math.prod(f.scope.shape) for f in self.plan.factors if not f.table.is_long)
        stride = max(1, DRAWN_AT_ONCE // max(rows, 1))
        batches = (
            {name: value[start : start + stride] for name, value in values.items()}
            for start in range(0, size, stride)
        )
        return np.concatenate([density.at_values(batch) for batch in batches])

    @cached_property
    def owners(self) -> Mapping[str, list[ComponentPosterior]]:
        """The components that hold each parameter: several, if its cells are solved one by one."""
        owners: dict[str, list[ComponentPosterior]] = {}
        for solved in self.components:
            for name in (
                name for cells in solved.component.members for name in cells.parameter.names
            ):
                owners.setdefault(name, []).append(solved)
        return owners

    def window(self, name: str, solved: ComponentPosterior) -> tuple[slice, ...]:
        """Return the cells of a parameter that a component holds."""
        pinned = solved.component.pinned
        dims = self.plan.quantities[name].dims
        return tuple(
            slice(pinned[dim], pinned[dim] + 1) if dim in pinned else slice(None) for dim in dims
        )

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry of a quantity, along one axis."""
        if name not in self._marginals:
            quantity = self.plan.quantities[name]
            if quantity.derived:
                self._marginals[name] = derived_marginal(self, self.plan.derived[name])
            else:
                self._marginals[name] = self._joined_marginal(quantity)
        return self._marginals[name]

    def _joined_marginal(self, quantity: Quantity) -> Distribution:
        name, owners = quantity.name, self.owners[quantity.name]
        entries = np.arange(quantity.entries).reshape([*map(len, quantity.entry_coords)])
        places = [np.ravel(entries[self.window(name, solved)]) for solved in owners]
        return joined([solved.marginals[name] for solved in owners], places)

    def estimate(self, estimator: Estimator) -> Values:
        """Return every quantity's ML or MAP value, without a batch axis; NaN if it has none."""
        if estimator not in self._estimates:
            values = {name: np.empty(self.plan.quantities[name].shape) for name in self.owners}
            for solved in self.components:
                for name, value in solved.estimate(estimator).items():
                    values[name][self.window(name, solved)] = value
            derived = self.derive({name: value[None] for name, value in values.items()})
            self._estimates[estimator] = values | {
                name: value[0] for name, value in derived.items()
            }
        return self._estimates[estimator]

    def dependence(self, name: str) -> Ints:
        """Return a group number for each cell. Cells of unlike groups are independent."""
        return self._groups[name].ravel()

    @cached_property
    def _groups(self) -> Mapping[str, Ints]:
        groups = {name: np.empty(self.plan.quantities[name].shape, np.intp) for name in self.owners}
        first = 0
        for solved in self.components:
            component, count = solved.component, 1
            block = (
                component.blocks[0] if len(component.blocks) == 1 and not component.outer else None
            )
            by_cell = isinstance(block, Block) or (isinstance(block, Normals) and not block.shared)
            for cells in component.members:
                count = cells.size if by_cell else 1
                for variable in cells.parameter.variables:
                    numbers = (
                        np.arange(count).reshape((*cells.scope.shape, *[1] * len(variable.own)))
                        if by_cell
                        else 0
                    )
                    groups[variable.name][self.window(variable.name, solved)] = first + numbers
            first += count
        return groups

    def sample(self, size: int, rng: np.random.Generator, names: Sequence[str]) -> Values:
        """Return independent joint draws of the named quantities: shape (size, *quantity.shape)."""
        derived = [d for d in self.plan.derived.values() if d.name in names]
        mentioned = dict.fromkeys([*names, *parameters_in(*(d.expression for d in derived))])
        needed = [name for name in mentioned if name in self.owners]
        values: Values = {
            name: np.empty((size, *q.shape), np.intp if q.states else float)
            for name, q in self.plan.quantities.items()
            if name in needed
        }
        for solved in {id(s): s for name in needed for s in self.owners[name]}.values():
            stride = max(1, DRAWN_AT_ONCE // collapsed.held(solved.component))
            for start in range(0, size, stride):
                with np.errstate(over="ignore", divide="ignore"):
                    drawn = solved.draw(min(stride, size - start), rng)
                batch = slice(start, start + stride)
                for name in values.keys() & drawn.keys():
                    values[name][batch, *self.window(name, solved)] = drawn[name]
        values |= {d.name: evaluate_derived(self.plan, d, values, size) for d in derived}
        return {name: values[name] for name in names}

    def seeded_draws(self, size: int, names: Sequence[str]) -> Values:
        """Return the same draws every time. The last are kept, for the next derived quantity."""
        key = size, frozenset(names)
        if key not in self._draws:
            self._draws.clear()
            self._draws[key] = self.sample(size, np.random.default_rng(_SEED), sorted(names))
        return self._draws[key]

    def tails(self, names: Sequence[str]) -> Tails:
        """Return the tails of the joint density of some parameters and all that they depend on."""
        key = tuple(
            sorted(
                {
                    n
                    for name in names
                    for c in self.owners[name][0].component.members
                    for n in c.parameter.names
                }
            )
        )
        if key not in self._tails:
            parts = [
                part
                for part in components_of(self.plan)
                if any(cells.parameter.first.name in key for cells in part.members)
            ]
            whole = Component(
                tuple(cells for part in parts for cells in part.outer),
                tuple(block for part in parts for block in part.blocks),
                tuple(factor for part in parts for factor in part.outer_factors),
            )
            draws = self.sample(TYPICAL_DRAWS, np.random.default_rng(_SEED), key)
            self._tails[key] = Tails(whole, draws)
        return self._tails[key]

    def derive(self, values: Values) -> Values:
        """Return every derived quantity that a batch of values of the parameters determines."""
        size = max(map(len, values.values()), default=1)
        known = [
            d
            for d in self.plan.derived.values()
            if set(parameters_in(d.expression)) <= values.keys()
        ]
        return {d.name: evaluate_derived(self.plan, d, values, size) for d in known}


def solve(plan: Plan, accuracy: Accuracy = DEFAULT_ACCURACY) -> Solution:
    components = [piece for component in components_of(plan) for piece in component.slices(plan)]
    with np.errstate(all="ignore"):
        sets = [(s, ConjugatePosterior.given(s.joined(), {})) for s in like_columns(components)]
    ready = {id(each.block): each for like, long in sets for each in long.apart(like.blocks)}
    solved = []
    with progress("Solving", len(components)) as advance:
        for component in components:
            if component.blocks and (block := ready.get(id(component.blocks[0]))):
                solved.append(of_blocks(component, [block]))
            else:
                solved.append(solve_component(component, accuracy))
            require_whole_posterior(solved[-1])
            advance(1)
    return Solution(plan, solved, accuracy, sets)
