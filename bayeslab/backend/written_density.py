"""The log density of a user's own PyMC model, compiled for one point and run over a batch.

A loop costs microseconds a point, and takes `scan`, custom Ops and linear algebra as they are.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob import transforms as elementary
from pymc.util import get_transformed_name
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from bayeslab.backend.written import WrittenModel, copied, is_random
from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.common.errors import UnsolvableError
from bayeslab.common.progress import progress
from bayeslab.common.quantities import Quantity

_PRIOR_DRAWS = 200
_DATA_LEVELS = np.linspace(0, 1, 17)
_LOGARITHMIC = {
    elementary.LogTransform: (560.0, (0.0, np.inf)),
    elementary.LogOddsTransform: (30.0, (0.0, 1.0)),
    elementary.SimplexTransform: (30.0, (0.0, 1.0)),
    transforms.Interval: (30.0, (-np.inf, np.inf)),
}
"""How far a coordinate can go before its value is lost to rounding, and the value's bounds."""


class _NonCentred(elementary.Transform):  # type: ignore[misc]
    """A Normal variable in units of its prior's sd, from its prior's mean."""

    name = "standard"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


_LINEAR = (type(None), _NonCentred, transforms.ZeroSumTransform)


def densities(written: WrittenModel) -> Iterator["WrittenDensity"]:
    """Yield the density on each set of coordinates that is worth a try. All have one integral."""
    model = copied(written.model)
    effects = [
        rv
        for rv in model.free_RVs
        if isinstance(rv.owner.op, pm.Normal)
        and model.rvs_to_transforms[rv] is None
        and is_random([rv.owner.inputs[-1]])
    ]
    if effects:
        # Points seldom reach the neck of a funnel, and these coordinates have none.
        for rv in effects:
            model.rvs_to_transforms[rv] = transform = _NonCentred()
            model.rvs_to_values[rv].name = get_transformed_name(rv.name, transform)
        yield WrittenDensity(WrittenModel(model, written.title))
    yield WrittenDensity(written)


