"""A regression with too many coefficients is refused before it is solved."""

import pytest

import bayeslab as bl


@pytest.mark.parametrize(("term", "count"), [("g", "6,000"), ("a * b", "5,842")])
def test_many_levels_are_refused(term, count):
    model = bl.load(
        {
            "parameters": {"c, v": "NormalInverseGamma(0, 1, 2, 2)"},
            "observed": {"y": f"Normal(linear(c, 1, {term}), variance=v)"},
        }
    )
    levels = {"g": 6000, "a": 100, "b": 60}
    rows = {name: [f"s{row % size}" for row in range(6000)] for name, size in levels.items()}
    with pytest.raises(bl.LimitError, match=f"{count} coefficients or more; the limit is 2,000"):
        model.fit(rows | {"y": range(6000)})
