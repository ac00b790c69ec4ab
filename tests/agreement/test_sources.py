"""Draws as Bambi, ArviZ, CmdStan and coda leave them."""

import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import bayeslab as bl
from bayeslab.agreement import read_draws
from bayeslab.common.quantities import Quantity

X = np.random.default_rng(0).normal(size=(2, 10, 4))
A, B = Quantity("a"), Quantity("b")
SAMPLE = ("chain", "draw")


def as_source(dataset, form, folder):
    tree = xr.DataTree.from_dict({"posterior": dataset})
    if form == "netcdf":
        tree.to_netcdf(folder / "draws.nc", engine="h5netcdf")
        return folder / "draws.nc"
    if form.startswith("zarr"):
        tree.to_zarr(folder / "draws.zarr", zarr_format=int(form[-1]), consolidated=False)
        return folder / "draws.zarr"
    return tree


@pytest.mark.filterwarnings("ignore:The data type")
@pytest.mark.parametrize("form", ["tree", "netcdf", "zarr2", "zarr3"])
def test_bambis_terms_are_renamed_into_one_vector(form, tmp_path):
    terms = {"Intercept": (SAMPLE, X[..., 0]), "x": (SAMPLE, X[..., 1])}
    dataset = xr.Dataset({**terms, "g": ((*SAMPLE, "g_dim"), X[..., 2:])}, {"g_dim": ["u", "v"]})
    coef = Quantity("coef", ("term",), (("1", "x", "g=u", "g=v"),))
    rename = dict(zip(["Intercept", "x", "g[u]", "g[v]"], coef.labels, strict=True))
    draws = read_draws(as_source(dataset, form, tmp_path), [coef], rename)
    assert_array_equal(draws.values["coef"], X)
    assert not any("ignored" in note for note in draws.notes)


def test_entries_of_an_array_are_renamed_to_scalars():
    draws = read_draws({"beta": X}, [A, B], {"beta[0]": "b", "beta[2]": "a"})
    assert_array_equal(draws.values["a"], X[..., 2])
    assert_array_equal(draws.values["b"], X[..., 0])


@pytest.mark.parametrize("form", ["tree", "netcdf"])
@pytest.mark.parametrize("written", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m"])
def test_dates_match_however_the_model_writes_them(form, written, tmp_path):
    months = pd.date_range("2024-01-01", periods=4, freq="MS")
    dataset = xr.Dataset({"a": ((*SAMPLE, "t"), X[..., ::-1])}, {"t": months[::-1]})
    quantity = Quantity("a", ("month",), (tuple(months.strftime(written)),))
    assert_array_equal(read_draws(as_source(dataset, form, tmp_path), [quantity]).values["a"], X)


def test_codas_columns_count_states_from_one():
    chain, draw = np.indices((2, 10)).reshape(2, -1) + 1
    frame = pd.DataFrame({"CHAIN": chain, "ITER": draw, "a": X[..., 0].ravel(), "k": chain})
    draws = read_draws(frame[::-1], [A, Quantity("k", states=("p", "q", "r"))])
    assert_array_equal(draws.values["a"], X[..., 0])
    assert_array_equal(draws.values["k"], [[0] * 10, [1] * 10])


def stan_file(path, method, settings="", **columns):
    text = f"# method = {method}\n{settings}{pd.DataFrame(columns).to_csv(index=False)}# Elapsed\n"
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
@pytest.mark.parametrize(
    ("method", "own", "skipped"),
    [
        ("sample (Default)", ["lp__"], 0),
        ("laplace", ["log_p__", "log_q__"], 0),
        ("variational", ["lp__", "log_p__", "log_g__"], 1),
        ("generate_quantities", [], 0),
    ],
)
def test_each_method_of_cmdstan(name, method, own, skipped, tmp_path):
    path = stan_file(tmp_path / name, method, **dict.fromkeys(own, 0), a=X[0, :, 0])
    assert_allclose(np.sort(read_draws(path, [A]).values["a"]), np.sort(X[:1, skipped:, 0]))


def test_a_mode_is_no_draws(tmp_path):
    with pytest.raises(bl.DataError, match="holds a mode"):
        read_draws(stan_file(tmp_path / "out.csv", "optimize", lp__=0, a=X[0, :, 0]), [A])


def test_generated_quantities_join_the_chain_that_they_came_from(tmp_path):
    for chain in 0, 1:
        stan_file(tmp_path / f"fit_{chain}.csv", "sample", lp__=0, a=X[chain, :, 0])
        made_from = f"#     fitted_params = /runs/fit_{chain}.csv\n"
        path = tmp_path / f"extra_{1 - chain}.csv"
        stan_file(path, "generate_quantities", made_from, b=X[chain, :, 1])
    draws = read_draws(tmp_path / "*.csv", [A, B])
    assert_allclose(np.stack([draws.values["a"], draws.values["b"]], -1), X[..., :2])


def test_pathfinders_draws_are_no_chain(tmp_path):
    posterior = bl.load({"parameters": {"a": "Normal(0, 1)"}}).fit()
    rng = np.random.default_rng(0)
    paths = rng.normal([[-0.6], [-0.2], [0.2], [0.6]], 0.8**0.5, (4, 1000)).ravel()
    picked = paths[np.sort(rng.integers(4000, size=1000))]

    def check(a):
        path = stan_file(tmp_path / "out.csv", "pathfinder", lp_approx__=0, lp__=0, a=a)
        return posterior.check(path)

    assert check(picked).verdict == "agree"
    assert "in the mean of a" in check(picked + 0.5).judgement.sentence
    assert "Take more draws" in check(picked[::5]).judgement.sentence
