"""Likelihoods with many distinct rows, against oracles that share no code with bayeslab.

Most rows here repeat but for a jitter of 1e-9, so an oracle needs only their counts.
"""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslab as bl
from bayeslab.common import limits
from bayeslab.model.statistics import reduction
from bayeslab.reference import collapsed
from bayeslab.reference.importance.integrator import find_modes
from bayeslab.reference.importance.many_rows import _clearly_differ

ROWS = 21_000
X = np.arange(ROWS) % 9 / 4
JITTER = np.linspace(0, 1e-9, ROWS)
OUTCOME = np.random.default_rng(0).binomial(1, special.expit(X - 1))


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "FEW_DISTINCT_ROWS", 10_000)


def fit(parameters, likelihood, **columns):
    model = bl.load({"parameters": parameters, "observed": {"y": likelihood}})
    return model.fit({"x": X + JITTER, **columns})


def is_near_normal(posterior):
    return posterior.solution.components[0].mode is not None


def assert_matches_grid(posterior, logp, reach=7, points=61):
    """Holds every figure to four stated errors. The fit only says where to lay the grid."""
    table = posterior.summary()
    axes = [
        row["mean"] + row.sd * np.linspace(-reach, reach, points) for _, row in table.iterrows()
    ]
    logs = logp(*np.meshgrid(*axes, indexing="ij", sparse=True))
    mass = special.softmax(logs)
    for at, (axis, (_, row)) in enumerate(zip(axes, table.iterrows(), strict=True)):
        marginal = np.moveaxis(mass, at, 0).reshape(points, -1).sum(1)
        mean = marginal @ axis
        assert row["mean"] == pytest.approx(mean, abs=4 * row.mcse)
        assert row.sd == pytest.approx(np.sqrt(marginal @ (axis - mean) ** 2), abs=4 * row.mcse_sd)
        assert row.mcse < 0.003 * row.sd
        # The integral of the sinc interpolant, which is exact for so smooth a density.
        sines = special.sici(np.pi * (row.lower - axis) / (axis[1] - axis[0]))[0]
        error = 4 * row.mcse_quantile / row.sd * stats.norm.pdf(1.96)
        assert marginal @ (0.5 + sines / np.pi) == pytest.approx(0.025, abs=error)
    evidence = special.logsumexp(logs) + sum(np.log(axis[1] - axis[0]) for axis in axes)
    assert posterior.log_evidence == pytest.approx(evidence, abs=4 * posterior.log_evidence_mcse)


def summed(logpdf, **columns):
    counts = pd.DataFrame({"x": X, **columns}).value_counts()
    return sum(count * logpdf(*row) for row, count in counts.items())


def bernoulli(y, log_odds):
    return special.log_expit((2 * y - 1) * log_odds)


def test_a_logistic_regression_against_laplace_with_its_skew():
    rng = np.random.default_rng(1)
    design, b = np.c_[np.ones(ROWS), X, rng.normal(size=(ROWS, 3))], np.linspace(-1, 1, 5)
    y = rng.binomial(1, special.expit(design @ b))
    more = dict(zip("uvw", design.T[2:], strict=True))
    posterior = fit({"b": "Flat()"}, "Bernoulli(logit_p=linear(b, 1, x, u, v, w))", y=y, **more)
    for _ in range(8):
        p = special.expit(design @ b)
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
        b = b + covariance @ design.T @ (y - p)
    skews = p * (1 - p) * (1 - 2 * p) * (design @ covariance * design).sum(1)
    table = posterior.summary()
    assert is_near_normal(posterior)
    assert (abs(table["mean"] - b + covariance @ design.T @ skews / 2) < 4 * table.mcse).all()
    assert (table.mcse < 0.003 * table.sd).all()
    assert table.ml.tolist() == pytest.approx(b, abs=1e-6)


def test_a_poisson_regression():
    y = np.random.default_rng(2).poisson(np.exp(X / 2 - 3.5))
    posterior = fit({"a": "Normal(0, 5)", "b": "Normal(0, 1)"}, "Poisson(exp(a + b * x))", y=y)

    def logp(a, b):
        prior = stats.norm.logpdf(a, 0, 5) + stats.norm.logpdf(b)
        return prior + summed(lambda x, y: stats.poisson.logpmf(y, np.exp(a + b * x)), y=y)

    assert is_near_normal(posterior)
    assert_matches_grid(posterior, logp)


