"""A user's own PyMC model: what it holds, and its draws in the user's parametrisation."""

import contextlib
import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from bayeslab.backend.bambi import as_sampled, built_model, is_bambi_model
from bayeslab.backend.packed import CHAINS
from bayeslab.backend.samplers import run_method
from bayeslab.common.arrays import Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.progress import progress
from bayeslab.common.quantities import Quantity

MOST_DERIVED = 1000
"""The entries of all Deterministics together. Each is held at every point of the reference."""
_MOST_STATES = 1000


@dataclass(frozen=True, eq=False)
class WrittenModel:
    """A private copy of a `pm.Model`, as it was when it was given."""

    model: Any
    title: str
    source: str | None = None
    """FILE.py:NAME, if it came from a file."""
    bambi_model: Any = None
    removed: tuple[str, ...] = ()
    """The Deterministics that the original has and this copy lacks."""

    @classmethod
    def of(cls, model: Any, source: str | None = None) -> "WrittenModel":
        if is_bambi_model(model):
            # Bambi leaves the rows' means out of its own draws too.
            return replace(cls.of(built_model(model), source), bambi_model=model).without_rows()
        if not isinstance(model, pm.Model):
            raise BayeslabError(f"expected a pm.Model, but got a {type(model).__name__}.")
        title = model.name or (Path(source).name if source else "PyMC model")
        if not model.free_RVs:
            raise BayeslabError(f"{title} has no free variable, so it has no posterior.")
        return cls(copied(model), title, source)

    @cached_property
    def initial_point(self) -> Values:
        """By the names of the value variables."""
        return dict(self.model.initial_point(random_seed=0))

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        model = self.model
        variables = [*model.free_RVs, *model.deterministics]
        shapes = model.compile_fn(
            [each.shape for each in model.replace_rvs_by_values(variables)],
            inputs=model.value_vars,
            mode="FAST_COMPILE",
            on_unused_input="ignore",
        )(self.initial_point)
        return {v.name: tuple(map(int, shape)) for v, shape in zip(variables, shapes, strict=True)}

    @cached_property
    def left_out(self) -> list[str]:
        """The Deterministics that are random given the parameters, or too large to hold."""
        model, room, names = self.model, MOST_DERIVED, [*self.removed]
        for each in sorted(model.deterministics, key=lambda d: math.prod(self._shapes[d.name])):
            size = math.prod(self._shapes[each.name])
            if not 0 < size <= room or is_random(model.replace_rvs_by_values([each])):
                names.append(each.name)
            else:
                room -= size
        return names

    def without_rows(self) -> "WrittenModel":
        """Return it less the Deterministics that outsize every parameter, as one per row does."""
        sizes = {name: math.prod(shape) for name, shape in self._shapes.items()}
        largest = max(sizes[rv.name] for rv in self.model.free_RVs)
        if not (names := [d.name for d in self.model.deterministics if sizes[d.name] > largest]):
            return self
        model = copied(self.model)
        model.deterministics = [d for d in model.deterministics if d.name not in names]
        return replace(self, model=model, removed=(*self.removed, *names))

    @cached_property
    def quantities(self) -> list[Quantity]:
        """The free variables, then the Deterministics."""
        derived = (d for d in self.model.deterministics if d.name not in self.left_out)
        return [
            *(self._quantity(rv.name, _states(rv), derived=False) for rv in self.model.free_RVs),
            *(self._quantity(each.name, None, derived=True) for each in derived),
        ]

    def _quantity(self, name: str, states: range | None, *, derived: bool) -> Quantity:
        shape = self._shapes[name]
        given = self.model.named_vars_to_dims.get(name) or [None] * len(shape)
        dims = tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))
        coords = tuple(
            tuple(map(str, self.model.coords.get(dim) or range(size)))
            for dim, size in zip(dims, shape, strict=True)
        )
        if states is None:
            return Quantity(name, dims, coords, derived=derived)
        return Quantity(
            name, dims, coords, tuple(map(str, states)), least=states.start, is_numbered=True
        )

    def equations(self) -> Iterator[tuple[str, str]]:
        """Yield each variable as PyMC prints it, with its role. Arrays of data are not shown."""
        model = self.model
        for rv in model.basic_RVs:
            yield pm.printing.str_for_dist(rv), "prior" if rv in model.free_RVs else "likelihood"
        for role, terms in (("potential", model.potentials), ("derived", model.deterministics)):
            for term in terms:
                parents = (each.name for each in self.parents(term.name))
                yield f"{term.name} = f({', '.join(parents)})", role

    def parents(self, name: str) -> list[Any]:
        """Return the free variables that a Deterministic or a Potential is a function of."""
        found = set(ancestors([self.model[name]], blockers=self.model.basic_RVs))
        return [rv for rv in self.model.free_RVs if rv in found]

    def own_draws(self, draws: Any) -> Any:
        """Return given draws as values of this model's variables."""
        return as_sampled(draws, self.model, self.bambi_model)

    def sampler(self, method: str) -> tuple[str, Callable[[int, int], Any]]:
        """Return what really runs, and a function from a length and a seed to a DataTree."""
        if method == "nutpie" and (compiled := self._for_nutpie()):
            import nutpie

            def run(draws: int, seed: int) -> Any:
                with progress("Sampling", at_once=True):
                    return nutpie.sample(
                        compiled, draws=draws, chains=CHAINS, seed=seed, progress_bar=False
                    )
        else:
            method = "pymc" if method == "nutpie" else method

            def run(draws: int, seed: int) -> Any:
                with self.model:
                    return run_method(method, draws, seed)

        def sample(draws: int, seed: int) -> Any:
            try:
                return run(draws, seed)
            except (RuntimeError, FloatingPointError, pm.exceptions.SamplingError) as error:
                cause = str(error).partition("\n")[0]
                raise BayeslabError(
                    f"{self.title}: the {method} sampler failed: {cause} `model.debug()` may "
                    "say why."
                ) from None

        return method, sample

    def _for_nutpie(self) -> Any:
        """Return the compiled model, or None if it has no gradient."""
        import nutpie
        from pytensor.gradient import NullTypeGradError

        if self.model.discrete_value_vars:
            return None
        lacks_gradient = contextlib.suppress(NotImplementedError, NullTypeGradError)
        with lacks_gradient, progress("Compiling", at_once=True):
            return nutpie.compile_pymc_model(self.model)
        return None


