"""The posteriors of posteriordb that need a PyMC model, each written anew from its mathematics.

posteriordb is by Magnusson, Torgander, Bürkner, Zhang, Carpenter and Vehtari (BSD-3-Clause).
Each function adds its variables, under posteriordb's names, to the model in context.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms

type Data = Mapping[str, Any]

_POSITIVE_ORDERED = transforms.Ordered(positive=True)


def _scan(step: Callable[..., Any], sequences: list[Any], starts: list[Any], *fixed: Any) -> Any:
    return pytensor.scan(step, sequences, starts, list(fixed), return_updates=False)


def arma(data: Data) -> None:
    y = data["y"]
    mu, phi, theta = pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    sigma = pm.HalfCauchy("sigma", 2.5)
    surprises = y - mu - phi * pt.concatenate([mu[None], y[:-1]])
    errors = _scan(lambda s, last, theta: s - theta * last, [surprises], [pt.zeros(())], theta)
    pm.Potential("y", pm.logp(pm.Normal.dist(0, sigma), errors))


def garch(data: Data) -> None:
    y, first = data["y"], pt.as_tensor(data["sigma1"] ** 2)
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat_on_the_triangle", pt.log1p(-alpha1))
    shocks = alpha0 + alpha1 * (y[:-1] - mu) ** 2
    later = _scan(lambda shock, last, beta: shock + beta * last, [shocks], [first], beta1)
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)


def _two_state_chain(log_emissions: Any, concentrations: Any) -> None:
    """Add the transition rows, and the likelihood by the forward algorithm."""
    rows = [pm.Dirichlet(f"theta{k + 1}", concentrations[k]) for k in range(2)]

    def step(first: Any, second: Any, a: Any, b: Any, *moves: Any) -> tuple[Any, Any]:
        aa, ab, ba, bb = moves
        return first + pt.logaddexp(a + aa, b + ba), second + pt.logaddexp(a + ab, b + bb)

    moves = [pt.log(row[k]) for row in rows for k in range(2)]
    later, start = log_emissions[1:], log_emissions[0]
    a, b = _scan(step, [later[:, 0], later[:, 1]], [start[0], start[1]], *moves)
    pm.Potential("forward", pt.logaddexp(a[-1], b[-1]))


def _ordered_pair(name: str, means: list[float], transform: Any) -> Any:
    return pm.Normal(name, means, 1, transform=transform, initval=np.add(means, 0.5))


def hmm_example(data: Data) -> None:
    mu = _ordered_pair("mu", [3, 10], _POSITIVE_ORDERED)
    _two_state_chain(pm.logp(pm.Normal.dist(mu, 1), data["y"][:, None]), np.ones((2, 2)))


def drive_exponential(data: Data) -> None:
    rates = [_ordered_pair(name, [0, 3], _POSITIVE_ORDERED) for name in ("phi", "lambda")]
    terms = (pt.log(r) - r * data[key][:, None] for r, key in zip(rates, "uv", strict=True))
    _two_state_chain(sum(terms), data["alpha"])


def drive_normal(data: Data) -> None:
    phi, lam = (_ordered_pair(name, [0, 3], transforms.ordered) for name in ("phi", "lambda"))
    speed = pm.logp(pm.Normal.dist(phi, data["tau"]), data["u"][:, None])
    distance = pm.logp(pm.Normal.dist(lam, data["rho"]), data["v"][:, None])
    _two_state_chain(speed + distance, data["alpha"])


def _kernel() -> Any:
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    return alpha**2 * pm.gp.cov.ExpQuad(1, ls=rho)


def gp_regression(data: Data) -> None:
    process, sigma = pm.gp.Marginal(cov_func=_kernel()), pm.HalfNormal("sigma", 1)
    # posteriordb's sigma is the variance of the noise.
    process.marginal_likelihood("y", data["x"][:, None], data["y"], pt.sqrt(sigma), jitter=0)


def gp_poisson(data: Data) -> None:
    process = pm.gp.Latent(cov_func=_kernel())
    f = process.prior("f", data["x"][:, None], reparameterize=False, jitter=1e-10)
    pm.Poisson("k", pt.exp(f), observed=data["k"])


def _runge_kutta(slope: Callable[..., Any], start: list[Any], times: Any, *fixed: Any) -> Any:
    """Return each state at `times[1:]`, by classical fourth-order steps between them."""

    def step(t: Any, h: Any, *rest: Any) -> list[Any]:
        state, arguments = rest[: len(start)], rest[len(start) :]
        slopes = [slope(t, *state, *arguments)]
        for share in (0.5, 0.5, 1):
            ahead = (x + share * h * k for x, k in zip(state, slopes[-1], strict=True))
            slopes.append(slope(t + share * h, *ahead, *arguments))
        pairs = zip(state, *slopes, strict=True)
        return [x + h * (a + 2 * b + 2 * c + d) / 6 for x, a, b, c, d in pairs]

    return _scan(step, [pt.as_tensor(times[:-1]), pt.as_tensor(np.diff(times))], start, *fixed)


def lotka_volterra(data: Data) -> None:
    theta = pm.TruncatedNormal("theta", [1, 0.05] * 2, [0.5, 0.05] * 2, lower=0)
    start = pm.LogNormal("z_init", math.log(10), 1, shape=2)
    sigma, steps = pm.LogNormal("sigma", -1, 1, shape=2), 8

    def slope(_: Any, prey: Any, predators: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
        return [(a - b * predators) * prey, (d * prey - c) * predators]

    times = np.linspace(0, data["ts"][-1], steps * len(data["ts"]) + 1)
    paths = _runge_kutta(slope, [start[0], start[1]], times, *(theta[k] for k in range(4)))
    yearly = pt.concatenate([start[None], pt.stack(paths, axis=1)[steps - 1 :: steps]])
    pm.LogNormal("y", pt.log(yearly), sigma, observed=np.vstack([data["y_init"], data["y"]]))


def one_compartment(data: Data) -> None:
    k_a, k_m, v_m, sigma = (pm.HalfCauchy(name, 1) for name in ("k_a", "K_m", "V_m", "sigma"))
    dose, volume, steps = data["D"], data["V"], 16

    def slope(t: Any, c: Any, k_a: Any, k_m: Any, v_m: Any) -> list[Any]:
        return [(dose * k_a * pt.exp(-k_a * t) - v_m * c / (k_m + c)) / volume]

    times = np.linspace(0, data["times"][-1], steps * len(data["times"]) + 1)
    path = _runge_kutta(slope, [pt.zeros(())], times, k_a, k_m, v_m)
    pm.LogNormal("C_hat", pt.log(path[steps - 1 :: steps]), sigma, observed=data["C_hat"])


def mixture(data: Data) -> None:
    mu = pm.Normal("mu", 0, 2, shape=2, transform=transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=data["y"])


def motorcycle(data: Data) -> None:
    def smooth(suffix: str, centre: float, scale: float) -> Any:
        basis, frequencies = data[f"Xgp{suffix}_1"], data[f"slambda{suffix}_1"][:, 0]
        intercept = pm.StudentT(f"Intercept{suffix}", nu=3, mu=centre, sigma=scale)
        sd = pm.HalfStudentT(f"sdgp{suffix}_1", nu=3, sigma=36)
        length = pm.InverseGamma(f"lscale{suffix}_1", 1.124909, 0.0177)
        z = pm.Normal(f"zgp{suffix}_1", shape=len(frequencies))
        spread = sd * pt.sqrt(math.sqrt(2 * math.pi) * length)
        return intercept + basis @ (z * spread * pt.exp(-((length * frequencies) ** 2) / 4))

    pm.Normal("Y", smooth("", -13, 36), pt.exp(smooth("_sigma", 0, 10)), observed=data["Y"])


MODELS = {
    "arma-arma11": arma,
    "garch-garch11": garch,
    "hmm_example-hmm_example": hmm_example,
    "bball_drive_event_0-hmm_drive_0": drive_exponential,
    "bball_drive_event_1-hmm_drive_1": drive_normal,
    "gp_pois_regr-gp_regr": gp_regression,
    "gp_pois_regr-gp_pois_regr": gp_poisson,
    "hudson_lynx_hare-lotka_volterra": lotka_volterra,
    "low_dim_gauss_mix-low_dim_gauss_mix": mixture,
    "one_comp_mm_elim_abs-one_comp_mm_elim_abs": one_compartment,
    "mcycle_gp-accel_gp": motorcycle,
}
