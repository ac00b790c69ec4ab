"""How each conjugate family is sampled, one a file. A file here is found without being listed."""

from collections.abc import Mapping

from bayeslab.backend.families.base import Reparameterisation
from bayeslab.common.registry import subclasses_in
from bayeslab.model.roles import Role

REPARAMETERISATIONS: Mapping[tuple[str, Role], type[Reparameterisation]] = {
    (each.prior, each.role): each for each in subclasses_in(__name__, Reparameterisation)
}
