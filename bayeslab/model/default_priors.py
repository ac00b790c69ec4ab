"""The weak priors of numeric features, which move and scale with their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.common.grouping import Grouping
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec import syntax
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.records import DistributionSpec, Parameter

_WEAK = 0.01
"""The weight of a default prior's location and scale, in rows."""


def scaled_parameters(
    parameters: Sequence[Parameter], tables: Mapping[str, StatisticsTable]
) -> dict[str, Parameter]:
    """Return, by key, the parameters whose default priors have rows to be scaled to."""
    kinds: dict[str, list[tuple[Parameter, StatisticsTable]]] = {}
    for parameter in parameters:
        if parameter.scaled_to and (table := tables[parameter.scaled_to]).size:
            kinds.setdefault(parameter.prior.name, []).append((parameter, table))
    scaled = {}
    for alike, own in (zip(*pairs, strict=True) for pairs in kinds.values()):
        columns = Grouping(np.arange(len(own)).repeat([table.size for table in own]), len(own))
        arguments = default_arguments(alike[0].prior, own, columns)
        for at, parameter in enumerate(alike):
            numbers = {name: syntax.number(float(each[at])) for name, each in arguments.items()}
            rounded = tuple((k, syntax.number(float(f"{n.value:.4g}"))) for k, n in numbers.items())
            text = syntax.unparse(syntax.Call(parameter.prior.name, (), rounded))
            prior = replace(parameter.prior, arguments=numbers, written={}, text=text)
            scaled[parameter.key] = replace(parameter, prior=prior)
    return scaled


@np.errstate(divide="ignore", invalid="ignore")
def default_arguments(
    unscaled: DistributionSpec, tables: Sequence[StatisticsTable], columns: Grouping
) -> Values:
    """Return the arguments of the priors of some columns of one kind: shape (columns,).

    `columns` says to which of them each row of the tables belongs. One with no rows is `unscaled`.
    """

    def total(name: str) -> Floats:
        return columns.sum(np.concatenate([table.sums[name] for table in tables]))

    rows = total("rows")
    values: dict[str, Floats | float]
    if moments := [table.moments for table in tables if table.moments]:
        whole = Moments.concatenate(moments).pooled(columns)
        mean, variance = whole.mean[:, 0], whole.root[:, 0, 0] ** 2 / rows
        scale = np.select([variance > 0, mean**2 > 0], [variance, mean**2], 1)
        values = {"mu": mean, "kappa": _WEAK, "alpha": 1.0, "beta": _WEAK * scale}
    else:
        events = total("events")
        values = {"alpha": 1.0, "beta": rows / np.where(events > 0, events, 1)}
    value_of = Scope({}, {})
    return {
        name: np.where(rows > 0, value, value_of(unscaled.arguments[name]))
        for name, value in values.items()
    }
