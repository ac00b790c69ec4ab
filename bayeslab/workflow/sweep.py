"""Fits of one spec under several values of a constant."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayeslab.common import limits
from bayeslab.common.errors import SpecError
from bayeslab.spec.build import build_spec
from bayeslab.spec.constants import read_table
from bayeslab.spec.document import Document, located
from bayeslab.spec.expression import Expr, columns_in, parameters_in
from bayeslab.spec.records import Spec, Survey
from bayeslab.spec.yaml_tree import Tree
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.results import Fit, as_count


@dataclass(frozen=True, eq=False, repr=False)
class SweptFits[F: Fit]:
    """A fit for each of some values of the constant `name`."""

    name: str
    posteriors: Sequence[F]

    @property
    def values(self) -> list[Any]:
        """The constant's value in each fit: a number, a list or a dict."""
        return [constant_value(fit.spec, self.name) for fit in self.posteriors]


def constant_value(spec: Spec, name: str) -> Any:
    """Return a constant as numbers, in the lists and tables that it was written in."""

    def plain(tree: Tree) -> Any:
        if isinstance(tree, dict):
            return {key: plain(item) for key, item in tree.items()}
        if isinstance(tree, list):
            return [plain(item) for item in tree]
        number = float(read_table(name, tree).values)
        return as_count(number) if abs(number) < 1e15 else number

    return plain(spec.document.fields.constants[name])


def value_text(value: Any) -> str:
    """Return what `constant_value` gave, as a spec would write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(value_text, value))}]" if isinstance(value, list) else f"{value:.10g}"


def setting_text(spec: Spec, name: str) -> str:
    return f"{name}={value_text(constant_value(spec, name))}"


def swept_specs(document: Document, name: str, values: Iterable[object]) -> list[Spec]:
    """Return the spec under each value, so that a wrong one is reported before any is fitted."""
    if isinstance(values, str) or not isinstance(values, Iterable) or not (values := list(values)):
        raise SpecError(f"give the sweep a list of one or more values of {name}.")
    advice = "Sweep them in parts."
    limits.require_at_most(limits.SWEPT_VALUES, len(values), "the sweep has {} values", advice)
    specs = []
    for place, value in enumerate(values, 1):
        altered = document.with_constants({name: value})
        with located(f"value {place} of the sweep"):
            specs.append(build_spec(altered, Survey()))
    return specs


def reusing(accumulate: Callable[[Spec], Accumulated]) -> Callable[[Spec], Accumulated]:
    """Return `accumulate`, which then reads no rows if the last statistics serve the next spec."""
    last: Accumulated | None = None

    def reuse_or_accumulate(spec: Spec) -> Accumulated:
        nonlocal last
        last = (last and _under(last, spec)) or accumulate(spec)
        return last

    return reuse_or_accumulate


def _under(earlier: Accumulated, spec: Spec) -> Accumulated | None:
    """Return the same statistics under another spec, or None if they do not serve it."""
    with contextlib.suppress(SpecError):
        reducer = Accumulated.resumed(earlier.saved, spec.document).reducer
        if _checked_by_row(reducer.spec) == _checked_by_row(earlier.reducer.spec):
            return replace(earlier, reducer=reducer)
    return None


def _checked_by_row(spec: Spec) -> list[Expr | None]:
    """Return the likelihoods' bounds and the arguments made of data, which reading checks."""
    found: list[Expr | None] = []
    for likelihood in (observation.likelihood for observation in spec.observations):
        found += likelihood.bounds
        found += (e for e in likelihood.written.values() if columns_in(e) and not parameters_in(e))
    return found
