"""Refuses a posterior whose density has no finite integral.

Only a flat prior or a potential calls for these tests. They look for coefficients that nothing
determines, separation, too few groups, and a ray along which the mass never falls.
"""

import numpy as np

from bayeslab.model.structure import Component
from bayeslab.reference.propriety.coefficients import (
    require_determined,
    require_enough_groups,
    require_no_separation,
)
from bayeslab.reference.propriety.points import trial_values
from bayeslab.reference.propriety.rays import require_falling_mass


@np.errstate(all="ignore")
def require_proper(component: Component) -> None:
    """Raise `ImproperError` if a rule shows that the posterior is improper."""
    if component.unnormalised:
        values = trial_values(component)
        require_determined(component, values)
        require_no_separation(component, values)
        require_enough_groups(component, values)
        require_falling_mass(component, values)
