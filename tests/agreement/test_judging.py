import math
from dataclasses import replace

import numpy as np
import pytest
from agreement.references import (
    arms,
    autoregressive,
    boxes,
    chains_of,
    correlated,
    dirichlets,
    independent,
    mean_and_variance,
    through,
)
from scipy import special, stats

from bayeslab.agreement import Check, Draws, judge, pit_values
from bayeslab.common.errors import BayeslabError, DataError

pytestmark = pytest.mark.filterwarnings("error")

CANDY = [0, 1.7e-6, 0.0035, 0.1, 0.896]


def normals(seed=0, rho=0.2, shape=(4, 1500, 2)):
    return autoregressive(np.random.default_rng(seed), rho, shape)


def changed(draws, change):
    return Draws({name: change(value) for name, value in draws.values.items()})


def written(form):
    return np.vectorize(lambda x: float(format(x, form)))


def lift(values):
    return values["theta"][:, 1] - values["theta"][:, 0]


def test_agreement_bounds_the_error_and_claims_no_more():
    judgement = judge(arms(), through(arms(), normals()))
    assert judgement.verdict == "agree"
    assert not judgement.findings
    assert 0.04 < judgement.largest_error < 0.12
    assert "not for the model" in judgement.sentence
    assert judgement.entries["theta[A]"].mean == pytest.approx(9 / 14, abs=0.01)


def test_the_bound_covers_an_error_too_small_to_reject():
    for seed in range(10):
        assert 0.04 < judge(arms(), through(arms(), normals(seed) + 0.04)).largest_error < 0.2


def test_false_alarms_stay_under_the_error_rate():
    reference = independent(stats.norm, np.zeros(3), 1)
    runs = (Draws({"theta": normals(seed, 0.5, (4, 500, 3))}) for seed in range(200))
    verdicts = [judge(reference, draws, error_rate=0.1).verdict for draws in runs]
    assert verdicts.count("disagree") <= 20
    assert verdicts.count("agree") >= 160


@pytest.mark.parametrize(
    ("fault", "test", "words"),
    [
        (lambda z: z + 0.2, Check.SHIFT, "too high by 0.2"),
        (lambda z: z - 3, Check.SHIFT, "too low"),
        (lambda z: z * 1.2, Check.SPREAD, "too wide"),
        (lambda z: z * 0.8, Check.SPREAD, "too narrow"),
        (lambda z: np.where(z > 2.6, 8, z), Check.OUTLIERS, "as high as 8"),
        (lambda z: np.where(z > 3.0, 5, z), Check.OUTLIERS, "as high as 5"),
        (lambda z: special.ndtri(0.1 + 0.9 * special.ndtr(z)), Check.GAP, "never go below -1.28"),
        (lambda z: np.where(abs(z) < 0.04, z + 0.5, z), Check.GAP, "never go between -0.04"),
    ],
)
def test_a_wrong_marginal_is_named_and_described(fault, test, words):
    z = normals()
    z[..., 1] = fault(z[..., 1])
    judgement = judge(independent(stats.norm, [0, 0], 1), Draws({"theta": z}))
    assert judgement.verdict == "disagree"
    assert any(f.test is test and words in f.sentence for f in judgement.findings)
    right, wrong = judgement.entries.values()
    assert (right.verdict, wrong.verdict) == ("agree", "disagree")
    assert wrong.severity > right.severity
    assert "theta[B]" in judgement.sentence


def test_one_impossible_draw_is_enough():
    draws = chains_of(arms())
    draws.values["theta"][2, 17, 0] = 1.2
    assert judge(arms(), draws).findings[0].test is Check.OUTLIERS


def test_a_gross_error_needs_few_draws():
    assert judge(arms(), through(arms(), normals(shape=(4, 40, 2)) + 1.5)).verdict == "disagree"


