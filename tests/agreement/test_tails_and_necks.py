import numpy as np
import pytest
from agreement.references import chains_of, independent
from scipy import stats

import bayeslab as bl
from bayeslab.agreement import Check, Draws, judge

pytestmark = pytest.mark.filterwarnings("error")


def stretched(x, share, factor):
    start = stats.invgamma.isf(share, 6)
    return Draws({"theta": x + (factor - 1) * np.maximum(x - start, 0)})


def test_a_stretched_tail_disagrees():
    reference = independent(stats.invgamma, 6)
    x = chains_of(reference, length=2000).values["theta"]
    judgement = judge(reference, stretched(x, 0.03, 2.5))
    assert (judgement.verdict, judgement.findings[0].test) == ("disagree", Check.TAILS)
    assert "too heavy an upper tail" in judgement.sentence


@pytest.mark.parametrize(("share", "factor"), [(0.03, 1.6), (0.003, 4), (0.01, 0.3)])
def test_the_bound_holds_for_the_sd_itself(share, factor):
    reference = independent(stats.invgamma, 6)
    for seed in range(5):
        draws = stretched(chains_of(reference, seed).values["theta"], share, factor)
        error = abs(draws.values["theta"].std() / stats.invgamma.std(6) - 1)
        assert error < judge(reference, draws).largest_error < np.inf


def test_one_long_stay_in_a_tail_is_no_fault():
    reference = independent(stats.norm, 0, 1)
    draws = chains_of(reference, length=2000)
    draws.values["theta"][0, 100:160] = 3.3
    assert judge(reference, draws).verdict == "agree"


@pytest.mark.parametrize("neck", [0.05, 0.2])
def test_a_group_must_follow_its_scale_into_the_neck(neck):
    spec = {
        "data": {"unit": [*"ABCDEF"], "y": [0] * 6},
        "parameters": {"tau": "HalfNormal(5)", "u[unit]": "Normal(0, tau)"},
        "observed": {"y": "Normal(u[unit], 1e4)"},
    }
    posterior, rng = bl.load(spec).fit(), np.random.default_rng(0)
    tau = np.abs(rng.normal(0, 5, (4, 1000)))
    u = tau[..., None] * rng.normal(size=(4, 1000, 6))
    assert posterior.check({"tau": tau, "u": u}).verdict == "agree"
    inside = tau < np.quantile(tau, neck)
    u[inside] = rng.permutation(u[inside])
    result = posterior.check({"tau": tau, "u": u})
    assert result.verdict == "disagree"
    assert any(f.sentence.startswith("With tau") for f in result.judgement.findings)
