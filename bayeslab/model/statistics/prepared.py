"""The one stage that all rows pass through: it applies `where`, and adds the spec's columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError, SpecError, listing
from bayeslab.data import Chunk, Request, Source, open_source
from bayeslab.data.cells import Batch, Coded, RawColumn, missing_spellings
from bayeslab.data.columns import fold
from bayeslab.data.conversion import Converter
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.formulas import (
    Evaluator,
    Operand,
    as_test,
    coded,
    inputs_of,
    may_be_label,
)
from bayeslab.spec.document import located
from bayeslab.spec.preparation import ROW, Formula, Preparation, calls, summaries_in
from bayeslab.spec.records import Observation, Spec
from bayeslab.spec.syntax import Name, names_in, unparse


def rows_to_learn(spec: Spec, source: Source) -> Source:
    """Return the rows that `where` keeps, with the spec's columns."""
    return PreparedSource(spec, source, spec.preparation) if spec.preparation.formulas else source


def new_rows(spec: Spec, data: Any) -> Source:
    """Return every row, with the spec's columns. One that the rows cannot make, they may give."""
    source = open_source(data, encoding=spec.document.fields.encoding)
    if not (columns := spec.preparation.columns):
        return source
    inputs = {name: [c for c, _ in inputs_of(each.node)] for name, each in columns.items()}
    expected = [*columns, *(c for each in inputs.values() for c in each)]
    expected += (column for each in spec.observations for column in each.needs)
    present = set(map(fold, source.names(expected)))

    def is_given(name: str) -> bool:
        needed, node = set(map(fold, inputs[name])), columns[name].node
        is_own = fold(name) in present - needed
        return is_own and (not needed <= present or calls(node, "lag", "row"))

    made = {name: formula for name, formula in columns.items() if not is_given(name)}
    return PreparedSource(spec, source, Preparation(columns=made), are_new=True)


def rows_with_lags(spec: Spec, observation: Observation, chunk: Chunk) -> Ints:
    """Return the rows that have every lag that an observation needs, or all if none has."""
    made = spec.preparation.columns
    needed = (*observation.parents, *observation.covariates)
    lags = [name for name in needed if name in made and calls(made[name].node, "lag")]
    gaps = gaps_in(chunk.only(lags)).values()
    rows = np.flatnonzero(~np.any([np.zeros(chunk.size, bool), *gaps], axis=0))
    return rows if len(rows) else np.arange(chunk.size)


def require_not_made_from(spec: Spec, unknown: Collection[str]) -> None:
    """Refuse a predictor that is made from another observation, whose value is `unknown`."""
    for observation in spec.observations:
        for name in {*observation.parents, *observation.covariates} - set(unknown):
            if formula := spec.preparation.columns.get(name):
                inputs = {column for column, _ in inputs_of(formula.node)}
                others = inputs.intersection(unknown).difference(observation.columns)
                if others and not calls(formula.node, "lag"):
                    raise SpecError(
                        f"{formula.where}: '{name}' is made from {listing(sorted(others))}, which"
                        " is unknown here. Write its expression in the likelihood instead."
                    )


