"""Looks at the data to settle what the spec leaves unsaid: which columns, and of which kind."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bayeslab.common.errors import DataError, SpecError, listing, suggestion
from bayeslab.data import Profile, Request, Source, open_source, profile
from bayeslab.data.columns import fold
from bayeslab.model.statistics.collection import columns_read
from bayeslab.model.statistics.prepared import rows_to_learn
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.model.statistics.summaries import with_summaries
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document
from bayeslab.spec.expression import Column, Linear, walk
from bayeslab.spec.preparation import as_expression
from bayeslab.spec.records import Spec
from bayeslab.spec.schema import FeatureKind, NaiveBayes
from bayeslab.spec.shorthands import stated_features
from bayeslab.spec.syntax import OPERATORS, names_in


def settled(draft: Spec, source: Source | None, scheduler: str | None) -> Spec:
    """The spec, built again with the expressions that it observes and its summaries of columns."""
    if source is None:
        for formula in draft.preparation.statistics.values():
            raise DataError(f"{formula.where}: {formula.text} needs data. Supply some.")
        return draft
    if expressions := _observed_expressions(draft, source):
        draft = build_spec(draft.document, replace(draft.survey, expressions=expressions))
    return with_summaries(draft, source, scheduler)


def _observed_expressions(draft: Spec, source: Source) -> tuple[str, ...]:
    """The keys of `observed` that are computed. `km/h` may just as well be a column's name."""
    keys = (o.key for o in draft.observations if o.key not in draft.preparation.columns)
    calls = {key: call for key in keys if (call := as_expression(key))}
    if not calls:
        return ()
    inputs = (name for call in calls.values() for name in names_in(call))
    names = source.names([*columns_read(draft).columns, *inputs])
    present = set(map(fold, (*names, *draft.preparation.columns)))
    return tuple(
        key
        for key, call in calls.items()
        if fold(key) not in present
        and (call.function not in OPERATORS or present.intersection(map(fold, names_in(call))))
    )


def surveyed(draft: Spec, source: Source | None, *, glance: bool) -> Spec:
    """The spec, built again if the data, or a `glance` at its start, has anything to add."""
    document, shorthand = draft.document, draft.document.fields.naive_bayes
    source = source and rows_to_learn(draft, source)
    features = _features(document, shorthand, source, glance) if shorthand else {}
    text_terms: tuple[str, ...] = ()
    if source and (columns := _term_columns(draft)):
        profiles = profile(source, columns, document.fields.missing, glance=True)
        text_terms = tuple(c for c in columns if not (profiles[c].numeric or profiles[c].empty))
    if source:
        _refuse_columns_as_components(draft, source)
    inlined = _not_columns(draft, source) if source else None
    survey = replace(draft.survey, features=features, text_terms=text_terms, inlined=inlined)
    spec = draft if survey == draft.survey else build_spec(document, survey)
    lost = _observed_parameters(draft) - _observed_parameters(spec)
    if lost and survey.inlined is not None:
        name = next(name for name in draft.inlined if name not in survey.inlined)
        raise SpecError(
            f"{document.name}: '{name}' is both a derived name and a column, and as the column it "
            f"leaves {listing(sorted(lost))} out of the likelihood. Rename one of the two."
        )
    undeclared = {c: None for c, states in Reducer(spec).request.labels.items() if not states}
    if source and (orders := source.orders(Request(undeclared, optional=True))):
        return replace(spec, survey=replace(survey, orders=orders))
    return spec


def _not_columns(draft: Spec, source: Source) -> tuple[str, ...] | None:
    """Return the derived names in use that are no columns of the data, or None if all are so."""
    if not draft.inlined:
        return None
    present = set(source.names(Reducer(draft).request.columns))
    kept = tuple(name for name in draft.inlined if name not in present)
    return None if kept == draft.inlined else kept


def _observed_parameters(spec: Spec) -> set[str]:
    return {name for each in spec.observations for name in each.likelihood.parameters}


def _refuse_columns_as_components(spec: Spec, source: Source) -> None:
    """Refuse a mixture over a column, whose rows would otherwise lose their own states."""
    for mixture in (o for o in spec.observations if o.is_number and o.likelihood.event):
        [axis] = mixture.likelihood.event
        if axis.casefold() in map(str.casefold, source.names([mixture.key])):
            raise SpecError(
                f"{mixture.likelihood.where}: '{axis}' names the components, but is a column too. "
                "Give the components their own key of states, as the last index of mu or sigma."
            )


