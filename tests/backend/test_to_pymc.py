"""`to_pymc` beside PyMC models that are written here, without bayeslab."""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from backend.zoo import DATA, ZOO
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import bayeslab as bl
from bayeslab.backend.tensors import interpret
from bayeslab.common import limits
from bayeslab.distributions import ranges
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.spec.syntax import names_in, parse


def spec(parameters, observed=None, **more):
    return bl.load({"parameters": parameters, "observed": observed or {}, **more})


def evaluate(model, outputs, point):
    """The outputs at values of the free variables, given in their own space."""
    values = [point[variable.name] for variable in model.free_RVs]
    return interpret(outputs, model.free_RVs, [values])[0]


def density(model, point):
    """The log density without Jacobians, at values of the free variables in their own space."""
    bare = remove_value_transforms(model)
    values = [point[variable.name] for variable in bare.value_vars]
    [[found]] = interpret([bare.logp()], bare.value_vars, [values])
    assert np.isfinite(found)
    return pytest.approx(float(found), rel=1e-9)


def parametrisations(definition):
    """Each set of written arguments from which all the canonical ones follow, and none is spare."""
    ways = (
        [{name}, *(set(names_in(parse(text))) for text in definition.formulas.get(name, ()))]
        for name in definition.canonical
    )
    for names in sorted({tuple(sorted(set().union(*way))) for way in itertools.product(*ways)}):
        if not set(names) <= set(definition.ranges):
            continue
        written = ", ".join(f"{name}={value}" for name, value in numbers(definition, names))
        call = f"{definition.name}({written})"
        try:
            spec({"y": call}) if definition.use == "prior" else spec({}, {"y": call})
        except bl.SpecError as error:
            if "cannot take" not in str(error):
                raise
        else:
            yield pytest.param(definition, names, call, id=call)
    if "censored" in definition.ranges:
        names = (*definition.canonical, "censored")
        written = ", ".join(f"{name}={value}" for name, value in numbers(definition, names))
        yield pytest.param(definition, names, call := f"{definition.name}({written})", id=call)


def numbers(definition, names):
    """A different number for each argument, within its range and between any bounds."""
    lower, upper = definition.bounds
    for name in names:
        allowed, place = definition.ranges[name], list(definition.ranges).index(name)
        if allowed.whole:
            yield name, 1 if allowed is ranges.FLAG or name == lower else 7
        elif name in (lower, upper):
            yield name, 0.125 if name == lower else 7.5
        else:
            yield name, round(0.67 - 0.09 * place, 2)


SCALARS = [
    definition
    for definition in CATALOGUE.values()
    if not (definition.second_support or any(each.rank for each in definition.ranges.values()))
]


@pytest.mark.parametrize(
    ("definition", "names", "call"), [case for d in SCALARS for case in parametrisations(d)]
)
def test_every_parametrisation_of_every_scalar_distribution(definition, names, call):
    arguments = {name: np.array(value) for name, value in numbers(definition, names)}
    if "variance" in arguments:
        arguments["sigma"] = np.sqrt(arguments.pop("variance"))
    is_censored = arguments.pop("censored", False)
    by_hand = getattr(pm, definition.name).dist(**arguments)
    y = np.array([1, 1] if definition.support.whole else [0.3, 0.8])
    [[terms]] = interpret([(pm.logccdf if is_censored else pm.logp)(by_hand, y)], [], [[]])
    if definition.use != "prior":
        model = spec({}, {"y": call})
        assert terms.sum() == density(model.to_pymc({"y": y}), {})
        # This holds our own conversions and defaults to PyMC's.
        assert model.fit({"y": y}).log_evidence == pytest.approx(terms.sum())
    if definition.use != "likelihood" and not is_censored:
        assert terms[0] == density(spec({"y": call}).to_pymc(), {"y": y[0]})


