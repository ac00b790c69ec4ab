"""The axes of a mixture's components, of cut points and of ordered priors, and their checks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from bayeslab.common.errors import SpecError, listing
from bayeslab.distributions.mixtures import NORMAL_MIXTURE
from bayeslab.distributions.multivariate import CATEGORICAL, ORDERED_PROBIT
from bayeslab.spec import syntax
from bayeslab.spec.arguments import by_name
from bayeslab.spec.binding import Names
from bayeslab.spec.expression import Apply, Choice, Dim, Expr, Ref, Share, columns_in, dims_in, walk
from bayeslab.spec.records import DistributionSpec, Observation, Parameter, Variable
from bayeslab.spec.syntax import Call, Name

ORDERED = "ordered"


def is_ordered(call: Call) -> bool:
    """Return whether a prior says `ordered=true`."""
    written = [syntax.unparse(node).casefold() for name, node in call.keywords if name == ORDERED]
    if written not in ([], ["true"], ["false"], ["1"], ["0"]):
        raise SpecError("write ordered=true or ordered=false, once.")
    return written in (["true"], ["1"])


def unordered(call: Call) -> Call:
    return replace(call, keywords=tuple(each for each in call.keywords if each[0] != ORDERED))


def component_axis(call: Call, column: str, names: Names) -> str:
    """Return the key of `states` that most of a mixture's parameters have as their last index."""
    mentioned = (names.variables.get(name) for name in dict.fromkeys(names.mentioned(call)))
    lasts = Counter(v.index[-1] for v in mentioned if v and v.index and not names.ranks[v.name])
    found = [dim for dim, _ in lasts.most_common() if dim in names.categorical]
    if lasts and not found:
        raise SpecError(
            f"which index of {listing(lasts)} runs over the components? Name them, as in "
            f"`states: {{{next(iter(lasts))}: [low, high]}}`."
        )
    axis = found[0] if found else f"{column}_component"
    names.domains.join(axis)
    return axis


def cut_axis(call: Call, column: str, names: Names) -> str:
    """Return the axis of an ordered outcome's cut points, and give it to their parameter."""
    axis, node = f"{column}_cut", by_name(call).get("cutpoints")
    if isinstance(node, Name) and (variable := names.variables.get(node.name)):
        if variable.index and not node.indices:
            axis = variable.index[-1]
        else:
            names.ranks[node.name] = 1
    names.domains.join(axis)
    names.domains.outcomes[axis] = column
    return axis


def as_categorical(written: DistributionSpec, outcome: str) -> DistributionSpec:
    """Return a distribution of states as a Categorical with a `p`."""
    given, (axis,) = written.arguments, written.event
    if "p" in given:
        return written
    if "logit_p" in given:
        p = Share("softmax", given["logit_p"], axis, Dim(outcome))
    else:
        gap = Apply("-", (given["cutpoints"], given["eta"]))
        if written.definition is ORDERED_PROBIT:
            p = Share("probit", Apply("/", (gap, given["sigma"])), axis, Dim(outcome))
        else:
            p = Share("logit", gap, axis, Dim(outcome))
    held = replace(written, name=CATEGORICAL.name, arguments={"p": p}, event=(outcome,))
    return replace(held, written={}, source=written)


def in_order(prior: DistributionSpec, variable: Variable, text: str) -> DistributionSpec:
    """Return the prior on entries that increase along the variable's last axis."""
    definition, axis = prior.definition, variable.dims[-1]
    if definition.support.whole or definition.support.rank or definition.second_support:
        raise SpecError(f"{prior.name} cannot be ordered. Use a prior such as Normal or Gamma.")
    if axis in dims_in(*filter(None, prior.bounds)):
        raise SpecError("the entries of an ordered prior must share their bounds.")
    given = prior.arguments.values()
    if prior.parameters and (axis in dims_in(*given) or columns_in(*given)):
        raise SpecError(
            f"this ordered prior both differs along {axis} and depends on "
            f"{listing(prior.parameters)}. Give its entries one prior, or write numbers."
        )
    return replace(prior, ordered=True, text=text)


def require_order(observations: Iterable[Observation], parameters: Iterable[Parameter]) -> None:
    """Refuse cut points that may cross, and components that may swap their labels."""
    ordered = {p.first.name for p in parameters if p.prior.ordered}
    for likelihood in (o.likelihood.source or o.likelihood for o in observations):
        given, is_mixture = likelihood.arguments, likelihood.definition is NORMAL_MIXTURE
        if isinstance(cuts := given.get("cutpoints"), Ref) and cuts.name not in ordered:
            raise SpecError(
                f"{likelihood.where}: cut points must increase. Add ordered=true to the prior "
                f"of {cuts.name}."
            )
        if is_mixture and (names := _exchangeable(likelihood, ordered)):
            raise SpecError(
                f"{likelihood.where}: the components can swap their labels, so the posterior of "
                f"{listing(names)} has a mode for each order. Give the components one parameter "
                "with ordered=true, as in `mu[kind]: Normal(0, 10, ordered=true)`."
            )


def _exchangeable(mixture: DistributionSpec, ordered: set[str]) -> list[str]:
    """Return the parameters that components may swap, if nothing tells them apart."""
    (axis,), given = mixture.event, mixture.arguments

    def along(expr: Expr) -> list[str]:
        return [n.name for n in walk(expr) if isinstance(n, Ref) and Dim(axis) in n.indices]

    if ordered.intersection(along(given["mu"]) + along(given["sigma"])):
        return []
    for expr in (given["mu"], given["sigma"]):
        if axis in dims_in(expr):
            lists = (node.items for node in walk(expr) if isinstance(node, Choice))
            alone = [[item.name for item in items if isinstance(item, Ref)] for items in lists]
            return along(expr) or next((names for names in alone if len(set(names)) > 1), [])
    return []
