"""The priors and likelihoods of a spec beside those of a PyMC model, at the same points."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayeslab.backend.graph import Graph, family_of
from bayeslab.common.arrays import Array, Bools, Floats, Values
from bayeslab.common.errors import BayeslabError, suggestion
from bayeslab.model.log_density import LogDensity, likelihood_terms, prior_terms
from bayeslab.model.plan import Plan
from bayeslab.spec.expression import parameters_in
from bayeslab.spec.records import Observation, Parameter

# The least radii serve predictors in large units, and the rest spread over the parameters' range.
_RADII = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.3, 1, 1, 1, 2, 0.5, 1, 2, 3])
_FROM_SPEC = 4
"""So many of the points come from the spec's support, and the others from the model's."""
_LEAST_POINTS = 3
_UNDERFLOW = -700.0
_NEAR_1 = 1e-6


@dataclass
class Term:
    """One term of the log density on each side: shape (points,). NaN where rounding spoils it."""

    title: str
    line: Parameter | Observation | None
    parameters: set[str]
    """The spec's parameters on which it depends."""
    in_spec: Floats
    tolerance: float
    in_model: dict[str, Floats] = field(default_factory=dict)
    """By the name of each of the model's variables and potentials that make it up."""
    log_jacobian: Floats | None = None
    """Of the map from those variables to the spec's parameter, if that is a Deterministic."""
    noise: Floats | float = 0.0
    """How far the spec's term moves with the last digits of the parameters."""

    @property
    def gaps(self) -> Floats:
        """The model's log density less the spec's."""
        change = 0 if self.log_jacobian is None else self.log_jacobian
        return np.asarray(sum(self.in_model.values()) - change - self.in_spec)

    @property
    def allowed(self) -> Floats:
        size = 100 + sum(map(np.abs, self.in_model.values())) + abs(self.in_spec)
        return self.tolerance * size + 30 * self.noise

    def is_constant(self, gaps: Floats) -> bool:
        """Return whether rounding explains how some gaps vary, where they are finite."""
        usable = np.isfinite(gaps)
        highest = (gaps - self.allowed)[usable].max(initial=-np.inf)
        return bool(highest <= (gaps + self.allowed)[usable].min(initial=np.inf))

    @property
    def is_zero(self) -> bool:
        return not np.any(np.isfinite(self.gaps) & (np.abs(self.gaps) > self.allowed))

    @property
    def ruled_out(self) -> Bools:
        """Where just one side is impossible, and no underflow explains it."""
        other = np.maximum(self.in_spec, sum(self.in_model.values()))
        return np.asarray(np.isinf(self.gaps) & np.isfinite(other) & (other > _UNDERFLOW))

    @property
    def is_confirmed(self) -> bool:
        """Whether the two sides were seen to be equal. The spec normalises an ordered prior."""
        is_prior = isinstance(self.line, Parameter)
        is_ordered = isinstance(self.line, Parameter) and self.line.prior.ordered
        is_equal = self.is_constant(self.gaps) if is_ordered else self.is_zero
        is_seen = np.isfinite(self.gaps).sum() >= _LEAST_POINTS
        return bool(is_equal and is_seen and not (is_prior and self.ruled_out.any()))


