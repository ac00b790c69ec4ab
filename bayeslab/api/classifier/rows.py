"""X, y and the weights as one source of rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bayeslab.api.classifier.layout import Layout, Table
from bayeslab.common.arrays import Floats
from bayeslab.data import Request, Source, Words
from bayeslab.data.cells import Batch, Coded
from bayeslab.data.memory import slice_column

type Extras = Mapping[str, Coded | Floats | Words]


class Rows(Source):
    """The features in X, with more columns beside them. No dense copy of X is made."""

    def __init__(self, layout: Layout, table: Table, extras: Extras) -> None:
        self.name = "X"
        self._features = layout.source(table)
        self._kinds = layout.kinds
        self._extras = {**extras, **({layout.bag: layout.words(table)} if layout.bag else {})}

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return (*self._kinds, *self._extras)

    def batches(self, request: Request) -> Iterator[Batch]:
        def own(columns: Sequence[str]) -> tuple[str, ...]:
            return tuple(column for column in columns if column in self._kinds)

        labels = {column: request.labels[column] for column in own(list(request.labels))}
        narrow = replace(
            request, labels=labels, numbers=own(request.numbers), texts=own(request.texts)
        )
        start = 0
        for batch in self._features.batches(narrow):
            rows, start = slice(start, start + batch.size), start + batch.size
            more = {
                name: column[rows] if isinstance(column, Coded) else slice_column(column, rows)
                for name, column in self._extras.items()
            }
            yield replace(batch, columns={**batch.columns, **more})
