import numpy as np
import pytest
from agreement.references import autoregressive
from arviz_stats.base import array_stats

from bayeslab.agreement.diagnostics import diagnose


@pytest.mark.parametrize("chains", [1, 2, 4])
@pytest.mark.parametrize("length", [4, 7, 10, 101, 500])
def test_diagnostics_equal_those_of_arviz(chains, length):
    rng = np.random.default_rng(length)
    series = [autoregressive(rng, rho, (chains, length)) for rho in (-0.8, 0, 0.5, 0.99)]
    tied, apart = np.round(3 * series[2]), series[1] + np.arange(chains)[:, None]
    series = np.array([*series, tied, apart, np.exp(5 * series[2])])
    found = diagnose(series)
    with np.errstate(all="ignore"):
        expected = {
            "ess_bulk": array_stats.ess(series, method="bulk"),
            "ess_tail": array_stats.ess(series, method="tail", prob=0.89),
            "mcse": array_stats.mcse(series, method="mean"),
            "r_hat": array_stats.rhat(series),
        }
    for name, figures in expected.items():
        np.testing.assert_allclose(getattr(found, name), figures, rtol=1e-10, err_msg=name)


def test_diagnostics_are_the_columns_of_arviz_summary():
    from arviz_base import from_dict
    from arviz_stats import summary

    draws = autoregressive(np.random.default_rng(0), 0.6, (4, 300))
    row = summary(from_dict({"posterior": {"x": draws}}), round_to="none").loc["x"]
    found = diagnose(draws[None])
    for name in "mean", "sd", "ess_bulk", "ess_tail", "r_hat":
        assert getattr(found, name)[0] == pytest.approx(row[name], rel=1e-10), name
    assert found.mcse[0] == pytest.approx(row["mcse_mean"], rel=1e-10)


def test_constant_draws_have_no_ess():
    found = diagnose(np.full((1, 4, 100), 0.3))
    assert np.isnan([found.mcse, found.ess_bulk, found.ess_tail, found.r_hat]).all()
