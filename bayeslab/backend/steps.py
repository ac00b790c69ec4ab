"""Samples a packed model that has discrete parameters, with PyMC's own step methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from bayeslab.backend.conditional_modes import (
    ConditionalModes,
    are_affordable,
    find_conditional_modes,
    first_rows,
)
from bayeslab.backend.families.base import times
from bayeslab.backend.joint_proposal import JointProposal
from bayeslab.backend.laplace import Laplace, laplace_approximations
from bayeslab.backend.ordered_proposal import OrderedProposal
from bayeslab.backend.packed import IMPOSSIBLE, Chain, Packed, Trace, state_count
from bayeslab.backend.search import NO_START, search_starts
from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.processes import Advance

_TUNE = 200
_LEARNING = (0, 60, 120)
"""The draws of each chain's tuning at which the proposals for ordered states learn."""
_MOST_PROPOSALS = 30
_MOST_JOINT_PROPOSALS = 8
_MOST_TRIES = 50_000
_SKIP_CHANCE = 0.25
"""How often a cell of two states sits a draw out. PyMC always proposes the other state, so cells
whose states are equally likely would otherwise flip in step for ever."""


@dataclass(frozen=True)
class Steps:
    """The steps are driven from here, since `pm.sample` would compile them again for each run."""

    packed: Packed

    def prepare(self, draws: int, _: np.random.Generator) -> Chain:
        """Return the sampler of a chain, after compiling the steps and finding the modes."""
        laplace, modes, sweep = self._found_laplace, self._found_modes, self._sweep

        def chain(rng: np.random.Generator, advance: Advance) -> Trace:
            points, statistics = zip(*self._draws(sweep, draws, rng, advance), strict=True)
            states = {
                name: np.reshape([point[variable] for point in points], (draws, *typical.shape[1:]))
                for variable, (name, typical) in zip(
                    self._names, self.packed.discrete.items(), strict=True
                )
            }
            if not self.packed.size:
                return Trace(np.zeros((draws, 0)), states, None, 0)
            z = np.array([point["z"] for point in points])
            if modes:
                rows = first_rows(self._counts) + [self._states(point) for point in points]
                z = np.array([modes.place(*each)[0] for each in zip(z, rows, strict=True)])
            diverging = np.array([each["diverging"] for each in statistics])
            gradients = int(sum(each["tree_size"] for each in statistics))
            return Trace(laplace.place(z) if laplace else z, states, diverging, gradients)

        return chain

    @cached_property
    def _names(self) -> list[str]:
        return [variable.name for variable in self.packed.model.discrete_value_vars]

    @cached_property
    def _counts(self) -> list[int]:
        """The number of states of each discrete cell."""
        return [state_count(cells) for cells in self.packed.categorical for _ in range(cells.size)]

    def _states(self, point: Values) -> Ints:
        return np.concatenate([point[name] for name in self._names])

    def _named(self, states: Ints) -> Values:
        """Return the states by variable, as a point has them."""
        return {
            name: states[at] for name, at in zip(self._names, self._proposal.places, strict=True)
        }

    @cached_property
    def _proposal(self) -> JointProposal:
        return JointProposal(self.packed.categorical, np.array(self._counts), self.packed.typical)

    @cached_property
    def _graph_modes(self) -> ConditionalModes | None:
        """Shared variables of the graph, which change nothing until the modes are found."""
        if not (self.packed.size and are_affordable(self._proposal, self.packed.size)):
            return None
        neutral = ConditionalModes.neutral(self._proposal, self.packed.size)
        return ConditionalModes(*(pytensor.shared(each) for each in neutral if each is not None))

    @cached_property
    def _graph_laplace(self) -> Laplace | None:
        """Shared variables of the graph, which change nothing until the mode is found."""
        if not (unpacked := self.packed.unpacked):
            return None
        neutral = Laplace.at(np.zeros(self.packed.size), unpacked.dense)
        return Laplace(pytensor.shared(neutral.mode), neutral.dense, pytensor.shared(neutral.basis))

    @cached_property
    def _model(self) -> pm.Model:
        """The packed model, with `z` measured from the conditional modes, then whitened."""
        packed = self.packed
        if not (self._graph_modes or self._graph_laplace):
            return packed.model
        logp, inputs = packed.model.logp(), packed.model.value_vars
        with pm.Model(model=None) as model:
            states = [
                pm.Categorical(name, logit_p=np.zeros(state_count(cells)), shape=cells.size)
                for name, cells in zip(self._names, packed.categorical, strict=True)
            ]
            z, jacobian = pm.Flat("z", shape=packed.size), 0.0
            if self._graph_modes:
                rows = first_rows(self._counts) + pt.concatenate(states)
                z, jacobian = self._graph_modes.place(z, rows)
            if laplace := self._graph_laplace:
                z = laplace.mode + z[laplace.dense].set(0) + times(laplace.basis, z[laplace.dense])
            replacements = dict(zip(inputs, [*states, z], strict=True))
            pm.Potential("packed", graph_replace(logp, replacements) + jacobian)
        return model

    def _gradient_given(self, z: Floats, states: Ints) -> tuple[float, Floats]:
        try:
            value, dlogp = self._gradient(z, extra_vars=self._named(states))
        except np.linalg.LinAlgError:
            return -np.inf, np.zeros(len(z))
        return float(value), dlogp.copy()

    def _first_point(self) -> Values:
        rng = np.random.default_rng(0)
        self._gibbs.setup_chain(rng, 0, 0)
        return self._possible(rng)

    @cached_property
    def _found_laplace(self) -> Laplace | None:
        if not (self._graph_laplace and (unpacked := self.packed.unpacked)):
            return None
        point = self._first_point()
        gradient = partial(self._gradient_given, states=self._states(point))
        starts = search_starts(self.packed, gradient, point["z"])
        if not (approximations := laplace_approximations(gradient, starts, unpacked.dense)):
            return None
        graph: Any = self._graph_laplace
        graph.mode.set_value(approximations[0].mode)
        graph.basis.set_value(approximations[0].basis)
        return approximations[0]

    @cached_property
    def _found_modes(self) -> ConditionalModes | None:
        if not self._graph_modes:
            return None
        point = self._first_point()
        found = find_conditional_modes(
            self._gradient_given, self._proposal, point["z"], self._states(point)
        )
        for shared, value in zip(self._graph_modes, found, strict=True):
            if shared is not None:
                shared.set_value(value)
        return found

    @cached_property
    def _options(self) -> dict[str, Any]:
        return {"model": self._model, "initial_point": self._start(np.random.default_rng(0))}

    @cached_property
    def _gradient(self) -> Any:
        start = self._options["initial_point"]
        function = self._model.logp_dlogp_function(ravel_inputs=True, initial_point=start)
        function.trust_input = True
        return function

    @cached_property
    def _gibbs(self) -> Any:
        step = pm.CategoricalGibbsMetropolis(self._model.discrete_value_vars, **self._options)
        # PyTensor would take longer to check each point than to evaluate it.
        function, names = step.fs[0].f, [each.name for each in self._model.value_vars]
        function.trust_input = True
        step.fs = [lambda point: function(*(point[name] for name in names))]
        return step

    @cached_property
    def _sweep(self) -> list[Any]:
        """The steps of one draw."""
        if not self.packed.size:
            return [self._gibbs]
        continuous = self._model.continuous_value_vars
        return [self._gibbs, pm.NUTS(continuous, logp_dlogp_func=self._gradient, **self._options)]

    def _proposals(self, rng: np.random.Generator) -> list[tuple[int, int]]:
        """Return a cell and its count for each proposal of a draw. With many states, most fail."""
        return [
            (cell, count)
            for cell, count in enumerate(self._counts)
            if count > 2 or rng.random() > _SKIP_CHANCE
            for _ in range(
                1 if self._proposal.are_ordered[cell] else min(count - 1, _MOST_PROPOSALS)
            )
        ]

    def _moved_along(
        self,
        cell: int,
        proposal: OrderedProposal,
        point: Values,
        is_learning: bool,
        rng: np.random.Generator,
    ) -> Values:
        """Return the point after Metropolis steps on a cell of ordered states."""
        states, (log_density,) = self._states(point), self._gibbs.fs

        def at(state: int) -> Values:
            states[cell] = state
            return point | self._named(states)

        @cache
        def given(state: int) -> float:
            return float(log_density(at(state)))

        current = int(states[cell])
        if is_learning:
            proposal.learn(given)
        return at(proposal.step(current, given, rng))

    def _moved_jointly(self, point: Values, rng: np.random.Generator) -> Values:
        """Return the point after Metropolis steps on several cells at once, which PyMC lacks."""
        if len(self._counts) == 1:
            return point
        (log_density,) = self._gibbs.fs
        logp = log_density(point)
        for _ in range(min(max(self._counts), _MOST_JOINT_PROPOSALS)):
            states, log_ratio = self._proposal.propose(self._states(point), rng)
            proposed = point | self._named(states)
            if (new_logp := log_density(proposed)) - logp + log_ratio > -rng.exponential():
                point, logp = proposed, new_logp
        return point

    def _start(self, rng: np.random.Generator) -> Values:
        states = zip(self._names, self.packed.discrete.values(), strict=True)
        point = {name: value.ravel() for name, value in states}
        return point | ({"z": rng.uniform(-1, 1, self.packed.size)} if self.packed.size else {})

    def _possible(self, rng: np.random.Generator) -> Values:
        """Return a point that the data allows. The prior's favourite states may not be one."""
        (log_density,) = self._gibbs.fs
        self._gibbs.dimcats = list(enumerate(self._counts))
        point = self._start(rng)
        for _ in range(_MOST_TRIES):
            if log_density(point) > IMPOSSIBLE / 2:
                return point
            point, _ = self._gibbs.step(point)
            if self.packed.size and log_density(point) <= IMPOSSIBLE / 2:
                # The mode may lie at the edge of what the data allows.
                point["z"] = self._start(rng)["z"]
        raise BayeslabError(NO_START)

    def _draws(
        self, sweep: list[Any], draws: int, rng: np.random.Generator, advance: Advance
    ) -> Iterator[tuple[Values, dict[str, Any]]]:
        """Yield each point after tuning, with the statistics of its last step."""
        for step in sweep:
            step.setup_chain(rng.spawn(1)[0], _TUNE, draws)
            step.reset_tuning()
        cells = np.flatnonzero(self._proposal.are_ordered).tolist()
        ordered = {cell: OrderedProposal.even(self._counts[cell]) for cell in cells}
        point = self._possible(rng)
        for iteration in range(_TUNE + draws):
            self._gibbs.dimcats = self._proposals(rng)
            for cell, proposal in ordered.items():
                point = self._moved_along(cell, proposal, point, iteration in _LEARNING, rng)
            point = self._moved_jointly(point, rng)
            for step in sweep:
                step.tune = iteration < _TUNE
                point, (statistics,) = step.step(point)
            if iteration >= _TUNE:
                advance(1)
                yield point, statistics
