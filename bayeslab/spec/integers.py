"""A count's distribution as a prior: a Categorical over all the values that it leaves open."""

from dataclasses import replace

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import SpecError
from bayeslab.distributions.multivariate import CATEGORICAL
from bayeslab.spec.domains import Domains
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import Constant, Dim, Lookup, columns_in, dims_in
from bayeslab.spec.records import DistributionSpec

LEFT_OUT = 1e-30
"""The prior probability beyond each end. `reference.truncation` checks the posterior's."""


def over_counts(prior: DistributionSpec, name: str, domains: Domains) -> DistributionSpec:
    given, definition = prior.arguments, prior.definition
    if prior.parameters or dims_in(*given.values()) or columns_in(*given.values()):
        raise SpecError(
            f"{prior.where}: as a prior, {prior.name} needs numbers for its arguments. A Poisson "
            "whose mean has a Gamma prior is a NegativeBinomial."
        )
    numbers = {key: Scope({}, {})(expr) for key, expr in given.items()}
    for key, number in numbers.items():
        if not (allowed := definition.ranges[key]).holds(number):
            raise SpecError(f"{prior.where}: {key} must be {allowed.words}, but is {number:g}.")
    counts = definition(numbers)
    low, high = float(counts.ppf(LEFT_OUT)), float(counts.isf(LEFT_OUT))
    limits.require_at_most(limits.STATES, high - low + 1, f"{prior.where}: {{}} states")
    values = np.arange(int(low), int(high) + 1)
    domains.declare(name, tuple(map(str, values)), "its prior", prior.where)
    chances = counts.pdf(values)
    shares = Lookup(Constant(prior.text, (None,), chances / chances.sum()), (Dim(name),))
    held = replace(prior, name=CATEGORICAL.name, arguments={"p": shares}, event=(name,))
    return replace(held, least=int(low), written={}, source=prior)
