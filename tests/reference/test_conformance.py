"""What every conjugate family must do, with every likelihood that it takes."""

import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.cases import (
    CASES,
    COLOURS,
    DIRICHLET,
    GROUPS,
    PARETO,
    Example,
)
from reference.oracles import Dense, assert_figures, fit, logs, maximum
from scipy import optimize, special, stats

import bayeslab as bl
from bayeslab.distributions.vectors import Elliptical, Tallies
from bayeslab.model.structure import Block
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.reference.solution import log_joint

each_case = pytest.mark.parametrize("case", CASES, ids=repr)
ONE_A_PRIOR = list({id(case.prior): case for case in CASES}.values())
usual = functools.cache(lambda number: Example(CASES[number], seed=number))


def for_examples(test):
    sizes = st.tuples(st.integers(4, 7), st.integers(0, 3))
    seeded = settings(max_examples=3, derandomize=True, database=None, deadline=None)
    return each_case(seeded(given(seed=st.integers(0, 2**32), sizes=sizes)(test)))


@pytest.fixture(params=range(len(CASES)), ids=list(map(repr, CASES)))
def example(request):
    return usual(request.param)


def moments(posterior):
    each = [np.ravel([posterior[name].mean(), posterior[name].std()]) for name in posterior]
    return np.concatenate([*each, [posterior.log_evidence]])


def assert_same(first, second):
    np.testing.assert_allclose(moments(first), moments(second), rtol=1e-9, atol=1e-11)


def first_group(example):
    """The posterior of group a alone, and the names of its variables."""
    return example.model.fit(example.rows[example.rows.g == "a"]), example.case.prior.names


def test_no_family_is_left_out():
    parts = [part for n in range(len(CASES)) for part in usual(n).posterior.solution.components]
    assert not any(solved.component.outer for solved in parts)
    blocks = [
        block for solved in parts for block in solved.component.blocks if isinstance(block, Block)
    ]
    assert {(block.cells.parameter.prior.name, block.role) for block in blocks} == set(FAMILIES)


@for_examples
def test_order_batching_and_counts_change_nothing(case, seed, sizes):
    example, rng = Example(case, seed, sizes), np.random.default_rng(seed)
    counts = rng.integers(0, 4, len(example.rows)) + (np.arange(len(example.rows)) < 2)
    rows = example.rows.loc[example.rows.index.repeat(counts)]
    whole, cut = example.model.fit(rows), rng.integers(1, len(rows))
    shuffled = rows.iloc[rng.permutation(len(rows))]
    assert_same(example.model.fit(shuffled[:cut]).update(shuffled[cut:]), whole)
    counted = bl.load(example.spec() | {"count": "times"})
    assert_same(counted.fit(example.rows.assign(times=counts)), whole)


@for_examples
def test_posterior_times_evidence_is_prior_times_likelihood(case, seed, sizes):
    example = Example(case, seed, sizes)
    solution, names = example.posterior.solution, case.prior.names
    points = solution.sample(2, np.random.default_rng(seed), names)
    expected = [
        sum(
            example.log_joint(*(points[name][point, cell] for name in names), group=group)
            for cell, group in enumerate(GROUPS)
        )
        for point in range(2)
    ]
    assert log_joint(solution.plan, points) == pytest.approx(expected, rel=1e-9)


def next_log_chance(posterior, case, row):
    plan, (solved,) = posterior.plan, posterior.solution.components
    numbers = {k: np.array([float(v)]) for k, v in row.items() if not isinstance(v, str)}
    codes = {"g": np.array([GROUPS.index(row["g"])])}
    scope = dataclasses.replace(plan.scope, shape=(1,), codes=codes, numbers=numbers)
    distribution = solved.blocks[0].predictive(plan.spec.observations[0].likelihood, scope)
    if isinstance(distribution, Elliptical):
        return distribution.given(np.array([[row["y"], row["z"]]]), np.ones((1, 2), bool))[0]
    if isinstance(distribution, Tallies):
        is_tally = "y" not in row
        counts = np.array([row[c] if is_tally else row["y"].split().count(c) for c in COLOURS])
        orders = special.factorial(counts.sum()) / special.factorial(counts).prod()
        return distribution.log_sequence(
            np.zeros(3, int), np.arange(3), counts
        ) + is_tally * np.log(orders)
    is_censored = "censored" in case.likelihood and row["running"]
    return np.log(distribution.sf(row["y"])) if is_censored else distribution.logpdf(row["y"])