@dataclass(frozen=True)
class Comparison:
    """A spec and a model in which each of its parameters is a free variable or a Deterministic."""

    plan: Plan
    graph: Graph

    def __post_init__(self) -> None:
        known = self._variables
        for name in (name for name in self.plan.spec.variables if name not in known):
            advice = suggestion(name, known) or "Name it so, or add it as a pm.Deterministic."
            raise BayeslabError(f"the PyMC model has no '{name}', which the spec has. {advice}")

    @cached_property
    def _variables(self) -> list[str]:
        return [*self.graph.free, *(each.name for each in self.graph.model.deterministics)]

    @cached_property
    def tolerance(self) -> float:
        return 1e-6 if self.graph.is_single_precision else 1e-9

    def in_spec_order(self, name: str, values: Array, *, inverse: bool = False) -> Array:
        """Return a model's values, of shape (points, ...), with entries in the spec's order."""
        quantity = self.plan.quantities[name]
        if values.shape[1:] == quantity.shape:
            axes = self.graph.axes(name, quantity.shape).values()
            for axis, (theirs, ours) in enumerate(zip(axes, quantity.coords, strict=False), 1):
                if theirs != ours and sorted(theirs) == sorted(ours):
                    order = np.argsort(theirs)[np.argsort(np.argsort(ours))]
                    values = values.take(np.argsort(order) if inverse else order, axis)
        return values

    def misshapen(self) -> dict[str, tuple[int, ...]]:
        """Return the model's shape for each parameter that has another size in the spec."""
        graph, names = self.graph, list(self.plan.spec.variables)
        values = graph.at([graph.model[name] for name in names], graph.centre)
        return {
            name: value.shape[1:]
            for name, value in zip(names, values, strict=True)
            if value.size != np.prod(self.plan.quantities[name].shape)
        }

    @cached_property
    @np.errstate(all="ignore")
    def points(self) -> Values:
        """The model's free variables."""
        graph, rng, count = self.graph, np.random.default_rng(0), len(_RADII)
        space, quantities = LogDensity(self.plan).space, self.plan.quantities
        states: Values = {
            name: rng.integers(len(quantity.states), size=(count, *quantity.shape))
            for name, quantity in quantities.items()
            if quantity.states
        }
        ours, _ = space.constrain(_RADII[:, None] * rng.normal(size=(count, space.dim)), states)
        points = {name: centre.repeat(count, 0) for name, centre in graph.centre.items()}
        for name, start in points.items():
            if start.dtype.kind == "f":
                z = np.nan_to_num(graph.unconstrained(name, graph.centre), posinf=0, neginf=0)
                steps = (_RADII * rng.normal(size=(count, *z.shape[1:])).T).T
                points[name] = graph.constrained(name, z + steps, points)
            if name in ours:
                values = self.in_spec_order(name, ours[name], inverse=True) + quantities[name].least
                first = 0 if name in states else -_FROM_SPEC
                points[name][first:] = values.reshape(start.shape)[first:]
        return points

    @cached_property
    def model_values(self) -> Values:
        """The model's variables that the spec names, in the model's own order of entries."""
        names = [name for name in self._variables if name in self.plan.quantities]
        values = self.graph.at([self.graph.model[name] for name in names], self.points)
        return dict(zip(names, values, strict=True))

    @cached_property
    def values(self) -> Values:
        """The spec's parameters, a discrete one as the position of its state."""
        values = {}
        for name in self.plan.spec.variables:
            quantity, value = self.plan.quantities[name], self.model_values[name]
            value = self.in_spec_order(name, value).reshape(-1, *quantity.shape)
            values[name] = (value - quantity.least).astype(int if quantity.states else float)
        return values

    def unequal_derived(self) -> list[str]:
        """Return the derived quantities from which a Deterministic of the same name differs."""
        unequal = []
        for derived in (d for d in self.plan.spec.derived if d.name in self.model_values):
            ours = self.plan.scope.along(derived.dims).given(self.values).wide(derived.expression)
            theirs = self.in_spec_order(derived.name, self.model_values[derived.name])
            slack = 100 * self.tolerance
            if ours[0].size != theirs[0].size or not np.allclose(
                theirs.reshape(-1, *ours.shape[1:]), ours, slack, slack, equal_nan=True
            ):
                unequal.append(derived.name)
        return unequal

    @cached_property
    def model_terms(self) -> Values:
        """The log density of each entry of the model's variables and potentials."""
        return self.graph.log_terms(self.points)

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """For each of the spec's parameters, the free variables that take its place."""
        graph, names = self.graph, self.plan.spec.variables
        sources = {name: [name] for name in names if name in graph.free}
        parents = {name: graph.parents(name, ()) for name in names if name not in sources}
        for name in sorted(parents, key=lambda name: len(parents[name])):
            sources[name] = sorted(parents[name].difference(*sources.values()))
        return sources

    @cached_property
    @np.errstate(all="ignore")
    def terms(self) -> list[Term]:
        """The spec's terms, and then any of the model's that belongs to none of them."""
        terms, rng = self._spec_terms(self.values), np.random.default_rng(0)
        nudged = {
            name: x + 4 * np.spacing(x) * rng.choice([-1, 1], x.shape) if x.dtype.kind == "f" else x
            for name, x in self.values.items()
        }
        for term, moved in zip(terms, self._spec_terms(nudged), strict=True):
            term.noise = np.nan_to_num(abs(moved.in_spec - term.in_spec), posinf=0)
        left = {name: self._total(name) for name in self.model_terms}
        for term in terms:
            if isinstance(term.line, Parameter):
                own = [source for name in term.line.names for source in self.sources[name]]
                term.log_jacobian = self._log_jacobian(term.line)
            else:
                own = [term.line.key if term.line else term.title.removeprefix("the potential ")]
            term.in_model = {name: left.pop(name) for name in own if name in left}
        for name, total in left.items():
            parents = self.graph.parents(name, self.plan.spec.variables)
            parents = {next((k for k, v in self.sources.items() if p in v), p) for p in parents}
            unequal = [t for t in terms if not t.in_model or not t.is_constant(t.gaps)]
            owners = [t for t in unequal if parents == t.parameters]
            owners += (t for t in unequal if parents <= t.parameters or not t.in_model)
            if not owners:
                owners = [Term(f"the term {name}", None, parents, np.zeros(1), self.tolerance)]
                terms += owners
            owners[0].in_model[name] = total
        return terms

    def _spec_terms(self, values: Values) -> list[Term]:
        plan, tolerance, terms = self.plan, self.tolerance, []
        for cells in LogDensity(plan).members:
            line = cells.parameter
            total = _or_impossible(prior_terms(cells, values).sum(-1))
            names = {*line.names, *line.prior.parameters}
            terms.append(Term(f"the prior of {line.key}", line, names, total, tolerance))
        for factor in plan.factors:
            observation, names = factor.form.observation, set(factor.form.parameters)
            total = _or_impossible(likelihood_terms(factor, values).sum(-1) + factor.table.constant)
            title = f"the likelihood of {observation.key}"
            terms.append(Term(title, observation, names, total, tolerance))
        for potential in plan.spec.potentials:
            entries = plan.scope.along(potential.dims).given(values).wide(potential.expression)
            total = _or_impossible(entries.reshape(len(entries), -1).sum(1))
            names = set(parameters_in(potential.expression))
            terms.append(Term(f"the potential {potential.name}", None, names, total, tolerance))
        return terms

    def _total(self, name: str) -> Floats:
        """Return one of the model's terms, or NaN where 1 - p has lost its digits."""
        total = _or_impossible(self.model_terms[name].reshape(len(_RADII), -1).sum(1))
        family, arguments = (name in self.graph.observed and family_of(self.graph.model[name])) or (
            "",
            {},
        )
        if family.startswith("Ordered"):
            total[self.model_terms[name].reshape(len(_RADII), -1).min(1) < np.log(_NEAR_1)] = np.nan
        elif "p" in arguments and family != "Categorical":
            rest = 1 - self.graph.at([arguments["p"]], self.points)[0].reshape(len(_RADII), -1)
            total[((rest < _NEAR_1) & rest.any(0)).any(1)] = np.nan
        return total

    def _log_jacobian(self, line: Parameter) -> Floats | None:
        """Return the log Jacobian from the model's variables to a parameter, or NaN if unknown."""
        graph, total = self.graph, None
        for name in (name for name in line.names if name not in graph.free):
            inputs = [graph.free[source] for source in self.sources[name]]
            found = graph.log_jacobian(graph.model[name], inputs, self.points)
            total = (0 if total is None else total) + (_RADII * np.nan if found is None else found)
        return total


def _or_impossible(log_density: Floats) -> Floats:
    return np.where(np.isnan(log_density), -np.inf, log_density)
