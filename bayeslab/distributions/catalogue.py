"""Every distribution that a spec may name. A record in one of these modules needs no listing."""

from collections.abc import Mapping

from bayeslab.distributions import (
    continuous,
    discrete,
    elementary,
    flat,
    mixtures,
    multivariate,
    transformed,
)
from bayeslab.distributions.definition import Definition

_DEFINITIONS = (
    member
    for module in (continuous, discrete, elementary, flat, mixtures, multivariate, transformed)
    for member in vars(module).values()
    if isinstance(member, Definition)
)
CATALOGUE: Mapping[str, Definition] = {
    each.name: each for each in sorted(_DEFINITIONS, key=lambda each: each.name.casefold())
}
