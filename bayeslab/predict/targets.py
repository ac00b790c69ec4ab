"""Which column a prediction is of."""

from bayeslab.common.errors import BayeslabError, listing, suggestion
from bayeslab.spec.records import Spec


def default_target(spec: Spec) -> str | None:
    """The class, or the only observed column."""
    if shorthand := spec.document.fields.naive_bayes:
        return shorthand.target
    columns = [column for observation in spec.observations for column in observation.columns]
    return columns[0] if len(columns) == 1 else None


def resolve_target(spec: Spec, target: str | None) -> str:
    columns = [c for o in spec.observations if not o.is_text for c in o.columns]
    if not columns:
        raise BayeslabError(f"{spec.document.name} observes no column that can be predicted.")
    if (target := target or default_target(spec)) is None:
        raise BayeslabError(f"say which column to predict (--target): {listing(columns)}.")
    matches = [c for c in columns if c == target] or [
        c for c in columns if c.casefold() == target.strip().casefold()
    ]
    if not matches:
        raise BayeslabError(f"the model cannot predict '{target}'. {suggestion(target, columns)}")
    return matches[0]