MEAN, MATRIX = np.array([1.0, -2.0]), np.array([[2.0, 0.6], [0.6, 1.0]])
M, C = MEAN.tolist(), MATRIX.tolist()
POINT = {"m": np.array([0.4, -1.0]), "c": np.array([[3.0, -1.0], [-1.0, 2.0]]), "v": 1.7}
POINT |= {"p": np.array([0.3, 0.7]), "mean": 0.4}
PAIRS = {"a": [0, 1, 3], "b": [2, 1, 0], "text": ["no yes", "yes", "yes no"]}
ROWS = np.column_stack([PAIRS["a"], PAIRS["b"]])
SHARES = stats.dirichlet([2, 3]).logpdf(POINT["p"])
NORMAL = stats.multivariate_normal
OTHERS = {
    "Dirichlet": ({"p": "Dirichlet([2, 3])"}, {}, SHARES),
    "Categorical": (
        {"p": "Dirichlet([2, 3])"},
        {"state": "Categorical(p)"},
        SHARES + np.log([0.7, 0.3, 0.7]).sum(),
    ),
    "OrderedLogistic": (
        {"mean": "Normal(0, 1)"},
        {"a": "OrderedLogistic(mean, [-1, 2])"},
        stats.norm.logpdf(0.4)
        + np.log(np.diff(stats.logistic.cdf([-np.inf, -1, 2, np.inf], 0.4))).sum(),
    ),
    "OrderedProbit": (
        {"mean": "Normal(0, 1)"},
        {"a": "OrderedProbit(mean, [-1, 2], 3)"},
        stats.norm.logpdf(0.4)
        + np.log(np.diff(stats.norm.cdf([-np.inf, -1, 2, np.inf], 0.4, 3))).sum(),
    ),
    "NormalMixture": (
        {"p": "Dirichlet([2, 3])"},
        {"a": "NormalMixture(p, [0, 2], [1, 3])"},
        SHARES + np.log(stats.norm.pdf(ROWS[:, :1], [0, 2], [1, 3]) @ POINT["p"]).sum(),
    ),
    "Multinomial": (
        {"p": "Dirichlet([2, 3])"},
        {"a, b": "Multinomial(p=p)"},
        SHARES + stats.multinomial.logpmf(ROWS, ROWS.sum(1), POINT["p"]).sum(),
    ),
    "Words": ({"p": "Dirichlet([2, 3])"}, {"text": "Words(p)"}, SHARES + np.log(0.3**2 * 0.7**3)),
    "MvNormal": (
        {"m": f"MvNormal({M}, cov={C})"},
        {"a, b": f"MvNormal(m, tau={C})"},
        NORMAL(MEAN, MATRIX).logpdf(POINT["m"])
        + NORMAL(POINT["m"], np.linalg.inv(MATRIX)).logpdf(ROWS).sum(),
    ),
    "Wishart": (
        {"c": f"Wishart(3.5, {C})"},
        {"a, b": "MvNormal(tau=c)"},
        stats.wishart(3.5, MATRIX).logpdf(POINT["c"])
        + NORMAL(cov=np.linalg.inv(POINT["c"])).logpdf(ROWS).sum(),
    ),
    "InverseWishart": (
        {"c": f"InverseWishart(4.5, {C})"},
        {"a, b": "MvNormal(cov=c)"},
        stats.invwishart(4.5, MATRIX).logpdf(POINT["c"])
        + NORMAL(cov=POINT["c"]).logpdf(ROWS).sum(),
    ),
    "NormalInverseGamma": (
        {"mean, v": "NormalInverseGamma(1, 0.2, 3, 2)"},
        {},
        stats.normal_inverse_gamma(1, 0.2, 3, 2).logpdf(0.4, 1.7),
    ),
    "NormalInverseWishart": (
        {"m, c": f"NormalInverseWishart({M}, 0.2, 4.5, {C})"},
        {},
        stats.invwishart(4.5, MATRIX).logpdf(POINT["c"])
        + NORMAL(MEAN, POINT["c"] / 0.2).logpdf(POINT["m"]),
    ),
}


@pytest.mark.parametrize("name", [name for name, d in CATALOGUE.items() if d not in SCALARS])
def test_every_vector_matrix_and_joint_distribution(name):
    parameters, observed, expected = OTHERS[name]
    data = PAIRS | {"state": ["v", "u", "v"]} if observed else None
    assert expected == density(spec(parameters, observed).to_pymc(data), POINT)