def test_evidence_is_the_product_of_one_step_predictives(example):
    posterior, total = example.model.fit(), 0
    for number, row in enumerate(example.rows.to_dict("records")):
        total += next_log_chance(posterior, example.case, row).item()
        posterior = posterior.update(example.rows[number : number + 1])
    assert example.posterior.log_evidence == pytest.approx(total, rel=1e-10)


def assert_follows(marginal, draws, weights):
    """Weighted draws fall below the quantiles of group a as often as they should."""
    for level in (0.05, 0.5, 0.9):
        quantiles = marginal.ppf(level)
        assert marginal.cdf(quantiles) == pytest.approx(level, abs=1e-8)
        gaps = np.moveaxis((draws <= quantiles[0]) - level, 0, -1)
        assert np.all(np.abs(gaps @ weights) < 4.5 * np.sqrt(gaps**2 @ weights**2))
    gaps = np.moveaxis(draws - marginal.mean()[0], 0, -1)
    assert np.all(np.abs(gaps @ weights) < 4.5 * np.sqrt(gaps**2 @ weights**2))


def test_no_data_gives_the_prior(example):
    prior, size = example.model.fit(), 20_000
    assert prior.log_evidence == pytest.approx(0, abs=1e-12)
    draws = example.distribution.rvs(size, np.random.default_rng(0))
    for name, values in zip(example.case.prior.names, draws, strict=True):
        assert_follows(prior[name], values, np.full(size, 1 / size))
        unseen = example.posterior[name]
        assert unseen.mean()[2] == pytest.approx(prior[name].mean()[0], rel=1e-12)
        assert unseen.std()[2] == pytest.approx(prior[name].std()[0], rel=1e-12)
        assert np.isnan(example.posterior.solution.estimate("ml")[name][2]).all()


def test_marginals_match_numerical_integration(example):
    (posterior, names), axes = first_group(example), example.case.prior.axes
    if example.case.prior is PARETO:
        least = max(example.arguments["m"], example.rows.y[example.rows.g == "a"].max())
        axes = (logs(least * (1 + 1e-14), 1e3, 2001),)
    if axes:
        dense, summary = Dense(example.log_joint, *axes), posterior.summary()
        for number, name in enumerate(names):
            assert_figures(summary.loc[f"{name}[a]"], dense.figures(number), 2e-5)
        assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-7)
        return
    # Too many values for a grid: weigh SciPy's draws from the prior by the likelihood.
    draws = example.distribution.rvs(60_000, np.random.default_rng(0))
    log_weights = example.log_likelihood(*draws)
    weights = special.softmax(log_weights)
    for name, values in zip(names, draws, strict=True):
        assert_follows(posterior[name], values, weights)
    evidence = special.logsumexp(log_weights) - np.log(len(weights))
    assert posterior.log_evidence == pytest.approx(evidence, abs=4.5 * np.linalg.norm(weights))


