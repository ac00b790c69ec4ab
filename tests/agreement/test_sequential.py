import numpy as np
from agreement.references import autoregressive, independent
from scipy import special, stats

from bayeslab.agreement import Check, Draws, judge_sequentially

REFERENCE = independent(stats.norm, 0, 1)


def settled(fault=lambda z, attempt: z, rho=0.0, evaluations_a_draw=0):
    """The judgement, the draws, and the length of each run."""
    lengths = []

    def sample(length, attempt):
        assert attempt == len(lengths)
        lengths.append(length)
        z = autoregressive(np.random.default_rng(attempt), rho, (4, length, 1))
        diverging, evaluations = np.zeros((4, length), bool), 4 * length * evaluations_a_draw
        return Draws({"theta": fault(z, attempt)}, diverging=diverging, evaluations=evaluations)

    return *judge_sequentially(REFERENCE, sample, first=1000), lengths


def test_a_decisive_run_is_the_only_one():
    judgement, _, lengths = settled(rho=0.25)
    assert (judgement.verdict, lengths) == ("agree", [1000])


def test_slow_chains_are_extended():
    judgement, draws, lengths = settled(rho=0.9)
    assert judgement.verdict == "agree"
    assert judgement.least_ess > 1500
    assert draws.shape == draws.diverging.shape == (4, sum(lengths))


def test_a_fault_is_confirmed_on_fresh_draws():
    judgement, _, lengths = settled(lambda z, attempt: z + 0.2)
    assert (judgement.verdict, len(lengths)) == ("disagree", 2)


def test_a_false_alarm_takes_two_clean_runs_to_clear():
    judgement, _, lengths = settled(lambda z, attempt: z + 0.2 * (attempt == 0))
    assert (judgement.verdict, len(lengths)) == ("agree", 3)


def test_a_fault_that_comes_and_goes_disagrees():
    judgement, *_ = settled(lambda z, attempt: z + 0.2 * (attempt != 1))
    assert judgement.verdict == "disagree"


def test_an_unconfirmed_fault_stays_in_doubt():
    def fault(z, attempt):
        return z + (np.array([-1, 0, 0, 1])[:, None, None] if attempt else 0.2)

    judgement, *_ = settled(fault)
    assert (judgement.verdict, judgement.findings[0].test) == ("inconclusive", Check.UNCONFIRMED)
    assert "too high" in judgement.sentence


def test_a_slow_sampler_that_misses_a_region_disagrees():
    judgement, *_ = settled(lambda z, _: special.ndtri(0.1 + 0.9 * special.ndtr(z)), rho=0.9)
    assert judgement.verdict == "disagree"
    assert "never go below -1.2" in judgement.sentence


def test_the_budget_ends_a_hopeless_run():
    judgement, _, lengths = settled(rho=0.9999)
    assert judgement.verdict == "inconclusive"
    assert 4 * sum(lengths) <= 100_000


def test_costly_draws_end_a_hopeless_run_sooner():
    judgement, _, lengths = settled(rho=0.9999, evaluations_a_draw=250)
    assert judgement.verdict == "inconclusive"
    assert 1000 < sum(lengths) <= 5_000_000 / (4 * 250)


def test_a_fault_is_confirmed_whatever_the_draws_cost():
    judgement, _, lengths = settled(lambda z, attempt: z + 0.2, evaluations_a_draw=2000)
    assert (judgement.verdict, lengths) == ("disagree", [1000, 1000])
