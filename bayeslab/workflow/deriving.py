"""Adds derived quantities to a posterior, without solving it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import msgspec
import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import SpecError
from bayeslab.common.quantities import Quantity
from bayeslab.distributions.base import Distribution
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.summaries import unsettled, with_summaries
from bayeslab.reference.derived import evaluate_derived
from bayeslab.reference.derived.marginal import is_test, weighted_chance
from bayeslab.reference.importance.opaque import OpaqueDensity, OpaqueTarget
from bayeslab.reference.importance.opaque_solution import OpaqueSolution
from bayeslab.reference.solution import Solution
from bayeslab.spec import syntax
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document, located, read_document
from bayeslab.spec.expression import parameters_in
from bayeslab.spec.lines import key_of, read_key
from bayeslab.spec.records import Survey
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.results import Fit


def with_more_derived[F: Fit](fit: F, expressions: Mapping[str, str]) -> F:
    """Return a new fit that has these derived quantities too."""
    for key, text in expressions.items():
        with located(f"derive({key}=...)"):
            if not isinstance(text, str):
                raise SpecError('give the expression as text, such as "theta < 0.3".')
            if (name := read_key(key, indexed=True)[0][0]) in fit.names:
                raise SpecError(f"the name '{name}' is already taken. Choose another.")
            syntax.parse(text)
    if isinstance(fit.reference, OpaqueSolution):
        extended = _opaque_with(fit.reference, expressions) if expressions else fit.reference
        return replace(fit, reference=extended)
    accumulated = _accumulated_with(fit.accumulated, expressions)
    if (plan := accumulated.plan()).states != fit.plan.states:
        raise SpecError("derive: an index would add or change states. Use the parameter's own.")
    solution = Solution(plan, fit.solution.components, fit.solution.accuracy)
    for each in plan.spec.derived:
        if each.name not in fit.names:
            solution.marginal(each.name)  # A wrong label is reported now.
    return replace(fit, _accumulated=accumulated, reference=solution)


def _accumulated_with(accumulated: Accumulated, expressions: Mapping[str, str]) -> Accumulated:
    before = accumulated.reducer.spec
    spec = build_spec(_document_with(before.document, expressions), before.survey)
    if columns := set(spec.inlined) - set(before.inlined):
        raise SpecError(f"derive: the model reads a column '{min(columns)}'. Choose another name.")
    if summaries := unsettled(spec).keys() - unsettled(before).keys():
        with located(f"derive: {min(summaries)}"):
            # This also refuses rows that have changed since the fit.
            if not (accumulated.rows() and accumulated.sources):
                raise SpecError("this needs data, and the posterior has none.")
            spec = with_summaries(spec, accumulated.sources[0], None)
    return replace(accumulated, reducer=replace(accumulated.reducer, spec=spec))


def _document_with(document: Document, expressions: Mapping[str, str]) -> Document:
    derived = {**document.fields.derived, **expressions}
    # With no line for the section, a message names the key and not a line of the file.
    spans = {keys: span for keys, span in document.spans.items() if keys != ("derived",)}
    return replace(
        document, fields=msgspec.structs.replace(document.fields, derived=derived), spans=spans
    )


@dataclass(frozen=True)
class _DensityWithDerived:
    """An opaque density, and a plan whose parameters stand for some of its quantities."""

    density: OpaqueDensity
    plan: Plan

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "density"), name)

    @property
    def quantities(self) -> Sequence[Quantity]:
        added = (self.plan.quantities[each.name] for each in self.plan.spec.derived)
        return [*self.density.quantities, *added]

    def parents(self, name: str) -> Sequence[str]:
        if name not in self.plan.derived:
            return self.density.parents(name)
        derived = {quantity.name for quantity in self.density.quantities if quantity.derived}
        names = parameters_in(self.plan.derived[name].expression)
        return [p for n in names for p in (self.density.parents(n) if n in derived else [n])]

    def added(self, values: Values) -> Values:
        size = max(map(len, values.values()))
        return {
            d.name: evaluate_derived(self.plan, d, values, size) for d in self.plan.spec.derived
        }

    def constrain(self, positions: Floats) -> tuple[Values, Floats]:
        values, log_jacobian = self.density.constrain(positions)
        return values | self.added(values), log_jacobian


@dataclass(frozen=True)
class _SolutionWithEvents(OpaqueSolution):
    events: Mapping[str, Distribution] = field(default_factory=dict)
    """The marginals of the added quantities that are true or false."""

    def marginal(self, name: str) -> Distribution:
        return self.events.get(name) or super().marginal(name)


@np.errstate(all="ignore")
def _opaque_with(solution: OpaqueSolution, expressions: Mapping[str, str]) -> OpaqueSolution:
    """Return the solution with the expressions evaluated at its weighted points."""
    plan, sample = _stand_in(solution.quantities, expressions), solution.weighted
    extended = _DensityWithDerived(solution.density, plan)
    added = extended.added({name: draws[:, 0] for name, draws in sample.given.draws.items()})
    draws = sample.given.draws | {name: values[:, None] for name, values in added.items()}
    events = dict(solution.events) if isinstance(solution, _SolutionWithEvents) else {}
    for name in (each.name for each in plan.spec.derived if is_test(each.expression)):
        events[name] = weighted_chance(sample.weights, added[name].reshape(len(added[name]), -1))

    density, shares = cast("OpaqueDensity", extended), sample.weights.normalised
    centre = sample.points[sample.given.logp.argmax()]
    sds = np.sqrt(shares[shares > 0] @ np.square(sample.points[shares > 0] - centre))
    target = OpaqueTarget.of(density, np.random.default_rng(solution.accuracy.seed))
    orders = {**target.tail_orders(centre, sds), **solution.orders}
    weighted = replace(sample, given=replace(sample.given, draws=draws))
    return _SolutionWithEvents(density, weighted, orders, solution.accuracy, events=events)


def _stand_in(quantities: Sequence[Quantity], expressions: Mapping[str, str]) -> Plan:
    """Return a plan with the expressions, and a parameter for each quantity that they mention."""
    names = {name for text in expressions.values() for name in syntax.names_in(syntax.parse(text))}
    # With an unknown name all are declared, so that the message can offer the nearest.
    known = {word for q in quantities for word in (q.name, *q.dims)} | expressions.keys()
    used = [q for q in quantities if q.name in names or names - known] or quantities[:1]

    def prior(quantity: Quantity) -> str:
        states = quantity.states
        return f"DiscreteUniform({states[0]}, {states[-1]})" if states else "Flat()"

    fields = {
        "states": {
            dim: list(axis) for q in used for dim, axis in zip(q.dims, q.coords, strict=True)
        },
        "parameters": {key_of((q.name,), q.dims): prior(q) for q in used},
        "derived": dict(expressions),
    }
    return Accumulated.of(build_spec(read_document(fields), Survey()), None).plan()
