"""Both PyMC models of the mixture, ordered and censored families, against our own density."""

import numpy as np
import pytest
from backend.test_to_pymc import density, spec

from bayeslab.backend.packed import pack
from bayeslab.backend.tensors import interpret
from bayeslab.model.log_density import LogDensity

DATA = {
    "x": [-1, 0.5, 0, 2, 0.3, 0.1],
    "y": [0.4, 2.5, 0.9, 6.0, 1.1, 3.2],
    "k": [0, 2, 0, 1, 2, 1],
    "g": [*"abcabc"],
    "running": [0, 1, 0, 1, 0, 0],
}
REAL, RATE = "Normal(0, 1)", "Gamma(4, 4)"
MODELS = [
    ({"c": "Normal([-1, 1], 2, ordered=true)", "b": REAL}, {"k": "OrderedLogistic(b * x, c)"}),
    ({"c[g]": "Normal(0, 2, ordered=true)"}, {"k": "OrderedProbit(x, c[g], 2)"}),
    ({"b[k]": REAL}, {"k": "Categorical(logit_p=b[k] * x)"}),
    ({"r[g]": "Gamma(2, 1, ordered=true)"}, {"k": "Poisson(r[g])"}),
    ({"m[g]": "TruncatedNormal(upper=3, ordered=true)"}, {"y": "Normal(m[g], 2)"}),
    ({"w": "Dirichlet(2)", "m": REAL}, {"y": "NormalMixture(w, [m, m + 3], censored=running)"}),
    ({"psi": "Beta(2, 2)", "m": RATE}, {"k": "HurdlePoisson(psi, m)"}),
    ({"psi": "Beta(2, 2)", "m": REAL}, {"k": "HurdleLogNormal(psi, m + x)"}),
    ({"a": REAL}, {"y": "SkewNormal(a - 2, censored=running)"}),
    ({"s": RATE}, {"y": "HalfStudentT(3, s, censored=running)"}),
    ({"m": REAL}, {"p": "LogitNormal(m, censored=running)"}),
]


@pytest.mark.parametrize(("parameters", "observed"), MODELS, ids=[str(o) for _, o in MODELS])
def test_the_three_densities_are_one(parameters, observed):
    model, data = spec(parameters, observed), DATA | {"p": np.divide(DATA["y"], 7)}
    plan = model.fit(data).solution.plan
    packed, plain = pack(plan), model.to_pymc(data)
    z = np.random.default_rng(0).uniform(-0.5, 0.5, (1, packed.size))
    values = packed.values(z, {})
    [expected] = LogDensity(plan).at_values(values)
    assert packed.log_density(z, {}, True)[0] == pytest.approx(expected, rel=1e-9)
    start = plain.initial_point()
    [[logp]] = interpret(
        [plain.logp()], plain.value_vars, [[start[v.name] for v in plain.value_vars]]
    )
    assert np.isfinite(logp)
    plain.rvs_to_initial_values.update(dict.fromkeys(plain.free_RVs))
    assert expected == density(plain, {name: value[0] for name, value in values.items()})
