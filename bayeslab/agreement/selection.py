"""Names and labels, as users write them, to entries."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayeslab.common.arrays import Bools
from bayeslab.common.errors import DataError, suggestion
from bayeslab.common.quantities import Quantity, tight


def select(quantities: Sequence[Quantity], only: Iterable[str] | None) -> dict[str, Bools]:
    """For each quantity, which of its entries `only` names. `None` names them all."""
    chosen = {q.name: np.full(q.entries, only is None) for q in quantities}
    positions: dict[str, tuple[str, int]] = {}
    for word in [only] if isinstance(only, str) else only or ():
        if word in chosen:
            chosen[word][:] = True
            continue
        positions = positions or {
            tight(label): (q.name, entry)
            for q in quantities
            for entry, label in enumerate(q.labels)
        }
        if tight(word) not in positions:
            options = [label for q in quantities for label in dict.fromkeys([q.name, *q.labels])]
            raise DataError(f"'{word}' is not a quantity of the model. {suggestion(word, options)}")
        name, entry = positions[tight(word)]
        chosen[name][entry] = True
    return chosen
