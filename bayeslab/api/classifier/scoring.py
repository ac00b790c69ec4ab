"""Hands X straight to the sums of Naive Bayes, where reading it column by column costs most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bayeslab.api.classifier.layout import FeatureMatrix, Layout, as_numbers
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.data import MISSING, recoding
from bayeslab.data.cells import CHUNK_ROWS, CellError, spans, text_of
from bayeslab.predict.inference.features import WordFeature
from bayeslab.predict.inference.naive_bayes import NaiveModel, Stack
from bayeslab.predict.inference.stacks import LabelFeatures
from bayeslab.spec.evaluation import States

_FEW_ROWS = 16


@dataclass(frozen=True)
class MatrixScorer:
    layout: Layout
    naive: NaiveModel
    """With its words in the order of the columns of X."""
    positions: Sequence[Ints]
    """Where each stack's columns stand in X."""
    codes: Sequence[Mapping[str, int]]
    """For each categorical feature, the code of each label."""

    @classmethod
    def of(cls, layout: Layout, naive: NaiveModel, states: States) -> "MatrixScorer":
        def places(column: str) -> dict[str, int]:
            return {state: place for place, state in enumerate(states[column])}

        positions = [np.array([layout.positions[c] for c in s.columns]) for s in naive.stacks]
        labelled = [
            c for s in naive.stacks if isinstance(s.summed, LabelFeatures) for c in s.columns
        ]
        codes = [{"": MISSING} | places(column) for column in labelled]
        if layout.bag and isinstance(words := naive.features[layout.bag], WordFeature):
            order = recoding(layout.vocabulary, states[layout.bag])[:-1]
            words = replace(words, table=words.table[..., order])
            naive = replace(naive, features={**naive.features, layout.bag: words})
        return cls(layout, naive, positions, codes)

    def log_joint(self, table: FeatureMatrix) -> Floats | None:
        """Return the log joint (classes, rows); None if a cell is not plain or a row has none."""
        if (table := self._as_matrix(table)) is None:
            return None
        size = table.shape[0]
        blocks = [table] if size <= CHUNK_ROWS else (table[rows] for rows in spans(size))
        try:
            logs = np.hstack([self._logs(block) for block in blocks])
        except (CellError, KeyError, TypeError, ValueError):
            return None
        return logs if np.isfinite(logs.max(0)).all() else None

    def _as_matrix(self, table: FeatureMatrix) -> FeatureMatrix | None:
        if sparse.issparse(table):
            return None if self.layout.kinds else table
        if "words" in self.layout.kinds.values():
            return None
        if len(table) <= _FEW_ROWS:
            return np.asarray(table)
        return None if self.codes else as_numbers(table)

    def _logs(self, table: FeatureMatrix) -> Floats:
        layout, stacks = self.layout, zip(self.naive.stacks, self.positions, strict=True)
        stacked = [self._cells(stack, table, positions) for stack, positions in stacks]
        others: dict[str, object] = {}
        for column in self.naive.unstacked:
            if column == layout.bag:
                others[column] = layout.words(table)
            else:
                others[column] = table[:, layout.positions[column]].astype(float)
        return self.naive.log_joint(table.shape[0], stacked, others)

    def _cells(self, stack: Stack, table: Array, positions: Ints) -> Array:
        cells = table.T if len(positions) == table.shape[1] else table.take(positions, axis=1).T
        if not isinstance(stack.summed, LabelFeatures):
            return cells.astype(float, copy=False)
        columns = zip(self.codes, cells.tolist(), strict=True)
        return np.array([[codes[text_of(cell)] for cell in column] for codes, column in columns])
