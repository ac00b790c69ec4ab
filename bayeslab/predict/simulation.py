"""New rows from the predictive distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError
from bayeslab.data import Chunk
from bayeslab.distributions.vectors import Elliptical, Tallies
from bayeslab.predict.predictives import given_values
from bayeslab.reference.solution import Solution
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Column, columns_in
from bayeslab.spec.lines import parents_first
from bayeslab.spec.records import Observation, Spec

_DRAWN_NUMBERS = 10_000_000
_BLOCK = 100_000


@dataclass(frozen=True)
class _PairedScope(Scope):
    """Rows that each use one of a batch of parameter values, and not all of them."""

    draws: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    def _pick(self, value: Tensor, positions: list[Tensor]) -> Tensor:
        return value[self.draws.reshape(1, -1, *[1] * (len(self.shape) - 1)), *positions]


def simulated(spec: Spec) -> list[Observation]:
    """The observations that can be simulated, parents first. Words are not among them."""
    by_column = {c: o for o in spec.observations if not o.is_text for c in o.columns}
    parents = {c: (*o.parents, *o.covariates) for c, o in by_column.items()}
    return list({by_column[c].key: by_column[c] for c in parents_first(parents, {})}.values())


def given_columns(spec: Spec) -> list[str]:
    """The columns that simulation needs and the model does not produce, such as a Binomial's n."""
    observations = simulated(spec)
    made = {column for o in observations for column in o.columns}
    needed = [
        column
        for o in observations
        for column in (
            *o.parents,
            *columns_in(*(e for k, e in o.likelihood.arguments.items() if k != "censored")),
        )
        if column not in made or column in o.columns
    ]
    return list(dict.fromkeys(needed))


def simulate(
    solution: Solution, template: Chunk, rng: np.random.Generator, *, worlds: Ints | None = None
) -> Mapping[str, Array]:
    """A row for each row of the template, which holds the given columns. Labels come as codes.

    Each row has its own draw of the parameters, unless `worlds` numbers the draw that each uses.
    """
    plan, size = solution.plan, template.size
    observations = simulated(plan.spec)
    names = list(dict.fromkeys(name for o in observations for name in o.likelihood.parameters))
    if worlds is None:
        # With very many cells, rows share draws. Each row's own distribution is still exact.
        cells = sum(plan.quantities[name].entries for name in names)
        worlds = np.arange(size) % max(100, _DRAWN_NUMBERS // max(cells, 1))
    values = solution.sample(int(worlds.max(initial=0)) + 1, rng, names)
    # Each row of a block holds a probability for every state of the column being drawn.
    widest = max((len(plan.states[o.key]) for o in observations if o.is_categorical), default=1)
    blocks, step = [], min(_BLOCK, max(1, _DRAWN_NUMBERS // widest))
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size))
        given = plan.rows(template.take(rows))
        scope = _PairedScope(
            plan.states,
            given.variables,
            given.shape,
            given.codes,
            given.numbers,
            values,
            worlds[rows],
        )
        for observation in observations:
            scope = _with_drawn(scope, observation, rng)
        blocks.append({**scope.numbers, **scope.codes})
    return {column: np.concatenate([block[column] for block in blocks]) for column in blocks[0]}


def _with_drawn(
    scope: _PairedScope, observation: Observation, rng: np.random.Generator
) -> _PairedScope:
    """The rows with an observation's columns added."""
    try:
        with np.errstate(all="ignore"):
            drawn = _draw(observation, scope, rng)
    except ValueError:
        drawn = [np.array(np.nan)]
    if not all(np.isfinite(column).all() for column in drawn):
        raise DataError(
            f"{observation.likelihood.where}: cannot simulate '{observation.key}': some draws of "
            "its arguments are out of range, or overflow. The prior may be too vague: tighten it."
        )
    numbers = dict(zip(observation.columns, drawn, strict=True))
    if observation.is_categorical:
        codes = drawn[0].astype(np.intp)
        scope = scope.with_codes({observation.key: codes})
        numbers[observation.key] = _as_numbers(scope.states[observation.key])[codes]
    if isinstance(censored := observation.likelihood.arguments.get("censored"), Column):
        numbers[censored.name] = np.zeros(scope.shape)
    return replace(scope, numbers={**scope.numbers, **numbers})


def _as_numbers(states: tuple[str, ...]) -> Floats:
    """For a categorical column that another observation uses as a number."""
    try:
        return np.array(states, dtype=float)
    except ValueError:
        return np.arange(len(states), dtype=float)


def _draw(observation: Observation, scope: Scope, rng: np.random.Generator) -> list[Array]:
    distribution = given_values(observation, scope)
    if isinstance(distribution, Elliptical):
        noise = rng.standard_normal(distribution.mean.shape)
        return list(
            (distribution.mean + la.times(np.linalg.cholesky(distribution.scale), noise))[0].T
        )
    if isinstance(distribution, Tallies):
        shares = distribution.probabilities()[0]
        if observation.is_categorical:
            return [(shares.cumsum(-1)[:, :-1] <= rng.random((len(shares), 1))).sum(-1)]
        trials = scope.wide(observation.likelihood.arguments["n"])[0]
        return list(rng.multinomial(trials.astype(np.int64), shares).T.astype(float))
    return [distribution.draw(rng)[0]]
