"""The exact posteriors that the calibration uses."""

from pathlib import Path

import numpy as np

import bayeslab as bl
from bayeslab.agreement import Reference

EFFECTS = [28, 8, -3, 7, -1, 1, 18, 12]
ERRORS = [15, 10, 16, 11, 9, 11, 10, 18]
LENGTHS = [1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08]
TRIALS = 60
AGES = [22, 28, 35, 41, 47, 55, 61, 68]
ILL = [0, 0, 1, 0, 1, 0, 1, 1]
CLAIMS = [0, 1, 1, 2, 1, 4, 3, 6]


def solve(**spec) -> Reference:
    return bl.load(spec).fit().solution


def successes(count: int) -> list[int]:
    return [20 + 7 * arm % 37 for arm in range(count)]


def table_counts(rows: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 40, (rows, 5)) ** 2 // 10


def arms(count: int, bimodal: bool = False, **more) -> Reference:
    """Independent rates, and beside them, if asked, one whose upper mode holds 10%."""
    data = {"arm": [f"a{arm:03}" for arm in range(count)], "k": successes(count)}
    parameters = {"theta[arm]": "Beta(1, 1)"}
    if bimodal:
        parameters |= {"mode": "Categorical(p=weights)", "rate": "Beta(a[mode], b[mode])"}
        more["constants"] = {
            "weights": {"low": 0.9, "high": 0.1},
            "a": {"low": 20, "high": 80},
            "b": {"low": 80, "high": 20},
        }
    observed = {"k": f"Binomial(n={TRIALS}, p=theta[arm])"}
    return solve(data=data, parameters=parameters, observed=observed, **more)


def ab_test() -> Reference:
    derived = {
        "lift": 'theta["a001"] - theta["a000"]',
        "wins": "lift > 0",
        "loss": "max(-lift, 0)",
        "rout": "lift > 0.38",
    }
    return arms(2, derived=derived)


def table(rows: int, prior: float = 1) -> Reference:
    counts = table_counts(rows)
    row, state = np.indices(counts.shape).reshape(2, -1)
    return solve(
        data={
            "row": [f"r{i:03}" for i in row],
            "state": [f"s{i}" for i in state],
            "n": counts.ravel().tolist(),
        },
        count="n",
        parameters={"p[row]": f"Dirichlet({prior})"},
        observed={"state": "Categorical(p=p[row])"},
    )


def mean_and_variance() -> Reference:
    return solve(
        data={"length": LENGTHS},
        parameters={"mean, var": "NormalInverseGamma(mu=1.9, kappa=1, alpha=0.5, beta=0.005)"},
        observed={"length": "Normal(mu=mean, variance=var)"},
    )


def regression() -> Reference:
    """Its intercept and slope have a correlation beyond -0.999."""
    return solve(
        data={"year": list(range(100, 109)), "length": LENGTHS},
        parameters={"coef, noise": "NormalInverseGamma(mu=0, kappa=1e-6, alpha=2, beta=0.01)"},
        observed={"length": "Normal(mu=linear(coef, 1, year), variance=noise)"},
    )


def uncentred_logistic() -> bl.Posterior:
    return _on_ages(ILL, "Bernoulli(logit_p=a + b * age)")


def uncentred_poisson() -> bl.Posterior:
    return _on_ages(CLAIMS, "Poisson(exp(a + b * age))")


def _on_ages(outcome: list[int], likelihood: str) -> bl.Posterior:
    spec = {
        "data": {"age": AGES, "y": outcome},
        "parameters": {"a": "Normal(0, 10)", "b": "Normal(0, 1)"},
        "observed": {"y": likelihood},
    }
    return bl.load(spec).fit()


def candy_box() -> Reference:
    limes = {f"h{box + 1}": box / 4 for box in range(5)}
    return solve(
        data={"candy": ["lime"] * 10},
        constants={
            "shares": dict(zip(limes, [0.1, 0.2, 0.4, 0.2, 0.1], strict=True)),
            "recipe": {box: {"cherry": 1 - lime, "lime": lime} for box, lime in limes.items()},
        },
        parameters={"box": "Categorical(p=shares)"},
        observed={"candy": "Categorical(p=recipe[box])"},
    )


def eight_schools_posterior() -> bl.Posterior:
    return bl.load(Path(__file__).parents[2] / "models" / "eight_schools.yaml").fit()


def eight_schools() -> Reference:
    return eight_schools_posterior().solution
