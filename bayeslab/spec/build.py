"""Turns a document into a `Spec`, with every check that needs no data."""

import math
from dataclasses import replace

from bayeslab.common import limits
from bayeslab.common.errors import SpecError, listing, suggestion
from bayeslab.data import is_known_encoding
from bayeslab.distributions.discrete import DISCRETE_UNIFORM
from bayeslab.distributions.mixtures import NORMAL_MIXTURE
from bayeslab.distributions.multivariate import CATEGORICAL, NORMAL_INVERSE_GAMMA
from bayeslab.distributions.ranges import COUNTS, FLAG, STATE, VECTOR, WORDS
from bayeslab.spec import shorthands, syntax, vectors
from bayeslab.spec.algebra import other_trials, sole_power
from bayeslab.spec.arguments import bind_distribution, definition_of
from bayeslab.spec.binding import Binder, Names, free_dims
from bayeslab.spec.constants import read_table
from bayeslab.spec.document import Document, located
from bayeslab.spec.domains import Domains
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import (
    ONE,
    Apply,
    Choice,
    Dim,
    Expr,
    Extreme,
    Linear,
    columns_in,
    dims_in,
    parameters_in,
    walk,
)
from bayeslab.spec.integers import over_counts
from bayeslab.spec.lines import Line, parents_first, read_key, written_lines
from bayeslab.spec.preparation import Preparer
from bayeslab.spec.records import (
    Derived,
    DistributionSpec,
    Observation,
    Parameter,
    Spec,
    Survey,
    Variable,
)


def build_spec(document: Document, survey: Survey) -> Spec:
    fields = document.fields
    priors, observed = shorthands.expand(document, survey.features)
    priors += written_lines(document, "parameters")
    observed += written_lines(document, "observed")
    if not (priors or observed):
        raise SpecError(
            f"{document.name} has nothing to infer. Add parameters, naive_bayes or network."
        )
    if fields.count and fields.weight:
        raise SpecError(f"{document.where('weight')}: give count or weight, not both.")
    if fields.encoding and not is_known_encoding(fields.encoding):
        raise SpecError(
            f"{document.where('encoding')}: '{fields.encoding}' is not a known encoding. Name one"
            " such as cp1250, cp1251, latin-1, mac-roman or shift_jis."
        )

    names = _declare(document, survey, priors, observed)
    expressions = [n for line in observed for n in line.names if n in survey.expressions]
    names.preparer = Preparer(
        document, names.constants, names.variables, survey.summaries, expressions
    )
    priors = _in_order(priors, names)
    shadowed = {column for line in observed for column in line.names}
    if survey.inlined is not None:
        shadowed |= names.derived.keys() - survey.inlined
    observations = tuple(_observation(line, names, shadowed) for line in observed)
    # Users of a parameter come first, since they name its axes.
    parameters = tuple(reversed([_parameter(line, names) for line in reversed(priors)]))
    derived = tuple(filter(None, (_derived(document, key, names) for key in fields.derived)))
    potentials = tuple(_potential(document, name, names) for name in fields.potentials)
    _check_observations(observations, parameters)
    vectors.require_order(observations, parameters)
    _declare_states(document, names.domains)
    domains = names.domains.resolve(fields.constants)
    inlined, preparation = tuple(names.inlined), names.preparer.finished()
    return Spec(
        document,
        survey,
        parameters,
        observations,
        derived,
        domains,
        inlined,
        preparation,
        potentials,
    )


def _declare(document: Document, survey: Survey, priors: list[Line], observed: list[Line]) -> Names:
    fields = document.fields
    names = Names({}, {*fields.states, *survey.text_terms}, Domains())
    for name, tree in fields.constants.items():
        with located(document.where("constants", name)):
            names.constants[name] = read_table(name, tree)
    for line in priors:
        with located(line.where):
            _declare_variables(line, names)
    columns = {name: line.where for line in priors for name in line.index}
    columns |= {name: line.where for line in observed for name in line.names}
    for name, where in columns.items():
        if name in names.variables:
            raise SpecError(f"{where}: '{name}' is a parameter, so it cannot name a column too.")
    _declare_derived(document, names)
    mentioned = {n for line in (*priors, *observed) for n in names.mentioned(line.distribution)}
    names.unused = set(names.variables) - mentioned
    return names


def _declare_derived(document: Document, names: Names) -> None:
    nodes, wheres = {}, {}
    for key, text in document.fields.derived.items():
        with located(where := document.where("derived", key)):
            (name, _), *others = read_key(key, indexed=True)
            if others or name in wheres or name in names.variables or name in names.constants:
                raise SpecError(f"'{key}' must be one name that is not yet taken.")
            nodes[name], wheres[name] = syntax.parse(text), where
    parents = {name: list(syntax.names_in(node)) for name, node in nodes.items()}
    names.derived = {name: nodes[name] for name in parents_first(parents, wheres)}