@pytest.mark.parametrize(
    "z",
    [
        normals(shape=(4, 20, 2)),
        normals(shape=(4, 1, 2)),
        normals(shape=(1, 5, 2)),
        normals(rho=0.998),
        normals(rho=0.9999, shape=(1, 1000, 2)),
        0.5 * normals() + np.array([-0.3, 0.2, 0.6, 1.2])[:, None, None],
    ],
    ids=["short", "one draw", "five draws", "slow", "a random walk", "apart"],
)
def test_short_or_unmixed_chains_are_inconclusive(z):
    judgement = judge(arms(), through(arms(), z))
    assert judgement.verdict == "inconclusive"
    assert judgement.more_draws_could_decide


@pytest.mark.parametrize("value", [0.649837, 0.5, 1.0])
@pytest.mark.parametrize("chains", [slice(None), slice(1)])
def test_frozen_chains_never_agree(value, chains):
    draws = chains_of(arms())
    draws.values["theta"][chains, :, 0] = value
    judgement = judge(arms(), draws)
    assert judgement.verdict != "agree"
    assert any("theta[A] never moves" in finding.sentence for finding in judgement.findings)


def test_identical_chains_count_once():
    draws = changed(chains_of(arms(), length=200, chains=1), lambda x: x.repeat(4, axis=0))
    judgement = judge(arms(), draws)
    assert judgement.verdict == "inconclusive"
    assert "own seed" in judgement.sentence


def test_resampled_particles_count_once():
    particles = chains_of(arms(), length=50).values["theta"]
    copies = particles[:, np.random.default_rng(0).integers(50, size=2000)]
    assert judge(arms(), Draws({"theta": copies}, resampled=True)).least_ess < 300


def test_a_nan_never_passes():
    draws = chains_of(arms())
    draws.values["theta"][0, 0, 1] = np.nan
    judgement = judge(arms(), draws)
    assert (judgement.verdict, judgement.more_draws_could_decide) == ("inconclusive", False)
    assert judgement.entries["theta[A]"].verdict == "agree"


def test_an_infinite_draw_is_an_outlier():
    draws = chains_of(arms())
    draws.values["theta"][0, :3, 1] = np.inf
    assert judge(arms(), draws).verdict == "disagree"


@pytest.mark.parametrize(
    "rounded",
    [np.asarray, np.float32, written(".6g"), written(".15g"), written(".4f")],
    ids=["float64", "float32", "6 digits", "15 digits", "4 decimals"],
)
@pytest.mark.parametrize(
    "reference",
    [
        independent(stats.beta, [0.1, 3.01, 0.01], [0.1, 0.01, 3.01]),
        independent(stats.gamma, [0.001, 5]),
        dirichlets([[0.01, 0.01, 5.01], [100.01, 0.01, 30]]),
        mean_and_variance(0.6),
        correlated(0.999, 3),
    ],
    ids=["mass at the ends", "underflow", "BDeu", "no moments", "collinear"],
)
def test_rounding_raises_no_alarm(reference, rounded):
    judgement = judge(reference, changed(chains_of(reference, stay=0.3), rounded))
    assert judgement.verdict == "agree", judgement.sentence


def test_rounding_hides_no_error():
    draws = changed(chains_of(independent(stats.beta, 3.01, 0.02)), written(".6g"))
    assert judge(independent(stats.beta, 3.01, 0.01), draws).verdict == "disagree"


def test_large_values_need_enough_digits():
    reference = independent(stats.norm, 1e8, 1)
    draws = chains_of(reference)
    assert judge(reference, draws).verdict == "agree"
    assert judge(reference, changed(draws, lambda x: x + 0.2)).verdict == "disagree"
    for rounded in np.float32, written(".6g"):
        assert judge(reference, changed(draws, rounded)).findings[0].test is Check.ROUNDING


def test_a_mean_that_does_not_exist_has_no_mcse():
    reference = independent(stats.cauchy, 0, 1)
    entry = judge(reference, chains_of(reference)).entries["theta[A]"]
    assert entry.verdict == "agree"
    assert math.isnan(entry.mcse)
    assert entry.ess_bulk > 3000