@pytest.mark.parametrize("case", ONE_A_PRIOR, ids=repr)
def test_moments_densities_and_draws_agree_with_the_quantiles(case):
    posterior, size = usual(CASES.index(case)).posterior, 20_000
    scores = np.linspace(-6.5, 6.5, 41)
    weights = special.softmax(-(scores**2) / 2)
    draws = posterior.solution.sample(size, np.random.default_rng(0), case.prior.names)
    for name, values in draws.items():
        marginal = posterior[name]
        assert_follows(marginal, values[:, 0], np.full(size, 1 / size))
        nodes = marginal.ppf(special.ndtr(scores).reshape(-1, *[1] * len(marginal.shape)))
        mean, sd = marginal.mean()[0], marginal.std()[0]
        assert np.tensordot(weights, nodes[:, 0], 1) == pytest.approx(mean, abs=1e-6 * sd.min())
        assert np.tensordot(weights, (nodes[:, 0] - mean) ** 2, 1) == pytest.approx(sd**2, rel=1e-4)
        slope = (marginal.cdf(nodes[24] + 1e-6) - marginal.cdf(nodes[24] - 1e-6)) / 2e-6
        assert marginal.pdf(nodes[24]) == pytest.approx(slope, rel=1e-6)
        assert marginal.isf(0.2) == pytest.approx(marginal.ppf(0.8), abs=1e-8)


@pytest.mark.parametrize("method", ["ml", "map"])
def test_estimates_match_numerical_optimisation(example, method):
    height = example.log_likelihood if method == "ml" else example.log_joint
    names, posterior = example.case.prior.names, example.posterior
    found = [posterior.solution.estimate(method)[name][0] for name in names]
    start = [np.asarray(posterior[name].mean()[0]) for name in names]
    ends = np.cumsum([each.size for each in start])[:-1]

    def values(flat):
        each = [part.reshape(s.shape) for part, s in zip(np.split(flat, ends), start, strict=True)]
        if example.case.prior is DIRICHLET:
            return [special.softmax(each[0])]
        return [part @ part.T if part.ndim == 2 else part for part in each]

    flat = np.concatenate([np.ravel(np.linalg.cholesky(s) if s.ndim == 2 else s) for s in start])
    with np.errstate(all="ignore"):
        if len(flat) == 1:
            best = maximum(lambda x: np.nan_to_num(height(x), nan=-np.inf), flat)
        else:
            best = optimize.minimize(
                lambda x: -height(*values(x)), flat, method="SLSQP", tol=1e-13
            ).x
    for value, expected in zip(found, values(best), strict=True):
        assert value == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("case", [case for case in CASES if case.has_location], ids=repr)
def test_a_shift_by_1e8_loses_nothing(case):
    example, shift = usual(CASES.index(case)), 1e8
    arguments, moves = dict(example.arguments), dict.fromkeys(case.prior.names, 0)
    if "mu" in arguments:
        moves["x"] = shift * np.eye(3)[0] if "linear" in case.likelihood else shift
        arguments["mu"] = np.add(arguments["mu"], moves["x"]).tolist()
    rows = example.rows.assign(**{c: example.rows[c] + shift for c in case.key.split(", ")})
    shifted, posterior = bl.load(example.spec(arguments, shift)).fit(rows), example.posterior
    # A mean near 1e8 is itself rounded to 1.5e-8.
    for name, move in moves.items():
        assert shifted[name].mean() - move == pytest.approx(posterior[name].mean(), abs=1e-7)
        assert shifted[name].std() == pytest.approx(posterior[name].std(), rel=1e-7)
    assert shifted.log_evidence == pytest.approx(posterior.log_evidence, abs=1e-6)


