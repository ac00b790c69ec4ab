"""The posterior of blocks among which discrete states share out the rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayeslab.common.arrays import Array, Bools, Floats, Ints, Values
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.common.grouping import Grouping
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.distributions.transforms import Transform
from bayeslab.distributions.vectors import Elliptical, Predictive, Tallies
from bayeslab.model.log_density import likelihood_terms
from bayeslab.model.normals import Normals
from bayeslab.model.regimes import Switches, selection_of
from bayeslab.model.roles import role_in
from bayeslab.model.statistics.forms import Form
from bayeslab.model.structure import Block, Switched
from bayeslab.reference.conjugate.block import ConjugatePosterior
from bayeslab.reference.conjugate.gaussian import NormalPosterior
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import DistributionSpec

type Part = ConjugatePosterior | NormalPosterior


def solve_part(block: Block | Normals, outer: Mapping[str, Array]) -> Part:
    """Return the posterior of one conjugate or jointly Normal block, given the outer variables."""
    if isinstance(block, Block):
        return ConjugatePosterior.given(block, outer)
    return NormalPosterior.given(block, outer)


@dataclass(frozen=True)
class SwitchedPosterior:
    """Given the states, its parts are independent."""

    block: Switched
    parts: list[Part]
    rest: Floats
    """The log likelihood that no part holds."""

    @classmethod
    def given(cls, block: Switched, outer: Mapping[str, Array]) -> "SwitchedPosterior":
        parts = [solve_part(part, outer) for part in block.parts]
        rest = np.full(1, sum(factor.table.constant for factor in block.divided))
        for piece in block.outer_pieces:
            terms = likelihood_terms(piece, {name: outer[name] for name in piece.form.parameters})
            whole = Grouping(np.zeros(piece.table.size, np.intp), 1)
            rest = rest + selection_of(piece, outer).sum(terms, whole)[:, 0]
        return cls(block, parts, rest)

    @property
    def log_evidence(self) -> Floats:
        return sum((part.log_evidence for part in self.parts), self.rest)

    def greatest_log_likelihood(self) -> Floats:
        return sum((part.greatest_log_likelihood() for part in self.parts), self.rest)

    def peak(self) -> Floats:
        return sum((part.peak() for part in self.parts), np.zeros(1))

    def logpdf(self, values: Values) -> Floats:
        return sum((part.logpdf(values) for part in self.parts), np.zeros(1))

    def marginals(self) -> dict[str, Distribution]:
        return _union(part.marginals() for part in self.parts)

    def mode(self) -> Values:
        return _union(part.mode() for part in self.parts)

    def ml(self) -> Values:
        return _union(part.ml() for part in self.parts)

    def draw(self, nodes: Ints, rng: np.random.Generator) -> Values:
        return _union(part.draw(nodes, rng) for part in self.parts)

    def predictive(self, likelihood: DistributionSpec, rows: Scope) -> Predictive:
        form = next(use.form for use in self.block.uses if use.likelihood is likelihood)
        if not any(form is factor.form for factor in self.block.divided):
            return self._predictive(form, likelihood, rows)
        switches = Switches(form.shared, rows)
        regimes = switches.of_rows(rows.values)

        def within(regime: int) -> Predictive:
            given = {k: switches.settled(expr, regime) for k, expr in likelihood.arguments.items()}
            own = replace(likelihood, arguments=given)
            return self._predictive(switches.form(form, regime), own, rows)

        first, *others = np.unique(regimes).tolist() or [0]
        return reduce(lambda rest, r: _where(regimes == r, within(r), rest), others, within(first))

    def _predictive(self, form: Form, likelihood: DistributionSpec, rows: Scope) -> Predictive:
        """Return the predictive within one regime, which the data need not have had."""
        parts = [
            part
            for part in self.parts
            if any(
                name in form.parameters for c in part.block.members for name in c.parameter.names
            )
        ]
        if not parts and not likelihood.event:
            given = {key: expr for key, expr in likelihood.arguments.items() if key != "censored"}
            known: Distribution = likelihood.definition(
                rows.arguments(replace(likelihood, arguments=given))
            )
            return known
        if len(parts) == 1 and _is_conjugate(parts[0], form):
            return parts[0].predictive(likelihood, rows)
        raise UnsolvableError(
            f"{likelihood.where}: a new row combines {listing(form.parameters)} in a way that no "
            "row of the data does, and that has no closed form. Make the conditions exclude each "
            "other, or use `simulate`."
        )


def _is_conjugate(part: Part, form: Form) -> bool:
    if isinstance(part, NormalPosterior):
        return part.block.admits(form)
    return role_in(part.block.cells.parameter, form, coupled=True) == part.block.role


def _union[T](mappings: Iterable[Mapping[str, T]]) -> dict[str, T]:
    return {name: value for mapping in mappings for name, value in mapping.items()}


def _where(test: Bools, first: Predictive, second: Predictive) -> Predictive:
    """Return the first predictive where a test of shape (nodes, rows) holds, else the second."""
    if isinstance(first, Tallies) and isinstance(second, Tallies):
        tables = first.table[:, first.cells], second.table[:, second.cells]
        return Tallies(
            np.where(test[..., None], *tables), np.arange(test.shape[1]), first.uncertain
        )
    if isinstance(first, Elliptical) and isinstance(second, Elliptical):
        return Elliptical(
            np.where(test[..., None], first.mean, second.mean),
            np.where(test[..., None, None], first.scale, second.scale),
            None if first.nu is None or second.nu is None else np.where(test, first.nu, second.nu),
        )
    assert isinstance(first, Distribution)
    assert isinstance(second, Distribution)
    full = (d.select(lambda array: np.broadcast_to(array, test.shape)) for d in (first, second))
    return _Either(test, *full)


@dataclass(frozen=True)
class _Either(Distribution):
    """A batch whose items each come from one of two, which may be of different kinds."""

    is_first: Bools
    first: Distribution
    second: Distribution

    @property
    def whole(self) -> bool:  # type: ignore[override]
        return self.first.whole

    @property
    def range(self) -> Transform:
        return self.first.range

    @property
    def cdf_cost(self) -> Cost:
        return self.second.cdf_cost if self.first.cdf_cost == "closed" else self.first.cdf_cost

    def _each(self, answer: Callable[[Distribution], Floats]) -> Floats:
        return np.where(self.is_first, answer(self.first), answer(self.second))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._each(lambda each: each.tail(x, upper))

    def _logpdf(self, x: Floats) -> Floats:
        return self._each(lambda each: each.logpdf(x))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._each(lambda each: each.quantile(q, upper))

    def moments(self) -> tuple[Floats, Floats]:
        return self._each(Distribution.mean), self._each(Distribution.var)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._each(lambda each: each.draw(rng))
