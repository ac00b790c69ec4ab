"""The states of every axis, from the spec where it gives them and else from the data."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.common.errors import DataError, SpecError
from bayeslab.common.quantities import as_numbers
from bayeslab.data import FLAG_SPELLINGS, near_duplicates, recoding
from bayeslab.spec.evaluation import States, term_labels
from bayeslab.spec.records import Domain, Spec


def resolve_states(spec: Spec, labels: States) -> dict[str, tuple[str, ...]]:
    """Return the states of each axis in order, given the `labels` that the data holds."""
    states: dict[str, tuple[str, ...]] = {}
    texts = {o.key for o in spec.observations if o.is_text}
    # Terms and cut points are named after the states of other columns, so they come last.
    named_after = {dim for dim, domain in spec.domains.items() if domain.terms or domain.outcome}
    for dim, domain in sorted(spec.domains.items(), key=lambda item: item[0] in named_after):
        if dim not in states:
            found = (
                term_labels(domain.terms, states)
                if domain.terms
                else _states(domain, labels, texts)
            )
            if domain.outcome:
                cuts = _cuts(spec, domain.outcome, states)
                found = domain.states or cuts
            if not found:
                raise _stateless(spec, dim)
            if not (domain.states or domain.flag):
                order = [s for m in domain.members for s in spec.survey.orders.get(m, ())]
                found = tuple(dict.fromkeys([*filter(set(found).__contains__, order), *found]))
            states |= dict.fromkeys(domain.members, found)
    return states


def _cuts(spec: Spec, column: str, states: States) -> tuple[str, ...]:
    """Return a label for each pair of neighbours among the states of an ordered outcome."""
    own = states[column]
    has_order = spec.domains[column].states or column in spec.survey.orders
    if len(own) < 2 or not (has_order or as_numbers(own) is not None):
        raise SpecError(
            f"{spec.document.name}: '{column}' is an ordered outcome. List its states from the "
            f"lowest to the highest: `states: {{{column}: [low, middle, high]}}`."
        )
    return tuple(map("|".join, itertools.pairwise(own)))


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
    # Labels that are different numbers need no other order, and are no near duplicates.
    if len(seen) == 1 and (ordered := _by_value(seen[0], allow_ties=False)):
        return ordered
    distinct = sorted(seen[0] if len(seen) == 1 else set().union(*seen))
    if texts.isdisjoint(domain.members):
        _refuse_near_duplicates(domain.members[0], distinct)
    return _by_value(distinct, allow_ties=True) or tuple(distinct)


def _by_value(labels: Sequence[str], *, allow_ties: bool) -> tuple[str, ...] | None:
    """Return the labels in the order of the numbers that they spell, if all spell finite ones."""
    numbers = as_numbers(labels)
    if numbers is None or not np.isfinite(numbers).all():
        return None
    if (numbers[:-1] < numbers[1:]).all():
        return tuple(labels)
    order = numbers.argsort(kind="stable")
    if allow_ties or (numbers[order[:-1]] < numbers[order[1:]]).all():
        return tuple(map(labels.__getitem__, order.tolist()))
    return None


def _refuse_near_duplicates(column: str, labels: list[str]) -> None:
    if pair := near_duplicates(labels):
        raise DataError(
            f"the column '{column}' has both '{pair[0]}' and '{pair[1]}', which differ only in "
            f"case or in form. Declare `states: {{{column}: [...]}}` with one of them if they are "
            "the same, or with both if they are not."
        )


def positions(spec: Spec, states: States, labels: States) -> Mapping[str, Ints]:
    """Return the `recoding` from `labels` to `states` of each column that needs one."""
    return {
        dim: recoding(names, states[dim])
        for dim, names in labels.items()
        if names != states[dim] and not spec.domains[dim].flag
    }