def test_linear_and_indexing():
    g, colour = (np.unique(DATA[name], return_inverse=True)[1] for name in ("g", "colour"))
    x, by_g, by_colour = DATA["x"], np.eye(3)[g, 1:], np.eye(4)[colour, 1:]
    crossed = (by_g[:, :, None] * by_colour[:, None, :]).reshape(len(x), -1)
    design = np.column_stack([x**0, x, by_g, x[:, None] * by_colour, crossed])
    with pm.Model() as by_hand:
        source = pm.Categorical("source", [0.7, 0.3])
        b = pm.Normal("b", 0, 2, shape=13)
        slopes = pm.Normal("slopes", 0, 1, shape=(3, 2))
        u = pm.Normal("u", 0, 1, shape=(4, 3))
        mu = design @ b + slopes[g, 0] + slopes[g, 1] * x + u[colour, g] - u[2, g]
        sigma = pt.constant([2.0, 4.0])[source] * np.array([1, 3, 5])[g]
        pm.Normal("y", mu, sigma, observed=DATA["y"])
    mean = "linear(b, 1, x, g, x * colour, g * colour) + linear(slopes[g], 1, x)"
    built = spec(
        {
            "source": "Categorical(shares)",
            "b": "Normal(0, 2)",
            "slopes[g]": "Normal(0, 1)",
            "u[colour, g]": "Normal(0, 1)",
        },
        {"y": f"Normal({mean} + u[colour, g] - u['red', g], noise[source] * factor[g])"},
        states={"g": ["a", "b", "c"]},
        constants={
            "shares": {"low": 0.7, "high": 0.3},
            "noise": {"high": 4, "low": 2},
            "factor": {"c": 5, "a": 1, "b": 3},
        },
    ).to_pymc(DATA)
    rng = np.random.default_rng(0)
    point = {"source": 1, "b": rng.normal(size=13), "slopes": rng.normal(size=(3, 2))}
    point["u"] = rng.normal(size=(4, 3))
    assert density(by_hand, point).expected == density(built, point)


def test_derived_quantities_are_deterministics():
    derived = {
        "odds": "p[g] / (1 - p[g])",
        "is_best": "p[g] == max(p)",
        "flag": "n * (p['b'] - p['a'])",
    }
    parameters = {"p[g]": "Beta(1, 1)", "n": "DiscreteUniform(3, 6)"}
    built = spec(parameters, {"flag": "Bernoulli(p[g])"}, derived=derived).to_pymc(DATA)
    assert [each.name for each in built.deterministics] == ["odds", "is_best", "flag_derived"]
    assert built.named_vars_to_dims["odds"] == ("g",)
    odds, is_best, gap = evaluate(built, built.deterministics, {"p": [0.2, 0.75, 0.5], "n": 4})
    assert [*odds, *is_best, gap] == pytest.approx([0.25, 3, 1, 0, 1, 0, 2.2])


def test_there_is_no_limit_on_distinct_rows(monkeypatch):
    monkeypatch.setattr(limits, "DISTINCT_ROWS", 10)
    model = bl.load(ZOO["student"])
    with pytest.raises(bl.BayeslabError, match="distinct rows"):
        model.fit(DATA)
    expected = stats.norm(10, 5).logpdf(11) + stats.halfcauchy(0, 2).logpdf(3)
    expected += stats.t(4, 11, 3).logpdf(DATA["y"]).sum()
    assert expected == density(model.to_pymc(DATA), {"m": 11, "s": 3})


@pytest.mark.parametrize(
    ("parameters", "observed"),
    [
        (
            {"a": "Gamma(4, 1)", "b": "Normal(0, 5)"},
            {"x": "Weibull(a, exp(linear(b, 1, t)), censored=flag)"},
        ),
        ({"r": "Gamma(100, 1)"}, {"x": "Exponential(r, censored=flag)"}),
        ({"top[g]": "Pareto(2, 1)"}, {"x": "Uniform(0, top[g])"}),
        ({"r": "Normal(0, 5)"}, {"k": "Poisson(r)"}),
        ({"m": "DiscreteUniform(1, 35)", "p": "Beta(2, 4)"}, {"n": "Binomial(m, p)"}),
    ],
    ids=["weibull", "exponential", "bound", "rate", "trials"],
)
def test_the_start_has_a_finite_density(parameters, observed):
    built = spec(parameters, observed).to_pymc(DATA)
    start = built.initial_point()
    assert np.isfinite(built.compile_logp(mode="FAST_COMPILE")(start))


def test_a_model_that_pymc_can_start_has_no_initial_values():
    built = bl.load(ZOO["weibull far from its prior"]).to_pymc(DATA)
    assert set(built.rvs_to_initial_values.values()) == {None}


def test_a_model_of_many_variables():
    built = spec({f"p{n}": "Beta(1, 1)" for n in range(40)}).to_pymc()
    assert len(built.free_RVs) == 40
