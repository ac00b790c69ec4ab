"""Integrates out Normal effects that meet in one linear predictor, such as crossed or nested ones.

Given the other parameters they are a latent Gaussian field (Rue, Martino and Chopin 2009). Each
row's log likelihood is replaced by a quadratic in its predictor, fitted over that predictor's
spread as in Gaussian variational inference (Opper and Archambeau 2009). The Normal that results is
only a proposal: its draws are weighted by the true density.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.linalg import lapack

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.distributions.continuous import NORMAL
from bayeslab.model.factor import Factor
from bayeslab.model.log_density import likelihood_terms
from bayeslab.model.roles import ParameterCells
from bayeslab.model.space import ParameterSpace
from bayeslab.model.structure import Component
from bayeslab.reference.importance.groups import mentioned_outside
from bayeslab.reference.importance.proposal import student_logpdf
from bayeslab.reference.importance.sample import Conditional, resampled
from bayeslab.spec.algebra import affine_parts, affine_terms, is_affine
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    Apply,
    Choice,
    Dim,
    Expr,
    Linear,
    Ref,
    parameters_in,
    walk,
)

_PREDICTOR = "``"
_DRAWS = 16
_MOST_VALUES = 600
_ROOT_THREE = np.sqrt(3)


@dataclass(frozen=True)
class Design:
    """A linear function of the field, in each of some rows: the offset plus a few cells times
    their multiples. Arrays of multiples have the shape (batch or 1, slots, rows)."""

    scope: Scope
    offset: Expr
    multiples: Sequence[tuple[Expr, Floats]]
    """For each slot, an expression over the other parameters, and the data that it multiplies."""
    cells: Ints
    """The place in the field of each slot of each row: shape (slots, rows)."""
    dim: int

    @classmethod
    def of(cls, expr: Expr, scope: Scope, space: ParameterSpace) -> "Design":
        places = {
            v.name: np.arange(v.columns.start, v.columns.stop).reshape(1, *v.shape)
            for v in space.variables
        }
        offset, terms = affine_terms(expr, places)
        numbered = scope.given({name: place + 1 for name, place in places.items()})
        multiples, cells = [], []
        for unknown, multiple in terms:
            if isinstance(unknown, Linear):
                # A term at its baseline has no coefficient, which shows as the number 0.
                shape = (*scope.shape, len(unknown.terms))
                numbers = np.broadcast_to(numbered.coefficients(unknown)[0], shape).T
                columns = [scope.wide(term.numeric)[0] for term in unknown.terms]
            else:
                numbers, columns = numbered.wide(unknown), [np.ones(scope.shape)]
            multiples += [
                (multiple, column * (n > 0)) for column, n in zip(columns, numbers, strict=True)
            ]
            cells += [*np.maximum(numbers - 1, 0)]
        return cls(scope, offset, multiples, np.array(cells, np.intp), space.dim)

    def at(self, outer: Values) -> "Rows":
        scope = self.scope.given(outer)
        multiples = np.broadcast_arrays(*(scope.wide(expr) * data for expr, data in self.multiples))
        return Rows(self, scope.wide(self.offset), np.stack(multiples, axis=1))

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        first, second = np.triu_indices(len(self.cells))
        return first, second

    @cached_property
    def pair_cells(self) -> Ints:
        """The flat place in a matrix over the field of each pair of slots: shape (pairs, rows)."""
        return self.cells[self.pairs[0]] * self.dim + self.cells[self.pairs[1]]

    @cached_property
    def adders(self) -> tuple["Adder", "Adder"]:
        """For the terms of the slots, and for those of the pairs."""
        return Adder.of(self.cells), Adder.of(self.pair_cells)


class Adder(NamedTuple):
    """Adds up terms that belong to the same place of a flat array."""

    places: Ints
    matrix: sparse.csr_array

    @classmethod
    def of(cls, places: Ints) -> "Adder":
        distinct, rows = np.unique(places.ravel(), return_inverse=True)
        return cls(distinct, sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))))

    def add(self, terms: Floats, totals: Floats) -> None:
        """Add terms of shape (batch or 1, ...) to totals of shape (batch, places)."""
        totals[:, self.places] += (self.matrix @ terms.reshape(len(terms), -1).T).T


@dataclass(frozen=True)
class Rows:
    """A design, given a batch of values of the other parameters."""

    design: Design
    offset: Floats
    multiples: Floats

    @cached_property
    def _products(self) -> Floats:
        """Of each pair of multiples, halved on the diagonal: shape (batch or 1, pairs, rows)."""
        first, second = self.design.pairs
        return np.asarray(
            self.multiples[:, first] * self.multiples[:, second] / (1 + (first == second))[:, None]
        )

    def predictor(self, field: Floats) -> Floats:
        """Return shape (batch, draws, rows), for a field of shape (batch, draws, dim)."""
        cells, total = self.design.cells, self.offset[:, None]
        if len(self.multiples) == 1 and field.shape[-1] <= 40 * len(cells):
            # A dense product does the work of 40 gathered slots in the time of one.
            return np.asarray(
                total
                + (field.reshape(-1, field.shape[-1]) @ self._dense).reshape(*field.shape[:2], -1)
            )
        for at, own in enumerate(cells):
            total = total + field.take(own, -1) * self.multiples[:, None, at]
        return total

    @cached_property
    def _dense(self) -> Floats:
        """The design as a matrix of shape (dim, rows), if no other parameter enters it."""
        matrix = np.zeros((self.design.dim, self.multiples.shape[-1]))
        np.add.at(matrix, (self.design.cells, np.arange(matrix.shape[1])), self.multiples[0])
        return matrix

    def variance(self, covariance: Floats) -> Floats:
        entries = covariance.reshape(len(covariance), -1).take(self.design.pair_cells, -1)
        return np.maximum(2 * (entries * self._products).sum(1), 0)

    def add_site(self, site: "Site", shift: Floats, half: Floats) -> None:
        """Add the rows' share to precision @ mean, and to flat H where the precision is H + H'."""
        by_cell, by_pair = self.design.adders
        by_cell.add((site.shift - site.precision * self.offset)[:, None] * self.multiples, shift)
        by_pair.add(site.precision[:, None] * self._products, half)


class Site(NamedTuple):
    """The quadratic shift * x - precision * x ** 2 / 2 in each row's predictor x: (batch, rows)."""

    shift: Floats
    precision: Floats


