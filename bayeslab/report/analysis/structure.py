"""What kind of model a spec is, which decides its figures."""

from bayeslab.predict import default_target
from bayeslab.spec.records import Spec


def probability_tables(spec: Spec) -> list[str]:
    """Return the parameters whose last axis adds up to 1."""
    return [p.first.name for p in spec.parameters if p.prior.name == "Dirichlet"]


def grouped_parameters(spec: Spec) -> list[str]:
    """Return the parameters whose cells are pooled through a shared continuous parameter."""
    return [
        parameter.first.name
        for parameter in spec.parameters
        if not parameter.first.discrete
        and any(
            not shared.discrete and set(parameter.first.index) - set(shared.index)
            for shared in map(spec.variables.__getitem__, parameter.prior.parameters)
        )
    ]


def class_column(spec: Spec) -> str | None:
    """Return the categorical column that the model predicts from others."""
    target = default_target(spec)
    own = next((o for o in spec.observations if o.columns == (target,)), None)
    if own and own.is_categorical and (own.needs[1:] or spec.observations[1:]):
        return target
    return None