def test_an_entry_with_one_possible_value():
    reference = independent(stats.randint, 1, 2)
    reference.marginal("theta").std = lambda: np.zeros(1)
    reference.marginal("theta").take = lambda entries: reference.marginal("theta")
    reference.marginal("theta").mean = lambda: np.ones(1)
    assert judge(reference, Draws({"theta": np.ones((4, 500, 1))})).verdict == "agree"
    assert judge(reference, Draws({"theta": np.full((4, 500, 1), 0.9)})).verdict == "disagree"


@pytest.mark.parametrize("p", [CANDY, [0.48, 0.52, 0, 0, 0], [1e-9, 1]])
def test_right_states_agree_however_rare(p):
    for seed in range(10):
        assert judge(boxes(p), chains_of(boxes(p), seed, 2000, stay=0.7)).verdict == "agree"


def test_sticky_states_raise_no_alarm():
    for seed in range(30):
        judgement = judge(boxes(CANDY), chains_of(boxes(CANDY), seed, stay=0.99))
        assert (judgement.verdict, judgement.more_draws_could_decide) == ("inconclusive", True)


def test_wrong_shares_of_states_disagree():
    judgement = judge(boxes([0.3, 0.7]), chains_of(boxes([0.38, 0.62]), length=2000))
    assert judgement.verdict == "disagree"
    assert "box[h" in judgement.sentence


def test_many_rare_states_are_tested_together():
    reference = boxes(np.ones(600))
    assert judge(reference, chains_of(reference)).verdict == "agree"
    judgement = judge(reference, chains_of(boxes(np.linspace(0.7, 1.3, 600))))
    assert "box among its states is too high" in judgement.sentence


def test_one_visit_to_an_impossible_state_disagrees():
    draws = chains_of(boxes(CANDY))
    draws.values["box"][1, 5] = 0
    assert judge(boxes(CANDY), draws).entries["box[h1]"].verdict == "disagree"


@pytest.mark.parametrize("state", [1, 7, np.nan])
def test_a_chain_stuck_in_one_state_is_inconclusive(state):
    draws = Draws({"box": np.full((4, 1000), state)})
    assert judge(boxes([0.3, 0.7]), draws).verdict == "inconclusive"


def test_a_false_correlation_is_found_among_many():
    z = normals(shape=(4, 1500, 40))
    z[..., 30] = 0.3 * z[..., 7] + math.sqrt(0.91) * z[..., 30]
    judgement = judge(independent(stats.norm, np.zeros(40), 1), Draws({"theta": z}))
    assert judgement.findings[0].labels == ("theta[s7]", "theta[s30]")
    assert judgement.entries["theta[s30]"].verdict == "disagree"


@pytest.mark.parametrize(
    ("reference", "sampled"),
    [
        (correlated(0.999), correlated(0.998)),
        (correlated(0.5), correlated(0)),
        (independent(stats.norm, np.zeros(60), 1), correlated(0.01, 60)),
    ],
    ids=["too loose", "mean field", "slight and shared"],
)
def test_wrong_dependence_disagrees(reference, sampled):
    judgement = judge(reference, chains_of(sampled))
    assert (judgement.verdict, judgement.findings[0].test) == ("disagree", Check.JOINT)


def test_a_spread_must_follow_its_variance():
    reference = mean_and_variance()
    one, other = (chains_of(reference, seed).values for seed in (0, 1))
    judgement = judge(reference, Draws({"mean": one["mean"], "var": other["var"]}))
    assert "var and the spread of mean" in judgement.sentence


def test_a_row_must_sum_to_one():
    reference = dirichlets(np.full((1, 25), 4))
    rows = np.random.default_rng(0).beta(4, 96, size=(4, 1000, 1, 25))
    assert judge(reference, Draws({"p": rows})).verdict == "disagree"