def test_student_t_noise():
    y = (X + np.random.default_rng(3).standard_t(4, ROWS)).round()
    posterior = fit({"b": "Normal(0, 5)", "s": "HalfNormal(3)"}, "StudentT(4, b * x, s)", y=y)

    def logp(b, s):
        prior = stats.norm.logpdf(b, 0, 5) + stats.halfnorm.logpdf(s, 0, 3)
        return prior + summed(lambda x, y: stats.t.logpdf(y, 4, b * x, s), y=y)

    assert is_near_normal(posterior)
    assert_matches_grid(posterior, logp)


def test_a_curve_whose_height_is_conjugate():
    y = (3 * np.exp(-X) + np.random.default_rng(4).normal(size=ROWS)).round()
    posterior = fit({"a": "Normal(0, 9)", "k": "HalfNormal(3)"}, "Normal(a * exp(-k * x), 1)", y=y)

    def logp(a, k):
        prior = stats.norm.logpdf(a, 0, 9) + stats.halfnorm.logpdf(k, 0, 3)
        return prior + summed(lambda x, y: stats.norm.logpdf(y, a * np.exp(-k * x)), y=y)

    assert_matches_grid(posterior, logp)


def rare_dummy(events):
    d = np.arange(ROWS) < 300
    return {"d": d * 1.0, "y": np.where(d, np.arange(ROWS) < events, OUTCOME)}


@pytest.mark.parametrize("events", [3, 0])
def test_a_rare_dummy_is_not_taken_for_normal(events):
    columns, priors = rare_dummy(events), {"a": "Normal(0, 5)", "b": "Normal(0, 5)"}
    posterior = fit(priors, "Bernoulli(logit_p=a + x + b * d)", **columns)

    def logp(a, b):
        prior = stats.norm.logpdf(a, 0, 5) + stats.norm.logpdf(b, 0, 5)
        return prior + summed(lambda x, d, y: bernoulli(y, a + x + b * d), **columns)

    assert not is_near_normal(posterior)
    assert_matches_grid(posterior, logp, reach=14, points=201)


def test_separation_under_a_flat_prior_is_refused():
    with pytest.raises(bl.BayeslabError, match=r"improper.*separate.*b\[d\]"):
        fit({"b": "Flat()"}, "Bernoulli(logit_p=linear(b, 1, x, d))", **rare_dummy(0))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_separation_under_a_cauchy_prior_keeps_its_far_tail(seed):
    columns, priors = rare_dummy(0), {"a": "Normal(0, 5)", "c": "Normal(0, 5)", "b": "Cauchy(0, 2)"}
    spec = {"parameters": priors, "observed": {"y": "Bernoulli(logit_p=a + c * x + b * d)"}}
    posterior = bl.load(spec).fit({"x": X, **columns}, seed=seed)
    axes = np.linspace(-1.25, -0.75, 41), np.linspace(0.8, 1.2, 41), np.arange(-20, 0, 0.1)
    a, c, u = np.meshgrid(*axes, indexing="ij", sparse=True)
    b = np.sinh(u)
    logs = stats.norm.logpdf(a, 0, 5) + stats.norm.logpdf(c, 0, 5) + stats.cauchy.logpdf(b, 0, 2)
    logs += summed(lambda x, d, y: bernoulli(y, a + c * x + b * d), **columns) + np.log(np.cosh(u))
    evidence = special.logsumexp(logs) + np.log(0.0125 * 0.01 * 0.1)
    assert posterior.log_evidence == pytest.approx(evidence, abs=4 * posterior.log_evidence_mcse)


def test_both_of_two_sharp_modes_count():
    posterior = fit({"b": "Normal(0.5, 1)"}, "Bernoulli(logit_p=b * b * x - 1)", y=OUTCOME)
    b = np.linspace(-1.2, 1.2, 4001)
    logs = stats.norm.logpdf(b, 0.5) + summed(lambda x, y: bernoulli(y, b * b * x - 1), y=OUTCOME)
    row = posterior.summary().loc["b"]
    assert row["mean"] == pytest.approx(special.softmax(logs) @ b, abs=4 * row.mcse)


