import itertools

import pytest

import bayeslab as bl

VALUES = {"alpha": 3, "beta": 2, "mu": 0.4, "sigma": 0.1, "nu": 5, "p": 0.3, "n": 4}
# The sets of arguments that PyMC documents for each.
FORMS = {
    "Beta": ["alpha beta", "mu sigma", "mu nu"],
    "Gamma": ["alpha beta", "mu sigma"],
    "InverseGamma": ["alpha", "alpha beta", "mu sigma"],
    "NegativeBinomial": ["mu alpha", "p n", "mu n", "p alpha"],
}


def is_accepted(name, arguments):
    written = ", ".join(f"{argument}={VALUES[argument]}" for argument in arguments)
    try:
        bl.load({"observed": {"y": f"{name}({written})"}})
    except bl.SpecError:
        return False
    return True


@pytest.mark.parametrize("name", FORMS)
def test_only_whole_parametrisations_are_accepted(name):
    forms = {frozenset(form.split()) for form in FORMS[name]}
    names = sorted(frozenset.union(*forms))
    sets = (each for n in range(len(names)) for each in itertools.combinations(names, n + 1))
    assert {frozenset(each) for each in sets if is_accepted(name, each)} == forms


def test_the_refusal_names_both_forms():
    with pytest.raises(bl.SpecError, match="Gamma cannot take 'alpha' beside mu, sigma"):
        bl.load({"parameters": {"x": "Gamma(alpha=2, mu=2, sigma=3)"}})
