"""Bambi's models and draws. Expected values are closed forms, or sums over a grid."""

import bambi
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayeslab as bl
from bayeslab.cli import main

SCRIPT = """\
import bambi, pandas as pd

data = pd.DataFrame({"x": [9.0, 10, 11], "y": [1.0, 2, 6]})
wide = bambi.Prior("Normal", mu=0, sigma=2)
model = bambi.Model("y ~ x", data, priors={"Intercept": wide, "x": wide, "sigma": 1})
model.build()
"""


@pytest.fixture(scope="module")
def line():
    """Return the model, and exact draws with the intercept as Bambi reports it."""
    exec(SCRIPT, names := {})
    noise = np.random.default_rng(0).normal(size=(2, 4, 1000))
    centred, slope = 9 / 3.25 + noise[0] / 3.25**0.5, 5 / 2.25 + noise[1] / 1.5
    draws = {"Intercept": centred - 10 * slope, "x": slope}
    posterior = xr.Dataset(
        {name: (("chain", "draw"), values) for name, values in draws.items()},
        {"chain": range(4), "draw": range(1000)},
        {"modeling_interface": "bambi"},
    )
    return names["model"], xr.DataTree.from_dict({"posterior": posterior})


@pytest.mark.parametrize("form", ["tree", "group", "stacked", "file"])
def test_bambis_draws_agree_in_any_form(line, form, tmp_path):
    model, trace = line
    trace.to_netcdf(path := tmp_path / "trace.nc")
    stacked = trace.posterior.to_dataset().stack(sample=("chain", "draw"))
    draws = {"tree": trace, "group": trace.posterior, "stacked": stacked, "file": path}[form]
    assert bl.check(model, draws).verdict == "agree"


def test_a_shift_that_cannot_be_undone_is_named(line, tmp_path):
    model, trace = line
    trace.to_netcdf(tmp_path / "trace.nc")
    trace.posterior.to_dataset().to_dataframe().to_csv(tmp_path / "trace.csv")
    with pytest.raises(bl.BayeslabError, match="Bambi has shifted the intercept"):
        bl.check(model.backend.model, tmp_path / "trace.nc")
    with pytest.raises(bl.BayeslabError, match="Bambi shifts the intercept"):
        bl.check(model, tmp_path / "trace.csv")


def test_the_command_line_takes_a_bambi_model(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.py").write_text(SCRIPT)
    line[1].to_netcdf("trace.nc")
    assert main(["check", "line.py:model", "--draws-from", "trace.nc"]) == 0


def test_group_intercepts_are_integrated_out():
    group = np.repeat(range(5), 4)
    y = np.array([-2, -1, 0, 1, 3])[group] + np.random.default_rng(0).normal(size=20)
    effect = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=5))
    priors = {"Intercept": bambi.Prior("Normal", mu=0, sigma=3), "1|g": effect, "sigma": 1}
    model = bambi.Model("y ~ (1|g)", pd.DataFrame({"y": y, "g": group.astype(str)}), priors=priors)
    model.build()
    scales, same = np.linspace(0, 30, 601), group[:, None] == group
    weights = stats.norm.pdf(scales, 0, 5) * [
        stats.multivariate_normal.pdf(y, cov=9 + scale**2 * same + np.eye(20)) for scale in scales
    ]
    posterior = bl.from_pymc(model).fit()
    assert posterior["1|g_sigma"].mean() == pytest.approx(np.average(scales, weights=weights), 1e-5)
    assert "left out, as too large or random: mu" in str(posterior)
    assert "mu" in [each.name for each in model.backend.model.deterministics]
