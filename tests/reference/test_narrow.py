"""Several narrow modes, and predictions whose bounds move with a parameter."""

import numpy as np
import pytest
from scipy import integrate, stats

import bayeslab as bl


@pytest.mark.parametrize("y", [3.985, 2.3, 7.01])
def test_four_narrow_modes_within_a_flat_prior(y):
    spec = {
        "parameters": {"a": "Uniform(-30, 30)"},
        "observed": {"y": "Normal(abs(abs(a) - 20), 0.035)"},
    }
    posterior = bl.load(spec).fit({"y": [y]})
    assert posterior.log_evidence == pytest.approx(np.log(4 / 60), abs=1e-5)
    assert posterior["a"].std() == pytest.approx(np.sqrt(400 + y**2 + 0.035**2), rel=1e-5)


@pytest.mark.parametrize("level", [22, 40])
def test_the_tail_of_a_new_row_under_an_unknown_bound(level):
    spec = {"parameters": {"a": "LogNormal(0, 2)"}, "observed": {"y": "Uniform(0, a)"}}
    predicted = bl.load(spec).fit({"y": [3, 9, 14, 7]}).predict(at_least=level).iloc[0, -1]

    def density(a):
        return stats.lognorm.pdf(a, 2) * (14 / a) ** 4

    above = integrate.quad(lambda a: density(a) * (1 - level / a), level, np.inf, epsabs=0)[0]
    assert predicted == pytest.approx(above / integrate.quad(density, 14, np.inf)[0], abs=2e-6)