def test_like_terms_of_a_curve_can_change_places():
    curve = 3 * np.exp(-0.3 * X) + 2 * np.exp(-4 * X)
    y = np.random.default_rng(1).normal(curve, 0.05)
    priors = dict.fromkeys("abcd", "HalfNormal(5)")
    observed = {"y": "Normal(a * exp(-b * x) + c * exp(-d * x), 0.05)"}
    model = bl.load({"parameters": priors, "observed": observed})
    posterior = model.fit({"x": X + JITTER, "y": y}, precision=0.02)
    means = [posterior[name].mean() for name in "abcd"]
    assert means == pytest.approx([2.5, 2.15, 2.5, 2.15], abs=0.1)


def test_a_rise_is_also_a_negative_fall():
    y = np.random.default_rng(1).normal(1 + 3 * special.expit(4 * (X - 1)), 0.2)
    priors = dict.fromkeys(["low", "high", "k"], "Normal(0, 5)")
    observed = {"y": "Normal(low + (high - low) / (1 + exp(-k * (x - 1))), 0.2)"}
    model = bl.load({"parameters": priors, "observed": observed})
    posterior = model.fit({"x": X + JITTER, "y": y}, precision=0.02)
    assert [posterior[name].mean() for name in priors] == pytest.approx([2.5, 2.5, 0], abs=0.2)


@pytest.mark.parametrize(
    "terms",
    [
        [[0, 3], [2, 1]],
        [[0, 1], [2, 3], [4, 5]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[1, 3, 5, 7], [2, 4, 6, 8]],
    ],
)
def test_every_order_of_like_terms_is_a_mode_however_costly_a_point(terms):
    dim, peaks = np.max(terms) + 1, np.random.default_rng(0).uniform(1, 9, np.shape(terms))
    centres = np.zeros((math.factorial(len(terms)), dim))
    centres[:, terms] = [*itertools.permutations(peaks)]
    target = SimpleNamespace(
        dim=dim,
        work=ROWS,
        hints=lambda: np.ones((1, dim)),
        prior_points=lambda size, rng: rng.normal(0, 5, (size, dim)),
        logdensity=lambda z: special.logsumexp(-1e3 * ((z[:, None] - centres) ** 2).sum(-1), 1),
    )
    assert len(find_modes(target, np.random.default_rng(0))) == len(centres)


def test_a_derived_quantity_takes_fewer_passes_than_a_fit_usually_does(monkeypatch):
    priors = dict.fromkeys("abc", "Normal(0, 5)")
    posterior = fit(priors, "Bernoulli(logit_p=a + b * x + c * x * x)", y=OUTCOME)
    passes, integrated = [], collapsed.integrated

    def counted(component, values):
        passes.append(len(values["a"]))
        return integrated(component, values)

    monkeypatch.setattr(collapsed, "integrated", counted)
    doubled = posterior.derive(doubled="2 * b")["doubled"]
    assert doubled.std() == pytest.approx(2 * posterior["b"].std())
    assert 0 < sum(passes) < 2_000


def test_a_small_hierarchy_is_not_sought_where_its_groups_close_up():
    g = np.arange(ROWS) % 5
    y = np.random.default_rng(2).binomial(1, special.expit(X - 1 + 0.15 * g))
    priors = {"m": "Normal(0, 2)", "s": "HalfNormal(1)", "a[g]": "Normal(m, s)"}
    model = bl.load({"parameters": priors, "observed": {"y": "Bernoulli(logit_p=a[g] + x)"}})
    posterior = model.fit({"x": X + JITTER, "y": y, "g": g}, precision=0.02)

    a = np.linspace(-1.3, 0, 131)
    m, s = np.meshgrid(np.linspace(-4, 3, 281), np.geomspace(0.02, 5, 60), sparse=True)
    logs = stats.norm.logpdf(m, 0, 2) + stats.halfnorm.logpdf(s) + np.log(s)
    spread = stats.norm.logpdf(a, m[..., None], s[..., None])
    for group in range(5):
        own = bernoulli(y[g == group], a[:, None] + X[g == group]).sum(1)
        logs = logs + special.logsumexp(spread + own, axis=-1)
    for name, value in {"m": m, "s": s}.items():
        mean = (special.softmax(logs) * value).sum()
        assert posterior[name].mean() == pytest.approx(mean, abs=0.08 * posterior[name].std())


