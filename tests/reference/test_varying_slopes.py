"""Several Normal parameters with one index, against one dense regression."""

import numpy as np
import pytest
from reference.oracles import fit
from scipy import stats

from bayeslab.model.log_density import LogDensity
from bayeslab.reference.solution import log_joint

RNG = np.random.default_rng(4)
G = np.array([0] * 5 + [1] * 4 + [2] * 6 + [3])
X, Z, Y = RNG.normal(1, 1, (3, len(G)))
PRIORS = {"a": "Normal(1, 2)", "b": "Normal(0, 1)", "u[g]": "Normal(a, 0.5)"}
PRIORS |= {"v[g]": "Normal(b + 1, 0.7)", "w[g]": "Normal(a, 1)"}


def design(g, x, z):
    own = np.eye(4)[g]
    return np.hstack([np.zeros((len(g), 2)), own, own * x[:, None], own * z[:, None]])


@pytest.fixture(scope="module")
def posterior():
    observed = {"y": "Normal(u[g] + v[g] * x + w[g] * z, 0.8)"}
    return fit(PRIORS, observed, {"g": G, "x": X, "z": Z, "y": Y})


def test_the_posterior_and_a_prediction(posterior):
    loadings = np.eye(2)[[0, 1] + [0] * 4 + [1] * 4 + [0] * 4] * [2, 1]
    prior = loadings @ loadings.T + np.diag(np.repeat([0, 0.25, 0.49, 1], [2, 4, 4, 4]))
    start, rows = np.array([1, 0] + [1] * 12), design(G, X, Z)
    marginal = rows @ prior @ rows.T + 0.64 * np.eye(len(G))
    gain = np.linalg.solve(marginal, rows @ prior).T
    mean, cov = start + gain @ (Y - rows @ start), prior - gain @ rows @ prior

    assert posterior.solution.components[0].component.blocks[0].width == 2
    assert posterior.summary()["mean"].to_numpy() == pytest.approx(mean)
    assert posterior.summary().sd.to_numpy() == pytest.approx(np.sqrt(np.diag(cov)))
    evidence = stats.multivariate_normal(rows @ start, marginal).logpdf(Y)
    assert posterior.log_evidence == pytest.approx(evidence)
    new = posterior.predict({"g": G[-2:], "x": Z[-2:], "z": X[-2:]}, target="y")
    rows = design(G[-2:], Z[-2:], X[-2:])
    assert new["mean"].to_numpy() == pytest.approx(rows @ mean)
    assert new.sd.to_numpy() == pytest.approx(np.sqrt(np.diag(rows @ cov @ rows.T) + 0.64))

    values = posterior.solution.sample(20_000, np.random.default_rng(0), list("abuvw"))
    assert np.cov(np.column_stack(list(values.values())).T) == pytest.approx(cov, abs=0.04)
    plan = posterior.solution.plan
    assert log_joint(plan, values) == pytest.approx(LogDensity(plan).at_values(values))


def test_a_group_of_one_row_has_no_maximum_likelihood(posterior):
    best = np.linalg.lstsq(design(G, X, Z), Y)[0]
    best[[0, 1, 5, 9, 13]] = np.nan
    assert posterior.summary().ml.to_numpy() == pytest.approx(best, nan_ok=True)
