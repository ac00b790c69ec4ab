"""The predictors of groups: numeric columns in an indexed prior, with one value in each group."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Bools
from bayeslab.common.errors import DataError
from bayeslab.common.grouping import group_by
from bayeslab.data import MISSING, Chunk
from bayeslab.model.statistics.table import StatisticsTable, grouped
from bayeslab.spec.algebra import replaced
from bayeslab.spec.evaluation import States
from bayeslab.spec.expression import Column, Constant, Dim, Expr, Lookup, columns_in
from bayeslab.spec.records import Parameter, Spec

type Group = tuple[str, ...]
"""A label of each index column."""

type PredictorValues = dict[Predictor, dict[Group, float]]


@dataclass(frozen=True)
class Predictor:
    column: str
    index: tuple[str, ...]

    @property
    def key(self) -> str:
        """Its name among the tables of the statistics, which no observation can have."""
        return f" {self.column}[{', '.join(self.index)}]"

    def table(self, chunk: Chunk) -> StatisticsTable:
        """Return the distinct pairs of a group and a value in some rows."""
        rows = chunk.only({self.column, *self.index}).take(np.flatnonzero(self._filled(chunk)))
        labels = [rows.labels[dim] for dim in self.index]
        codes, sizes = [each.codes for each in labels], [len(each.names) for each in labels]
        groups = group_by(rows.size, codes, sizes, rows.numbers)
        return grouped(groups, self.index, [self.column], {"rows": 1.0}, 0.0, None, None)

    def _filled(self, chunk: Chunk) -> Bools:
        labelled = [chunk.labels[dim].codes != MISSING for dim in self.index]
        return np.asarray(np.all([~np.isnan(chunk.numbers[self.column]), *labelled], axis=0))

    def pairs(self, table: StatisticsTable, labels: States) -> Iterator[tuple[Group, float]]:
        """Yield the group and the value in each row of its table."""
        names = ([labels[dim][code] for code in table.codes[dim]] for dim in self.index)
        return zip(zip(*names, strict=True), table.numbers[self.column].tolist(), strict=True)

    def learn(self, known: dict[Group, float], chunk: Chunk) -> None:
        """Add the values in some rows to the `known`, refusing the first row that departs."""
        labels = {dim: chunk.labels[dim].names for dim in self.index}
        pairs, earlier = list(self.pairs(self.table(chunk), labels)), len(known)
        if all(known.setdefault(group, value) == value for group, value in pairs):
            return
        known = dict(list(known.items())[:earlier])
        for row in np.flatnonzero(self._filled(chunk)).tolist():
            group = tuple(labels[dim][chunk.labels[dim].codes[row]] for dim in self.index)
            if known.setdefault(group, value := chunk.numbers[self.column][row]) != value:
                raise self.varies(chunk.locate(row), group, value, known[group])

    def varies(self, where: str, group: Group, value: float, other: float) -> DataError:
        return DataError(
            f"{where}: column '{self.column}' is {value} for {self.describe(group)}, but {other} "
            "in another of its rows. A column in a prior must be constant within each group. "
            "Correct it, or move it to the likelihood."
        )

    def describe(self, group: Group) -> str:
        return " and ".join(f"{d} '{label}'" for d, label in zip(self.index, group, strict=True))


def predictors_of(*parameters: Parameter) -> dict[Predictor, str]:
    """Return the predictors in some priors, each with the place of one that uses it."""
    return {
        Predictor(column, parameter.first.index): parameter.prior.where
        for parameter in parameters
        for column in columns_in(*parameter.prior.arguments.values())
    }


def predictor_values(
    spec: Spec, tables: Mapping[str, StatisticsTable], labels: States
) -> PredictorValues:
    """Return each predictor's value by group. Rows that were reduced apart first meet here."""
    values: PredictorValues = {}
    for predictor, where in predictors_of(*spec.parameters).items():
        known = values[predictor] = {}
        for group, value in predictor.pairs(tables[predictor.key], labels):
            if known.setdefault(group, value) != value:
                raise predictor.varies(where, group, value, known[group])
    return values


def with_predictors(parameter: Parameter, values: PredictorValues, states: States) -> Parameter:
    """Return the parameter with a table of each predictor in the place of its column."""
    prior = parameter.prior
    for predictor in predictors_of(parameter):
        axes, known = tuple(states[dim] for dim in predictor.index), values[predictor]
        table = np.empty([len(axis) for axis in axes])
        for cell in np.ndindex(table.shape):
            group = tuple(axis[code] for axis, code in zip(axes, cell, strict=True))
            if group not in known:
                raise DataError(
                    f"{prior.where}: this prior depends on the column '{predictor.column}', but no "
                    f"row gives it for {predictor.describe(group)}. Add such a row, whose "
                    "observations may be missing."
                )
            table[cell] = known[group]
        lookup = Lookup(Constant(predictor.column, axes, table), tuple(map(Dim, predictor.index)))
        arguments, written = (
            _filled_in(each, predictor.column, lookup) for each in (prior.arguments, prior.written)
        )
        prior = replace(prior, arguments=arguments, written=written)
    return parameter if prior is parameter.prior else replace(parameter, prior=prior)


def _filled_in(arguments: Mapping[str, Expr], column: str, lookup: Lookup) -> dict[str, Expr]:
    return {name: replaced(expr, Column(column), lookup) for name, expr in arguments.items()}