@dataclass(frozen=True, eq=False)
class WrittenDensity:
    """A position is the unconstrained value of each free variable in turn, flattened."""

    written: WrittenModel

    @property
    def quantities(self) -> Sequence[Quantity]:
        return self.written.quantities

    @property
    def _model(self) -> Any:
        return self.written.model

    @cached_property
    def _starts(self) -> list[Floats]:
        model, point = self._model, self.written.initial_point
        return [point[model.rvs_to_values[rv].name] for rv in model.free_RVs]

    def _by_coordinate(self, of: Callable[[Any], object]) -> Any:
        return np.repeat([*map(of, self._model.free_RVs)], [each.size for each in self._starts])

    def _kind(self, rv: Any) -> type:
        return type(self._model.rvs_to_transforms[rv])

    @property
    def initial(self) -> Floats:
        return np.concatenate([each.ravel() for each in self._starts], dtype=float)

    @cached_property
    def owners(self) -> list[str]:
        return list(self._by_coordinate(lambda rv: rv.name).tolist())

    @cached_property
    def is_discrete(self) -> Bools:
        return np.asarray(self._by_coordinate(lambda rv: not rv.dtype.startswith("float")))

    @cached_property
    def is_linear(self) -> Bools:
        return np.asarray(self._by_coordinate(lambda rv: self._kind(rv) in _LINEAR))

    @cached_property
    def reach(self) -> Floats:
        reaches = self._by_coordinate(lambda rv: _LOGARITHMIC.get(self._kind(rv), [np.inf])[0])
        return np.asarray(reaches)

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        kinds = {rv.name: self._kind(rv) for rv in self._model.free_RVs}
        return {name: _LOGARITHMIC[kind][1] for name, kind in kinds.items() if kind in _LOGARITHMIC}

    @property
    def has_mixture(self) -> bool:
        return any(isinstance(rv.owner.op, pm.Mixture) for rv in self._model.observed_RVs)

    @property
    def has_log_gaps(self) -> bool:
        kinds = transforms.Ordered, transforms.Chain
        return any(issubclass(self._kind(rv), kinds) for rv in self._model.free_RVs)

    @property
    def is_normalised(self) -> bool:
        model = self._model

        def is_proper(rv: Any) -> bool:
            # A transform that the user chose may cut the prior short, as `ordered` does.
            default = transforms._default_transform(rv.owner.op, rv)
            is_default = self._kind(rv) in (type(default), _NonCentred)
            is_known = self._kind(rv) in (*_LINEAR, *_LOGARITHMIC)
            return is_default and is_known and not isinstance(rv.owner.op, (pm.Flat, pm.HalfFlat))

        return not model.potentials and all(map(is_proper, model.free_RVs))

    def parents(self, name: str) -> list[str]:
        return [rv.name for rv in self.written.parents(name)]

    @cached_property
    def work(self) -> int:
        graph = self._logp.function.maker.fgraph
        sizes = (math.prod(n or 1 for n in getattr(v.type, "shape", ())) for v in graph.variables)
        has_scan = any(isinstance(node.op, Scan) for node in graph.apply_nodes)
        return 100 + sum(sizes) // 4 * (10 if has_scan else 1)

    def logp(self, positions: Floats) -> Floats:
        logp = self._logp(positions)[:, 0]
        return np.where(np.isfinite(logp), logp, -np.inf)

    def constrain(self, positions: Floats) -> tuple[Values, Floats]:
        flat = self._constrain(positions)
        ends = np.cumsum([math.prod(q.shape) for q in self.quantities])
        *parts, log_jacobian = np.split(flat, ends, axis=1)
        values = {
            q.name: part.reshape(len(flat), *q.shape) - q.least
            for q, part in zip(self.quantities, parts, strict=True)
        }
        return values, log_jacobian[:, 0]

    def unconstrain(self, values: Values) -> Floats:
        parts = [values[q.name] + q.least for q in self.quantities if not q.derived]
        return self._unconstrain(np.hstack([p.reshape(len(p), -1) for p in parts], dtype=float))

    def prior_positions(self, rng: np.random.Generator) -> Floats:
        rvs = self._model.free_RVs
        # A flat prior has no draws, nor has a custom one that states only its density.
        with contextlib.suppress(NotImplementedError, ValueError, np.linalg.LinAlgError):
            drawn = pm.draw(rvs, _PRIOR_DRAWS, random_seed=rng, mode="FAST_COMPILE")
            pairs = zip(self.quantities, drawn, strict=False)
            return self.unconstrain({q.name: each - q.least for q, each in pairs})
        return self.initial + rng.normal(0, 2, (_PRIOR_DRAWS, len(self.initial)))

    def data_positions(self) -> Floats:
        observed = (self._model.rvs_to_values[rv] for rv in self._model.observed_RVs)
        columns = [each.eval(mode="FAST_COMPILE").astype(float) for each in observed]
        numbers = [[*np.quantile(c, _DATA_LEVELS), c.std()] for c in columns if c.size]
        levels = np.unique([*np.ravel(numbers), 1.0])
        return self.unconstrain(
            {q.name: np.multiply.outer(levels, np.ones(q.shape)) for q in self.quantities}
        )

    @cached_property
    def _logp(self) -> "_Loop":
        model = self._model
        try:
            logp = model.logp()
        except NotImplementedError as error:
            raise UnsolvableError(f"PyMC has no log density for it: {error}") from None
        if is_random([logp]):
            raise UnsolvableError("its log density is random, as with minibatches or a simulator")
        for rv in model.free_RVs:
            # PyMC lets an angle wind round for ever, which has no finite integral.
            if self._kind(rv) is elementary.CircularTransform:
                logp += pt.switch(pt.all(abs(model.rvs_to_values[rv]) <= np.pi), 0, -np.inf)
        return self._of_position([logp], 1)

    @cached_property
    def _constrain(self) -> "_Loop":
        model, log_jacobian = self._model, pt.zeros(())
        for rv in model.free_RVs:
            if transform := model.rvs_to_transforms[rv]:
                value = model.rvs_to_values[rv]
                log_jacobian += transform.log_jac_det(value, *rv.owner.inputs).sum()
        outputs = [*(model[q.name] for q in self.quantities), log_jacobian]
        size = sum(math.prod(q.shape) for q in self.quantities) + 1
        return self._of_position(model.replace_rvs_by_values(outputs), size)

    @cached_property
    def _unconstrain(self) -> "_Loop":
        rvs, kinds = self._model.free_RVs, self._model.rvs_to_transforms
        outputs = [kinds[rv].forward(rv, *rv.owner.inputs) if kinds[rv] else rv for rv in rvs]
        shapes = [q.shape for q in self.quantities if not q.derived]
        return _Loop.of(rvs, shapes, outputs, len(self.initial))

    def _of_position(self, outputs: list[Any], size: int) -> "_Loop":
        inputs = [self._model.rvs_to_values[rv] for rv in self._model.free_RVs]
        return _Loop.of(inputs, [each.shape for each in self._starts], outputs, size)


@dataclass(frozen=True)
class _Loop:
    """A compiled function from one flat vector to another, of `size` numbers."""

    function: Any
    size: int

    @classmethod
    def of(
        cls, inputs: list[Any], shapes: list[tuple[int, ...]], outputs: list[Any], size: int
    ) -> "_Loop":
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        flat = pt.tensor("flat", dtype="float64", shape=(ends[-1],))
        parts = {
            each: each.type.filter_variable(flat[start:stop].reshape(shape).astype(each.dtype))
            for each, shape, start, stop in zip(inputs, shapes, ends, ends[1:], strict=False)
        }
        joined = pt.concatenate([pt.as_tensor(o).ravel().astype("float64") for o in outputs])
        # Data as constants, so that shapes are known and what depends on data alone is folded.
        for each in ancestors([joined], blockers=inputs):
            if isinstance(each, SharedVariable) and isinstance(each.type, pt.TensorType):
                parts[each] = each.type.filter_variable(pt.constant(each.get_value()))
        output = graph_replace(joined, parts, strict=False)
        with progress("Compiling", at_once=True):
            function = pm.compile([flat], output, mode="NUMBA", on_unused_input="ignore")
        function.trust_input = True
        return cls(function, size)

    def __call__(self, rows: Floats) -> Floats:
        """Return the output for each row, NaN where it fails: shape (batch, size)."""
        outputs, function = np.full((len(rows), self.size), np.nan), self.function
        for at, row in enumerate(np.ascontiguousarray(rows, dtype=float)):
            try:
                outputs[at] = function(row)
            except (np.linalg.LinAlgError, ArithmeticError):
                continue
        return outputs
