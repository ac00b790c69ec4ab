"""The distribution of a numeric target: a mixture over nodes and its hidden parents' states."""

import numpy as np

from bayeslab.common.arrays import Array, Floats
from bayeslab.common.errors import UnsolvableError, listing
from bayeslab.data import Chunk
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import Mixture, joined
from bayeslab.distributions.discrete import BetaBinomial, Binomial
from bayeslab.distributions.vectors import Elliptical, Tallies
from bayeslab.model.statistics.checks import require
from bayeslab.predict.inference.elimination import normalised
from bayeslab.predict.inference.query import Query
from bayeslab.predict.predictives import NodeMixture, ObservationPredictive
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import Observation

_TINY = 1e-100


def distribution_of_target(
    predictive: ObservationPredictive, column: str, query: Query, log_shares: Floats
) -> Distribution:
    """Return a distribution a row. `log_shares` (states, rows) weighs the hidden parents."""
    observation, kept = predictive.observation, query.pattern.kept
    scope, chunk = query.crossed(observation, kept)
    mixtures = list(predictive.mixtures(scope))
    if kept and mixtures[1:]:
        raise UnsolvableError(f"to predict {column} in this model, give {listing(kept)} too.")
    distributions = []
    for mixture in mixtures:
        distribution, log_density = _given_the_rest(mixture, observation, column, scope, chunk)
        log_weights = log_density + (log_shares.T.ravel() if kept else 0)
        distributions.append(
            _over_nodes_and_states(mixture, distribution, log_weights, len(log_shares))
        )
    return distributions[0] if kept else joined(distributions, [m.rows for m in mixtures])


def _over_nodes_and_states(
    mixture: NodeMixture, distribution: Distribution, log_weights: Floats, states: int
) -> Distribution:
    nodes, count = max(len(mixture.weights), distribution.shape[0]), len(mixture.rows)
    if nodes * states == 1:
        return distribution.select(lambda array: np.broadcast_to(array, (1, count))[0])

    def components_first(array: Array) -> Array:
        spread = np.broadcast_to(array, (nodes, count)).reshape(nodes, -1, states)
        return spread.transpose(0, 2, 1).reshape(nodes * states, -1)

    if states == 1 and not np.ndim(log_weights) and mixture.weights.all():
        every = distribution.select(lambda array: np.broadcast_to(array, (nodes, count)))
        return Mixture(every, mixture.weights[:, None], mixture.boundary_mass)
    with np.errstate(divide="ignore"):
        weights = np.exp(
            normalised(components_first(np.log(mixture.weights)[:, None] + log_weights))
        )
    # A component of no weight may have no estimate either, so the heaviest stands in for it.
    sources = np.where(weights > 0, np.arange(len(weights))[:, None], weights.argmax(0))
    components = distribution.select(
        lambda array: np.take_along_axis(components_first(array), sources, 0)
    )
    boundary_mass = None if mixture.boundary_mass is None else mixture.boundary_mass.repeat(states)
    return Mixture(components, weights, boundary_mass)


def _given_the_rest(
    mixture: NodeMixture, observation: Observation, column: str, scope: Scope, chunk: Chunk
) -> tuple[Distribution, Floats]:
    """Return a column's distribution given the observation's other cells, and their log density."""
    distribution = mixture.distribution
    if isinstance(distribution, Distribution):
        return distribution, np.zeros(())
    chunk, place = chunk.take(mixture.rows), observation.columns.index(column)
    values = np.stack([chunk.numbers[name] for name in observation.columns], axis=1)
    if isinstance(distribution, Elliptical):
        log_density, rest = distribution.given(values, ~np.isnan(values))
        return rest.column(place), log_density
    trials = scope.take(mixture.rows).wide(observation.likelihood.arguments["n"])[0]
    held = np.nansum(values, axis=1)
    what = f"the sum of {listing(observation.columns)}"
    require(chunk, held <= trials, what, held, "that is more than its n, the number of trials")
    return _count_given(distribution, place, values, trials - held)


def _count_given(
    shares: Tallies, place: int, counts: Floats, left: Floats
) -> tuple[Distribution, Floats]:
    """Return the same for a Multinomial, whose missing `counts` share the `left` trials."""
    table, is_open = shares.table[:, shares.cells], np.isnan(counts)
    own = table[..., place]
    # With no other open state, the target takes every trial that is left.
    others = np.maximum(np.delete(table * is_open, place, axis=-1).sum(-1), _TINY)
    pooled, seen = table.copy(), np.nan_to_num(counts)
    pooled[:, is_open] = 0
    pooled[..., place], seen[:, place] = own + others, left
    rows, states = np.nonzero(seen)
    by_row = Tallies(pooled, np.arange(len(counts)), shares.uncertain)
    log_density = by_row.log_sequence(rows, states, seen[rows, states])
    if shares.uncertain:
        return BetaBinomial(left, own, others), log_density
    return Binomial(left, own / (own + others)), log_density
