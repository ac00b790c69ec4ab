"""The records of a fit and of a check, which every view takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import BayeslabError, SpecError, UnsolvableError
from bayeslab.common.quantities import Quantity, UnknownLabelError, locate, select
from bayeslab.common.settings import Settings
from bayeslab.model.plan import Plan
from bayeslab.predict import Forecast, Method, resolve_target
from bayeslab.reference.component import IMPORTANCE
from bayeslab.reference.solution import Solution, solve
from bayeslab.reference.summary import AnySolution
from bayeslab.spec.records import Spec
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.pins import Miss, are_own_files, misses
from bayeslab.workflow.sequence import Step, steps

if TYPE_CHECKING:
    from bayeslab.agreement import Draws, Judgement, Verdict
    from bayeslab.backend.written import WrittenModel

SAMPLED_COLUMNS = ("mean", "sd", "mcse", "ess_bulk", "ess_tail", "r_hat")
_NEEDS_SPEC = (
    "this needs a spec, and the PyMC model could not be solved as one. Write the model as a spec, "
    "or work with PyMC on the draws of `posterior.sample()`. For new data, fit a model that has it."
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior, with what it came from: a spec's statistics, a PyMC model, or both."""

    _accumulated: Accumulated | None
    reference: AnySolution
    """All that the summary, the verdict and the figures of entries need."""
    written: "WrittenModel | None" = None
    """The user's own PyMC model, which is then what a check samples."""
    only: tuple[str, ...] = ()
    """The names and labels that its views are limited to, if any."""
    _forecasts: dict[tuple[str | None, str], Forecast] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, accumulated: Accumulated) -> Self:
        try:
            return cls(accumulated, solve(accumulated.plan(), accumulated.accuracy))
        except UnsolvableError as error:
            if any(table.is_huge for table in accumulated.statistics.tables.values()):
                raise
            raise UnsolvableError(f"{error} A check still samples the model.") from None

    def showing(self, only: Sequence[str] | None) -> Self:
        """Return the same posterior, whose views have just these names and labels."""
        if only is None:
            return self
        keys = as_keys(only)
        selected_labels(self.reference.quantities, keys)  # A wrong name is reported now.
        return replace(self, only=keys)

    @cached_property
    def selected(self) -> list[str] | None:
        """The labels that `only` names, in its order; None for all."""
        return selected_labels(self.reference.quantities, self.only) if self.only else None

    @property
    def has_spec(self) -> bool:
        """Whether it has `accumulated`, `solution`, `plan` and `spec`."""
        return self._accumulated is not None

    @property
    def accumulated(self) -> Accumulated:
        if self._accumulated is None:
            raise BayeslabError(_NEEDS_SPEC)
        return self._accumulated

    @property
    def solution(self) -> Solution:
        if not isinstance(self.reference, Solution):
            raise BayeslabError(_NEEDS_SPEC)
        return self.reference

    @property
    def plan(self) -> Plan:
        return self.solution.plan

    @property
    def spec(self) -> Spec:
        return self.plan.spec

    @property
    def names(self) -> list[str]:
        """The names of the parameters and the derived quantities."""
        return [quantity.name for quantity in self.reference.quantities if not quantity.value_of]

    @property
    def title(self) -> str:
        return self.written.title if self.written else self.spec.document.title

    @property
    def rows(self) -> float:
        """The number of rows fitted, each as often as its count."""
        return as_count(self.accumulated.statistics.rows)

    @property
    def log_evidence(self) -> float | None:
        """The natural log of the probability of the rows in their order.

        It is None under a flat prior or a potential.
        """
        return self.reference.log_evidence

    @property
    def log_evidence_mcse(self) -> float | None:
        """The standard error of `log_evidence`, or None if no part of it was sampled."""
        return self.reference.log_evidence_mcse

    @cached_property
    def methods(self) -> dict[str, str]:
        """How the figures of each quantity, or each selected one, were found, by its name."""
        chosen = select(self.reference.quantities, self.only or None)
        return {name: self.reference.method(name) for name, own in chosen.items() if own.any()}

    @cached_property
    def errors_in_sds(self) -> dict[str, float]:
        """The largest error of a mean, in sds, of each quantity found by importance sampling."""
        errors = {}
        for name in (name for name, method in self.methods.items() if method == IMPORTANCE):
            marginal = self.reference.marginal(name)
            with np.errstate(all="ignore"):
                ratios = np.asarray(marginal.mcse, float) / marginal.std()
            errors[name] = float(ratios[np.isfinite(ratios)].max(initial=0))
        return errors

    @cached_property
    def misses(self) -> list[Miss]:
        """The pins that it misses. There are none unless it `is_pinnable`."""
        return misses(self.solution) if self.is_pinnable else []

    @cached_property
    def headlines(self) -> dict[str, str]:
        """The plain name that `labels` gives each headline entry."""
        if not self.has_spec:
            return {}
        document, quantities = self.spec.document, self.plan.quantities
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
        """Whether the data and the constants are the spec's own, for which its pins hold."""
        if not self.has_spec:
            return False
        document, accumulated = self.spec.document, self.accumulated
        is_own_data = accumulated.is_own_data or are_own_files(document, accumulated.sources or ())
        return is_own_data and not document.is_altered

    @property
    def skips_pins(self) -> bool:
        """Whether the spec has pins that do not apply."""
        return self.has_spec and bool(self.spec.document.fields.expect) and not self.is_pinnable

    def forecast(self, target: str | None = None, method: Method = "bayes") -> Forecast:
        """Return the predictor of a column, which is kept so that its tables are made once."""
        if (target, method) not in self._forecasts:
            column = resolve_target(self.spec, target)
            self._forecasts[target, method] = Forecast(
                self.solution, self.accumulated.reducer, column, method, self.accumulated.encodings
            )
        return self._forecasts[target, method]

    def steps(self) -> Iterator[Step]:
        """Yield the posterior after each row."""
        advice = "Give fewer rows, or see the report, which plots the path."
        require = partial(limits.require_at_most, limits.SEQUENCE_ROWS)
        # Before the rows are read, if their number is known.
        require(0 if self.spec.count else self.rows, "a sequence would have {} steps", advice)
        if rows := self.accumulated.rows():
            require(rows.size, "a sequence would have {} steps", advice)
            reducer, stops = self.accumulated.reducer, range(1, rows.size + 1)
            yield from steps(self.plan, reducer, rows, stops, self.solution.accuracy)


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Draws of a fit's model, with the judgement on them."""

    fit: Fit
    settings: Settings
    judgement: "Judgement"
    chains: "Draws"
    sampler: str | None
    """The name of what made the draws, or None if they came from elsewhere."""
    has_own_model: bool = False
    """Whether a PyMC model was given beside the spec."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        return self.fit.reference.quantities

    @property
    def is_foreign(self) -> bool:
        return self.sampler is None

    @property
    def verdict(self) -> "Verdict":
        """Equal to "agree", "disagree" or "inconclusive"."""
        return self.judgement.verdict

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        return self.judgement.sentence

    @property
    def misses(self) -> list[Miss]:
        """The pins that the posterior misses."""
        return self.fit.misses


def as_keys(only: Iterable[str]) -> tuple[str, ...]:
    """Return a name or a label, or any collection of them, as a tuple."""
    keys = tuple(only) if isinstance(only, Iterable) and not isinstance(only, str) else (only,)
    if not keys:
        raise BayeslabError("`only` names nothing. Give a name, or leave it out.")
    if others := [key for key in keys if not isinstance(key, str)]:
        raise BayeslabError(f"`only` has {others[0]!r}. Give names or labels, such as 'theta[A]'.")
    return keys


def selected_labels(quantities: Sequence[Quantity], only: Sequence[str]) -> list[str]:
    """Return the labels of the entries that some names and labels mean, in their order."""
    labels: list[str] = []
    for key in as_keys(only):
        chosen = select(quantities, [key])
        labels += (q.labels[place] for q in quantities for place in np.flatnonzero(chosen[q.name]))
    return list(dict.fromkeys(labels))


def as_count(count: float) -> float:
    """Return a count as an int, unless weights have made it fractional."""
    return int(count) if count % 1 == 0 else count


def fit_of(source: Fit | Check) -> Fit:
    return source.fit if isinstance(source, Check) else source
