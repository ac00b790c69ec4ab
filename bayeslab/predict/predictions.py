"""The predictions for some rows, and their table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslab.common.arrays import Array, Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Explanation:
    """How sure each row's class probabilities are, and what led to its prediction.

    The log odds of the prediction against the runner-up are `prior_log_odds` plus the weights.
    """

    lower: Mapping[str, Floats]
    """By class, the lower end of the credible interval on its probability."""
    upper: Mapping[str, Floats]
    runner_up: Array
    prior_log_odds: Floats
    weights: Mapping[str, Floats]
    """By feature, its weight of evidence for the prediction against the runner-up, in nats."""

    def table(self) -> dict[str, Array]:
        ends = {
            f"{name}({state})": end[state]
            for state in self.lower
            for name, end in (("lower", self.lower), ("upper", self.upper))
        }
        weights = {f"weight({feature})": values for feature, values in self.weights.items()}
        return ends | {"runner_up": self.runner_up, "prior_log_odds": self.prior_log_odds} | weights


@dataclass(frozen=True)
class Predictions:
    """For some rows: the probability of each state, or figures such as the mean."""

    states: tuple[str, ...] | None
    columns: Mapping[str, Floats]
    """By state for a categorical target."""
    extras: Mapping[str, Floats]
    """More figures for a categorical target."""
    explanation: Explanation | None = None

    @property
    def winners(self) -> Array:
        """The most probable state in each row; empty where there is no prediction."""
        shares = np.array(list(self.columns.values()))
        labels = np.array([*self.columns, ""], dtype=object)
        return labels[np.where(np.isnan(shares[0]), -1, shares.argmax(0))]

    def table(self) -> dict[str, Array]:
        """The columns of a frame or a CSV file."""
        if not self.states:
            return dict(self.columns)
        more = {**self.extras, **(self.explanation.table() if self.explanation else {})}
        is_clash = not {"prediction", *more}.isdisjoint(self.states)
        states = {f"P({state})" if is_clash else state: p for state, p in self.columns.items()}
        return {"prediction": self.winners, **states, **more}


def prediction_frame(blocks: Iterable[Predictions], rows: Any) -> "pd.DataFrame":
    """Return the blocks' tables as one frame, with the index of `rows` if they have one."""
    import pandas as pd

    frames = [pd.DataFrame(block.table()) for block in blocks] or [pd.DataFrame()]
    frame = pd.concat(frames, ignore_index=True) if frames[1:] else frames[0]
    if isinstance(rows, pd.DataFrame) and len(rows) == len(frame):
        frame.index = rows.index
    return frame