def copied(model: Any) -> Any:
    """Return a copy with its own data and random state. `Model.copy` refuses an `initval`."""
    try:
        return pickle.loads(cloudpickle.dumps(model))
    except (TypeError, pickle.PicklingError) as error:
        raise BayeslabError(
            f"the model cannot be copied: {error}. Keep open files and connections out of its Ops."
        ) from None


def is_random(graphs: list[Any]) -> bool:
    """Return whether evaluating these graphs takes a random number."""
    return any(isinstance(each.type, RandomType) for each in ancestors(graphs))


def _states(rv: Any) -> range | None:
    """Return the values of a discrete variable, or None unless they are few and fixed."""
    op = rv.owner.op
    if isinstance(op, pm.Bernoulli):
        return range(2)
    if isinstance(op, pm.Categorical):
        ends = [0, op.dist_params(rv.owner)[0].shape[-1] - 1]
    elif isinstance(op, pm.DiscreteUniform):
        ends = list(op.dist_params(rv.owner))
    elif isinstance(op, (pm.Binomial, pm.BetaBinomial)):
        ends = [0, op.dist_params(rv.owner)[0]]
    else:
        return None
    ends = constant_fold([*map(pt.as_tensor, ends)], raise_not_constant=False)
    if is_random([end for end in ends if hasattr(end, "eval")]):
        return None
    low, high = (end.eval(mode="FAST_COMPILE") if hasattr(end, "eval") else end for end in ends)
    states = range(int(np.min(low)), int(np.max(high)) + 1)
    return states if len(states) <= _MOST_STATES else None
