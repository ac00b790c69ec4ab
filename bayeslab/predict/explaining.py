"""For Naive Bayes: an interval on each class probability, and each feature's weight of evidence."""

from dataclasses import dataclass

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.data import Chunk
from bayeslab.model.plan import Plan
from bayeslab.predict.inference.elimination import normalised
from bayeslab.predict.inference.engine import Inference
from bayeslab.predict.inference.naive_bayes import NaiveModel, feature_columns
from bayeslab.predict.predictions import Explanation
from bayeslab.reference.summary import interval_levels

_MOST_DRAWS = 4000
_FEWEST_DRAWS = 200
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class Explainer:
    plan: Plan
    classes: tuple[str, ...]
    predictive: NaiveModel
    drawn: NaiveModel
    draws: int

    @classmethod
    def of(cls, inference: Inference) -> "Explainer":
        solution, plan = inference.solution, inference.solution.plan
        if not (inference.naive and inference.states):
            raise BayeslabError(
                f"only the class of Naive Bayes can be explained, and '{inference.target}' is not "
                "one: a categorical column on which alone every other column depends."
            )
        cells = sum(plan.quantities[name].entries for name in plan.spec.variables)
        limits.require_at_most(
            limits.EXPLAINED_CELLS,
            cells,
            "explaining needs draws of all the model's {} cells",
            "Use fewer words or classes, or predict without explaining.",
        )
        draws = min(_MOST_DRAWS, _FEWEST_DRAWS * limits.EXPLAINED_CELLS // cells)
        rng = np.random.default_rng(DEFAULT_SEED)
        drawn = NaiveModel.drawn(solution, inference.observation, draws, rng)
        return cls(plan, inference.states, inference.naive, drawn, draws)

    def explain(self, chunk: Chunk, log_probabilities: Floats, interval: float) -> Explanation:
        """Return the explanation of a chunk's `log_probabilities`, of shape (classes, rows)."""
        ranks = np.argsort(-log_probabilities, axis=0, kind="stable")
        first, second, rows = ranks[0], ranks[:2][-1], np.arange(chunk.size)

        def contrast(logs: Floats) -> Floats:
            each = np.broadcast_to(logs[0], log_probabilities.shape)
            return np.asarray(each[first, rows] - each[second, rows])

        cells, features = feature_columns(self.plan, chunk), self.predictive.features
        with np.errstate(all="ignore"):
            weights = {
                name: contrast(f.log_likelihood(cells[name])) for name, f in features.items()
            }
        step = max(1, _BLOCK_CELLS // (self.draws * len(self.classes)))
        blocks = (chunk.take(rows[start : start + step]) for start in rows[::step])
        lower, upper = np.concatenate([self._ends(block, interval) for block in blocks], axis=-1)
        return Explanation(
            dict(zip(self.classes, lower, strict=True)),
            dict(zip(self.classes, upper, strict=True)),
            np.array(self.classes, dtype=object)[second],
            contrast(self.predictive.log_prior),
            weights,
        )

    def _ends(self, chunk: Chunk, interval: float) -> Floats:
        """Quantiles over the draws of each class's probability: shape (2, classes, rows)."""
        cells = feature_columns(self.plan, chunk)
        # Draws lie side by side in memory, as they do in each feature's table.
        joint = np.zeros((self.draws, len(self.classes), chunk.size), order="F")
        joint += self.drawn.log_prior
        with np.errstate(all="ignore"):
            for name, feature in self.drawn.features.items():
                joint += feature.log_likelihood(cells[name])
        logs = np.sort(normalised(np.moveaxis(joint, 0, -1)))
        # A draw under which the row is impossible, by underflow or by hypothesis, has no say.
        possible = np.count_nonzero(~np.isnan(logs), axis=-1, keepdims=True)
        ranks = (interval_levels(interval)[1:] * possible).astype(np.intp)
        return np.exp(np.moveaxis(np.take_along_axis(logs, ranks, -1), -1, 0))
