"""Real NUTS runs: nutpie on PyMC models written by hand."""

from collections.abc import Callable

import nutpie
import pymc as pm

from bayeslab.agreement import Draws

from . import models

type Sampler = Callable[[int, int], Draws]
"""From the length of each of four chains, and a seed."""


def _compile(model: pm.Model, *names: str) -> Sampler:
    compiled = nutpie.compile_pymc_model(model, var_names=names)

    def sample(length: int, seed: int) -> Draws:
        trace = nutpie.sample(
            compiled, draws=length, chains=4, cores=1, seed=seed + 1, progress_bar=False
        )
        values = {name: trace.posterior[name].to_numpy() for name in names}
        return Draws(values, diverging=trace.sample_stats["diverging"].to_numpy())

    return sample


def arms(count: int) -> Sampler:
    with pm.Model() as model:
        theta = pm.Beta("theta", 1, 1, shape=count)
        pm.Binomial("k", models.TRIALS, theta, observed=models.successes(count))
    return _compile(model, "theta")


def table(rows: int) -> Sampler:
    counts = models.table_counts(rows)
    with pm.Model() as model:
        p = pm.Dirichlet("p", [1.0] * counts.shape[1], shape=counts.shape)
        pm.Multinomial("counts", counts.sum(axis=1), p, observed=counts)
    return _compile(model, "p")


def mean_and_variance() -> Sampler:
    with pm.Model() as model:
        var = pm.InverseGamma("var", 0.5, 0.005)
        mean = pm.Normal("mean", 1.9, var**0.5)
        pm.Normal("length", mean, var**0.5, observed=models.LENGTHS)
    return _compile(model, "mean", "var")


def uncentred_logistic() -> Sampler:
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 10), pm.Normal("b", 0, 1)
        pm.Bernoulli("y", logit_p=a + b * models.AGES, observed=models.ILL)
    return _compile(model, "a", "b")


def eight_schools(centred: bool) -> Sampler:
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("offset", shape=8))
        pm.Normal("effect", theta, models.ERRORS, observed=models.EFFECTS)
    return _compile(model, "mu", "tau", "theta")