def _declare_variables(line: Line, names: Names) -> None:
    prior = line.distribution.function
    support = definition_of(line.distribution, "prior").supports
    if len(line.names) != len(support):
        example = "mean, var" if len(support) == 2 else "theta"
        raise SpecError(
            f"{prior} is a prior on {len(support)} name(s), as in `{example}: {prior}(...)`."
        )
    for name, values in zip(line.names, support, strict=True):
        if name in names.variables or name in names.constants:
            raise SpecError(f"the name '{name}' is already taken. Choose another.")
        names.variables[name] = Variable(name, line.index, discrete=values.whole)
        names.ranks[name] = values.rank or int(
            vectors.is_ordered(line.distribution) and not line.index
        )
    for dim in line.index:
        names.domains.join(dim)


def _in_order(priors: list[Line], names: Names) -> list[Line]:
    owner = {name: line for line in priors for name in line.names}
    parents = {
        line.names[0]: [owner[n].names[0] for n in names.mentioned(line.distribution) if n in owner]
        for line in priors
    }
    wheres = {name: line.where for name, line in owner.items()}
    return [owner[name] for name in parents_first(parents, wheres)]


def _observation(line: Line, names: Names, shadowed: set[str]) -> Observation:
    call, columns = line.distribution, line.names
    with located(line.where):
        definition = definition_of(call, "likelihood")
        support = definition.support
        event: tuple[str, ...] = ()
        if support.rank and support is not WORDS:
            if len(columns) < 2:
                raise SpecError(
                    f"{call.function} observes several columns: `a, b: {call.function}(...)`."
                )
            axis = "_".join(columns)
            event = (axis, f"{axis}_bis")[: 1 + (support is VECTOR)]
            names.domains.declare(axis, columns, "the observation", line.where)
            names.domains.join(axis, event[-1])
        elif len(columns) > 1:
            raise SpecError(
                f"{call.function} observes one column. Give each its own line, or put a name "
                "that has a comma in backticks."
            )
        elif support in (STATE, WORDS):
            event = columns
            names.domains.join(columns[0])
            if "cutpoints" in definition.ranges:
                event = (vectors.cut_axis(call, columns[0], names),)
        elif definition is NORMAL_MIXTURE:
            event = (vectors.component_axis(call, columns[0], names),)
        elif support is FLAG:
            names.domains.join(columns[0])
            names.domains.flags.add(columns[0])
        binder = Binder(names, line.where, shadowed=shadowed)
        likelihood = bind_distribution(call, binder, event, columns)
    if support is STATE:
        likelihood = vectors.as_categorical(likelihood, columns[0])
    return Observation(columns, likelihood)


def _parameter(line: Line, names: Names) -> Parameter:
    call, first = line.distribution, line.names[0]
    with located(line.where):
        definition = definition_of(call, "prior")
        own = names.own_axes(first)
        for name in line.names[1:]:
            names.domains.join(*own[:1], *names.own_axes(name, own))
        event: tuple[str, ...] = ()
        if definition.support is STATE:
            event = (first,)
            names.domains.join(first)
        elif rank := max((allowed.rank for allowed in definition.ranges.values()), default=0):
            event = (own[0], f"{own[0]}_bis")[:rank]
            names.domains.join(own[0], event[-1])
        cells = tuple(dim for dim in (*line.index, *own) if dim not in event)
        binder = Binder(names, line.where, cells, has_columns=bool(line.index))
        prior = bind_distribution(vectors.unordered(call), binder, event)
        if vectors.is_ordered(call):
            prior = vectors.in_order(prior, names.variables[first], syntax.unparse(call))
        if definition is NORMAL_INVERSE_GAMMA:
            _require_one_variance(prior, own)
    if definition.support is STATE:
        prior = vectors.as_categorical(prior, first)
    elif definition.support is FLAG:
        names.domains.constrain(first, None, 2, "a Bernoulli prior", line.where)
        p = prior.arguments["p"]
        shares = {"p": Choice(Dim(first), (Apply("-", (ONE, p)), p))}
        prior = replace(prior, name=CATEGORICAL.name, least=0)
        prior = replace(prior, arguments=shares, event=(first,))
    elif definition is DISCRETE_UNIFORM:
        prior = _over_whole_numbers(prior, first, names)
    elif definition.support.whole:
        prior = over_counts(prior, first, names.domains)
    return Parameter(tuple(names.variables[n] for n in line.names), prior, line.key, line.scaled_to)


def _require_one_variance(prior: DistributionSpec, terms: tuple[str, ...]) -> None:
    if set(terms) & set(dims_in(prior.arguments["alpha"], prior.arguments["beta"])):
        raise SpecError("all the terms share one variance, so alpha and beta cannot be lists.")


def _as_number(expr: Expr) -> float | None:
    is_arithmetic = all(isinstance(part, syntax.Number | Apply) for part in walk(expr))
    return float(Scope({}, {})(expr)) if is_arithmetic else None