def inferred_kinds(
    profiles: Mapping[str, Profile], where: str, remedy: Callable[[str], str]
) -> dict[str, FeatureKind]:
    """Return the kind of each feature. An identifier is refused, with the `remedy` for it."""
    for column, found in profiles.items():
        if found.identifier:
            raise DataError(
                f"{where}: the column '{column}' looks like an identifier, since its cells all "
                f"differ. {remedy(column)}"
            )
    return {c: "normal" if _is_normal(found) else "categorical" for c, found in profiles.items()}


def _is_normal(found: Profile | None) -> bool:
    return bool(found and found.numeric and found.varied)


def turned_normal(
    columns: Iterable[str], earlier: Mapping[str, Sequence[str]], now: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """Yield the features whose labels `now` would make them Normal, unlike the `earlier`."""

    def is_normal(labels: Sequence[str]) -> bool:
        return _is_normal(profile(open_source({"labels": labels}), ["labels"]).get("labels"))

    for column in columns:
        before, after = earlier.get(column, ()), now.get(column, ())
        if len(after) > len(before) and is_normal(after) and not is_normal(before):
            yield column


def require_same_kinds(
    spec: Spec, earlier: Mapping[str, Sequence[str]], now: Mapping[str, Sequence[str]]
) -> None:
    """Refuse labels that would have made a feature Normal, had they come with the `earlier`."""
    for column in turned_normal(spec.survey.features, earlier, now):
        raise DataError(
            f"{spec.document.where('naive_bayes', 'features')}: the first rows made the feature"
            f" '{column}' categorical, but with the new ones it looks like a measurement. State"
            f" its kind under `features`: `{column}: categorical` to resume as before, or"
            f" `{column}: normal` and fit all the data again."
        )


def _term_columns(spec: Spec) -> list[str]:
    arguments = (expr for o in spec.observations for expr in o.likelihood.arguments.values())
    terms = [t for expr in arguments for n in walk(expr) if isinstance(n, Linear) for t in n.terms]
    factors = (
        n.name
        for t in terms
        for n in walk(t.numeric)
        if isinstance(n, Column) and n.name in t.names
    )
    return list(dict.fromkeys(factors))


def _features(
    document: Document, shorthand: NaiveBayes, source: Source | None, glance: bool
) -> dict[str, FeatureKind]:
    fields, where = document.fields, document.where("naive_bayes", "features")
    features = stated_features(shorthand)
    if shorthand.features is None and source:
        features = dict.fromkeys(_other_columns(document, shorthand, source))
    elif shorthand.features is None:
        features = dict.fromkeys(dim for dim in fields.states if dim != shorthand.target)
    kinds: dict[str, FeatureKind] = {c: "categorical" for c, kind in features.items() if not kind}
    if undecided := [column for column in kinds if column not in fields.states]:
        if source is None:
            raise SpecError(
                f"{where}: with no data, '{undecided[0]}' needs its kind or its states."
            )
        profiles = profile(source, undecided, fields.missing, glance=glance)
        remedy = "Leave it out with `ignore: [{}]`, or state its kind."
        kinds |= inferred_kinds(profiles, where, remedy.format)
    return kinds


def _other_columns(document: Document, shorthand: NaiveBayes, source: Source) -> list[str]:
    fields = document.fields
    names = source.names([shorthand.target])
    present = {name.casefold() for name in names}
    for column in shorthand.ignore:
        if column.casefold() not in present:
            raise DataError(
                f"{document.where('naive_bayes', 'ignore')}: the data has no column '{column}' "
                f"to ignore. {suggestion(column, names)}"
            )
    taken = (shorthand.target, *shorthand.ignore, fields.count, fields.weight, *fields.observed)
    skipped = {name.casefold() for name in taken if name}
    # The spec's own spelling of a column wins over the file's.
    spelling = {name.casefold(): name for name in (*fields.states, *shorthand.priors)}
    return [spelling.get(n.casefold(), n) for n in names if n.casefold() not in skipped]
