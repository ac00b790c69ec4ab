import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayeslab.agreement import Draws, read_draws, to_datatree
from bayeslab.common.errors import BayeslabError, DataError
from bayeslab.common.quantities import Quantity

ROWS, STATES = ("yes", "no"), ("a", "b", "c, d")
QUANTITIES = [
    Quantity("p", ("row", "state"), (ROWS, STATES)),
    Quantity("box", states=("h1", "h2", "h3")),
    Quantity("wins", derived=True),
]
RNG = np.random.default_rng(0)
P, BOX = RNG.random((2, 5, 2, 3)), RNG.integers(3, size=(2, 5))


def read(source, **rename):
    return read_draws(source, QUANTITIES, rename)


def frame():
    chain, draw = np.indices(BOX.shape).reshape(2, -1)
    columns = dict(zip(QUANTITIES[0].labels, P.reshape(10, 6).T, strict=True))
    box = np.array(QUANTITIES[1].states)[BOX.ravel()]
    return pd.DataFrame({"chain": chain, "draw": draw, **columns, "box": box, "extra": "x"})


def assert_read(draws):
    np.testing.assert_allclose(draws.values["p"], P, rtol=1e-14)
    np.testing.assert_array_equal(draws.values["box"], BOX)
    assert not draws.cells


def test_columns_match_whatever_their_letter_case():
    assert_read(read(frame().rename(columns=str.upper)))


def test_a_column_with_the_exact_name_wins_over_one_in_another_case():
    assert_read(read(frame().assign(BOX="h1")))


def test_a_name_that_arviz_reserves_is_refused_plainly():
    with pytest.raises(BayeslabError, match="ArviZ keeps 'chain'"):
        to_datatree(Draws({"chain": BOX}), [Quantity("chain")])


def stan_files(folder, settings, warm_up=""):
    paths = [folder / f"chain_{chain}.csv" for chain in range(2)]
    for chain, path in enumerate(paths):
        # Stan writes a matrix by columns.
        names = [f"p.{row}.{state}" for state in (1, 2, 3) for row in (1, 2)]
        rows = [
            ",".join(
                map(str, [-1, int(draw == 0), *P[chain, draw].T.ravel(), BOX[chain, draw] + 1])
            )
            for draw in range(5)
        ]
        header = ",".join(["lp__", "divergent__", *names, "box"])
        path.write_text(f"{settings}\n{header}\n{warm_up}" + "\n".join(rows) + "\n\n# Elapsed\n")
    return paths


def test_arrays_by_name_or_by_label():
    assert_read(read({"p": P, "box": BOX, "extra": None}))
    labelled = dict(zip(QUANTITIES[0].labels, np.moveaxis(P.reshape(2, 5, 6), 2, 0), strict=True))
    assert_read(read(dict(reversed(labelled.items())) | {"box": BOX}))


def test_netcdf_round_trip(tmp_path):
    draws = Draws({"p": P, "box": BOX}, diverging=BOX == 0)
    to_datatree(draws, QUANTITIES).to_netcdf(tmp_path / "draws.nc")
    assert_read(found := read(tmp_path / "draws.nc"))
    assert found.divergences == np.sum(BOX == 0)


def test_some_cells_survive_a_round_trip():
    draws = Draws({"p": P.reshape(2, 5, 6)[..., [1, 5]]}, cells={"p": np.array([1, 5])})
    found = read(to_datatree(draws, QUANTITIES))
    np.testing.assert_array_equal(found.cells["p"], [1, 5])
    np.testing.assert_array_equal(found.values["p"], draws.values["p"])


def test_coordinates_match_by_label_in_any_order():
    coords = {"i": [*ROWS], "j": [*STATES]}
    p = xr.DataArray(P, dims=("chain", "draw", "i", "j"), coords=coords)
    p = p.isel(i=[1, 0], j=[2, 0, 1]).transpose("j", "draw", "i", "chain")
    draws = read(xr.Dataset({"p": p, "box": (("chain", "draw"), BOX)}))
    assert_read(draws)
    assert "p: j is state, by label" in draws.notes


def test_axes_with_the_same_states_match_by_name():
    table = Quantity("t", ("parent", "child"), (ROWS, ROWS))
    coords = {"parent": [*ROWS], "child": [*ROWS]}
    t = xr.DataArray(P[..., :2], dims=("chain", "draw", "parent", "child"), coords=coords)
    found = read_draws({"t": t.transpose(..., "child", "parent")}, [table])
    np.testing.assert_array_equal(found.values["t"], P[..., :2])


@pytest.mark.parametrize(("coords", "order"), [([0, 1, 2], [0, 1, 2]), ([1, 2, 3], [2, 0, 1])])
def test_integer_coordinates_are_positions_unless_they_are_labels(coords, order):
    theta = xr.DataArray(P[:, :, 0], dims=("chain", "draw", "k"), coords={"k": coords})
    found = read_draws({"theta": theta}, [Quantity("theta", ("dose",), (("3", "1", "2"),))])
    np.testing.assert_array_equal(found.values["theta"], P[:, :, 0, order])


