"""The peer of `check`: each model as one would write it in PyMC, sampled with the defaults.

`python by_hand.py NAME DATA.csv` prints the least bulk ESS.
"""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt


def codes(column):
    return pd.factorize(column, sort=True)[0]


def coin(data):
    pm.Bernoulli("toss", pm.Beta("theta", 2, 2), observed=data.toss == "heads")


def candy_box(data):
    box = pm.Categorical("box", [0.1, 0.2, 0.4, 0.2, 0.1])
    pm.Bernoulli("candy", pt.constant(np.linspace(0, 1, 5))[box], observed=data.candy == "lime")


def table(name, counts, prior=1.0):
    """A probability table, already collapsed to counts."""
    counts = np.asarray(counts)
    shares = pm.Dirichlet(f"p_{name}", np.full(counts.shape, prior))
    pm.Multinomial(name, counts.sum(-1), shares, observed=counts)


def counts_of(data, columns, weight):
    if not weight:
        data, weight = data.assign(ones=1), "ones"
    sums = data.groupby(columns)[weight].sum()
    return sums.unstack(fill_value=0) if columns[1:] else sums


def naive_bayes(data, target="survived", weight="people"):
    table(target, counts_of(data, [target], weight))
    for feature in data.columns.difference([target, weight or target]):
        table(feature, counts_of(data, [target, feature], weight))


def wide_naive_bayes(data):
    naive_bayes(data, "label", None)


def network(data):
    graph = {
        "cloudy": [],
        "sprinkler": ["cloudy"],
        "rain": ["cloudy"],
        "wet": ["sprinkler", "rain"],
    }
    for node, parents in graph.items():
        counts = counts_of(data, [*parents, node], "days")
        table(node, counts, 8 / counts.size)


def spam(data):
    words = data.assign(word=data.text.str.lower().str.findall(r"\w\w+")).explode("word")
    table("kind", counts_of(data, ["kind"], None))
    table("word", counts_of(words, ["kind", "word"], None))


def many_states(data):
    table("label", counts_of(data, ["label"], None))


def penguins(data):
    naive_bayes(data[["species", "island", "sex"]], "species", None)
    for name in data.select_dtypes("number"):
        rows = data.dropna(subset=name)
        values, group = rows[name], codes(rows.species)
        variance = pm.InverseGamma(f"var_{name}", 1, values.var() / 100, shape=3)
        mean = pm.Normal(f"mean_{name}", values.mean(), pt.sqrt(variance / 0.01))
        pm.Normal(name, mean[group], pt.sqrt(variance)[group], observed=values)


def many_groups(data):
    theta = pm.Beta("theta", 1, 1, shape=len(data))
    pm.Binomial("orders", data.visitors, theta, observed=data.orders)
    return theta


def ab_test(data):
    theta = many_groups(data)
    lift = pm.Deterministic("lift", theta[1] - theta[0])
    pm.Deterministic("b_wins", (lift > 0).astype(float))
    pm.Deterministic("loss_if_b", pt.maximum(-lift, 0))


def normal_mean(data):
    variance = pm.InverseGamma("var", 2, 5000)
    mean = pm.Normal("mean", 800, pt.sqrt(variance / 0.1))
    pm.Normal("speed", mean, pt.sqrt(variance), observed=data.speed)


def multivariate_normal(data):
    # PyMC has no inverse Wishart, and its Wishart takes a whole nu: this is the nearest model.
    for species, rows in data.dropna(subset="bill_length_mm").groupby("species"):
        precision = pm.Wishart(f"precision_{species}", nu=4, V=np.diag([1 / 12, 1 / 2]))
        covariance = pt.linalg.solve(precision, np.eye(2))
        centre = pm.MvNormal(f"centre_{species}", [44, 17], cov=covariance / 0.1)
        bills = rows[["bill_length_mm", "bill_depth_mm"]].to_numpy()
        pm.MvNormal(species, centre, cov=covariance, observed=bills)


def failure_rates(data):
    rate, hazard = pm.Gamma("rate", 1, 10), pm.Gamma("hazard", 2, 2000)
    pm.Poisson("faults", rate * data.months.to_numpy(), observed=data.faults)
    upper = np.where(data.running == "yes", data.hours, np.inf)
    pm.Censored("hours", pm.Exponential.dist(hazard), upper=upper, observed=data.hours)
    pm.Deterministic("life", 1 / hazard)


def regression(data):
    after = data.insulation == "After"
    design = np.column_stack([after**0, data.temperature, after, data.temperature * after])
    noise = pm.InverseGamma("noise", 2, 0.2)
    coef = pm.Normal("coef", 0, pt.sqrt(noise / 0.001), shape=4)
    pm.Normal("gas", design @ coef, pt.sqrt(noise), observed=data.gas)


def mixture_prior(data):
    source = pm.Categorical("source", [0.8, 0.2])
    theta = pm.Beta("theta", pt.constant([11.0, 1])[source], pt.constant([32.0, 1])[source])
    pm.Binomial("responders", data.patients, theta, observed=data.responders)


def eight_schools(data):
    offsets = pm.Normal("offsets", shape=len(data))
    theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * offsets)
    pm.Normal("effect", theta, data.se.to_numpy(), observed=data.effect)


def hierarchical_rates(data):
    average, likeness = pm.LogNormal("average", 1, 1), pm.LogNormal("likeness", 1, 1)
    rate = pm.Gamma("rate", likeness, likeness / average, shape=data["type"].nunique())
    exposure = data.months.to_numpy() / 1000
    pm.Poisson("incidents", rate[codes(data["type"])] * exposure, observed=data.incidents)


def beta_hierarchy(data):
    mean, strength = pm.Beta("mean", 1, 1), pm.LogNormal("strength", 2, 1)
    theta = pm.Beta("theta", mu=mean, nu=strength, shape=len(data))
    pm.Binomial("orders", data.visitors, theta, observed=data.orders)


def logistic(data):
    odds = pm.Normal("a", 0, 2) + pm.Normal("b", 0, 5) * data.x.to_numpy()
    pm.Bernoulli("flag", logit_p=odds, observed=data.flag)


def line(data):
    coef = pm.Normal("coef", 0, 100, shape=2)
    mean = coef[0] + coef[1] * data.x.to_numpy()
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data.y)


if __name__ == "__main__":
    with pm.Model():
        globals()[sys.argv[1]](pd.read_csv(sys.argv[2]))
        trace = pm.sample(chains=4, random_seed=1)
    print(az.summary(trace, round_to="none")["ess_bulk"].min())
