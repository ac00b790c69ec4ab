"""A joint prior out of its conjugate use, as a prior on the variance and one on the mean."""

from dataclasses import replace

from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.distributions.multivariate import NORMAL_INVERSE_GAMMA
from bayeslab.model.plan import Plan
from bayeslab.model.structure import split
from bayeslab.spec.expression import Apply, Dim, Ref
from bayeslab.spec.records import DistributionSpec, Parameter


def with_joint_priors_factored(plan: Plan) -> Plan:
    """Return the same model, in which every outer parameter has one variable."""
    if not any(parameter.names[1:] for parameter in plan.parameters):
        return plan
    components = split(plan, REPARAMETERISATIONS.keys(), coupled=False)
    joint = {cells.parameter.names[1:] for each in components for cells in each.outer} - {()}
    parts = (_factored(p) if p.names[1:] in joint else [p] for p in plan.parameters)
    return replace(plan, parameters=tuple(parameter for part in parts for parameter in part))


def _factored(parameter: Parameter) -> list[Parameter]:
    mean, spread = parameter.variables
    given, event = parameter.prior.arguments, parameter.prior.event
    variance = Apply("/", (Ref(spread.name, tuple(map(Dim, spread.dims))), given["kappa"]))
    own = {name: expr for name, expr in given.items() if name not in ("mu", "kappa")}
    if parameter.prior.definition is NORMAL_INVERSE_GAMMA:
        first = DistributionSpec("InverseGamma", own)
        then = DistributionSpec("Normal", {"mu": given["mu"], "sigma": Apply("sqrt", (variance,))})
    else:
        first = DistributionSpec("InverseWishart", own, event)
        then = DistributionSpec("MvNormal", {"mu": given["mu"], "cov": variance}, event)
    return [Parameter((spread,), first, spread.name), Parameter((mean,), then, mean.name)]
