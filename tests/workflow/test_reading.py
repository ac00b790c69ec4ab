"""PyMC models read as specs."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayeslab as bl
from bayeslab.api.model import Model
from bayeslab.backend import translation
from bayeslab.model.log_density import LogDensity
from bayeslab.workflow.reading import checked_reading, spec_of

X = np.array([-1.2, 0.3, 0.8, 2.0, -0.4, 1.1])
Y = np.array([0.5, 1.9, 2.2, 4.1, 1.0, 2.4])
GROUP = np.array([0, 1, 2, 0, 1, 1])
FLAGS = np.array([0, 1, 0, 1, 1, 1])
COUNTS = np.array([1, 4, 2, 7, 3, 3])
COORDS = {"site": ["north", "east", "south"], "term": ["one", "x"]}
ORDERED = pm.distributions.transforms.ordered


def built(write):
    with pm.Model(coords=COORDS) as model:
        write()
    return model


def fitted(write):
    spec, data = spec_of(built(write))
    return Model(spec).fit(data)


def test_rates_have_their_closed_form_under_the_models_labels():
    def write():
        theta = pm.Beta("theta", 2, 3, dims="site")
        pm.Binomial("k", n=[10, 20, 30], p=theta, observed=[1, 12, 9])

    posterior = fitted(write)
    table = posterior.summary()
    assert list(table.index) == ["theta[north]", "theta[east]", "theta[south]"]
    assert table["mean"].tolist() == pytest.approx([3 / 15, 14 / 25, 11 / 35], rel=1e-12)
    evidence = stats.betabinom.logpmf([1, 12, 9], [10, 20, 30], 2, 3).sum()
    assert posterior.log_evidence == pytest.approx(evidence, rel=1e-12)


def test_a_matrix_product_with_data_is_a_regression_on_its_current_values():
    design = np.c_[np.ones(6), X]

    def write():
        rows = pm.Data("X", np.zeros((6, 2)))
        pm.Normal("y", rows @ pm.Normal("b", 0, 3, shape=2), 0.5, observed=pm.Data("Y", Y))
        pm.set_data({"X": design})

    mean = np.linalg.solve(design.T @ design / 0.25 + np.eye(2) / 9, design.T @ Y / 0.25)
    assert fitted(write).summary()["mean"].to_dict() == pytest.approx(
        {"b[0]": mean[0], "b[1]": mean[1]}
    )


def test_observations_of_different_lengths():
    def write():
        rate = pm.Gamma("rate", 2, 3)
        pm.Poisson("few", rate * np.array([1, 2]), observed=[3, 4])
        pm.Poisson("many", rate, observed=COUNTS)

    assert fitted(write)["rate"].mean() == pytest.approx((2 + 7 + 20) / (3 + 3 + 6))


def test_censored_times():
    def write():
        times = pm.Exponential.dist(pm.Gamma("rate", 2, 3))
        pm.Censored("t", times, upper=2.3, observed=np.minimum(Y, 2.3))

    assert fitted(write)["rate"].mean() == pytest.approx(6 / (3 + np.minimum(Y, 2.3).sum()))


def test_shares_keep_their_dim():
    def write():
        pm.Categorical("seen", pm.Dirichlet("w", [1, 2, 3], dims="site"), observed=GROUP)

    draws = fitted(write).sample(2).posterior["w"]
    assert draws["site"].values.tolist() == COORDS["site"]
    assert fitted(write)["w"].mean() == pytest.approx(np.array([3, 5, 4]) / 12)


def non_centred():
    z, tau = pm.Normal("z", dims="site"), pm.HalfNormal("tau")
    u = pm.Deterministic("u", pm.Normal("mu") + tau * z, dims="site")
    pm.Deterministic("gap", u[1] - u[-1])
    pm.Normal("y", u[GROUP], 1, observed=Y)


def non_centred_without_coords():
    u = pm.Deterministic("u", pm.HalfNormal("tau") * pm.Normal("z", shape=3))
    pm.Normal("y", u[GROUP], 1, observed=Y)


def logistic_in_large_units():
    b = pm.Normal("b", 0, 5, dims="term")
    pm.Bernoulli("y", logit_p=pm.math.dot(np.c_[np.ones(6), 1000 * X], b), observed=FLAGS)


def probit():
    pm.Bernoulli("y", pm.math.invprobit(pm.Normal("b") * X), observed=FLAGS)


def precision():
    pm.Normal("y", pm.Normal("m"), tau=pm.Gamma("t", 2, 3), observed=Y)


def negative_binomial():
    pm.NegativeBinomial(
        "y", mu=pm.math.exp(pm.Normal("b") * X), alpha=pm.Exponential("a", 3), observed=COUNTS
    )


def two_indices_on_one_dim():
    skill = pm.Normal("skill", [0, 1, 2], 1, dims="site")
    pm.Normal("y", skill[GROUP] - skill[GROUP[::-1]], 1, observed=Y)


def matrix_of_effects():
    b = pm.Normal("b", pm.Normal("m", dims="term"), 1, dims=("site", "term"))
    pm.Normal("y", (b[GROUP] * np.c_[np.ones(6), X]).sum(-1), 1, observed=Y)


def table_of_observations():
    pm.Normal("y", pm.Normal("m", dims="site"), 1, observed=Y.reshape(2, 3))


def change_point():
    k, rate = pm.DiscreteUniform("k", 2, 5), pm.Exponential("rate", 1, shape=2)
    pm.Poisson("y", pm.math.switch(k >= np.arange(6), rate[0], rate[1]), observed=COUNTS)


def bounded():
    top = pm.Pareto("top", 2, 5)
    pm.Uniform("y", 0, top, observed=Y)
    pm.TruncatedNormal("t", pm.Triangular("c", 0, 2, 0.5), 1, lower=0, observed=Y)


def no_data():
    pm.LogNormal("a", pm.StudentT("m", 4, mu=1), 2)


def mean_of_each_row():
    mean = pm.Deterministic("mean", pm.Normal("a") + pm.Normal("b") * X)
    pm.Normal("y", mean, 1, observed=Y)


def flat_with_a_potential():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("scale_free", -pm.math.log(sigma))
    pm.Normal("y", pm.Flat("mu"), sigma, observed=Y)


def ordinal(family=pm.OrderedLogistic):
    cut = pm.Normal("cut", 0, 2, shape=2, transform=ORDERED, initval=[-1, 1])
    family("y", eta=pm.Normal("b") * X, cutpoints=cut, observed=GROUP, compute_p=False)


def ordinal_probit():
    ordinal(pm.OrderedProbit)


def mixture():
    mu = pm.Normal("mu", 0, 2, dims="term", transform=ORDERED, initval=[-1, 1])
    w = pm.Dirichlet("w", [1, 1], dims="term")
    pm.NormalMixture("y", w, mu, pm.HalfNormal("sigma"), observed=Y)


READABLE = [
    *(non_centred, non_centred_without_coords, logistic_in_large_units, probit, precision),
    *(negative_binomial, two_indices_on_one_dim, matrix_of_effects, table_of_observations),
    *(change_point, bounded, no_data, flat_with_a_potential),
    *(ordinal, ordinal_probit, mixture),
]


@pytest.mark.parametrize("write", READABLE)
def test_a_reading_has_the_models_names_and_density(write):
    model = built(write)
    before = pm.model_graph.ModelGraph(model).make_compute_graph(), dict(model.named_vars)
    spec, data = checked_reading(model)
    assert before == (pm.model_graph.ModelGraph(model).make_compute_graph(), model.named_vars)
    plan = Model(spec).plan(data)
    assert {each.name for each in model.unobserved_RVs} <= plan.quantities.keys()

    starts = [model.initial_point(0)]
    starts.append({k: v + (0.002 if v.dtype.kind == "f" else 1) for k, v in starts[0].items()})
    outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values(model.free_RVs)]
    at = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    theirs, *values = map(np.array, zip(*map(at, starts), strict=True))
    named = {
        v.name: x - plan.quantities[v.name].least
        for v, x in zip(model.free_RVs, values, strict=True)
    }
    # Two entries have two orders, and the spec's prior counts only one.
    expected = theirs + np.log(2) * (ORDERED in model.rvs_to_transforms.values())
    assert LogDensity(plan).at_values(named) == pytest.approx(expected, rel=1e-6)


def support_cut_by_a_transform():
    pm.Normal("y", pm.Normal("m", 100, transform=pm.distributions.transforms.log), observed=Y)


def support_cut_by_other_bounds():
    within = pm.distributions.transforms.Interval(0, 0.999)
    pm.Bernoulli("y", pm.Uniform("p", default_transform=within), observed=FLAGS)


def own_density():
    pm.CustomDist("y", pm.Normal("m"), logp=lambda y, m: -abs(y - m), observed=Y)


def unknown_function():
    pm.Normal("y", pm.math.sin(pm.Normal("m")), observed=Y)


def scaled_likelihood():
    pm.Normal("y", pm.Normal("m"), observed=Y, total_size=60)


def rows_in_a_potential():
    pm.Potential("y", -abs(Y - pm.Normal("m")).sum())


def censored_below():
    pm.Censored("y", pm.Normal.dist(pm.Normal("m")), lower=0.5, observed=Y)


@pytest.mark.parametrize(
    "write",
    [
        support_cut_by_a_transform,
        support_cut_by_other_bounds,
        own_density,
        unknown_function,
        scaled_likelihood,
        censored_below,
        mean_of_each_row,
        rows_in_a_potential,
    ],
)
def test_what_no_spec_says_is_not_read(write):
    assert spec_of(built(write)) is None


@pytest.mark.parametrize(
    ("section", "key", "wrong"),
    [
        ("parameters", "tau", "HalfNormal(1.001)"),
        ("observed", "y", "Normal(mu + tau * z[site], 1.001)"),
        ("derived", "gap", 'z["east"] - z["south"]'),
    ],
)
def test_a_wrong_guess_is_refused(monkeypatch, section, key, wrong):
    fields, data = translation.spec_and_data(translation.Graph(model := built(non_centred)))
    fields[section][key] = wrong
    monkeypatch.setattr(translation, "spec_and_data", lambda graph: (fields, data))
    with pytest.raises(translation.UnreadableError, match="density check"):
        checked_reading(model)


def test_a_deterministic_per_row_does_not_cost_many_groups_their_reference():
    group = np.repeat(range(260), 2)
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1, shape=260)
        mu = pm.Deterministic("mu", rate[group] * np.tile([1.0, 2.0], 260))
        pm.Poisson("k", mu, observed=group % 7)
    posterior = bl.from_pymc(model).fit()
    assert posterior["rate"].mean() == pytest.approx((2 + 2 * (np.arange(260) % 7)) / 4)
    assert "left out, as too large or random: mu" in str(posterior)


def test_a_deterministic_per_row_does_not_cost_a_funnel_its_moments():
    group, means = np.repeat(range(5), 4), np.array([1.5, 0, -0.2, -0.8, -0.5])
    with pm.Model() as model:
        effects = pm.HalfNormal("tau", 20) * pm.Normal("z", shape=5)
        mu = pm.Deterministic("mu", pm.Normal("a", 0, 20) + effects[group])
        pm.Normal("y", mu, 1, observed=means[group])
    taus = (np.arange(4000) + 0.5) / 40
    covariances = 400 + (taus[:, None, None] ** 2 + 1 / 4) * np.eye(5)
    squares = np.linalg.solve(covariances, means) @ means + taus**2 / 400
    weights = np.exp(-squares / 2) / np.linalg.det(covariances) ** 0.5
    tau = bl.from_pymc(model).fit()["tau"]
    assert tau.mean() == pytest.approx(np.average(taus, weights=weights), 1e-4)
