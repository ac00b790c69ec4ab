"""Checks that the states of a count with no end hold all of its posterior."""

import numpy as np

from bayeslab.common.errors import SpecError
from bayeslab.reference.component import ComponentPosterior

_NEGLIGIBLE = 1e-10


def require_whole_posterior(solved: ComponentPosterior) -> None:
    """Refuse a posterior that reaches an end of the states, beyond which the prior goes on."""
    for cells in solved.component.outer:
        prior, name = cells.parameter.prior, cells.parameter.first.name
        if prior.least is None or not prior.source:
            continue
        states = cells.scope.states[name]
        counts = prior.source.definition(cells.scope.arguments(prior.source))
        beyond = counts.logpdf(prior.least - 1), counts.logpdf(prior.least + len(states))
        chances = solved.marginals[name].mean().reshape(-1, len(states))
        for end, outside in zip((0, -1), beyond, strict=True):
            if np.isfinite(outside).any() and chances[:, end].max() > _NEGLIGIBLE:
                raise SpecError(
                    f"{prior.where}: the data takes {name} to {states[end]} and beyond, which "
                    f"{prior.text} all but rules out. Move or widen that prior."
                )