def test_frames_and_csv_in_any_row_order(tmp_path):
    shuffled = frame().sample(frac=1, random_state=0)
    assert_read(read(shuffled))
    assert_read(read(shuffled.set_index(["chain", "draw"])))
    shuffled.to_csv(tmp_path / "draws.csv", index=False)
    assert_read(draws := read(tmp_path / "draws.csv"))
    assert "ignored: extra" in draws.notes


def test_the_csv_that_r_writes(tmp_path):
    names = [f"p[{row},{state}]" for row in (1, 2) for state in (1, 2, 3)]
    table = frame().set_axis([".chain", ".iteration", *names, "box", "lp__"], axis=1)
    table = table.assign(box=BOX.ravel() + 1, wins=np.where(BOX.ravel(), "TRUE", "FALSE"))
    table.to_csv(tmp_path / "draws.csv", sep=";", decimal=",")
    assert_read(draws := read(tmp_path / "draws.csv"))
    np.testing.assert_array_equal(draws.values["wins"], BOX > 0)


def test_a_column_for_each_state():
    marks = {f"box[h{state + 1}]": state == BOX for state in range(3)}
    np.testing.assert_array_equal(read(marks).values["box"], BOX)


@pytest.mark.parametrize(
    ("settings", "warm_up"),
    [
        ("# save_warmup = false (Default)", ""),
        ("# save_warmup = 1", "0,1,9,9,9,9,9,9,1\n" * 3 + "# Adaptation terminated\n"),
        ("#  num_warmup = 3\n#  save_warmup = true\n#  thin = 2", "0,1,9,9,9,9,9,9,1\n" * 2),
    ],
)
def test_cmdstan_files(tmp_path, settings, warm_up):
    draws = read(stan_files(tmp_path, settings, warm_up))
    assert_read(draws)
    assert draws.divergences == 2
    assert "p: axis 1 is row, by position: 1 = yes, 2 = no" in draws.notes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_cmdstan_files_in_any_encoding_and_by_a_glob(tmp_path, encoding):
    for path in stan_files(tmp_path, "# model = naïve"):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert_read(read(tmp_path / "chain_*.csv"))


def test_draws_in_parquet(tmp_path):
    frame().to_parquet(tmp_path / "draws.parquet")
    assert_read(read(tmp_path / "draws.parquet"))


def test_renaming_variables_columns_and_coordinates():
    assert_read(read({"prob": P, "z": BOX}, prob="p", z="box"))
    assert_read(read(frame().rename(columns={"p[no, b]": "nb"}), nb="p[no, b]"))
    p = xr.DataArray(P, dims=("chain", "draw", "i", "j"), coords={"i": ["Y", "no"]})
    assert_read(read({"p": p, "box": BOX}, Y="yes"))
    with pytest.raises(DataError, match=r"no 'prb' in the draws.*Did you mean 'prob'"):
        read({"prob": P}, prb="p")
    with pytest.raises(DataError, match="no 'prob' in the model"):
        read({"prob": P}, p="prob")


def test_missing_columns_leave_cells_out():
    draws = read(frame().drop(columns=["p[yes, b]", "box"]))
    np.testing.assert_array_equal(draws.cells["p"], [0, 2, 3, 4, 5])
    assert "box" not in draws.values


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (frame().iloc[:-1], "differ in length"),
        (frame().iloc[:0], "no draws"),
        (frame().assign(draw=0), "more than once"),
        (frame().drop(columns="chain"), "needs the columns"),
        (frame().assign(box="h9"), "takes the values h9"),
        ({"p": P.swapaxes(2, 3)}, "the model's p is"),
        ({"p": P[0]}, "the model's p is"),
        ({"p": P, "box": BOX[:, :3]}, "differ"),
        ({"box": BOX[0]}, "add an axis"),
        ({"box": [[0, 1], [0]]}, "differ in length"),
        ({"wins": [["a", "b"]]}, "not real numbers"),
        (xr.DataTree(), "no `posterior`"),
        (P, "Cannot read draws"),
        ("nowhere.csv", "nowhere.csv"),
    ],
)
def test_bad_sources_are_explained(source, message):
    with pytest.raises(DataError, match=message):
        read(source)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.nc", b"\x89HDF\r\n\x1a\n cut short"),
        ("a.nc", b"text"),
        ("a.csv", b""),
        ("a.csv", bytes(range(256))),
        ("a.csv", b"lp__,box\n"),
        ("a.csv", b"lp__,box\n1,2\n1"),
        ("a.csv", b"lp__,box\n1,x\n"),
    ],
)
def test_unreadable_files_are_explained(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=name):
        read(tmp_path / name)
