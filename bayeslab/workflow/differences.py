"""Says which prior or likelihood of a PyMC model differs from a spec's, and how."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.backend.environment import isolated
from bayeslab.backend.graph import Graph, family_of
from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.common.errors import listing
from bayeslab.data import Chunk
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import DistributionSpec, Observation, Parameter
from bayeslab.workflow.terms import Comparison, Term

_MISTAKES: Mapping[str, Callable[[Floats], Floats]] = {
    "the reciprocal of the spec's, as when a rate and a scale are confused": lambda x: 1 / x,
    "the square of the spec's, as when a variance is given for an sd": np.square,
    "the square root of the spec's, as when an sd is given for a variance": np.sqrt,
    "1 over the square of the spec's, as when a precision is given for an sd": lambda x: x**-2.0,
    "1 over the root of the spec's, as when an sd is given for a precision": lambda x: x**-0.5,
    "1 less the spec's, as when success and failure are exchanged": lambda x: 1 - x,
    "the negative of the spec's": np.negative,
}
"""What the model's argument may be, given the spec's."""


def differences(plan: Plan, model: Any, all_rows: Callable[[], Chunk | None]) -> list[str]:
    """Return a sentence for each term that gives the model another posterior than the spec."""
    with isolated(), np.errstate(all="ignore"):
        comparison = Comparison(plan, Graph(model))
        if shapes := comparison.misshapen():
            return [
                f"{name} has shape {shape} in the model, and {plan.quantities[name].shape} "
                "in the spec."
                for name, shape in shapes.items()
            ]
        return [*_Explainer(comparison, all_rows).sentences()]


def density_verdict(found: list[str]) -> str:
    """Return the verdict's sentence on a model with some differences."""
    return f"The PyMC model differs from the spec, so no sampler is at fault. {' '.join(found)}"


@dataclass(frozen=True)
class _Explainer:
    comparison: Comparison
    all_rows: Callable[[], Chunk | None]

    @property
    def graph(self) -> Graph:
        return self.comparison.graph

    @cached_property
    def rows(self) -> Chunk | None:
        return self.all_rows()

    def sentences(self) -> Iterator[str]:
        comparison = self.comparison
        for term in self._unequal_terms():
            cause = next(self._causes(term), None)
            gaps = term.gaps[np.isfinite(term.gaps)]
            cause = cause or f"the two log densities part by up to {np.ptp(gaps):.3g}"
            yield f"{term.title[0].upper()}{term.title[1:]} differs: {cause}."
        for name in self.graph.free:
            error = self.graph.jacobian_error(name, comparison.points)
            if error is not None and np.ptp(error[np.isfinite(error)]) > 1e-4:
                yield f"The transform of {name} has a missing or wrong Jacobian (log_jac_det)."
        for name in comparison.unequal_derived():
            yield f"The Deterministic {name} differs from the spec's derived quantity."

    def _unequal_terms(self) -> list[Term]:
        """Return the terms at fault. One that the model may rightly lack or move is not."""
        comparison, graph = self.comparison, self.graph
        names, sources = comparison.plan.spec.variables, comparison.sources
        latent = set(graph.free).difference(*sources.values())
        varying = [term for term in comparison.terms if not term.is_constant(term.gaps)]
        in_spec = sum((term.in_spec for term in varying), np.zeros(1))
        whole = Term("", None, set(), in_spec, comparison.tolerance)
        whole.in_model = {term.title: term.gaps + term.in_spec for term in varying}
        # A model may factorise the same density in another way.
        cancel = len(varying) > 1 and np.isfinite(whole.gaps).sum() > 2
        cancel = cancel and whole.is_constant(whole.gaps)

        def is_unequal(term: Term) -> bool:
            # Only draws can tell what is left once further variables are integrated out.
            if any(latent & {name, *graph.parents(name, names)} for name in term.in_model):
                return False
            # A likelihood may underflow on one side at some points, though not at all of them.
            is_prior = isinstance(term.line, Parameter)
            if term.ruled_out.any() and (is_prior or not np.isfinite(term.gaps).any()):
                return True
            if term.is_constant(term.gaps):
                return self._has_other_bounds(term)
            return not cancel

        return [term for term in comparison.terms if is_unequal(term)]

    def _has_other_bounds(self, term: Term) -> bool:
        """Return whether two priors of one family differ by a constant, which bounds cause."""
        line = term.line
        if not isinstance(line, Parameter) or [*term.in_model] != [line.first.name]:
            return False
        family, _ = family_of(self.graph.model[line.first.name]) or ("", {})
        return family == line.prior.name and not (term.is_zero or term.is_confirmed)

    def _causes(self, term: Term) -> Iterator[str]:
        """Yield what would explain the difference, the most telling first."""
        line, parts = term.line, listing(term.in_model)
        if not term.in_model:
            yield "the model lacks it"
        if line is None:
            if not term.in_spec.any():
                yield "the spec has no such term"
            return
        if term.log_jacobian is not None and np.isfinite(term.gaps).sum() > 1:
            change = f"the change of variables to {line.key} (the model has {parts})"
            if term.is_constant(term.gaps + term.log_jacobian):
                yield f"the Jacobian is missing from {change}"
            if term.is_constant(term.gaps + 2 * term.log_jacobian):
                yield f"the Jacobian has the wrong sign in {change}"
            if term.is_constant(term.gaps - term.log_jacobian):
                yield f"the Jacobian is counted twice in {change}"
        own, *others = term.in_model
        alone = term.gaps - sum(term.in_model[name] for name in others)
        if others and term.is_constant(alone) and np.isfinite(alone).any():
            yield f"the model adds {listing(others)} to it"
        ours = line.prior if isinstance(line, Parameter) else line.likelihood
        is_direct = own in self.graph.observed or (
            own in self.graph.free and term.log_jacobian is None
        )
        if is_direct and not others:
            yield from self._in_distribution(line, ours, own)
        if term.ruled_out.any():
            side = "model" if (term.gaps[term.ruled_out] < 0).any() else "spec"
            yield f"the {side} rules out values that the other allows. Check bounds and transforms"
        if not is_direct:
            yield f"what the model writes through {parts} does not come to {ours.text}"

    def _in_distribution(
        self, line: Parameter | Observation, ours: DistributionSpec, name: str
    ) -> Iterator[str]:
        comparison, variable = self.comparison, self.graph.model[name]
        family, tensors = family_of(variable) or (type(variable.owner.op).__name__, {})
        if tensors and family != ours.name and ours.least is None:
            yield f"it is a {family} in the model, and {ours.text} in the spec"
        if isinstance(line, Parameter):
            scope: Scope | None = comparison.plan.scope.along(line.cell_dims)
            shape = self.graph.centre[name].shape[1:]
        else:
            scope, shape = self._rows_of(line), self.graph.observed[name].shape
            yield from self._in_data(line, name, scope)
        if not tensors:
            yield f"it is a {family.removesuffix('RV')} in the model, and {ours.text} in the spec"
        if scope is None or family != ours.name or ours.event[1:]:
            return
        expected = scope.given(comparison.values).arguments(ours)
        found = {}
        for key, value in zip(
            tensors, self.graph.at([*tensors.values()], comparison.points), strict=True
        ):
            wide = _broadcast(value, expected[key].shape[1:], shape)
            if wide is not None:
                found[key] = (
                    comparison.in_spec_order(name, wide) if name in self.graph.free else wide
                )
        if causes := [*_in_arguments(found, expected)]:
            yield ", and ".join(causes)

    def _rows_of(self, line: Observation) -> Scope | None:
        """Return the rows that have the observation, unless they are counted or out of reach."""
        plan = self.comparison.plan
        if plan.spec.count or line.is_text or line.columns[1:] or not (rows := self.rows):
            return None
        gaps = np.broadcast_to(gaps_in(rows).get(line.key, False), rows.size)
        return plan.rows(rows.take(np.flatnonzero(~gaps)))

    def _in_data(self, line: Observation, name: str, rows: Scope | None) -> Iterator[str]:
        theirs = self.graph.observed[name].ravel()
        if rows is None:
            return
        ours = (rows.codes if line.is_categorical else rows.numbers)[line.key]
        common = min(len(ours), len(theirs))
        unequal = np.flatnonzero(~np.isclose(ours[:common], theirs[:common], rtol=1e-6, atol=0))
        first = unequal[0] if len(unequal) else common
        if len(ours) != len(theirs):
            fault = "dropped" if len(theirs) < len(ours) else "added or repeated"
            counts = f"the model observes {len(theirs):,} rows and the spec {len(ours):,}"
            yield f"{counts}, so rows were {fault}; the values first part at row {first + 1:,}"
        elif len(unequal) and not np.allclose(np.sort(ours), np.sort(theirs), rtol=1e-6, atol=0):
            values = f"{theirs[first]:.8g} in the model and {ours[first]:.8g} in the spec"
            yield f"the data are not the same; row {first + 1:,} is {values}"
        elif len(unequal):
            yield "its rows are in another order in the model, and do not give the same density"


