"""Flat priors and potentials in each job: no evidence, no prior, and both PyMC models."""

import numpy as np
import pytest
from scipy import stats

import bayeslab as bl
from bayeslab.common.errors import SpecError

X, Y = [1, 2, 3, 4, 5, 6, 7, 8], [2.3, 2.9, 4.4, 4.1, 6.2, 6.0, 8.1, 7.7]
SPEC = {
    "data": {"x": X, "y": Y},
    "parameters": {"a": "Flat()", "b": "Flat()", "sigma": "HalfFlat()"},
    "potentials": {"scale_free": "-log(sigma)"},
    "observed": {"y": "Normal(a + b * x, sigma)"},
}


@pytest.fixture(scope="module")
def posterior():
    return bl.load(SPEC).fit()


def test_there_is_no_evidence_to_compare_and_no_prior_to_draw_from(posterior):
    assert "log evidence undefined" in repr(posterior)
    with pytest.raises(SpecError, match="a has a flat prior, so the model has no evidence"):
        bl.compare({"one": posterior, "other": posterior})
    with pytest.raises(SpecError, match="no prior to draw from"):
        posterior.simulate(5, prior=True)


def test_a_sequence_starts_at_the_first_proper_posterior(posterior):
    assert next(posterior.steps()).row == 3


def test_a_saved_posterior_keeps_its_potential(posterior, tmp_path):
    first = bl.load(SPEC).fit({"x": X[:5], "y": Y[:5]})
    first.save(tmp_path / "first.json")
    resumed = bl.load_posterior(tmp_path / "first.json").update({"x": X[5:], "y": Y[5:]})
    assert resumed["b"].std() == pytest.approx(stats.linregress(X, Y).stderr * 1.5**0.5, rel=1e-4)


def test_the_plain_model_holds_the_potential():
    model = bl.load(SPEC).to_pymc()
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    expected = stats.norm.logpdf(Y, 1 + np.array(X), 2).sum() - np.log(2)
    assert logp({"a": 1, "b": 1, "sigma_log__": np.log(2)}) == pytest.approx(expected)


def test_the_expanded_spec_holds_the_potential():
    assert "potentials:\n  scale_free: -log(sigma)" in bl.load(SPEC).show()
