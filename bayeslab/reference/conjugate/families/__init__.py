"""The conjugate families, one a file. A file in this folder is found without being listed."""

from collections.abc import Mapping

from bayeslab.common.registry import subclasses_in
from bayeslab.model.roles import Role
from bayeslab.reference.conjugate.families.base import Family

FAMILIES: Mapping[tuple[str, Role], type[Family]] = {
    (family.prior, family.role): family for family in subclasses_in(__name__, Family)
}