@pytest.mark.parametrize("case", ONE_A_PRIOR, ids=repr)
def test_a_mixture_prior_weighs_its_components_by_their_evidence(case):
    first, second = (Example(case, seed) for seed in (1, 2))
    spec = first.spec({name: f"both_{name}[source]" for name in first.arguments})
    spec["constants"] |= {"shares": {"one": 0.3, "two": 0.7}} | {
        f"both_{name}": {"one": value, "two": second.arguments[name]}
        for name, value in first.arguments.items()
    }
    spec["parameters"]["source"] = "Categorical(shares)"
    mixture, apart = (
        bl.load(spec).fit(first.rows),
        [e.model.fit(first.rows) for e in (first, second)],
    )
    masses = np.log([0.3, 0.7]) + [each.log_evidence for each in apart]
    weights = special.softmax(masses)
    assert mixture.log_evidence == pytest.approx(special.logsumexp(masses), rel=1e-10)
    assert mixture["source"].mean() == pytest.approx(weights, rel=1e-9)
    for name in case.prior.names:
        quantile, means = mixture[name].ppf(0.3), np.array([p[name].mean() for p in apart])
        below = np.tensordot(weights, [p[name].cdf(quantile) for p in apart], 1)
        square = np.tensordot(weights, [p[name].var() for p in apart] + means**2, 1)
        assert below == pytest.approx(0.3, abs=1e-8)
        assert mixture[name].mean() == pytest.approx(np.tensordot(weights, means, 1))
        assert mixture[name].var() + mixture[name].mean() ** 2 == pytest.approx(square)
        ml = mixture.solution.estimate("ml")[name]
        assert ml == pytest.approx(apart[0].solution.estimate("ml")[name], nan_ok=True)
    modes = [{k: v[None] for k, v in p.solution.estimate("map").items()} for p in apart]
    heights = [log_joint(p.plan, mode).item() for p, mode in zip(apart, modes, strict=True)]
    best = modes[np.argmax(np.log([0.3, 0.7]) + heights)]
    assert mixture.solution.estimate("map")["x"] == pytest.approx(best["x"][0])


NORMAL, PAIR = {"y": "Normal(m, variance=v)"}, {"y, z": "MvNormal(m, cov=v)"}


@pytest.mark.parametrize("order", [0.7, 1, 1.6, 2, 2.4])
@pytest.mark.parametrize(
    ("parameters", "observed", "label", "distribution"),
    [
        ("v: InverseGamma({a}, 1)", {"y": "Normal(0, variance=v)"}, "v", stats.invgamma),
        ("v: Pareto({a}, 1)", {"y": "Uniform(0, v)"}, "v", stats.pareto),
        ("m, v: NormalInverseGamma(0, 1, {a}, 1)", NORMAL, "v", stats.invgamma),
        ("m, v: NormalInverseGamma(0, 1, {a} / 2, {a} / 2)", NORMAL, "m", stats.t),
        ("m, v: NormalInverseWishart(0, 1, {a} + 1, {a})", PAIR, "m[z]", stats.t),
        ("m, v: NormalInverseWishart(0, 1, 2 * {a} + 1, 2)", PAIR, "v[y, y]", stats.invgamma),
        (
            "v: InverseWishart(2 * {a} + 1, 2)",
            {"y, z": "MvNormal(0, v)"},
            "v[z, z]",
            stats.invgamma,
        ),
    ],
)
def test_moments_that_do_not_exist_are_null(parameters, observed, label, distribution, order):
    posterior = fit(dict([parameters.format(a=order).split(": ")]), observed)
    row = posterior.summary().loc[label]
    assert row["mean"] == pytest.approx(
        distribution.mean(order) if order > 1 else np.nan, nan_ok=True
    )
    assert row["sd"] == pytest.approx(distribution.std(order) if order > 2 else np.nan, nan_ok=True)
    assert row["upper"] == pytest.approx(distribution.ppf(0.975, order))


@pytest.mark.parametrize(
    ("prior", "likelihood", "mode"),
    [
        ("Beta(1, 1)", "Bernoulli(x)", np.nan),
        ("Beta(0.5, 3)", "Bernoulli(x)", np.nan),
        ("Beta(1, 3)", "Bernoulli(x)", 0),
        ("Dirichlet([1, 1, 1])", "Categorical(x)", np.nan),
        ("Dirichlet([0.5, 2, 2])", "Categorical(x)", np.nan),
        ("Gamma(0.5, 1)", "Poisson(x)", np.nan),
        ("Exponential(2)", "Poisson(x)", 0),
    ],
)
def test_a_mode_that_is_unbounded_or_not_unique_is_null(prior, likelihood, mode):
    found = fit({"x": prior}, {"y": likelihood}).summary()["map"]
    np.testing.assert_array_equal(found, mode)