def _over_whole_numbers(prior: DistributionSpec, name: str, names: Names) -> DistributionSpec:
    """A DiscreteUniform, as a Categorical whose states are the numbers."""
    match _as_number(prior.arguments["lower"]), _as_number(prior.arguments["upper"]):
        case float(low), float(high) if math.isnan(low + high) and names.preparer.is_draft:
            names.domains.join(name)
            return replace(prior, name=CATEGORICAL.name, arguments={"p": ONE}, event=(name,))
        case float(low), float(high) if low <= high and low % 1 == high % 1 == 0:
            limits.require_at_most(limits.STATES, high - low + 1, f"{prior.where}: {{}} states")
            states = tuple(map(str, range(int(low), int(high) + 1)))
            names.domains.declare(name, states, "its prior", prior.where)
            shares = {"p": syntax.number(1 / len(states))}
            prior = replace(prior, name=CATEGORICAL.name, least=int(low))
            return replace(prior, arguments=shares, event=(name,), written={})
    raise SpecError(f"{prior.where}: lower and upper must be whole numbers, the lesser first.")


def _derived(document: Document, key: str, names: Names) -> Derived | None:
    """Return a derived quantity; None if it differs by row, and so only serves other lines."""
    where, text = document.where("derived", key), document.fields.derived[key]
    with located(where):
        [(name, index)] = read_key(key, indexed=True)
        binder = Binder(names, where, deriving=True, has_columns=name in names.inlined)
        expression = binder.bind(names.derived[name])
        if columns_in(expression) or any(isinstance(part, Linear) for part in walk(expression)):
            return None
        dims = free_dims(expression)
        if index and index != dims:
            raise SpecError(f"{name} varies with {listing(dims) or 'no axis'}. Index it so.")
    return Derived(name, dims, expression, text, where)


def _potential(document: Document, name: str, names: Names) -> Derived:
    where, text = document.where("potentials", name), document.fields.potentials[name]
    with located(where):
        expression = Binder(names, where, deriving=True).bind(syntax.parse(text))
        if columns_in(expression) or any(isinstance(node, Linear) for node in walk(expression)):
            raise SpecError("a potential cannot differ by row. Write a likelihood under observed.")
        if not parameters_in(expression):
            raise SpecError(f"the potential {name} mentions no parameter. Remove it.")
        if any(isinstance(node, Extreme) for node in walk(expression)):
            raise SpecError("a potential cannot take min or max over an axis. Name the entries.")
    return Derived(name, free_dims(expression), expression, text, where)


def _check_observations(
    observations: tuple[Observation, ...], parameters: tuple[Parameter, ...]
) -> None:
    variances = {p.names[1] for p in parameters if p.prior.definition is NORMAL_INVERSE_GAMMA}
    parents: dict[str, tuple[str, ...]] = {}
    wheres = {}
    for observation in observations:
        likelihood = observation.likelihood
        for column in observation.columns:
            if column in parents:
                raise SpecError(
                    f"{likelihood.where}: the column '{column}' is observed twice. Keep one."
                )
            parents[column] = (*observation.parents, *observation.covariates)
            wheres[column] = likelihood.where
        _refuse_variance_as_sigma(likelihood, variances)
        arguments = dict(likelihood.arguments)
        if likelihood.definition.bounds[1] == "n":
            arguments["n"] = other_trials(arguments["n"], observation.key) or arguments["n"]
        read = set(columns_in(*arguments.values()))
        if likelihood.definition.support is not COUNTS and read & set(observation.columns):
            raise SpecError(
                f"{likelihood.where}: {observation.key} depends on itself, which is a cycle."
            )
    parents_first(parents, wheres)


def _refuse_variance_as_sigma(likelihood: DistributionSpec, variances: set[str]) -> None:
    sigma = sole_power(likelihood.written.get("sigma", ONE))
    if sigma and sigma[0].name in variances and sigma[1] == 1:
        name = sigma[0].name
        raise SpecError(
            f"{likelihood.where}: {name} is a variance, but stands where {likelihood.name} "
            f"takes sigma. Write variance={name}."
        )


def _declare_states(document: Document, domains: Domains) -> None:
    shorthand = document.fields.naive_bayes
    for dim, listed in document.fields.states.items():
        where = document.where("states", dim)
        states = tuple(state.strip() for state in listed)
        limits.require_at_most(limits.STATES, len(states), f"{where}: {dim} has {{}} states")
        if not states or not all(states) or len(set(states)) < len(states):
            raise SpecError(f"{where}: the states of {dim} must be one or more distinct labels.")
        # Naive Bayes may yet find the column in the data.
        if dim not in domains.axes and not shorthand:
            raise SpecError(
                f"{where}: the model has no categorical column '{dim}'. "
                + suggestion(dim, domains.axes)
            )
        domains.declare(dim, states, f"states: {dim}", where)
