import json

import pytest
from scipy import stats

import bayeslab as bl
from bayeslab.workflow import accumulation

COIN = """
data: {toss: [1, 1, 1, 0], size: [1, 2, 3, 4]}
constants: {doubt: 1, tilt: 0, least: 0}
where: size > least
parameters:
  t: Beta(doubt + tilt, doubt)
  other: Normal(0, 1)
observed:
  toss: Bernoulli(t)
"""


@pytest.fixture
def readings(monkeypatch):
    calls, collect = [], accumulation.collect_in_place
    monkeypatch.setattr(accumulation, "collect_in_place", lambda *a: calls.append(a) or collect(*a))
    return calls


def records(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def means(outcome):
    return [record["parameters"]["t"]["exact"]["mean"] for record in records(outcome)]


def test_a_constant_of_the_prior_reads_the_data_once(cli, write, readings):
    outcome = cli("fit", write(COIN), "--sweep", "doubt=1,1/2,5", "--set", "tilt=2", "--json")
    assert means(outcome) == pytest.approx([6 / 8, 5.5 / 7, 10 / 16])
    assert records(outcome)[1]["constants"] == {"doubt": 0.5, "tilt": 2}
    assert len(readings) == 1


def test_a_constant_of_where_reads_it_again(cli, write):
    outcome = cli("fit", write(COIN), "--sweep", "least=0,2", "--json")
    assert means(outcome) == pytest.approx([4 / 6, 2 / 4])
    text = cli("fit", write(COIN), "--sweep", "least=0,2").out
    assert "With least=2: Rows left out by `where: size > least`: 2." in text


@pytest.mark.parametrize(
    "keys",
    [
        {"observed": {"y": "Normal(m, c)"}},
        {"observed": {"y": "StudentT(c, m, 1)"}},
        {"observed": {"y": "Binomial(c, invlogit(m))"}},
        {"observed": {"y": "TruncatedNormal(m, 1, upper=c)"}},
        {"observed": {"z": "Normal(m, 1)"}, "columns": {"z": "standardize(y ** c)"}},
        {"observed": {"y": "Normal(m, 1)"}, "parameters": {"m": "Normal(mean(y * c), 1)"}},
    ],
)
def test_each_fit_is_that_of_setting_the_constant(keys):
    spec = {"constants": {"c": 1}, "parameters": {"m": "Normal(0, 1)"}} | keys
    data = {"y": [1, 2, 4]}
    sweep = bl.load(spec).sweep("c", [5, 7], data)
    for value, posterior in zip(sweep.values, sweep.posteriors, strict=True):
        alone = bl.load(spec, constants={"c": value}).fit(data)
        assert posterior.log_evidence == pytest.approx(alone.log_evidence, rel=1e-12)


def test_a_bound_that_a_row_breaks_is_refused_with_the_value():
    spec = {
        "constants": {"n": 9},
        "parameters": {"a": "Gamma(2, 1)"},
        "observed": {"y": "BetaBinomial(n=n, alpha=a, beta=1)"},
    }
    with pytest.raises(bl.DataError, match=r"with n=3: .*more than its n"):
        bl.load(spec).sweep("n", [9, 3], {"y": [1, 4]})


def test_lists_as_values(cli, write, tmp_path):
    spec = write("states: {g: [a, b]}\nconstants: {w: [1, 1]}\nparameters:\n  p[g]: Beta(w, 1)")
    first, second = records(cli("fit", spec, "--sweep", "w=[1,1],[3, 4]", "--json"))
    assert (first["constants"], second["constants"]) == ({"w": [1, 1]}, {"w": [3, 4]})
    assert second["parameters"]["p[b]"]["exact"]["mean"] == pytest.approx(0.8)
    sweep = bl.load(spec).sweep("w", [[1, 1], [3, 4]])
    assert sweep.summary().loc[("[3, 4]", "p[a]"), "mean"] == pytest.approx(0.75)
    ticks = bl.figures.sweep(sweep).axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["[1, 1]", "[3, 4]"]


def test_a_refused_value_leaves_the_others(cli, write):
    outcome = cli("fit", write(COIN), "--sweep", "doubt=1,-1,2", "--json")
    assert ["error" in record for record in records(outcome)] == [False, True, False]
    assert outcome.status == 2
    assert "with doubt=-1" in outcome.err


def test_pins_hold_only_for_the_specs_own_constants(cli, write):
    spec = write(COIN + "expect:\n  t: {mean: 0.1}\n")
    assert cli("fit", spec, "--sweep", "doubt=2,1").status == 1
    assert cli("fit", spec, "--sweep", "doubt=2,3").status == 0
    assert cli("fit", spec, "--sweep", "doubt=2,1", "--set", "tilt=1").status == 0


def test_resuming(cli, write, tmp_path):
    spec, saved, more = write(COIN), tmp_path / "saved.json", write("toss,size\n0,1\n", "more.csv")
    cli("fit", spec, "--save", saved)
    resume = ("fit", spec, "--resume", saved, "--data", more, "--json")
    assert means(cli(*resume, "--sweep", "doubt=1,3")) == pytest.approx([4 / 7, 6 / 11])
    assert "in its `where`" in cli(*resume, "--sweep", "least=0,0.5").err


def test_the_table_and_the_figure(cli, write, tmp_path):
    command = ("fit", write(COIN), "--sweep", "doubt=5,1", "--only", "t")
    text = cli(*command, "--figure", figure := tmp_path / "sweep.svg").out
    rows = [line.split()[:3] for line in text.splitlines() if line.startswith(("t ", "other"))]
    assert rows == [["t", "5", "0.5714"], ["t", "1", "0.6667"]]
    assert ">doubt<" in figure.read_text()
    assert "--overwrite" in cli(*command, "--figure", figure).err

    plot = bl.figures.sweep(bl.load(write(COIN)).sweep("doubt", [5, 1]), "t", 0.9).axes[0]
    assert plot.lines[0].get_xydata().ravel() == pytest.approx([1, 4 / 6, 5, 8 / 14])
    assert plot.collections[0].get_segments()[0][:, 1] == pytest.approx(
        stats.beta(8, 6).interval(0.9)
    )


def test_check_gives_a_verdict_for_each_value(cli, write, tmp_path):
    bl.load(spec := write(COIN)).fit().sample(chains=4).to_netcdf(draws := tmp_path / "draws.nc")
    outcome = cli("check", spec, "--sweep", "doubt=1,50", "--draws-from", draws, "--json")
    verdicts = [(record["constants"]["doubt"], record["verdict"]) for record in records(outcome)]
    assert (verdicts, outcome.status) == ([(1, "agree"), (50, "disagree")], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("fit --sweep dobt=1", "Did you mean 'doubt'"),
        ("fit --sweep doubt=1,x", "value 2 of the sweep"),
        ("fit --sweep doubt=1 --sweep tilt=1", "takes one constant"),
        ("fit --sweep doubt=1 --set doubt=2", "both give doubt"),
        ("fit --sweep doubt=1 --save x.json", "--save is for one fit"),
        ("fit --sweep doubt=1 --sequence", "--sequence is for one fit"),
        ("fit --sweep doubt=1 --only z", "has no 'z'"),
        ("fit --sweep doubt=1 --figure x.csv", "must end in"),
        ("fit --sweep doubt=1" + ",1" * 100, "the limit is 100"),
        ("fit --figure x.svg", "plots a --sweep"),
        ("report --sweep doubt=1", "a page is of one fit"),
    ],
)
def test_refusals(cli, write, options, message):
    command, *rest = options.split()
    outcome = cli(command, write(COIN), *rest)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_sweep_remembers_a_constant_that_was_set_before():
    spec = {
        "data": {"toss": [1, 1, 1, 0]},
        "constants": {"a": 1, "b": 1},
        "parameters": {"t": "Beta(a, b)"},
        "observed": {"toss": "Bernoulli(t)"},
        "expect": {"t": {"mean": 2 / 3}},
    }
    document = bl.load(spec, constants={"a": 9}).spec.document
    assert document.with_constants({"b": 1}).is_altered
    [posterior] = bl.load(spec, constants={"a": 9}).sweep("b", [1]).posteriors
    assert not posterior.misses


@pytest.mark.parametrize(("only", "is_cut"), [("k", True), ("k[9]", False), ("t", False)])
def test_only_says_that_states_are_left_out_just_where_they_are(cli, write, only, is_cut):
    spec = write("parameters:\n  k: DiscreteUniform(1, 9)\n  t: Beta(1, 1)\n")
    assert ("likeliest are shown" in cli("fit", spec, "--only", only).out) == is_cut
