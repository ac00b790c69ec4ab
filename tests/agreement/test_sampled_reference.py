import numpy as np
import pytest
from agreement.references import Pooled, vector
from scipy import special, stats

import bayeslab as bl
from bayeslab.agreement import Check, Draws, judge
from bayeslab.agreement.significance import binomial_p
from bayeslab.common.quantities import Quantity
from bayeslab.testing import assert_moments

pytestmark = pytest.mark.filterwarnings("error")


def normal(cells, size, rng, log_density=lambda x: -np.square(x).sum(axis=1) / 2):
    pool = {"theta": rng.normal(size=(size, cells))}
    return Pooled([vector("theta", cells)], pool, lambda values: log_density(values["theta"]))


@pytest.mark.parametrize("seed", range(8))
def test_a_small_pool_raises_no_alarm_and_widens_the_stated_error(seed):
    rng = np.random.default_rng(seed)
    judgement = judge(normal(6, 500, rng), Draws({"theta": rng.normal(size=(4, 3000, 6))}))
    assert judgement.verdict == "agree"
    assert judgement.largest_error > 3.29 / np.sqrt(500)
    assert "reference posterior" in judgement.sentence


@pytest.mark.parametrize("cells", [2, 100])
@pytest.mark.parametrize("fault", ["shift", "wide", "far", "outliers", "one outlier"])
def test_wrong_draws_disagree_and_the_reference_is_not_blamed(cells, fault):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(4, 1000, cells))
    where, value = {
        "shift": (np.s_[..., 0], theta[..., 0] + 0.2),
        "wide": (np.s_[..., 0], theta[..., 0] * 3),
        "far": (np.s_[..., 0], theta[..., 0] + 5),
        "outliers": (np.s_[:, ::200, 0], 6 * rng.choice([-1, 1], (4, 5))),
        "one outlier": (np.s_[0, 0, 0], 12),
    }[fault]
    theta[where] = value
    judgement = judge(normal(cells, 4000, rng), Draws({"theta": theta}))
    assert judgement.verdict == "disagree"
    assert "theta" in judgement.sentence
    assert "exact" not in judgement.sentence


@pytest.mark.parametrize(("share", "verdict"), [(0.2, "inconclusive"), (1e-12, "disagree")])
@pytest.mark.parametrize("width", [1, 0.01])
def test_the_density_says_whether_the_reference_missed_a_mode(share, verdict, width):
    def log_density(x):
        modes = stats.norm.logpdf(x[:, :1], [0, 9], [1, width]) + np.log([1 - share, share])
        return special.logsumexp(modes, axis=1) - x[:, 1] ** 2 / 2

    rng = np.random.default_rng(0)
    theta = rng.normal(size=(4, 1000, 2))
    far = rng.random((4, 1000)) < 0.2
    theta[far, 0] = 9 + width * theta[far, 0]
    judgement = judge(normal(2, 4000, rng, log_density), Draws({"theta": theta}))
    assert judgement.verdict == judgement.entries["theta[A]"].verdict == verdict
    assert ("The reference is at fault" in judgement.sentence) == (verdict == "inconclusive")
    assert not judgement.more_draws_could_decide


@pytest.mark.parametrize(
    ("chance", "visits", "verdict", "tests"),
    [
        (2e-4, 2, "agree", []),
        (0.1, 400, "inconclusive", [Check.REFERENCE]),
        (1e-30, 400, "disagree", [Check.STATE]),
    ],
)
def test_a_state_that_the_pool_lacks_is_not_impossible(chance, visits, verdict, tests):
    rng = np.random.default_rng(0)
    logs = np.log([(1 - chance) / 2, (1 - chance) / 2, chance])
    quantities = [Quantity("box", states=("a", "b", "c"))]
    reference = Pooled(quantities, {"box": rng.integers(2, size=4000)}, lambda v: logs[v["box"]])
    box = rng.integers(2, size=(4, 1000))
    box.flat[rng.choice(4000, visits, replace=False)] = 2
    judgement = judge(reference, Draws({"box": box}))
    assert judgement.verdict == verdict
    assert [finding.test for finding in judgement.findings[:1]] == tests


@pytest.mark.parametrize(("ours", "theirs"), [(8, 0), (30, 20), (1080, 2000), (1990, 3999)])
def test_two_shares_are_compared_about_as_fisher_does(ours, theirs):
    table = [[ours, 2000 - ours], [theirs, 4000 - theirs]]
    expected = 2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    found = binomial_p(*np.array([ours / 2000, theirs / 4000, 2000]), 4000)
    assert found == pytest.approx(expected, rel=0.1)


def test_pinned_moments_may_have_standard_errors():
    draws = {"x": np.random.default_rng(0).normal(size=(4, 10_000))}
    pinned = {"mean": 0.06, "sd": 1.05}
    assert_moments(draws, {"x": pinned | {"mcse": 0.03, "mcse_sd": 0.03}})
    for given, faulted in ("mcse", "sd"), ("mcse_sd", "mean"):
        with pytest.raises(AssertionError, match=f"The {faulted} of x is too low"):
            assert_moments(draws, {"x": pinned | {given: 0.03}})


def test_an_importance_sample_judges_draws_by_rejection():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3, 5)), np.array([1, 0, 0, 1, 1])
    spec = {
        "parameters": {"b": "Normal(0, 1)"},
        "observed": {"y": "Bernoulli(logit_p=linear(b, 1, u, v, w))"},
    }
    posterior = bl.load(spec).fit({"y": y, **dict(zip("uvw", x, strict=True))})
    b = rng.normal(size=(400_000, 4))
    likelihood = special.expit((2 * y - 1) * (b[:, :1] + b[:, 1:] @ x)).prod(axis=1)
    b = b[rng.random(len(b)) < likelihood][:4000].reshape(4, 1000, 4)
    assert "agree with the reference posterior" in posterior.check({"b": b}).sentence
    assert "and the reference one" in posterior.check({"b": b + 0.2}).sentence
    stretched = b + 2 * np.maximum(b - np.quantile(b, 0.985, axis=(0, 1)), 0)
    findings = posterior.check({"b": stretched}).judgement.findings
    assert any("too heavy an upper tail" in finding.sentence for finding in findings)
    b[0, 0, 0] = 12
    assert "far out in the tails, as high as 12" in posterior.check({"b": b}).sentence
