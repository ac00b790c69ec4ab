"""A small model of every kind that the sampled side must build."""

import numpy as np

import bayeslab as bl

_rng = np.random.default_rng(7)
_ROWS = 45
_group = _rng.choice(["a", "b", "c"], _ROWS, p=[0.6, 0.3, 0.1])
_x = _rng.normal(20, 4, _ROWS)
DATA = {
    "g": _group,
    "unit": [f"u{row % 9}" for row in range(_ROWS)],
    "colour": _rng.choice(["blue", "green", "red", "white"], _ROWS, p=[0.5, 0.3, 0.15, 0.05]),
    "flag": _rng.binomial(1, 1 / (1 + np.exp((20 - _x) / 4))),
    "n": _rng.integers(8, 30, _ROWS),
    "k": _rng.binomial(8, 0.3, _ROWS),
    "k2": _rng.poisson(1.5, _ROWS),
    "tries": _rng.geometric(0.3, _ROWS),
    "t": _rng.gamma(2, 1.5, _ROWS),
    "se": _rng.uniform(0.8, 2, _ROWS),
    "x": _x,
    "y": 3 + 0.4 * _x + (_group == "b") + _rng.normal(0, 1.5, _ROWS),
    "w": _rng.integers(0, 4, _ROWS),
    "text": [" ".join(_rng.choice(["ab", "cd", "ef", "gh"], 3)) for _ in range(_ROWS)],
}
_NIG = "NormalInverseGamma(mu=1, kappa=0.05, alpha=2.5, beta=3)"
_NIW = "NormalInverseWishart(mu=[18, 10], kappa=0.2, nu=4.5, psi=[[20, 3], [3, 6]])"
_TWO = {"constants": {"shares": {"low": 0.7, "high": 0.3}, "v": {"low": 2, "high": 4}}}
_SOURCE = {"source": "Categorical(shares)"}


def _spec(parameters, observed, **more):
    return {"parameters": parameters, "observed": observed, **more}


