import numpy as np
import pymc as pm
import pytest
from backend.zoo import DATA, ZOO, fitted
from scipy import stats

import bayeslab as bl
from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.backend.packed import pack
from bayeslab.backend.tensors import interpret
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.workflow.density_check import density_fault


def test_every_family_is_on_both_sides():
    assert set(REPARAMETERISATIONS) == set(FAMILIES)


def test_the_zoo_has_every_family():
    batches = (piece for name in ZOO for piece in pack(fitted(name).plan).pieces)
    used = {block.family for piece in batches for block in getattr(piece, "blocks", ())}
    assert used == set(REPARAMETERISATIONS.values())


@pytest.mark.parametrize("name", ZOO)
def test_both_models_have_the_exact_density(name):
    posterior = fitted(name)
    assert density_fault(posterior.solution, pack(posterior.plan), seed=1) is None


@pytest.mark.parametrize("form", ["centred", "non-centred"])
@pytest.mark.parametrize("name", [name for name in ZOO if "hierarchy" in name])
def test_either_form_of_a_hierarchy_has_the_exact_density(name, form):
    posterior = fitted(name)
    assert density_fault(posterior.solution, pack(posterior.plan, form), seed=1) is None


def test_the_packed_graph_grows_with_neither_rows_nor_columns():
    def graph(rows, columns):
        rng = np.random.default_rng(rows)
        data = {f"c{n}": rng.choice([*"abcd"][: 2 + n % 3], rows) for n in range(columns)}
        model = pack(bl.load({"naive_bayes": {"class": "c0"}}).plan(data)).model
        return [(name, variable.type) for name, variable in model.named_vars.items()]

    assert graph(2_000, 3) == graph(20_000, 30)


def test_to_pymc_has_the_names_dims_and_coords_of_the_spec():
    model = bl.load(ZOO["categorical"]).to_pymc(DATA)
    assert isinstance(model, pm.Model)
    assert [rv.name for rv in model.free_RVs + model.observed_RVs] == ["p", "colour"]
    dims = model.named_vars_to_dims["p"]
    assert [model.coords[dim] for dim in dims] == [(*"abc",), ("blue", "green", "red", "white")]


def test_to_pymc_builds_a_model_that_has_no_closed_form():
    priors = {"m": "Normal(10, 5)", "s": "HalfNormal(3)", "nu": "Gamma(2, 0.1)"}
    model = bl.load({"parameters": priors, "observed": {"y": "StudentT(nu, m, s)"}})
    built = model.to_pymc(DATA)
    point = {"m": 11.0, "s_log__": np.log(2.0), "nu_log__": np.log(6.0)}
    values = [point[variable.name] for variable in built.value_vars]
    [[found]] = interpret([built.logp(built.observed_RVs)], built.value_vars, [values])
    assert found == pytest.approx(stats.t(6, 11, 2).logpdf(DATA["y"]).sum())


@pytest.mark.parametrize("prior", ["TruncatedNormal(2, 1, upper=3)", "Uniform(-1, 4)"])
def test_pymcs_transforms_reach_the_values_that_ours_do(prior):
    model = bl.load({"parameters": {"m": prior}, "observed": {"t": "StudentT(4, m, 1)"}})
    posterior = model.fit(DATA)
    assert density_fault(posterior.solution, pack(posterior.plan), seed=1) is None
