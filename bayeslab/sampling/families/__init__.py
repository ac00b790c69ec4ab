"""How each conjugate family is sampled, one a file. A file here is found without being listed."""

from collections.abc import Mapping

from bayeslab.common.registry import subclasses_in
from bayeslab.plan.roles import Role
from bayeslab.sampling.families.base import Pack

PACKS: Mapping[tuple[str, Role], type[Pack]] = {
    (pack.prior, pack.role): pack for pack in subclasses_in(__name__, Pack)
}
