"""Ties both PyMC models to the exact answer, at a few points.

At any point, a model's log density equals the log evidence plus the exact log posterior. This
catches what no number of draws can: a wrong statistic that both sides share, or a prior count
that is off by one under a thousand rows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayeslab.backend.packed import Packed
from bayeslab.backend.plain import plain_log_density
from bayeslab.common.arrays import Floats, Values
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import without_unused_labels
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.reference.solution import Solution, log_joint

_POINTS = 3
_CHUNKS = 3
_TOLERANCE = 1e-8


def density_fault(solution: Solution, packed: Packed, seed: int) -> str | None:
    """Return a sentence on how the densities differ, if they do."""
    plan, rng = solution.plan, np.random.default_rng(seed)
    z = packed.coordinates.interior_points(_POINTS, rng)
    # The states come from the exact side so that they are possible. No sampler ever sees them.
    states = solution.sample(_POINTS, rng, list(packed.discrete))
    points = packed.values(z, states)
    points = {name: points[name] for name in plan.spec.variables}
    slack = _rounding_in_priors(packed)
    if gap := _gap(plan, points, partial(packed.log_density, z, states), slack):
        return _sentence("the packed PyMC model, which is written on the statistics", gap)
    rows, chunks = None, []
    if plan.statistics.sample:
        rows = without_unused_labels(plan.spec, plan.statistics.sample.rows)
        parts = np.array_split(np.arange(rows.size), _CHUNKS)
        chunks = [rows.take(part) for part in parts if len(part)]
    on_sample = plan.on(Reducer(plan.spec).reduce_all(chunks))
    if gap := _gap(on_sample, points, partial(plain_log_density, plan, rows, points), slack):
        extent = f"on {rows.size:,} of the rows" if rows else "with no rows"
        return _sentence(f"the plain PyMC model, {extent}", gap)
    return None


def _rounding_in_priors(packed: Packed) -> float:
    """Return the rounding error of the priors. One worth n rows has terms of size n log n."""
    counts = (block.prior[name] for block in packed.blocks for name in block.family.counts)
    return 1e-14 * sum(float((count * np.log1p(count)).sum()) for count in counts)


def _gap(
    plan: Plan, points: Values, log_density: Callable[[bool], tuple[Floats, Floats]], slack: float
) -> float:
    """Return the largest difference that neither rounding nor overflow can explain, or 0."""
    gaps = _gaps(plan, points, *log_density(False), slack)
    if gaps.any():
        # Far out, a formula may overflow on one side only, as written or once it is stabilised.
        gaps = np.minimum(gaps, _gaps(plan, points, *log_density(True), slack))
    return float(gaps.max())


def _gaps(plan: Plan, points: Values, sampled: Floats, magnitude: Floats, slack: float) -> Floats:
    """Return the difference at each point, or 0 where rounding can explain it."""
    rng = np.random.default_rng(0)
    nudged = {
        name: value + 4 * np.spacing(value) * rng.choice([-1, 1], value.shape)
        if value.dtype.kind == "f"
        else value
        for name, value in points.items()
    }
    both = {name: np.concatenate([value, nudged[name]]) for name, value in points.items()}
    exact, moved = np.broadcast_to(log_joint(plan, both), 2 * len(sampled)).reshape(2, -1)
    with np.errstate(invalid="ignore"):
        rounding = 30 * np.nanmax(np.abs(moved - exact), initial=0) + 1e-13 * magnitude
        allowed = _TOLERANCE * np.clip(magnitude, 1, 1e3) + rounding + slack
        gaps = np.abs(sampled - exact)
    impossible = ~np.isfinite(sampled) & ~np.isfinite(exact)
    faulty = ~impossible & ~(np.isfinite(gaps) & (gaps <= allowed))
    return np.where(faulty, np.nan_to_num(gaps, nan=np.inf, posinf=np.inf), 0)


def _sentence(model: str, gap: float) -> str:
    return (
        f"The density check failed: the exact posterior times the evidence differs by {gap:.3g} in "
        f"log density from {model}. One of the two is computed wrongly, whatever the draws show. "
        "Trust neither, and report the spec as a bug in bayeslab."
    )