def test_derived_quantities_with_atoms_and_rare_events():
    reference = arms().deriving(
        lift=lift,
        wins=lambda values: lift(values) > 0,
        gain=lambda values: np.maximum(lift(values), 0),
        rare=lambda values: lift(values) > 0.28,
        never=lambda values: lift(values) > 0.95,
    )
    draws = chains_of(reference, stay=0.3)
    assert {entry.verdict for entry in judge(reference, draws).entries.values()} == {"agree"}

    theta = draws.values["theta"]
    own = {"lift": theta[..., 0] - theta[..., 1], "rare": theta[..., 0] > 0.85}
    entries = judge(reference, Draws(draws.values | own)).entries
    assert [label for label, e in entries.items() if e.verdict != "agree"] == ["lift", "rare"]


def test_derived_quantities_of_coarsely_rounded_draws():
    reference = arms().deriving(lift=lift, wins=lambda values: lift(values) > -0.28)
    draws = changed(chains_of(reference, length=5000), written(".2f"))
    assert judge(reference, draws).verdict == "agree"


def test_what_has_no_draws_is_unchecked():
    theta = chains_of(arms()).values["theta"]
    draws = Draws({"theta": theta[..., 1:]}, cells={"theta": np.array([1])})
    judgement = judge(arms(), draws)
    assert (judgement.verdict, judgement.more_draws_could_decide) == ("inconclusive", False)
    assert [entry.verdict for entry in judgement.entries.values()] == ["unchecked", "agree"]
    assert judge(arms(), draws, only=["theta[B]"]).verdict == "agree"
    assert judge(arms(), draws, only=["theta"]).verdict == "inconclusive"
    assert "1 of 2 entries" in judge(arms(), replace(draws, spot_check=True)).sentence
    assert judge(arms(), Draws({}, spot_check=True)).verdict == "inconclusive"


def test_divergences_are_told_and_decide_nothing():
    judgement = judge(arms(), replace(chains_of(arms()), divergences=3))
    assert judgement.verdict == "agree"
    assert "3 divergences" in judgement.sentence


def test_a_judgement_can_be_overruled():
    judgement = judge(arms(), chains_of(arms())).overruled("The densities differ.")
    assert (judgement.verdict, judgement.sentence) == ("disagree", "The densities differ.")


def test_bad_arguments_are_explained():
    draws = chains_of(arms())
    with pytest.raises(DataError, match="Did you mean 'theta'"):
        judge(arms(), draws, only=["thta"])
    with pytest.raises(BayeslabError, match="between 0 and 1"):
        judge(arms(), draws, error_rate=5)
    with pytest.raises(DataError, match="shape"):
        judge(arms(), Draws({"theta": np.zeros((4, 100, 3))}))


@pytest.mark.parametrize("cost", ["closed", "costly"])
def test_pit_values_follow_the_cdf_across_many_powers_of_ten(cost):
    reference = independent(stats.gamma, 0.05)
    marginals = reference.marginal("theta")
    marginals.cdf_cost, marginals.take = cost, lambda entries: marginals
    draws = chains_of(reference)
    u, exact = pit_values(reference, draws, "theta[A]"), marginals.cdf(draws.values["theta"])
    assert np.abs(u - exact[..., 0]).max() < 0.01
    assert (u.min(), u.max()) == pytest.approx((exact.min(), exact.max()), rel=1e-9)


def test_tied_draws_are_spread_evenly_over_the_mass_that_rounds_to_them():
    draws = changed(chains_of(reference := independent(stats.norm, 0, 1), length=100), np.round)
    u = pit_values(reference, draws, "theta[A]")[draws.values["theta"][..., 0] == 1]
    expected = np.linspace(*stats.norm.cdf([0.5, 1.5]), len(u) + 2)[1:-1]
    np.testing.assert_allclose(np.sort(u), expected)
