"""The states of every axis, from the spec where it gives them and else from the data."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.common.errors import DataError, SpecError
from bayeslab.common.quantities import as_numbers
from bayeslab.data import FLAG_SPELLINGS, MISSING, near_duplicates, recoding
from bayeslab.spec.evaluation import States, term_labels
from bayeslab.spec.records import Spec


def resolve_states(spec: Spec, labels: States) -> tuple[States, Mapping[str, Ints]]:
    """Return each axis's states in order, and the `positions` among them of the data's `labels`."""
    states: dict[str, tuple[str, ...]] = {}
    places: dict[str, Ints] = {}
    texts = {o.key for o in spec.observations if o.is_text}
    # Terms and cut points are named after the states of other columns, so they come last.
    named_after = {dim for dim, domain in spec.domains.items() if domain.terms or domain.outcome}
    for dim, domain in sorted(spec.domains.items(), key=lambda item: item[0] in named_after):
        if dim in states:
            continue
        seen = {member: labels[member] for member in domain.members if labels.get(member)}
        if domain.terms:
            found = term_labels(domain.terms, states)
            _refuse_repeated_terms(spec, found)
        elif domain.outcome:
            cuts = _cuts(spec, domain.outcome, states)
            found = domain.states or cuts
        elif domain.states or domain.flag:
            found = domain.states or next(iter(seen.values()), FLAG_SPELLINGS[0])
        elif seen:
            found, own = _sorted(seen, domain.members[0], not texts.isdisjoint(domain.members))
            places |= own
        else:
            found = tuple(map(str, range(domain.length or 0)))
        if not found:
            raise _stateless(spec, dim)
        order = [s for m in domain.members for s in spec.survey.orders.get(m, ())]
        if order and not (domain.states or domain.flag):
            found = tuple(dict.fromkeys([*filter(set(found).__contains__, order), *found]))
            places = {column: each for column, each in places.items() if column not in seen}
        states |= dict.fromkeys(domain.members, found)
    others = {dim: names for dim, names in labels.items() if dim not in places}
    return states, {**places, **positions(spec, states, others)}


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


def _refuse_repeated_terms(spec: Spec, terms: Sequence[str]) -> None:
    if repeated := [label for label, count in Counter(terms).items() if count > 1]:
        raise SpecError(
            f"{spec.document.name}: two coefficients of linear() would both be called "
            f"{repeated[0]}. Rename one of their columns."
        )


def _stateless(spec: Spec, dim: str) -> SpecError:
    can_ignore = dim in spec.survey.features
    return SpecError(
        f"{spec.document.name}: nothing gives '{dim}' any states. Supply data in which it is "
        f"filled in, {'leave it out of the features, ' * can_ignore}or declare "
        f"`states: {{{dim}: [a, b]}}`."
    )


def _sorted(seen: States, name: str, are_words: bool) -> tuple[tuple[str, ...], dict[str, Ints]]:
    """Return the columns' labels as states, and their `positions` if sorting has found them.

    Labels go by the numbers that they spell, if all spell finite ones, and then by their text.
    """
    (column, first), *others = seen.items()
    # Two columns of word counts may have one name.
    is_merged = bool(others) or (are_words and len(set(first)) < len(first))
    distinct = tuple(set().union(*seen.values())) if is_merged else first
    numbers = as_numbers(distinct)
    if numbers is not None and not np.isfinite(numbers).all():
        numbers = None
    # Labels that are different numbers need no other order, and are no near duplicates.
    if numbers is not None and not is_merged and len(np.unique(numbers)) == len(numbers):
        order = numbers.argsort()
    else:
        if not are_words:
            _refuse_near_duplicates(name, distinct)
        order = np.fromiter(sorted(range(len(distinct)), key=distinct.__getitem__), np.intp)
        if numbers is not None:
            order = order[numbers[order].argsort(kind="stable")]
    if (order[:-1] < order[1:]).all():
        return distinct, {}
    places = np.full(len(order) + 1, MISSING)
    places[order] = np.arange(len(order))
    states = tuple(np.fromiter(distinct, object)[order].tolist())
    return states, {} if is_merged else {column: places}


def _refuse_near_duplicates(column: str, labels: Sequence[str]) -> None:
    # The pair that is named must not depend on the order of the rows.
    if near_duplicates(labels) and (pair := near_duplicates(sorted(labels))):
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