class Gaussian(NamedTuple):
    mean: Floats
    root: Floats
    """The inverse of the lower Cholesky factor of the precision."""


@dataclass(frozen=True)
class LatentField:
    members: tuple[ParameterCells, ...]
    factors: tuple[Factor, ...]
    predictors: tuple[Expr, ...]
    """The one through which the field enters each factor."""
    start: Sequence[Site] = ()

    @cached_property
    def space(self) -> ParameterSpace:
        return ParameterSpace(self.members)

    @cached_property
    def work(self) -> int:
        rows = self.space.dim + sum(factor.table.size for factor in self.factors)
        return rows * (_DRAWS + 6) + self.space.dim**2

    @cached_property
    def _designs(self) -> list[Design]:
        """The factors' predictors, then each parameter less its prior mean."""
        designs = [
            Design.of(e, f.scope, self.space)
            for e, f in zip(self.predictors, self.factors, strict=True)
        ]
        for cells in self.members:
            variable, mu = cells.parameter.first, cells.parameter.prior.arguments["mu"]
            gap = Apply("-", (Ref(variable.name, tuple(map(Dim, variable.dims))), mu))
            designs.append(Design.of(gap, cells.prior_scope.flattened(), self.space))
        return designs

    @cached_property
    def _on_predictors(self) -> list[Factor]:
        """The factors, with a column in the place of the predictor."""
        pairs = zip(self.factors, self.predictors, strict=True)
        return [factor.with_column(predictor, _PREDICTOR) for factor, predictor in pairs]

    def _log_likelihoods(self, outer: Values, predictors: Sequence[Floats]) -> list[Floats]:
        """Return each factor's, at predictors of shape (batch, draws, rows), in that shape."""
        terms = []
        for factor, x in zip(self._on_predictors, predictors, strict=False):
            values = {
                name: outer[name].repeat(x.shape[1], axis=0) for name in factor.form.parameters
            }
            column = {_PREDICTOR: x.reshape(-1, x.shape[-1])}
            terms.append(likelihood_terms(factor, values, column).reshape(x.shape))
        return terms

    def _prior_sites(self, outer: Values) -> list[Site]:
        batch = max(map(len, outer.values()))
        sigmas = (
            design.scope.given(outer).wide(cells.parameter.prior.arguments["sigma"])
            for cells, design in zip(self.members, self._designs[len(self.factors) :], strict=True)
        )
        precisions = (
            np.where(sigma > 0, sigma**-2.0, np.nan) * np.ones((batch, 1)) for sigma in sigmas
        )
        return [Site(np.zeros_like(precision), precision) for precision in precisions]

    def _log_joint(
        self, outer: Values, rows: Sequence[Rows], priors: Sequence[Site], field: Floats
    ) -> Floats:
        """Return the true log density at a field of shape (batch, draws, dim): (batch, draws)."""
        predictors = [each.predictor(field) for each in rows]
        terms = self._log_likelihoods(outer, predictors)
        logp = sum((each.sum(-1) for each in terms), np.zeros(field.shape[:2]))
        for site, gap in zip(priors, predictors[len(self.factors) :], strict=True):
            constant = np.log(site.precision / (2 * np.pi)).sum(-1, keepdims=True)
            logp = logp + (constant - np.einsum("br,bdr->bd", site.precision, gap**2)) / 2
        logp = logp + sum(factor.table.constant for factor in self.factors)
        return np.where(logp < np.inf, logp, -np.inf)

    def _sites(self, outer: Values, means: Sequence[Floats], sds: Sequence[Floats]) -> list[Site]:
        """Return the quadratics that match each row's log likelihood over a Normal predictor."""
        nodes = np.array([0, _ROOT_THREE, -_ROOT_THREE])[:, None]
        spread = [mean[:, None] + sd[:, None] * nodes for mean, sd in zip(means, sds, strict=True)]
        sites = []
        for terms, mean, sd in zip(self._log_likelihoods(outer, spread), means, sds, strict=True):
            centre, above, below = np.moveaxis(terms, 1, 0)
            precision = np.maximum((2 * centre - above - below) / (3 * sd**2), 0)
            shift = (above - below) / (2 * _ROOT_THREE * sd) + precision * mean
            is_finite = np.isfinite(shift)
            sites.append(Site(np.where(is_finite, shift, 0), np.where(is_finite, precision, 0)))
        return sites

    def _updated(
        self, outer: Values, rows: Sequence[Rows], gaussian: Gaussian, width: float = 1
    ) -> list[Site]:
        covariance, observed = gaussian.root.mT @ gaussian.root, rows[: len(self.factors)]
        means = [each.predictor(gaussian.mean[:, None])[:, 0] for each in observed]
        return self._sites(
            outer, means, [width * np.sqrt(each.variance(covariance)) for each in observed]
        )

    @np.errstate(all="ignore")
    def started_at(self, outer: Values) -> "LatentField":
        """Return the field with its quadratics fitted at the mode, found by Newton's method."""
        rows, priors = [design.at(outer) for design in self._designs], self._prior_sites(outer)
        gaussian = _gaussian(rows[len(self.factors) :], priors)
        multiples = np.append(2.0 ** -np.arange(-3, 24), 0)[None, :, None]
        for iteration in range(60):
            sites = self._updated(outer, rows, gaussian, 0.1 if iteration else 1e-4)
            ahead = _gaussian(rows, [*sites, *priors])
            line = gaussian.mean[:, None] + multiples * (ahead.mean - gaussian.mean)[:, None]
            logps = self._log_joint(outer, rows, priors, line)[0]
            gaussian = Gaussian(line[:, logps.argmax()], ahead.root)
            if iteration and not logps.max() - logps[-1] > 1e-3:
                break
        for _ in range(4):
            newer = self._updated(outer, rows, _gaussian(rows, [*sites, *priors]))
            sites = [
                Site(*np.mean([old, new], axis=0)) for old, new in zip(sites, newer, strict=True)
            ]
        return replace(self, start=sites)

    def _fitted(self, outer: Values) -> tuple[list[Rows], list[Site], Gaussian]:
        if not self.start:
            return self.started_at({name: value[:1] for name, value in outer.items()})._fitted(
                outer
            )
        rows, priors = [design.at(outer) for design in self._designs], self._prior_sites(outer)
        gaussian = _gaussian(rows, [*self.start, *priors])
        gaussian = _gaussian(rows, [*self._updated(outer, rows, gaussian), *priors])
        return rows, priors, gaussian

    def approximate(self, outer: Values) -> Floats:
        """Return Laplace's approximation."""
        rows, priors, gaussian = self._fitted(outer)
        volume = np.log(np.diagonal(gaussian.root, axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(1)
        return np.asarray(
            self._log_joint(outer, rows, priors, gaussian.mean[:, None])[:, 0] + volume
        )

    def condition(self, outer: Values, draws: int, rng: np.random.Generator) -> Conditional:
        rows, priors, gaussian = self._fitted(outer)
        batch, dim = gaussian.mean.shape
        freedom = 20.0 + 4 * dim
        radii = np.sqrt(freedom / rng.chisquare(freedom, (batch, _DRAWS // 2, 1)))
        noise = radii * rng.standard_normal((batch, _DRAWS // 2, dim))
        # In antithetic pairs, whose mean has no error of its own.
        noise = np.concatenate([noise, -noise], axis=1)
        field = gaussian.mean[:, None] + noise @ gaussian.root
        ratios = self._log_joint(outer, rows, priors, field) - student_logpdf(
            (noise**2).sum(-1), freedom, dim
        )
        volume = np.log(np.diagonal(gaussian.root, axis1=1, axis2=2)).sum(1)
        given = Conditional(special.logsumexp(ratios, axis=1) + volume - np.log(_DRAWS))
        shares = np.nan_to_num(special.softmax(ratios, axis=1))
        mean = np.einsum("bn,bnd->bd", shares, field)
        variance = np.einsum("bn,bnd->bd", shares, np.square(field - mean[:, None]))
        drawn = np.take_along_axis(field, resampled(shares, draws, rng)[..., None], 1)
        for variable in self.space.variables:
            name, columns = variable.name, variable.columns
            given.draws[name] = drawn[..., columns].reshape(batch, draws, *variable.shape)
            given.means[name], given.variances[name] = mean[:, columns], variance[:, columns]
        return given


def _gaussian(rows: Sequence[Rows], sites: Sequence[Site]) -> Gaussian:
    """Return the Normal whose log density is the sum of the quadratics; NaN where there is none."""
    batch, dim = len(sites[-1].shift), rows[0].design.dim
    shift, half = np.zeros((batch, dim)), np.zeros((batch, dim * dim))
    for each, site in zip(rows, sites, strict=True):
        each.add_site(site, shift, half)
    precision = half.reshape(batch, dim, dim) + half.reshape(batch, dim, dim).mT
    root = np.full(precision.shape, np.nan)
    diagonal = np.arange(root.shape[-1])
    precision[:, diagonal, diagonal] *= 1 + 1e-13
    # LAPACK's triangular inverse is six times as fast as NumPy's general one.
    for node in np.flatnonzero(np.isfinite(precision).all((1, 2))):
        lower, failed = lapack.dpotrf(precision[node], lower=True, clean=True)
        if not failed:
            root[node] = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    return Gaussian(((root @ shift[..., None]).mT @ root)[:, 0], root)


def latent_field(component: Component) -> LatentField | None:
    """Return the outer parameters with Normal priors that enter through one predictor a row."""
    members = [c for c in component.continuous_outer if c.parameter.prior.definition is NORMAL]
    members = [cells for cells in members if not cells.parameter.prior.ordered]
    while members:
        names = {cells.parameter.first.name for cells in members}
        factors = tuple(f for f in component.outer_factors if names & set(f.form.parameters))
        predictors = [affine_parts(factor.form.shared, names) for factor in factors]
        unfit = names & mentioned_outside(component, members)
        for prior in (cells.parameter.prior.arguments for cells in members):
            curved = () if is_affine(prior["mu"], names) else (prior["mu"],)
            unfit |= names & set(parameters_in(prior["sigma"], *curved, *_irregular([prior["mu"]])))
        for factor, parts in zip(factors, predictors, strict=True):
            # The predictor with the most values stays.
            parts.sort(
                key=lambda part: (
                    -sum(c.size for c in members if c.parameter.first.name in parameters_in(part))
                )
            )
            is_by_row = factor.form.kernel in ("trials", "events", "rows") or (
                factor.form.kernel == "normal" and not factor.form.slopes
            )
            is_by_row &= not factor.form.spanned
            unfit |= names & set(parameters_in(*parts[is_by_row:]))
            unfit |= names & set(parameters_in(*_irregular(parts[:1])))
        if not unfit:
            field = LatentField(tuple(members), factors, tuple(parts[0] for parts in predictors))
            has_others = len(members) < len(component.continuous_outer)
            return field if has_others and field.space.dim <= _MOST_VALUES else None
        members = [cells for cells in members if cells.parameter.first.name not in unfit]
    return None


def _irregular(expressions: Sequence[Expr]) -> list[Expr]:
    """Return the parts that pick a cell by a list or by a parameter, which no design can hold."""
    nodes = (node for expr in expressions for node in walk(expr))
    return [
        n
        for n in nodes
        if isinstance(n, Choice) or (isinstance(n, Ref) and parameters_in(*n.indices))
    ]