ZOO = {
    "bernoulli": _spec({"p[g]": "Beta(0.5, 2)"}, {"flag": "Bernoulli(p[g])"}),
    "counted binomial": _spec({"p": "Beta(3, 2)"}, {"k": "Binomial(n, p)"}, count="w"),
    "geometric": _spec({"p": "Beta(2, 3)"}, {"tries": "Geometric(p)"}),
    "negative binomial": _spec({"p": "Beta(2, 3)"}, {"k": "NegativeBinomial(p=p, n=3)"}),
    "categorical": _spec({"p[g]": "Dirichlet([0.3, 1, 2, 4])"}, {"colour": "Categorical(p[g])"}),
    "multinomial": _spec({"p": "Dirichlet(2)"}, {"k, k2, tries": "Multinomial(p=p)"}),
    "poisson": _spec({"r[g]": "Gamma(2, 3)"}, {"k": "Poisson(r[g] * t)"}),
    "censored": _spec({"r": "Exponential(2)"}, {"t": "Exponential(r, censored=flag)"}),
    "gamma": _spec({"r": "Gamma(2, 3)"}, {"t": "Gamma(2.5, r)"}),
    "precision": _spec({"r": "Gamma(2, 3)"}, {"x": "Normal(20, tau=r)"}),
    "variance": _spec({"v": "InverseGamma(3, 2)"}, {"t": "LogNormal(1, variance=v)"}),
    "pareto": _spec({"top[g]": "Pareto(2, 5)"}, {"t": "Uniform(0, top[g])"}),
    "mean": _spec({"m[g]": "Normal(5, 10)"}, {"y": "Normal(m[g], se)"}),
    "normal": _spec({"m[g], v[g]": _NIG}, {"y": "Normal(m[g], variance=v[g])"}),
    "regression": _spec({"b, v": _NIG}, {"y": "Normal(linear(b, 1, x, g, x * g), variance=v)"}),
    "vector": _spec({"m[g], c[g]": _NIW}, {"x, y": "MvNormal(m[g], cov=c[g])"}),
    "vector mean": _spec(
        {"m[g]": "MvNormal([18, 10], cov=[[30, 5], [5, 20]])"},
        {"x, y": "MvNormal(m[g], cov=[[16, 5], [5, 5]])"},
    ),
    "covariance": _spec({"c": "InverseWishart(4.5, 6)"}, {"x, y": "MvNormal([20, 11], cov=c)"}),
    "wishart": _spec({"c[g]": "Wishart(3.5, 0.1)"}, {"x, y": "MvNormal([20, 11], tau=c[g])"}),
    "mixed features": {
        "naive_bayes": {
            "class": "g",
            "features": {"colour": "categorical", "x": "normal", "k": "poisson", "text": "words"},
        }
    },
    "network": {"network": {"parents": {"g": [], "flag": ["g"], "colour": ["g", "flag"]}}},
    "hypotheses": _spec(_SOURCE, {"k2": "Poisson(v[source] / 2)"}, **_TWO),
    "gamma mixture": _spec(_SOURCE | {"r": "Gamma(v[source], 1)"}, {"k": "Poisson(r)"}, **_TWO),
    "vector mixture": _spec(
        _SOURCE | {"m, c": "NormalInverseWishart([18, 10], 0.2, 4.5, 4 * v[source])"},
        {"x, y": "MvNormal(m, cov=c)"},
        **_TWO,
    ),
    "logit-normal prior": _spec({"p": "LogitNormal(0, 1.5)"}, {"k": "Binomial(n, p)"}),
    "truncated prior": _spec({"r": "TruncatedNormal(2, 1, lower=1)"}, {"k": "Poisson(r)"}),
    "independent sigma": _spec(
        {"b": "Normal(0, 10)", "s": "HalfNormal(3)"}, {"y": "Normal(linear(b, 1, x), s)"}
    ),
    "logistic": _spec(
        {"a": "Normal(0, 10)", "b": "Normal(0, 1)"}, {"flag": "Bernoulli(logit_p=a + b * x)"}
    ),
    "censored weibull": _spec(
        {"a": "Gamma(2, 1)", "b": "LogNormal(1, 1)"}, {"t": "Weibull(a, b, censored=flag)"}
    ),
    "weibull far from its prior": _spec(
        {"a": "Gamma(4, 1)", "b": "LogNormal(0, 1)"}, {"x": "Weibull(a, b, censored=flag)"}
    ),
    "logit-normal given": _spec(
        {"m": "Normal(0, 2)", "p": "LogitNormal(m, 0.5)"}, {"k": "Binomial(n, p)"}
    ),
    "prior past the likelihood's range": _spec({"p": "Normal(0.1, 0.2)"}, {"k": "Binomial(n, p)"}),
    "unknown trials": _spec(
        {"m": "DiscreteUniform(1, 40)", "p": "Beta(2, 4)"}, {"k": "Binomial(m, p)"}
    ),
    "student": _spec({"m": "Normal(10, 5)", "s": "HalfCauchy(2)"}, {"y": "StudentT(4, m, s)"}),
    "normal hierarchy": _spec(
        {"m": "Normal(10, 5)", "s": "HalfNormal(2)", "e[unit]": "Normal(m, s)"},
        {"y": "Normal(e[unit], 2 * se)"},
    ),
    "beta hierarchy": _spec(
        {"m": "Beta(2, 5)", "s": "LogNormal(3, 1)", "p[unit]": "Beta(mu=m, nu=s)"},
        {"k": "Binomial(n, p[unit])"},
    ),
    "gamma hierarchy": _spec(
        {"a": "Exponential(0.5)", "b": "Gamma(2, 1)", "r[unit]": "Gamma(a, b)"},
        {"k": "Poisson(r[unit] * t)"},
    ),
}


def fitted(name):
    return bl.load(ZOO[name]).fit(DATA)
