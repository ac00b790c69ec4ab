"""The exact posterior of a model, as users hold it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslab.api.marginal import Marginal
from bayeslab.common import limits
from bayeslab.common.errors import BayeslabError, SpecError
from bayeslab.common.quantities import UnknownLabelError, locate
from bayeslab.common.settings import DEFAULT_ERROR_RATE, DEFAULT_SEED, Settings
from bayeslab.model.plan import Plan, make_plan
from bayeslab.predict import Forecast, resolve_target
from bayeslab.predict.predictives import Method
from bayeslab.predict.simulated_rows import predictive_rows
from bayeslab.reference.solution import Solution, solve
from bayeslab.reference.summary import COLUMNS, summarise
from bayeslab.workflow import saving, storage
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.pins import Miss, are_own_files, misses
from bayeslab.workflow.sequence import Step, steps

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from bayeslab.api.result import Result
    from bayeslab.common.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What a model believes after its data. Nothing here changes it: `update` gives a new one."""

    accumulated: Accumulated
    solution: Solution
    _forecasts: dict[tuple[str | None, str], Forecast] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, accumulated: Accumulated) -> "Posterior":
        return cls(accumulated, solve(make_plan(accumulated.reducer, accumulated.statistics)))

    @property
    def plan(self) -> Plan:
        return self.solution.plan

    @property
    def title(self) -> str:
        return self.plan.spec.document.title

    @property
    def rows(self) -> float:
        """How many rows it has learnt from, each as often as its count."""
        rows = self.accumulated.statistics.rows
        return int(rows) if rows % 1 == 0 else rows

    @property
    def log_evidence(self) -> float:
        """The natural log of the probability of the rows in their order."""
        return self.solution.log_evidence

    @cached_property
    def misses(self) -> list[Miss]:
        """The pins that it misses. They speak of the spec's own data and constants only."""
        return misses(self.solution) if self.is_pinnable else []

    @cached_property
    def headlines(self) -> dict[str, str]:
        """The plain name that `labels` gives each headline entry."""
        document, quantities = self.plan.spec.document, self.plan.quantities
        found = {}
        for key, name in document.fields.labels.items():
            try:
                quantity, position = locate(quantities.values(), key)
            except UnknownLabelError as error:
                # Other data may lack the state that a label names.
                if key.partition("[")[0] in quantities and not self.is_pinnable:
                    continue
                raise SpecError(f"{document.where('labels', key)}: {error}") from None
            if position is not None:
                found[quantity.labels[position]] = name
                continue
            for label in quantity.labels:
                states = label.removeprefix(quantity.title)[1:-1]
                found[label] = f"{name} ({states})" if states else name
        return found

    @cached_property
    def is_pinnable(self) -> bool:
        document, accumulated = self.plan.spec.document, self.accumulated
        is_own_data = accumulated.is_own_data or are_own_files(document, accumulated.sources or ())
        return is_own_data and not document.is_altered

    def __getitem__(self, key: str) -> Marginal:
        """The marginal of a quantity, such as `theta`, or of an entry, such as `theta[A]`."""
        quantity, position = locate(self.solution.quantities, key)
        distribution = self.solution.marginal(quantity.name)
        if position is not None:
            return Marginal(key, distribution.take(np.array([position])))
        return Marginal(key, distribution, tuple(map(len, quantity.entry_coords)), quantity.states)

    def __iter__(self) -> Iterator[str]:
        """The names of the quantities."""
        return (name for name, q in self.plan.quantities.items() if not q.value_of)

    def summary(self, interval: float = 0.95) -> "pd.DataFrame":
        """A row an entry: mean, sd, median, the interval's lower and upper end, ml and map."""
        import pandas as pd

        tables = [
            summarise(self.solution, quantity, interval) for quantity in self.solution.quantities
        ]
        names = [*COLUMNS, *["mcse"] * any("mcse" in table for table in tables)]
        columns = {
            name: np.concatenate([t.get(name, t["mean"] * np.nan) for t in tables])
            for name in names
        }
        return pd.DataFrame(
            columns, [label for quantity in self.solution.quantities for label in quantity.labels]
        )

    def update(
        self, data: Any, *, scheduler: str | None = None, allow_repeats: bool = False
    ) -> "Posterior":
        """The posterior after more rows. A file that is counted already needs `allow_repeats`."""
        if data is None:
            raise BayeslabError("update needs the new rows.")
        return Posterior.of(self.accumulated.adding(data, scheduler, allow_repeats=allow_repeats))

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, with_data: bool = False
    ) -> None:
        """Write the spec and the statistics, from which `load_posterior` solves it again.

        It takes `overwrite` to replace a file whose content would be lost, and `with_data` to
        save a model whose statistics are its distinct rows.
        """
        saving.save(self._saved, path, overwrite=overwrite, with_data=with_data)

    @property
    def _saved(self) -> storage.Saved:
        return storage.Saved(self.plan.spec, self.accumulated.statistics, self.accumulated.counted)

    def forecast(self, target: str | None = None, method: Method = "bayes") -> Forecast:
        """What `predict` runs, kept so that its tables are made once."""
        if (target, method) not in self._forecasts:
            column = resolve_target(self.plan.spec, target)
            self._forecasts[target, method] = Forecast(
                self.solution, self.accumulated.reducer, column, method, self.accumulated.encodings
            )
        return self._forecasts[target, method]

    def predict(
        self,
        rows: Any = None,
        *,
        target: str | None = None,
        method: Method = "bayes",
        interval: float = 0.95,
        at_least: float | None = None,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """The distribution of `target` in each of `rows`, or in one new row.

        For a categorical target, the frame has the `prediction` and a column a state. For a
        numeric one it has the mean, sd, median, lower and upper. For Naive Bayes, `explain` adds
        an interval on each probability, and each feature's weight of evidence.
        """
        import pandas as pd

        forecast = self.forecast(target, method)
        frames = [
            pd.DataFrame(forecast.predictions(chunk, interval, at_least, explain=explain).table())
            for chunk in forecast.chunks(rows)
        ]
        frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        return (
            frame.set_axis(rows.index)
            if isinstance(rows, pd.DataFrame) and len(rows) == len(frame)
            else frame
        )

    def sample(
        self, draws: int = 1000, *, seed: int | None = DEFAULT_SEED, chains: int = 1
    ) -> "DataTree":
        """Independent exact draws, as ArviZ holds them."""
        from bayeslab.agreement import Draws, to_datatree

        if draws < 1 or chains < 1:
            raise BayeslabError("ask for 1 or more draws and chains.")
        values = self.solution.sample(chains * draws, np.random.default_rng(seed), list(self))
        shaped = {
            name: value.reshape(chains, draws, *value.shape[1:]) for name, value in values.items()
        }
        return to_datatree(Draws(shaped), self.solution.quantities)

    def simulate(
        self,
        n: int | None = None,
        *,
        on: Any = None,
        prior: bool = False,
        one_draw: bool = False,
        seed: int = DEFAULT_SEED,
    ) -> "pd.DataFrame":
        """New rows from the posterior predictive, or from the prior's.

        Each row has its own draw of the parameters. With `one_draw`, all share one, as the rows
        of one data set do. Columns that the model takes as given come from `on`, or from the data.
        """
        import pandas as pd

        return pd.DataFrame(
            self.simulated_columns(n, on=on, prior=prior, one_draw=one_draw, seed=seed)
        )

    def simulated_columns(
        self, n: int | None, *, on: Any, prior: bool, one_draw: bool, seed: int
    ) -> "Mapping[str, Array]":
        reducer, sample = self.accumulated.reducer, self.accumulated.statistics.sample
        solution = solve(self.plan.on(reducer.nothing)) if prior else self.solution
        return predictive_rows(
            solution, reducer, n, on, sample.rows if sample else None, seed, one_draw=one_draw
        )

    def steps(self) -> Iterator[Step]:
        """The posterior after each row."""
        advice = "Give fewer rows, or see the report, which plots the path."
        size = 0 if self.plan.spec.count else self.rows
        limits.require_at_most(limits.SEQUENCE_ROWS, size, "a sequence would have {} steps", advice)
        if rows := self.accumulated.rows():
            limits.require_at_most(
                limits.SEQUENCE_ROWS, rows.size, "a sequence would have {} steps", advice
            )
            yield from steps(self.plan, self.accumulated.reducer, rows, range(1, rows.size + 1))

    def sequence(self) -> "pd.DataFrame":
        """A row for each row of the data: each entry's mean after it, and the next prediction."""
        import pandas as pd

        from bayeslab.report.records import sequence_row

        rows = {step.row: sequence_row(step) for step in self.steps()}
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("row")

    def check(
        self,
        draws: Any = None,
        *,
        seed: int = DEFAULT_SEED,
        sampler: str = "nutpie",
        parametrisation: str = "auto",
        error_rate: float = DEFAULT_ERROR_RATE,
        only: Sequence[str] | None = None,
        rename: Mapping[str, str] | None = None,
        log_weights: Any = None,
        count_from: int | None = None,
    ) -> "Result":
        """Judge anyone's `draws`, or with none, sample the model and judge those.

        `draws` is a DataTree, `{name: array (chain, draw, ...)}`, or paths of netCDF or CSV files.
        `log_weights` has one for each draw. `count_from` is their number for a first state.
        """
        from bayeslab.api.result import Result
        from bayeslab.workflow.check import run_check

        settings = Settings(seed, sampler, parametrisation, error_rate, only, rename, count_from)
        self.misses  # noqa: B018 (a faulty pin is reported before the time is spent)
        return Result(
            self,
            settings,
            *run_check(self.solution, settings, draws, self.accumulated.rows, log_weights),
            is_foreign=draws is not None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Only what `save` writes, and the pins. A solution holds closures, so is made afresh."""
        pins = self.plan.spec.document.pins() if self.is_pinnable else None
        accumulated = Accumulated.resumed(self._saved.without_rows(pins))
        return Posterior.of, (replace(accumulated, is_own_data=self.is_pinnable),)

    def _repr_html_(self) -> str:
        from bayeslab.report.pages import posterior_html

        return posterior_html(self)

    def __repr__(self) -> str:
        from bayeslab.report.terminal import posterior_text

        return posterior_text(self, most=40)