@dataclass
class PreparedSource(Source):
    spec: Spec
    source: Source
    preparation: Preparation
    are_new: bool = False
    """Whether these are other rows than those learnt from, so that `row()` cannot number them."""
    beside: Request = field(default_factory=Request)
    """More columns of the source, unused except to find its header and its decimal mark."""
    left_out: float = 0.0
    """How many rows `where` has left out so far, each as often as its count."""

    def __post_init__(self) -> None:
        self.name, self.file_name = self.source.name, self.source.file_name

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        columns = self.preparation.columns
        inputs = {name: list(names_in(formula.node)) for name, formula in columns.items()}
        own = self.source.header([c for name in expected for c in inputs.get(name, [name])])
        present, shadowed = set(map(fold, own)), set(map(fold, columns))
        made = (
            name
            for name, formula in columns.items()
            if present.issuperset(fold(column) for column, _ in inputs_of(formula.node))
        )
        return (*(name for name in own if fold(name) not in shadowed), *made)

    def orders(self, request: Request) -> dict[str, tuple[str, ...]]:
        return self.source.orders(request.without(self.preparation.columns))

    def batches(self, request: Request) -> Iterator[Batch]:
        return (batch for batch, _ in self._prepared(request, ()))

    def chunks(self, request: Request) -> Iterator[Chunk]:
        numeric = [name for name in request.numbers if name not in request.flags]
        rest = replace(request, numbers=tuple(c for c in request.numbers if c not in numeric))
        # The spellings of a missing cell are those of the data, and not of a computed number.
        computed = {c for c, f in self.preparation.columns.items() if not may_be_label(f.node)}
        of_cells = Converter(rest.without(computed))
        of_computed = Converter(replace(rest.without(set(rest.columns) - computed), missing=()))
        for batch, numbers in self._prepared(request, numeric):
            one, other = of_cells.chunk(batch), of_computed.chunk(batch)
            numbers = {**numbers, **one.numbers, **other.numbers}
            labels = {**one.labels, **other.labels}
            yield replace(
                one,
                labels={name: labels[name] for name in request.labels},
                numbers={name: numbers[name] for name in request.numbers},
                texts={**one.texts, **other.texts},
            )

    def _prepared(
        self, request: Request, numeric: Collection[str]
    ) -> Iterator[tuple[Batch, Mapping[str, Floats]]]:
        """Yield the kept rows: the cells of the requested columns, and the `numeric` as numbers."""
        made, where = self.preparation.columns, self.preparation.where
        as_cells = {*request.labels, *request.texts, *(set(request.numbers) - set(numeric))}
        wanted = [(made[c], False) for c in numeric if c in made]
        wanted += [(made[c], may_be_label(made[c].node)) for c in as_cells if c in made]
        if where:
            where = replace(where, node=as_test(where.node))
            wanted.append((where, False))
        self._require_known(request, [formula for formula, _ in wanted])
        for evaluate in self._evaluators(request.without(made), numeric, wanted):
            kept = self._kept(evaluate, where) if where else slice(None)
            own = {c: cells for c, cells in evaluate.batch.columns.items() if c not in made}
            batch = replace(evaluate.batch, columns={c: own[c] for c in as_cells if c in own})
            batch = batch if isinstance(kept, slice) else batch.take(kept)
            numbers = {
                c: _values(evaluate, made[c], False, kept)
                if c in made
                else evaluate.numbers[c][kept]
                for c in numeric
            }
            cells = {c: self._cells(evaluate, made[c], kept) for c in as_cells if c in made}
            if batch.size:
                yield replace(batch, columns={**batch.columns, **cells}), numbers

    def _require_known(self, request: Request, formulas: Iterable[Formula]) -> None:
        columns = self.preparation.columns
        open_labels = {name for name, states in request.labels.items() if not states}
        groups = [columns.get(name) for name in open_labels.difference(request.numbers)]
        for formula in formulas:
            for summary in set(map(unparse, summaries_in(formula.node))):
                if summary not in self.spec.survey.summaries:
                    raise DataError(f"{formula.where}: {summary} is unknown until data is fitted.")
            is_new_group = formula.node == ROW and formula in groups
            if self.are_new and calls(formula.node, "row") and not is_new_group:
                name = next(name for name, each in columns.items() if each is formula)
                raise DataError(
                    f"{formula.where}: row() numbers only the rows that were fitted. Give"
                    f" {self.name} a column '{name}'."
                )

    def _evaluators(
        self, own: Request, numeric: Collection[str], wanted: Sequence[tuple[Formula, bool]]
    ) -> Iterator[Evaluator]:
        """Yield an evaluator for each batch, with every row and all that `wanted` reads."""
        labels, origins = {**self.beside.labels, **own.labels}, dict(own.origins)
        numbers = [name for name in own.numbers if name in numeric]
        for formula, as_labels in wanted:
            for name, is_label in inputs_of(formula.node, as_labels):
                origins.setdefault(name, formula.where)
                if is_label:
                    labels.setdefault(name, None)
                else:
                    numbers.append(name)
        missing, summaries = tuple(self.spec.document.fields.missing), self.spec.survey.summaries
        read = tuple(dict.fromkeys([*own.numbers, *numbers, *self.beside.numbers]))
        request = replace(own, labels=labels, numbers=read, missing=missing, origins=origins)
        converter = Converter(request, Request(numbers=tuple(dict.fromkeys(numbers))))
        spellings, start = missing_spellings(missing), 0
        history: dict[Operand, Array] = {}
        for part in self.source.parts():
            for batch, chunk in converter.paired(part.batches(request)):
                yield Evaluator(batch, chunk.numbers, summaries, spellings, start, history)
                start += batch.size

    def _kept(self, evaluate: Evaluator, where: Formula) -> Ints:
        is_kept = np.abs(_values(evaluate, where, False, slice(None))) > 0
        if not calls(where.node, "lag", "row"):
            evaluate.hidden = ~is_kept
        counts = evaluate.numbers.get(self.spec.count or "", np.ones(len(is_kept)))
        self.left_out += float(np.nan_to_num(counts[~is_kept], nan=1).sum())
        return np.flatnonzero(is_kept)

    def _cells(self, evaluate: Evaluator, formula: Formula, kept: Ints | slice) -> RawColumn:
        if self.are_new and formula.node == ROW:
            return Coded(np.zeros(evaluate.batch.size, np.int8), ["a new row"])
        values = _values(evaluate, formula, may_be_label(formula.node), kept)
        return coded(values) if values.dtype == object else values


def _values(evaluate: Evaluator, formula: Formula, as_labels: bool, rows: Ints | slice) -> Array:
    """Return a formula's value in some rows, in each of which it must be defined: shape (rows,)."""
    with located(formula.where):
        values = evaluate(formula.node, as_labels)[rows]
    if (is_undefined := values == np.inf).any():
        row = np.arange(evaluate.batch.size)[rows][is_undefined.argmax()]
        inputs = dict.fromkeys(c for c, is_label in inputs_of(formula.node) if not is_label)
        cells = [
            f"{name} is {evaluate(Name(name))[row]:.15g}"
            for name in inputs
            if name in evaluate.numbers and not calls(formula.node, "lag")
        ]
        spreads = (unparse(node) for node in summaries_in(formula.node))
        cells += {f"{s} is 0" for s in spreads if s.startswith("sd") and not evaluate.summaries[s]}
        raise DataError(
            f"{evaluate.batch.rows(row)}: {formula.text} ({formula.where}) has no finite value"
            f"{', as ' * bool(cells)}{listing(cells)}. Mend the row or the expression, or"
            " leave the row out with `where`."
        )
    return np.ascontiguousarray(values)
