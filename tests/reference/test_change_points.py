"""Change points, against a sum of separate fits to the rows of each regime."""

import itertools

import numpy as np
import pandas as pd
import pytest
from reference.oracles import fit
from scipy import special, stats

import bayeslab as bl
from bayeslab.model.log_density import LogDensity, log_density
from bayeslab.model.regimes import Switches
from bayeslab.reference.solution import log_joint
from bayeslab.spec.expression import Apply, Column, Ref

RNG = np.random.default_rng(1)
DAY = RNG.permutation(np.arange(36) // 2)
ROWS = pd.DataFrame(
    {
        "day": DAY,
        "g": np.tile(["u", "v"], 18),
        "t": RNG.uniform(0.5, 2, 36),
        "k": RNG.poisson(2 + (DAY >= 9)),
        "w": RNG.exponential(1 + (DAY >= 9)),
        "x": RNG.normal(DAY >= 9),
        "z": RNG.normal(size=36),
        "s": np.array(list("abc"))[(DAY + (DAY >= 9) * RNG.integers(2, size=36)) % 3],
    }
)
CUTS = range(6, 12)
NIG, NIW = "NormalInverseGamma(0, 0.5, 3, 2)", "NormalInverseWishart(0, 1, 6, 1)"
# The parameters of one regime, and the likelihood with a gap for each, in which # is the regime.
FAMILIES = {
    "poisson": ({"r#": "Gamma(2, 1)"}, "k", "Poisson({})", ["r#"]),
    "exposure": ({"r#": "Gamma(2, 1)"}, "k", "Poisson(t * ({}))", ["r#"]),
    "inner exposure": ({"r#[g]": "Gamma(2, 1)"}, "k", "Poisson({})", ["r#[g] * t"]),
    "binomial": ({"r#": "Beta(2, 3)"}, "k", "Binomial(12, {})", ["r#"]),
    "exponential": ({"r#": "Exponential(1)"}, "w", "Exponential({})", ["r#"]),
    "bound": ({"r#": "Pareto(3, 0.5)"}, "w", "Uniform(0, {})", ["r#"]),
    "mean": ({"r#": "Normal(0, 2)"}, "x", "Normal({}, 1.5)", ["r#"]),
    "weighted mean": ({"r#[g]": "Normal(0, 2)"}, "x", "Normal({}, t)", ["r#[g]"]),
    "variance": ({"r#": "InverseGamma(3, 2)"}, "x", "Normal(0, sqrt({}))", ["r#"]),
    "both": ({"r#, v#": NIG}, "x", "Normal({}, {})", ["r#", "sqrt(v#)"]),
    "states": ({"r#": "Dirichlet(2)"}, "s", "Categorical({})", ["r#"]),
    "vector": ({"r#, v#": NIW}, "x, z", "MvNormal({}, {})", ["r#", "v#"]),
}


def numbered(mapping, regime):
    return {key.replace("#", regime): value for key, value in mapping.items()}


def assert_density_is_the_joint(posterior):
    plan = posterior.solution.plan
    values = posterior.solution.sample(20, np.random.default_rng(0), list(plan.spec.variables))
    assert log_joint(plan, values) == pytest.approx(LogDensity(plan).at_values(values))


@pytest.mark.parametrize("before", ["day < c", "day - c < 0"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family(family, before):
    priors, column, likelihood, gaps = FAMILIES[family]
    switched = (
        f"{gap.replace('#', '1')} * ({before}) + {gap.replace('#', '2')} * (c <= day)"
        for gap in gaps
    )
    parameters = {"c": "DiscreteUniform(6, 11)"} | numbered(priors, "1") | numbered(priors, "2")
    posterior = fit(parameters, {column: likelihood.format(*switched)}, ROWS)

    alone = {column: likelihood.format(*gaps).replace("#", "1")}
    early, late = (
        [fit(numbered(priors, "1"), alone, ROWS[(c > DAY) == side]) for c in CUTS]
        for side in (True, False)
    )
    masses = np.array([a.log_evidence + b.log_evidence for a, b in zip(early, late, strict=True)])
    shares, summary = special.softmax(masses), posterior.summary()
    assert posterior.solution.method("r1") == "closed form"
    assert posterior.log_evidence == pytest.approx(special.logsumexp(masses, b=1 / 6))
    assert posterior["c"].pmf(CUTS) == pytest.approx(shares)
    tables = [each.summary() for each in early]
    labels = tables[0].index
    means = shares @ [table["mean"] for table in tables]
    assert summary["mean"][labels].to_numpy() == pytest.approx(means)
    assert_density_is_the_joint(posterior)

    def height(part, estimator):
        plan, best = part.solution.plan, part.solution.estimate(estimator)
        values = {name: value[None] for name, value in best.items()}
        density = LogDensity(plan)
        return log_density(density.members * (estimator == "map"), plan.factors, values)[0]

    for estimator in ("ml", "map"):
        heights = [
            height(a, estimator) + height(b, estimator) for a, b in zip(early, late, strict=True)
        ]
        best = int(np.argmax(heights))
        assert summary[estimator][f"c[{CUTS[best]}]"] == 1
        assert summary[estimator][labels].tolist() == pytest.approx(
            tables[best][estimator].tolist()
        )

    target = column.split(",")[0]
    new = pd.DataFrame({"day": [8], "g": ["v"], "t": [1.5], "z": [None], "x": [None]})

    def predicted(each):
        return each.predict(new, target=target).iloc[0].filter(regex=r"mean|\ba\b|_a$").iloc[0]

    each = [predicted(a if c > 8 else b) for c, a, b in zip(CUTS, early, late, strict=True)]
    assert predicted(posterior) == pytest.approx(shares @ each)


def log_marginal(events, exposure):
    """Of Poisson counts under an Exponential(1) rate, less their factorials."""
    return special.gammaln(1 + events) - (1 + events) * np.log(1 + exposure)


def test_two_change_points_over_hundreds_of_days():
    day = np.arange(400)
    y = np.random.default_rng(2).poisson(3 + ((day >= 120) & (day < 310)))
    parameters = {"c": "DiscreteUniform(1, 199)", "d": "DiscreteUniform(200, 399)"}
    parameters |= dict.fromkeys(["r1", "r2", "r3"], "Exponential(1)")
    observed = {"y": "Poisson(r1 * (day < c) + r2 * (c <= day < d) + r3 * (day >= d))"}
    posterior = fit(parameters, observed, {"day": day, "y": y})

    c, d, total = day[1:200, None], day[200:], np.append(0, y.cumsum())
    masses = log_marginal(total[c], c) + log_marginal(total[d] - total[c], d - c)
    shares = special.softmax(masses + log_marginal(total[-1] - total[d], 400 - d))
    assert posterior["d"].pmf(d) == pytest.approx(shares.sum(0))
    means = (1 + total[d] - total[c]) / (1 + d - c)
    assert posterior["r2"].mean() == pytest.approx((shares * means).sum())


def test_a_known_rate_before_a_change_point_of_each_group():
    parameters = {"c[g]": "DiscreteUniform(6, 11)", "r[g]": "Exponential(1)"}
    posterior = fit(parameters, {"k": "Poisson(2 * (day < c[g]) + r[g] * (day >= c[g]))"}, ROWS)
    rows = ROWS[ROWS.g == "v"]
    late = [rows.k[rows.day >= c] for c in CUTS]
    masses = [
        stats.poisson.logpmf(rows.k.drop(k.index), 2).sum()
        + log_marginal(k.sum(), len(k))
        - special.gammaln(k + 1).sum()
        for k in late
    ]
    shares, means = special.softmax(masses), np.array([(1 + k.sum()) / (1 + len(k)) for k in late])
    assert posterior["r[v]"].mean() == pytest.approx(shares @ means)
    new = posterior.predict({"day": [8], "g": ["v"]}, target="k")
    assert new["mean"][0] == pytest.approx(shares @ np.where(np.array(CUTS) > 8, 2, means))
    assert_density_is_the_joint(posterior)


def test_a_rate_that_each_group_picks():
    spec = {
        "states": {"kind": ["low", "high"], "z": ["low", "high"]},
        "parameters": {"z[g]": "Categorical([0.3, 0.7])", "rate[kind]": "Exponential(1)"},
        "observed": {"k": "Poisson(rate[z[g]])"},
    }
    posterior = bl.load(spec).fit(ROWS)
    totals = ROWS.groupby("g").k.sum().to_numpy()
    picks = np.array(list(itertools.product([0, 1], repeat=2)))
    masses = np.log(np.array([0.3, 0.7])[picks]).sum(1)
    masses += sum(log_marginal(held @ totals, 18 * held.sum(1)) for held in (picks, 1 - picks))
    means = (1 + picks @ totals) / (1 + 18 * picks.sum(1))
    assert posterior.solution.method("rate") == "closed form"
    assert posterior["rate[high]"].mean() == pytest.approx(special.softmax(masses) @ means)
    assert_density_is_the_joint(posterior)


def test_a_shift_in_the_mean_under_an_unknown_sigma():
    parameters = {"c": "DiscreteUniform(8, 10)", "s": "HalfNormal(2)"}
    parameters |= dict.fromkeys("ab", "Normal(0, 2)")
    rows = pd.concat([ROWS.assign(day=DAY + np.arange(36) / 40 + k / 200) for k in range(4)])
    posterior = fit(parameters, {"x": "Normal(a + b * (day >= c), s)"}, rows)
    sigmas = np.linspace(0.5, 2.5, 41)

    def log_mass(c, s):
        cov = 4 + 4 * np.outer(rows.day >= c, rows.day >= c) + s**2 * np.eye(len(rows))
        return stats.multivariate_normal(cov=cov).logpdf(rows.x) + stats.halfnorm.logpdf(s, 0, 2)

    shares = special.softmax([[log_mass(c, s) for s in sigmas] for c in (8, 9, 10)])
    assert posterior["c"].pmf([8, 9, 10]) == pytest.approx(shares.sum(1), rel=1e-5)
    assert posterior["s"].mean() == pytest.approx(shares.sum(0) @ sigmas, rel=1e-5)
    assert_density_is_the_joint(posterior)


def test_a_change_point_with_no_rows_on_one_side():
    parameters = {"c": "DiscreteUniform(5, 8)", "a": "Exponential(1)", "b": "Gamma(6, 2)"}
    observed = {"y": "Poisson(a * (day < c) + b * (day >= c))"}
    posterior = fit(parameters, observed, {"day": [0, 1], "y": [1, 2]})
    new = posterior.predict({"day": [0, 6, 9]}, target="y")
    assert new["mean"].tolist() == pytest.approx([4 / 3, (4 / 3 + 3) / 2, 3])


def test_a_regime_settles_a_where():
    posterior = fit({"c": "DiscreteUniform(6, 11)"}, {"k": "Poisson(1 + (day < c))"}, ROWS)
    choice = Apply("where", (Apply("<", (Column("day"), Ref("c"))), Column("t"), Column("w")))
    switches = Switches((choice,), posterior.solution.plan.factors[0].scope)
    assert [switches.settled(choice, r) for r in switches.occurring()] == [Column("w"), Column("t")]
