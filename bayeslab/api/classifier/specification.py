"""The spec that an estimator's settings stand for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslab.api.classifier.inputs import state_names
from bayeslab.api.classifier.layout import Layout, by_name
from bayeslab.common.arrays import Array, Floats
from bayeslab.common.errors import SpecError, listing
from bayeslab.spec.shorthands import unused_name

_SUM_TOLERANCE = 1e-5


def spec_of(settings: Mapping[str, Any], layout: Layout, classes: Array, y: Any) -> dict[str, Any]:
    """Return the spec for the estimator's `settings`. The class is named as `y`, if possible."""
    features = {**layout.kinds, **({layout.bag: "words"} if layout.bag else {})}
    name = getattr(y, "name", None)
    is_plain = isinstance(name, str) and name.isidentifier()
    target = unused_name(str(name) if is_plain else "class", features)
    declared = by_name(settings["states"], layout.names, "states")
    states = {column: np.array(labels, object, ndmin=1) for column, labels in declared.items()}
    spec: dict[str, Any] = {
        "title": "Naive Bayes",
        "states": {name: state_names(each) for name, each in {target: classes, **states}.items()},
        "naive_bayes": {
            "class": target,
            "features": features,
            "smoothing": settings["smoothing"],
            "class_smoothing": settings["class_smoothing"],
            "priors": by_name(settings["priors"], (*layout.names, *features), "priors"),
        },
    }
    if settings["class_prior"] is not None:
        table = unused_name("class_prior", {target, *features})
        spec["constants"] = {table: _class_table(settings["class_prior"], classes)}
        spec["observed"] = {target: f"Categorical(p={table})"}
    return spec


def _class_table(given: Any, classes: Array) -> Floats:
    if isinstance(given, Mapping) and set(given) == set(classes.tolist()):
        given = [given[label] for label in classes.tolist()]
    table = np.asarray(given)
    is_numbers = table.dtype.kind in "iuf" and table.shape == classes.shape
    if not (is_numbers and table.min() > 0 and abs(table.sum() - 1) <= _SUM_TOLERANCE):
        raise SpecError(
            "class_prior needs positive probabilities that sum to 1, one for each class: "
            f"{listing(state_names(classes))}."
        )
    return np.asarray(table / table.sum())