def _broadcast(value: Array, ours: tuple[int, ...], theirs: tuple[int, ...]) -> Floats | None:
    """Return an argument of the model with the shape that it has in the spec, if it fits."""
    for shape in (theirs, ours):
        if np.prod(shape) == np.prod(ours) and value.ndim - 1 <= len(shape):
            padded = value.reshape(
                len(value), *[1] * (len(shape) + 1 - value.ndim), *value.shape[1:]
            )
            if all(a in (1, b) for a, b in zip(padded.shape[1:], shape, strict=True)):
                return (
                    np.broadcast_to(padded, (len(value), *shape)).reshape(-1, *ours).astype(float)
                )
    return None


def _in_arguments(found: Values, expected: Values) -> Iterator[str]:
    """Yield how each of the model's arguments differs from the spec's: shape (points, ...)."""

    def close(left: Floats, right: Floats) -> Array:
        return np.isclose(left, right, rtol=1e-7, atol=1e-300, equal_nan=True)

    unequal = [key for key in found if not close(found[key], expected[key]).all()]
    if len(unequal) == 2 and all(
        found[a].shape[1:] == expected[b].shape[1:] and close(found[a], expected[b]).all()
        for a, b in (unequal, unequal[::-1])
    ):
        yield f"{unequal[0]} and {unequal[1]} are exchanged"
        return
    for key in unequal:
        theirs, ours = np.broadcast_arrays(found[key], expected[key])
        at = tuple(np.argwhere(~close(theirs, ours))[-1])
        mistakes = (text for text, made in _MISTAKES.items() if close(theirs, made(ours)).all())
        is_fixed = np.all(theirs == theirs[0]) and np.all(ours == ours[0])
        values = f"{theirs[at]:.8g} in the model and {ours[at]:.8g} in the spec"
        if mistake := next(mistakes, None):
            yield f"{key} is {values}: {mistake}" if is_fixed else f"the model's {key} is {mistake}"
        elif is_fixed:
            yield f"{key} is {values}"
        else:
            yield f"{key} is computed otherwise; at one point it is {values}"
