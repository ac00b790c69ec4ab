"""Importance sampling against dense grids and Gauss-Hermite sums that are written out here."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import bayeslab as bl
from bayeslab.common.settings import Accuracy
from bayeslab.reference.importance.sample import pareto_k
from bayeslab.reference.solution import solve

RNG = np.random.default_rng(14)
X, W = RNG.normal(size=(2, 24))
FLAGS = (RNG.random(24) < special.expit(0.3 + X - W)).astype(int)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def fit(parameters, observed, data):
    return bl.load({"parameters": parameters, "observed": observed}).fit(data)


def grid(*ranges, size=48):
    """The midpoints of a box, an array an axis, and the volume of a cell."""
    steps = [(high - low) / size for low, high in ranges]
    axes = [
        low + step * (np.arange(size) + 0.5) for (low, _), step in zip(ranges, steps, strict=True)
    ]
    return [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")], np.prod(steps)


def assert_matches(posterior, logp, volume, values):
    weights, summary = special.softmax(logp), posterior.summary()
    for label, value in values.items():
        mean, row = weights @ value, summary.loc[label]
        sd = np.sqrt(weights @ (value - mean) ** 2)
        assert row["mcse"] <= 0.003 * row["sd"]
        assert row["mean"] == pytest.approx(mean, abs=4 * row["mcse"])
        assert row["sd"] == pytest.approx(sd, rel=0.015)
    evidence, error = special.logsumexp(logp) + np.log(volume), posterior.solution.log_evidence_mcse
    assert posterior.log_evidence == pytest.approx(evidence, abs=4 * error)


def logistic_oracle():
    (a, b, c), volume = grid(*[(-7, 7)] * 3)
    logits = a[:, None] + np.outer(b, X) + np.outer(c, W)
    logp = special.log_expit(logits * (2 * FLAGS - 1)).sum(1) + stats.norm.logpdf(
        [a, b, c], 0, 2
    ).sum(0)
    return logp, volume, {"b[Intercept]": a, "b[x]": b, "b[w]": c}


LOGISTIC = (
    {"b": "Normal(0, 2)"},
    {"y": "Bernoulli(logit_p=linear(b, 1, x, w))"},
    {"x": X, "w": W, "y": FLAGS},
)


def test_a_logistic_regression():
    assert_matches(fit(*LOGISTIC), *logistic_oracle())


def test_the_stated_error_is_the_true_one_over_seeds():
    logp, _, values = logistic_oracle()
    truth, plan = np.array([*values.values()]) @ special.softmax(logp), fit(*LOGISTIC).plan
    marginals = [solve(plan, Accuracy(seed=seed)).marginal("b") for seed in range(20)]
    misses = [(marginal.mean() - truth) / marginal.mcse for marginal in marginals]
    assert 0.5 < np.sqrt(np.mean(np.square(misses))) < 1.5


def test_a_finer_precision_is_met():
    marginal = solve(fit(*LOGISTIC).plan, Accuracy(precision=0.0007)).marginal("b")
    assert np.all(marginal.mcse <= 0.0007 * marginal.std())


def test_effects_in_one_grouping():
    counts, exposure = np.array([0, 3, 1, 9, 4, 2]), np.array([1.0, 2, 1, 2, 3, 1])
    (a, tau), volume = grid((-4, 4), (0, 5), size=100)
    z = np.linspace(-7, 7, 141)
    effects = tau[:, None] * z
    rates = np.exp(a[:, None] + effects)
    masses = [
        stats.poisson.pmf(k, t * rates) * special.softmax(-(z**2) / 2)
        for k, t in zip(counts, exposure, strict=True)
    ]
    logp = (
        np.log([mass.sum(1) for mass in masses]).sum(0)
        + stats.norm.logpdf(a)
        + stats.halfnorm.logpdf(tau)
    )
    parameters = {"a": "Normal(0, 1)", "tau": "HalfNormal(1)", "u[g]": "Normal(0, tau)"}
    data = {"g": [*"pqrstv"], "k": counts, "t": exposure}
    posterior = fit(parameters, {"k": "Poisson(t * exp(a + u[g]))"}, data)
    assert_matches(posterior, logp, volume, {"a": a, "tau": tau})
    joint = special.softmax(logp)[:, None] * masses[3] / masses[3].sum(1, keepdims=True)
    group = posterior["u[s]"]
    assert group.mean() == pytest.approx((joint * effects).sum(), abs=0.01 * group.std())
    assert group.cdf(0.5) == pytest.approx(joint[effects <= 0.5].sum(), abs=0.01)


def test_crossed_effects():
    successes = np.array([[3, 7], [1, 4]])
    (s, t), volume = grid((0, 2.5), (0, 2.5), size=24)
    z = np.stack(np.meshgrid(*[NODES] * 2, indexing="ij"), -1).reshape(-1, 2)
    shares = np.outer(WEIGHTS, WEIGHTS).ravel()
    # Given the rows' two effects, each column's is a sum of its own.
    logits = (s[:, None, None] * z)[..., None] + (t[:, None] * NODES)[:, None, None]
    columns = [
        stats.binom.pmf(k[:, None], 8, special.expit(logits)).prod(2) @ WEIGHTS for k in successes.T
    ]
    logp = np.log((columns[0] * columns[1]) @ shares) + stats.halfnorm.logpdf([s, t], 0, 0.5).sum(0)
    parameters = {
        "s": "HalfNormal(0.5)",
        "t": "HalfNormal(0.5)",
        "u[i]": "Normal(0, s)",
        "v[j]": "Normal(0, t)",
    }
    data = {"i": [*"aabb"], "j": [*"cdcd"], "k": successes.ravel()}
    posterior = fit(parameters, {"k": "Binomial(8, logit_p=u[i] + v[j])"}, data)
    assert_matches(posterior, logp, volume, {"s": s, "t": t})


def test_shares_out_of_their_conjugate_use():
    y = np.array([0.3, 0.5, 0.1])
    (first, rest), volume = grid((0, 1), (0, 1), size=300)
    second = (1 - first) * rest
    logp = stats.dirichlet.logpdf([first, second, 1 - first - second], [2, 3, 2]) + np.log1p(-first)
    logp += stats.norm.logpdf(y[:, None], first - second, 0.3).sum(0)
    posterior = fit({"w": "Dirichlet([2, 3, 2])"}, {"y": "Normal(w[0] - w[1], 0.3)"}, {"y": y})
    assert_matches(posterior, logp, volume, {"w[0]": first, "w[1]": second})


def test_a_bound_that_moves_with_a_parameter():
    (top, share), volume = grid((0, 25), (0, 1), size=400)
    logp = stats.gamma.logpdf(top, 2) + stats.laplace.logpdf(X[:6, None], 0, top * share).sum(0)
    posterior = fit(
        {"top": "Gamma(2, 1)", "s": "Uniform(0, top)"}, {"x": "Laplace(0, s)"}, {"x": X[:6]}
    )
    assert_matches(posterior, logp, volume, {"top": top, "s": top * share})


def test_two_modes_beside_a_discrete_state():
    (a, b, c), volume = grid((-4, 4), (-5, 5), (-5, 5), size=60)
    a, b, c, k = np.tile(a, 2), np.tile(b, 2), np.tile(c, 2), np.repeat([0, 1], len(a))
    logp = stats.norm.logpdf([a - 0.3, b, c]).sum(0) + np.log(np.where(k, 0.3, 0.7))
    logp += stats.logistic.logpdf(4, a**2 + 0.3 * b * c + k, 0.4)
    parameters = {
        "a": "Normal(0.3, 1)",
        "b": "Normal(0, 1)",
        "c": "Normal(0, 1)",
        "k": "Bernoulli(0.3)",
    }
    posterior = fit(parameters, {"y": "Logistic(a ** 2 + 0.3 * b * c + k, 0.4)"}, {"y": [4]})
    assert_matches(posterior, logp, volume, {"a": a, "b": b, "k[1]": k})


def test_mass_beyond_floating_point_is_refused():
    parameters = {"a": "Normal(0, 1)", "b": "Normal(0, 1)", "s": "Gamma(0.001, 0.001)"}
    with pytest.raises(bl.UnsolvableError, match=r"no reference posterior of .* can be trusted"):
        fit(parameters, {"x": "Logistic(a * b, 1 + s)"}, {"x": X[:3]})


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_is_that_of_arviz(shape):
    terms = stats.genpareto.rvs(shape, size=4000, random_state=1)
    _, expected = array_stats.psislw(-np.log(terms))
    assert pareto_k(terms) == pytest.approx(float(expected), abs=1e-6)


def test_a_non_centred_hierarchy_with_vague_priors_is_the_centred_one():
    rng = np.random.default_rng(3)
    data = {"g": np.arange(60) % 6, "y": rng.poisson(np.exp(1.5 + np.arange(60) % 6 / 4))}
    vague = {"m": "Normal(0, 100)", "t": "HalfNormal(100)"}
    centred = fit(vague | {"u[g]": "Normal(m, t)"}, {"y": "Poisson(exp(u[g]))"}, data)
    other = fit(vague | {"z[g]": "Normal(0, 1)"}, {"y": "Poisson(exp(m + t * z[g]))"}, data)
    assert other.log_evidence == pytest.approx(centred.log_evidence, abs=0.02)
    assert other["t"].median() == pytest.approx(centred["t"].median(), rel=0.02)
