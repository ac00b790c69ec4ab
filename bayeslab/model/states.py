"""The states of every axis, from the spec where it gives them and else from the data."""

import math
from collections.abc import Mapping

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.common.errors import DataError, SpecError
from bayeslab.data import FLAG_SPELLINGS, MISSING, twins
from bayeslab.spec.evaluation import States, term_labels
from bayeslab.spec.records import Domain, Spec


def resolve_states(spec: Spec, labels: States) -> dict[str, tuple[str, ...]]:
    states: dict[str, tuple[str, ...]] = {}
    texts = {o.key for o in spec.observations if o.is_text}
    # The terms of a regression are named after the states of other columns, so they come last.
    for dim, domain in sorted(spec.domains.items(), key=lambda item: bool(item[1].terms)):
        if dim not in states:
            found = (
                term_labels(domain.terms, states)
                if domain.terms
                else _states(domain, labels, texts)
            )
            if not found:
                raise _stateless(spec, dim)
            if not (domain.states or domain.flag):
                order = [s for m in domain.members for s in spec.survey.orders.get(m, ())]
                found = tuple(dict.fromkeys([*filter(set(found).__contains__, order), *found]))
            states |= dict.fromkeys(domain.members, found)
    return states


def _stateless(spec: Spec, dim: str) -> SpecError:
    can_ignore = dim in spec.survey.features
    return SpecError(
        f"{spec.document.name}: nothing gives '{dim}' any states. Supply data in which it is "
        f"filled in, {'leave it out of the features, ' * can_ignore}or declare "
        f"`states: {{{dim}: [a, b]}}`."
    )


def _states(domain: Domain, labels: States, texts: set[str]) -> tuple[str, ...]:
    if domain.states:
        return domain.states
    seen = [labels[member] for member in domain.members if labels.get(member)]
    if domain.flag:
        return seen[0] if seen else FLAG_SPELLINGS[0]
    if not seen:
        return tuple(map(str, range(domain.length or 0)))
    distinct = {label for names in seen for label in names}
    if texts.isdisjoint(domain.members):
        _refuse_twins(domain.members[0], sorted(distinct))
    try:
        numbers = {label: float(label) for label in distinct}
    except ValueError:
        return tuple(sorted(distinct))
    if not all(map(math.isfinite, numbers.values())):
        return tuple(sorted(distinct))
    return tuple(sorted(distinct, key=lambda label: (numbers[label], label)))


def _refuse_twins(column: str, labels: list[str]) -> None:
    if pair := twins(labels):
        raise DataError(
            f"the column '{column}' has both '{pair[0]}' and '{pair[1]}', which differ only in "
            f"case or in form. Declare `states: {{{column}: [...]}}` with one of them if they are "
            "the same, or with both if they are not."
        )


def positions(spec: Spec, states: States, labels: States) -> Mapping[str, Ints]:
    """For each column coded by `labels`, the position of each among the column's `states`.

    A last item keeps `MISSING` as it is. Columns that need no recoding are left out.
    """
    found = {}
    for dim, names in labels.items():
        if names != states[dim] and not spec.domains[dim].flag:
            places = {state: place for place, state in enumerate(states[dim])}
            found[dim] = np.array([*(places.get(name, MISSING) for name in names), MISSING])
    return found
