"""A user's own PyMC model. Expected values are closed forms, or SciPy's integrals."""

import json
import pickle

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import integrate, stats

import bayeslab as bl
from bayeslab.cli import main
from bayeslab.workflow import reading

Y = np.array([1.2, 0.4, 2.2, 1.7, 0.9])
SCRIPT = """\
import pymc as pm

print("loading")

def build():
    with pm.Model() as model:
        pm.Bernoulli("x", pm.Beta("theta", 2, 2), observed=[1, 1, 0, 1])
    return model

def broken():
    return 1 / 0

model = build()
"""


@pytest.fixture(autouse=True)
def unread(request, monkeypatch):
    """Makes each model go by its own density, unless the test takes a script."""
    if "script" not in request.fixturenames:
        monkeypatch.setattr(reading, "spec_of", lambda model: None)


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "coin.py").write_text(SCRIPT)


@pytest.fixture(scope="module")
def counts():
    with pm.Model(coords={"arm": ["b", "a"]}) as model:
        rate = pm.Gamma("rate", 2, 1, dims="arm")
        pm.Poisson("k", rate * pm.Data("hours", [2.0, 5.0]), observed=[3, 20])
        pm.Deterministic("gap", rate[1] - rate[0])
        pm.Deterministic("shares", (rate / rate.sum()).sum())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "spec_of", lambda model: None)
        return model, bl.from_pymc(model).fit()


def assert_near(posterior, label, mean, sd):
    row = posterior.summary().loc[label]
    assert row["mcse"] < 0.004 * sd
    assert abs(row["mean"] - mean) < 5 * row["mcse"]
    assert abs(row["sd"] - sd) < 5 * row["mcse_sd"]


def test_names_coords_data_and_deterministics_are_kept(counts):
    _, posterior = counts
    assert_near(posterior, "rate[b]", 5 / 3, 5**0.5 / 3)
    assert_near(posterior, "gap", 22 / 6 - 5 / 3, (22 / 36 + 5 / 9) ** 0.5)
    evidence = stats.nbinom.logpmf([3, 20], 2, [1 / 3, 1 / 6]).sum()
    assert abs(posterior.log_evidence - evidence) < 5 * posterior.log_evidence_mcse
    assert posterior["shares"].std() == 0


def test_right_draws_agree_and_wrong_ones_are_named(counts, tmp_path):
    _, posterior = counts
    draws = np.random.default_rng(0).gamma([5, 22], [1 / 3, 1 / 6], (4, 1000, 2))
    result = bl.testing.assert_agrees(posterior, {"rate": draws})
    assert "rate ~ Gamma" in result.report(tmp_path / "page.md").read_text().replace("\\", "")
    assert "rate[b]" in posterior._repr_html_()
    bl.testing.assert_moments(result.draws, {"gap": {"mean": 2}})
    wrong = posterior.check({"rate": draws * [1.2, 1]})
    assert wrong.verdict == "disagree"
    assert "rate[b]" in wrong.sentence


def test_it_is_sampled_as_written_and_never_changed(counts):
    model, _ = counts

    def state():
        generators = [rv.owner.inputs[0].get_value().bit_generator.state for rv in model.free_RVs]
        return pickle.dumps((generators, [*model.named_vars], [v.name for v in model.value_vars]))

    before = state()
    assert bl.check(model, sampler="slice").verdict == "agree"
    assert state() == before


@pytest.mark.parametrize(
    "use", [lambda p: p.update({"k": [1]}), lambda p: p.predict(), lambda p: p.simulate()]
)
def test_what_needs_a_spec_says_so(counts, use):
    with pytest.raises(bl.BayeslabError, match="needs a spec"):
        use(counts[1])


def test_a_scan_in_a_potential_with_a_flat_prior():
    with pm.Model() as model:
        mu = pm.Flat("mu")
        sums = pytensor.scan(
            lambda y, total, mu: total - (y - mu) ** 2 / 2,
            [pytensor.tensor.as_tensor(Y)],
            [mu * 0],
            [mu],
            return_updates=False,
        )
        pm.Potential("y", sums[-1])
    posterior = bl.from_pymc(model).fit()
    assert_near(posterior, "mu", Y.mean(), len(Y) ** -0.5)
    assert posterior.log_evidence is None