def test_groups_that_may_be_equal_are_not_taken_for_apart():
    errors = 0.1 * np.eye(5)
    assert not _clearly_differ(0.13 * np.arange(5), errors)
    assert _clearly_differ(0.3 * np.arange(5), errors)


def test_too_many_values_for_so_many_rows():
    with pytest.raises(bl.LimitError, match=r"10,000 distinct rows, and 61 continuous values"):
        fit(
            {"a[g]": "Normal(0, 1)", "b": "Normal(0, 1)"},
            "Bernoulli(logit_p=a[g] + b * x)",
            y=OUTCOME,
            g=np.arange(ROWS) % 60,
        )


def test_what_takes_too_many_passes_is_refused_before_the_fit(cli, write, tmp_path, monkeypatch):
    pd.DataFrame({"x": X + JITTER, "y": OUTCOME}).to_parquet(tmp_path / "rows.parquet")
    likelihood = {"y": "Bernoulli(logit_p=b * x)"}
    spec = {"data": "rows.parquet", "parameters": {"b": "Normal(0, 1)"}, "observed": likelihood}
    path = write(str(spec))
    posterior = bl.load(path).fit()
    with pytest.raises(bl.LimitError, match="the limit for sampling is 10,000"):
        posterior.check()
    assert posterior.check(posterior.sample(500, chains=4)).verdict == "agree"

    monkeypatch.setattr("bayeslab.reference.solution.solve_component", None)
    for command in (["check"], ["report", "-o", tmp_path]):
        assert "21,000 distinct rows; the limit for sampling" in cli(*command, path).err
    for command in (["evaluate"], ["compare", "--loo", path]):
        assert "the limit for cross-validation is 10,000" in cli(*command, path).err
    for score in (bl.load(path).evaluate, lambda: bl.compare([path, path], loo=True)):
        with pytest.raises(bl.LimitError, match="the limit for cross-validation"):
            score()
    assert "--with-data" in cli("fit", path, "--save", tmp_path / "saved.json").err


def test_a_refusal_offers_no_check_that_would_be_refused_too(monkeypatch):
    def refuse(*_):
        raise bl.UnsolvableError("no reference.")

    monkeypatch.setattr("bayeslab.reference.solution.solve_component", refuse)
    with pytest.raises(bl.UnsolvableError, match=r"no reference\.$"):
        fit({"b": "Normal(0, 1)"}, "Bernoulli(logit_p=b * x)", y=OUTCOME)


def test_the_rows_behind_a_hurdle_are_not_saved_unasked(tmp_path):
    priors = {"b": "Normal(0, 1)", "rate": "Gamma(2, 1)"}
    likelihood = {"y": "HurdleGamma(psi=sigmoid(b * x), alpha=2, beta=rate)"}
    model = bl.load({"parameters": priors, "observed": likelihood})
    posterior = model.fit({"x": [0.1, 0.7, 1.9], "y": [0, 1.5, 2.5]})
    with pytest.raises(bl.DataError, match="no summary of x"):
        posterior.save(tmp_path / "saved.json")


def test_merging_chunks_handles_each_row_a_few_times(monkeypatch):
    merged, merge = [], reduction.merge

    def counting(spec, parts):
        merged.extend(part.tables["y"].size for part in parts)
        return merge(spec, parts)

    model = bl.load({"parameters": {"m": "Normal(0, 1)"}, "observed": {"y": "Laplace(m, 1)"}})
    reducer = reduction.Reducer(model.spec)
    chunks = [bl.data.Chunk(1500, numbers={"y": np.arange(1500.0) + at / 64}) for at in range(60)]
    monkeypatch.setattr(reduction, "merge", counting)
    assert reducer.reduce_all(chunks).tables["y"].size == 90_000
    assert sum(merged) < 4 * 90_000
