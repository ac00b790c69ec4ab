import numpy as np
import pytest
from agreement.references import autoregressive
from arviz_base import from_dict
from arviz_stats import summary

from bayeslab.agreement.diagnostics import Diagnostics


def test_diagnostics_are_the_columns_of_arviz_summary():
    draws = autoregressive(np.random.default_rng(0), 0.6, (4, 300))
    row = summary(from_dict({"posterior": {"x": draws}}), round_to="none").loc["x"]
    found = Diagnostics(draws)
    for name in "mean", "sd", "ess_bulk", "ess_tail", "r_hat":
        assert getattr(found, name) == pytest.approx(row[name], rel=1e-10), name
    assert found.mcse == pytest.approx(row["mcse_mean"], rel=1e-10)


def test_constant_draws_have_no_ess():
    found = Diagnostics(np.full((4, 100), 0.3))
    assert np.isnan([found.mcse, found.ess_bulk, found.ess_tail, found.r_hat]).all()
