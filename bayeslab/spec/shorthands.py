"""`naive_bayes` and `network`, written out as parameters and observations."""

from collections.abc import Collection, Mapping

from bayeslab.common.errors import SpecError, suggestion
from bayeslab.spec.document import Document, located
from bayeslab.spec.lines import Line, read_distribution
from bayeslab.spec.schema import FeatureKind, NaiveBayes, Network
from bayeslab.spec.syntax import Call, Name, Node, Number, parse

type Lines = tuple[list[Line], list[Line]]
"""Parameters, then observations."""

# The plan replaces these with priors on the column's own scale.
_UNIT_PRIORS = {"normal": "NormalInverseGamma(0, 0.01, 1, 0.01)", "poisson": "Gamma(1, 1)"}

# For each kind: the likelihood, and its arguments with the prefix of the parameter that fills each.
_LIKELIHOODS = {
    "categorical": ("Categorical", {"p": "p"}),
    "words": ("Words", {"p": "p"}),
    "normal": ("Normal", {"mu": "mean", "variance": "var"}),
    "poisson": ("Poisson", {"mu": "rate"}),
}


def expand(document: Document, surveyed: Mapping[str, FeatureKind]) -> Lines:
    fields = document.fields
    pairs = []
    if fields.naive_bayes:
        pairs += _naive_bayes(document, fields.naive_bayes, surveyed)
    if fields.network:
        pairs += _network(document, fields.network)
    return [prior for prior, _ in pairs], [observed for _, observed in pairs]


def stated_features(shorthand: NaiveBayes) -> dict[str, FeatureKind | None]:
    """The features that the spec names, each with its kind if that is stated."""
    features = shorthand.features or {}
    return dict(features) if isinstance(features, dict) else dict.fromkeys(features)


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return `name` with as many underscores added as it takes not to be `taken`."""
    while name in taken:
        name += "_"
    return name


def _node(
    column: str,
    parents: tuple[str, ...],
    kind: FeatureKind,
    prior: Call | None,
    where: str,
    taken: set[str],
) -> tuple[Line, Line]:
    """Return a column's parameter and observation, and add the new names to `taken`."""
    likelihood, prefixes = _LIKELIHOODS[kind]
    names = {key: unused_name(f"{prefix}_{column}", taken) for key, prefix in prefixes.items()}
    taken.update(names.values())
    cell = tuple(map(Name, parents))
    call = Call(likelihood, (), tuple((key, Name(name, cell)) for key, name in names.items()))
    scaled_to = None if prior else column
    prior = prior or read_distribution(_UNIT_PRIORS[kind])
    parameter = Line(tuple(names.values()), parents, prior, where, scaled_to)
    return parameter, Line((column,), (), call, where)


def _naive_bayes(
    document: Document, shorthand: NaiveBayes, surveyed: Mapping[str, FeatureKind]
) -> list[tuple[Line, Line]]:
    target = shorthand.target
    where = document.where("naive_bayes", "features")
    features = stated_features(shorthand)
    if isinstance(shorthand.features, list) and len(features) < len(shorthand.features):
        raise SpecError(f"{where}: a feature is listed twice. Remove one.")
    if target in features:
        raise SpecError(f"{where}: the class '{target}' cannot be a feature too. Remove it.")
    features |= surveyed
    priors = {}
    for column, text in shorthand.priors.items():
        with located(document.where("naive_bayes", "priors", column)):
            if features and column not in (target, *features):
                raise SpecError(f"'{column}' is not a feature. {suggestion(column, features)}")
            priors[column] = read_distribution(text)

    pairs, taken = [], {target, *features}
    # A class that has its own line under `observed` keeps it, which can fix the class table.
    if target not in document.fields.observed:
        class_prior = priors.get(target) or _smoothing(document, "class_smoothing")
        where = document.where("naive_bayes", "class")
        pairs.append(_node(target, (), "categorical", class_prior, where, taken))
    smoothing = _smoothing(document, "smoothing")
    for column, kind in features.items():
        if kind:
            prior = priors.get(column, None if kind in _UNIT_PRIORS else smoothing)
            section = "priors" if column in priors else "features"
            where = document.where("naive_bayes", section, column)
            pairs.append(_node(column, (target,), kind, prior, where, taken))
    return pairs


def _smoothing(document: Document, key: str) -> Call:
    with located(document.where("naive_bayes", key)):
        amount = parse(getattr(document.fields.naive_bayes, key))
        if isinstance(amount, Number) and amount.value <= 0:
            raise SpecError(f"{key} must be greater than 0. For none, predict with --method ml.")
    return Call("Dirichlet", (amount,))


def _network(document: Document, shorthand: Network) -> list[tuple[Line, Line]]:
    with located(document.where("network", "prior")):
        prior = read_distribution(shorthand.prior)
        if prior.function not in ("Dirichlet", "BDeu"):
            raise SpecError(
                f"the prior of a network is Dirichlet(a) or BDeu(size), not {prior.function}."
            )
        if prior.function == "BDeu" and (len(prior.arguments) != 1 or prior.keywords):
            raise SpecError("BDeu takes one number, the size of the imaginary sample: BDeu(1).")
    pairs, taken = [], set(shorthand.parents)
    for column, listed in shorthand.parents.items():
        parents, where = tuple(listed or ()), document.where("network", "parents", column)
        for parent in parents:
            if parent not in shorthand.parents:
                raise SpecError(
                    f"{where}: the parent '{parent}' is not a node. Add `{parent}: []`, or mend "
                    f"its name. {suggestion(parent, shorthand.parents)}"
                )
        if len(set(parents)) < len(parents):
            raise SpecError(f"{where}: a parent of {column} is listed twice. Remove one.")
        if column in parents:
            raise SpecError(f"{where}: {column} is its own parent, which is a cycle. Remove it.")
        table = _bdeu(prior.arguments[0], (*parents, column)) if prior.function == "BDeu" else prior
        pairs.append(_node(column, parents, "categorical", table, where, taken))
    return pairs


def _bdeu(size: Node, columns: tuple[str, ...]) -> Call:
    """The imaginary sample, spread evenly over the cells of the table."""
    for column in columns:
        size = Call("/", (size, Call("states", (Name(column),))))
    return Call("Dirichlet", (size,))
