"""Effects that a likelihood scales are known for a hierarchy."""

import pytest

import bayeslab as bl
from bayeslab.model.structure import split


@pytest.mark.parametrize(
    ("predictor", "expected"), [("s * z[g]", ["z"]), ("s + z[g]", []), ("s + x * z[g]", [])]
)
def test_only_a_parameter_scales_non_centred_effects(predictor, expected):
    spec = {
        "parameters": {"s": "HalfNormal(1)", "z[g]": "Normal(0, 1)"},
        "observed": {"y": f"Bernoulli(logit_p={predictor})"},
    }
    plan = bl.load(spec).plan({"g": ["a", "b"], "x": [0.5, 2], "y": [0, 1]})
    [component] = split(plan, (), coupled=True)
    found = filter(component.is_non_centred, component.outer)
    assert [cells.parameter.first.name for cells in found] == expected