def test_a_small_discrete_parameter_is_summed():
    with pm.Model() as model:
        k = pm.DiscreteUniform("k", 1, 3)
        pm.Normal("y", pm.Normal("mu", k, 1), 1, observed=1.2)
    chances = stats.norm.pdf(1.2, [1, 2, 3], 2**0.5)
    posterior = bl.from_pymc(model).fit()
    assert posterior["k"].mean() == pytest.approx(chances / chances.sum(), abs=0.005)
    assert set(np.unique(posterior.sample().posterior["k"])) == {1, 2, 3}


def test_a_centred_hierarchy_is_integrated_through_its_neck():
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfNormal("tau", 1), shape=len(Y))
        pm.Normal("y", theta, 2, observed=Y)

    def moment(tau, order):
        return tau**order * stats.norm.pdf(tau) * stats.norm.pdf(Y, 0, np.hypot(tau, 2)).prod()

    mass, first, second = (integrate.quad(moment, 0, 12, k, epsabs=0)[0] for k in range(3))
    sd = (second / mass - (first / mass) ** 2) ** 0.5
    assert_near(bl.from_pymc(model).fit(), "tau", first / mass, sd)


def test_a_moment_that_does_not_exist_is_not_given():
    with pm.Model() as model:
        pm.StudentT("a", nu=2)
        pm.HalfCauchy("b", 1)
    table = bl.from_pymc(model).fit().summary()
    assert table.loc["a", "mean"] == pytest.approx(0, abs=0.05)
    assert table.loc["b", "median"] == pytest.approx(1, abs=0.05)
    assert np.isnan([*table["sd"], table.loc["b", "mean"]]).all()


def test_an_improper_posterior_is_refused():
    with pm.Model() as model:
        pm.Flat("unused")
        pm.Normal("mu")
    with pytest.raises(bl.BayeslabError, match=r"improper.*unused"):
        bl.from_pymc(model).fit()


def test_with_no_reference_the_draws_are_shown(tmp_path):
    with pm.Model() as model:
        pm.Poisson("n", 4)
    result = bl.check(model, {"n": np.random.default_rng(0).poisson(4, (4, 500))})
    assert result.verdict == "inconclusive"
    assert "discrete parameters (n)" in result.reason
    assert result.summary().loc["n", "mean"] == pytest.approx(4, abs=0.2)
    assert "Poisson" in result.report(tmp_path / "page.html").read_text()


@pytest.mark.parametrize("name", ["model", "build"])
def test_a_script_stands_in_for_a_spec(script, capsys, name):
    assert main(["fit", f"coin.py:{name}", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["parameters"]["theta"]["exact"]["mean"] == pytest.approx(5 / 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "coin.py:broken"], "coin.py, line 11: ZeroDivisionError"),
        (["show", "coin.py:modle"], "Did you mean 'model'"),
        (["fit", "coin.py:pm"], "gives a module"),
        (["fit", "coin.py:model", "--data", "x.csv"], "--data needs a spec"),
        (["predict", "coin.py:model"], "predict needs a spec"),
    ],
)
def test_a_fault_in_a_script_is_bad_input(script, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_a_script_without_a_name_is_not_run(script, capsys):
    assert main(["fit", "coin.py"]) == 2
    assert "loading" not in capsys.readouterr().err.splitlines()


def test_a_model_that_is_not_the_spec_is_named_before_any_sampling(script, tmp_path):
    spec = {"parameters": {"theta": "Beta(2, 3)"}, "observed": {"x": "Bernoulli(theta)"}}
    with pm.Model() as model:
        pm.Bernoulli("x", pm.Beta("theta", 2, 2), observed=[1, 1, 0, 1])
    result = bl.load(spec).fit({"x": [1, 1, 0, 1]}).check(model)
    assert result.verdict == "disagree"
    assert "prior of theta" in " ".join(repr(result).split())
    assert "No draws were judged" in result.report(tmp_path / "page.html").read_text()


def test_a_wrong_parameter_is_named_before_the_rows_derived_from_it():
    x = np.array([-1.0, 0, 1])
    with pm.Model() as model:
        mu = pm.Deterministic("mu", pm.Normal("a") + pm.Normal("b") * x)
        pm.Normal("y", mu, observed=[0.0, 0, 0])
    a, b = np.random.default_rng(0).normal(0.5, 1, (2, 4, 1000))
    a, b = a / 4**0.5, b / 3**0.5
    result = bl.check(model, {"a": a, "b": b, "mu": a[..., None] + b[..., None] * x})
    assert result.verdict == "disagree"
    assert result.sentence.startswith(("The draws of a ", "The draws of b "))
