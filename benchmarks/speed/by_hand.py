"""The peer of `check`: each model as one would write it in PyMC, sampled with the defaults.

`python by_hand.py NAME DATA.csv` samples a model of this file, and `python by_hand.py SPEC` the one
that `to_pymc` gives. The last line printed is the time that is not to be counted.
"""

import sys
import time

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt


def coin(data):
    pm.Bernoulli("toss", pm.Beta("theta", 2, 2), observed=data.toss == "heads")


def candy_box(data):
    box = pm.Categorical("box", [0.1, 0.2, 0.4, 0.2, 0.1])
    pm.Bernoulli("candy", pt.constant(np.linspace(0, 1, 5))[box], observed=data.candy == "lime")


def naive_bayes(data):
    """Its tables are already collapsed to counts."""
    for name in data.columns.drop("people"):
        if name == "survived":
            counts = data.groupby(name).people.sum().to_numpy()
        else:
            counts = data.groupby(["survived", name]).people.sum().unstack(fill_value=0).to_numpy()
        shares = pm.Dirichlet(f"p_{name}", np.ones(counts.shape))
        pm.Multinomial(name, counts.sum(-1), shares, observed=counts)


def many_groups(data):
    theta = pm.Beta("theta", 1, 1, shape=len(data))
    pm.Binomial("orders", data.visitors, theta, observed=data.orders)


def mixture_prior(data):
    source = pm.Categorical("source", [0.8, 0.2])
    theta = pm.Beta("theta", pt.constant([11.0, 1])[source], pt.constant([32.0, 1])[source])
    pm.Binomial("responders", data.patients, theta, observed=data.responders)


def beta_hierarchy(data):
    mean, strength = pm.Beta("mean", 1, 1), pm.LogNormal("strength", 2, 1)
    theta = pm.Beta("theta", mu=mean, nu=strength, shape=len(data))
    pm.Binomial("orders", data.visitors, theta, observed=data.orders)


def line_on_years(data):
    mean = pm.Normal("a", 9.3, 100) + pm.Normal("b", 0, 0.0333) * data.year.to_numpy()
    pm.Normal("y", mean, pm.Uniform("sigma", 0, 1e6), observed=data.y)


def change_point(data):
    is_early = data.year.to_numpy() < pm.DiscreteUniform("change", 1851, 1961)
    rate = pt.where(is_early, pm.Exponential("early", 1), pm.Exponential("late", 1))
    pm.Poisson("disasters", rate, observed=data.disasters)


def vague_schools(data):
    mu, tau = pm.Normal("mu", 0, 1000), pm.HalfNormal("tau", 1000)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("offsets", shape=len(data)))
    pm.Normal("effect", theta, data.se.to_numpy(), observed=data.effect)


def centred_schools(data):
    mu, tau = pm.Normal("mu", 0, 1000), pm.HalfNormal("tau", 1000)
    theta = pm.Normal("theta", mu, tau, shape=len(data))
    pm.Normal("effect", theta, data.se.to_numpy(), observed=data.effect)


def built(arguments):
    """The model, and the seconds that bayeslab took over it."""
    match arguments:
        case [name, data]:
            with pm.Model() as model:
                globals()[name](pd.read_csv(data))
            return model, 0
        case [spec]:
            start = time.perf_counter()
            import bayeslab

            return bayeslab.load(spec).to_pymc(), time.perf_counter() - start


if __name__ == "__main__":
    model, uncounted = built(sys.argv[1:])
    print(az.summary(pm.sample(chains=4, random_seed=1, model=model)))
    print(uncounted)
