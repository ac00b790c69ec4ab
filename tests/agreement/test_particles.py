import numpy as np
import pandas as pd
import pytest
import xarray as xr
from agreement.references import autoregressive, chains_of, independent
from scipy import stats

import bayeslab as bl
from bayeslab.agreement import Draws, judge
from bayeslab.common.errors import DataError
from bayeslab.report.analysis.entries import find_entry
from bayeslab.testing import assert_moments

pytestmark = pytest.mark.filterwarnings("error")

EXACT = stats.beta(8, 4)


@pytest.fixture(scope="module")
def coin():
    return bl.load({"parameters": {"theta": "Beta(8, 4)"}}).fit()


def importance(proposal=(1, 1), seed=0):
    theta = np.random.default_rng(seed).beta(*proposal, size=(4, 1000))
    return theta, EXACT.logpdf(theta) - stats.beta.logpdf(theta, *proposal)


def frame(theta, **more):
    chain, draw = np.indices(theta.shape)
    columns = {"chain": chain, "draw": draw, "theta": theta} | more
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()})


def test_weights_decide_the_verdict_and_the_table(coin):
    theta, log_weights = importance()
    weights = np.exp(log_weights)
    result = coin.check({"theta": theta}, log_weights=log_weights + 5000)
    assert result.verdict == "agree"
    row, size = result.summary().loc["theta"], weights.sum() ** 2 / np.sum(weights**2)
    mean = np.average(theta, weights=weights)
    assert row["sampled_mean"] == pytest.approx(mean)
    variance = np.average((theta - mean) ** 2, weights=weights)
    assert row["sampled_sd"] == pytest.approx(variance**0.5, rel=1e-3)
    assert row["ess_bulk"] == pytest.approx(size)
    assert f"effective size of {size:,.0f}" in result.sentence
    assert coin.check({"theta": theta}).verdict == "disagree"


def test_right_draws_with_wrong_weights_disagree(coin):
    theta, _ = importance((8, 4))
    assert coin.check({"theta": theta}, log_weights=2 * np.log(theta)).verdict == "disagree"
    assert coin.check({"theta": theta}, log_weights=0 * theta).verdict == "agree"


def test_every_source_gives_the_same_weights(coin, tmp_path):
    theta, logs = importance()
    expected = coin.check({"theta": theta}, log_weights=logs)
    expected.save_draws(tmp_path / "draws.nc")
    table = frame(theta, **{".log_weight": logs}).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "draws.csv", index=False)
    groups = {"posterior": {"theta": theta}, "sample_stats": {"weights": np.exp(logs)}}
    tree = xr.DataTree.from_dict(
        {
            group: xr.Dataset({name: (("chain", "draw"), x) for name, x in arrays.items()})
            for group, arrays in groups.items()
        }
    )
    for result in (
        coin.check(table),
        coin.check(table.drop(columns=".log_weight"), log_weights=table[".log_weight"]),
        coin.check(frame(theta, weight=np.exp(logs)), rename={"weight": ".weight"}),
        coin.check({"theta": theta, "log_weights": logs}),
        coin.check(frame(theta, **{"log.weight": logs})),
        coin.check(frame(theta, importance_weight=np.exp(logs))),
        coin.check(tree),
        coin.check(tmp_path / "draws.csv"),
        coin.check(tmp_path / "draws.nc"),
    ):
        assert result.sentence == expected.sentence
        np.testing.assert_allclose(result.chains.weights, expected.chains.weights)


@pytest.mark.parametrize("sign", [1, -1])
def test_draws_may_be_sorted_by_weight(coin, sign):
    theta, logs = (x.ravel() for x in importance())
    order = np.argsort(sign * logs)[None]
    assert coin.check({"theta": theta[order]}, log_weights=logs[order]).verdict == "agree"
    assert coin.check({"theta": theta[order]}, log_weights=logs[order] / 2).verdict == "disagree"


def test_a_draw_without_weight_may_be_anything(coin):
    theta, logs = importance()
    theta[0, :2], logs[0, :2] = (np.nan, 7), -np.inf
    result = coin.check({"theta": theta}, log_weights=logs)
    assert result.verdict == "agree"
    assert result.judgement.entries["theta"].mean == pytest.approx(EXACT.mean(), abs=0.01)


