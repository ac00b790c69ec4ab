"""A Dirichlet block, broken into sticks: each state's share of what the earlier ones left.

The sticks are independent Betas, so all tables of all shapes pack into one vector with the Betas.
"""

import numpy as np
from scipy import special

from bayeslab.backend.families.base import Fields, Reparameterisation, Setup, namespace
from bayeslab.backend.families.beta import Beta
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.spec.evaluation import Tensor


class Dirichlet(Reparameterisation):
    prior, role = "Dirichlet", "tally"
    counts = ("a",)
    density = staticmethod(Beta.density)

    @classmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        cells, states = data["counts"].shape
        sticks = dict(zip(("successes", "failures"), _sticks(data["counts"]), strict=True))
        return Beta.setup(
            _as_betas(prior), sticks | {"later": np.tile(np.arange(states - 1.0, 0, -1), cells)}
        )

    @classmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        return Beta.fields(_as_betas(prior), constants)

    @classmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        cells, states = prior["a"].shape[1:]
        z = z.reshape(len(z), cells, states - 1)
        shares = np.ones((len(z), cells, states))
        np.cumprod(special.expit(-z), axis=-1, out=shares[..., 1:])
        shares[..., :-1] *= special.expit(z)
        return (shares,)

    @classmethod
    def narrowed(
        cls, prior: Values, data: Values, most: int, wanted: Bools, rng: np.random.Generator
    ) -> tuple[Values, Values, Ints, Ints | None]:
        """Of many states, keep the wanted, the commonest and some at random, and pool the rest."""
        count = data["counts"].shape[1]
        kept = max(2, most // min(len(data["counts"]), 8))
        named = np.flatnonzero(wanted.any(0))
        if count <= kept + len(named) + 2:
            return super().narrowed(prior, data, most, wanted, rng)
        order = np.argsort(-data["counts"].sum(0), kind="stable")
        drawn = rng.choice(order[kept // 2 :], kept // 2, replace=False)
        states = np.unique(np.r_[named, order[: kept // 2], drawn])
        rest = np.setdiff1d(order, states)

        def pooled(table: Floats) -> Floats:
            return np.column_stack([table[:, states], table[:, rest].sum(1)])

        return *super().narrowed(
            {"a": pooled(prior["a"])}, {"counts": pooled(data["counts"])}, most, wanted, rng
        )[:3], states


def _sticks(table: Tensor) -> tuple[Tensor, Tensor]:
    """Return the amount of each state but the last, and that of all later states, flat."""
    later = namespace(table).cumsum(table[:, :0:-1], axis=1)[:, ::-1]
    return table[:, :-1].ravel(), later.ravel()


def _as_betas(prior: Fields) -> Values:
    return dict(zip(("alpha", "beta"), _sticks(prior["a"]), strict=True))