def test_unusable_weights_are_explained(coin):
    theta, logs = importance()
    for draws, given, message in (
        ({"theta": theta}, logs.T, "one for each draw"),
        ({"theta": theta}, logs * np.nan, "missing, negative or infinite"),
        ({"theta": theta, ".weight": -theta}, None, "missing, negative or infinite"),
        ({"theta": theta, ".log_weight": logs}, logs, "already"),
        ({"theta": theta, "weight": theta}, None, "--rename weight=.weight"),
        ({"theta": theta, "lw": logs}, None, "--rename lw=.log_weight"),
    ):
        with pytest.raises(DataError, match=message):
            coin.check(draws, log_weights=given)


def test_a_poor_proposal_is_inconclusive(coin):
    for proposal in (1, 12), (1, 40), (160, 80):
        theta, logs = importance(proposal)
        assert coin.check({"theta": theta}, log_weights=logs).verdict == "inconclusive"


def test_too_small_an_effective_size_cannot_agree(coin):
    theta, logs = importance()
    result = coin.check({"theta": theta[:, :200]}, log_weights=logs[:, :200])
    assert result.verdict == result.judgement.entries["theta"].verdict == "inconclusive"
    assert "needs an effective size of 400" in result.sentence


def test_a_page_shows_weighted_draws(coin, tmp_path):
    theta, logs = importance()
    result = coin.check({"theta": theta}, log_weights=logs)
    assert find_entry(result, "theta").draws(result).mean() == pytest.approx(2 / 3, abs=0.01)
    assert "effective size" in result.report(tmp_path / "page.html").read_text()


def test_pinned_moments_use_the_weights():
    theta, logs = importance()
    expected = {"theta": {"mean": EXACT.mean(), "sd": EXACT.std()}}
    assert_moments({"theta": theta, ".log_weight": logs}, expected)
    with pytest.raises(AssertionError, match="too low"):
        assert_moments({"theta": theta}, expected)


@pytest.mark.parametrize(("cells", "decimals"), [(1, 16), (1, 4), (5, 2)])
def test_scattered_copies_count_once(cells, decimals):
    reference = independent(stats.beta, [8] * cells, 4)
    for seed in range(5):
        pool = chains_of(reference, seed, 250).values["theta"].reshape(-1, cells).round(decimals)
        picked = np.random.default_rng(seed).choice(pool, (4, 5000))
        judgement = judge(reference, Draws({"theta": picked}))
        assert judgement.verdict == "agree"
        assert judgement.least_ess < 1300
        assert judge(reference, Draws({"theta": picked * 0.93})).verdict == "disagree"


@pytest.mark.parametrize(("cells", "copied"), [(3, 2), (12, 1)])
def test_copies_count_once_though_other_cells_were_drawn_afresh(cells, copied):
    reference = independent(stats.beta, [8] * cells, 4)
    for seed in range(3):
        theta = chains_of(reference, seed, 3000).values["theta"]
        pool = theta[0, :800, :copied].copy()
        theta[..., :copied] = np.random.default_rng(seed).choice(pool, (4, 3000))
        judgement = judge(reference, Draws({"theta": theta}))
        assert judgement.verdict == "agree"
        assert judgement.least_ess < 1100
        assert judge(reference, Draws({"theta": theta * 0.93})).verdict == "disagree"


def test_draws_clipped_at_a_bound_are_no_copies(coin):
    theta, _ = importance((8, 4))
    assert coin.check({"theta": theta.clip(max=0.8)}).verdict == "disagree"


@pytest.mark.parametrize("shape", [(3000, 32), (200, 300)])
def test_steps_by_walkers_are_refused_with_the_remedy(coin, shape):
    z = autoregressive(np.random.default_rng(0), 0.9, shape[::-1]).T
    theta = EXACT.ppf(stats.norm.cdf(z))
    for draws in {"theta": theta}, xr.Dataset({"theta": (("chain", "draw"), theta)}):
        with pytest.raises(DataError, match=r"swapaxes\(0, 1\)"):
            coin.check(draws)
    assert coin.check({"theta": theta.swapaxes(0, 1)}).verdict == "agree"


def test_many_short_independent_chains_are_judged(coin):
    z = autoregressive(np.random.default_rng(0), 0.5, (1000, 20))
    assert coin.check({"theta": EXACT.ppf(stats.norm.cdf(z))}).verdict == "agree"
