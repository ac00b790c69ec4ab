"""A PyMC model read as a spec and its data."""

from typing import Any

from bayeslab.backend.environment import isolated
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import read_document
from bayeslab.spec.records import Spec, Survey
from bayeslab.workflow.accumulation import Accumulated


def spec_of(model: Any) -> tuple[Spec, Any] | None:
    """Return a spec and its data that passed the density check against the model, or None."""
    with isolated():
        try:
            return checked_reading(model)
        # A graph may hold any Op, and a reading may be no valid spec. Its own density then serves.
        except Exception:
            return None


def checked_reading(model: Any) -> tuple[Spec, Any]:
    """Return the same, or raise an error that says why the model cannot be read."""
    from bayeslab.backend.graph import Graph
    from bayeslab.backend.translation import UnreadableError, spec_and_data
    from bayeslab.workflow.terms import Comparison

    graph = Graph(model)
    fields, columns = spec_and_data(graph)
    spec, data = build_spec(read_document(fields), Survey()), columns or None
    plan = Accumulated.of(spec, data).plan()
    comparison = Comparison(plan, graph)
    for variable in (*model.free_RVs, *model.deterministics):
        quantity = plan.quantities[variable.name]
        axes = graph.axes(variable.name, comparison.model_values[variable.name].shape[1:])
        if [*axes.items()] != [*zip(quantity.dims, quantity.coords, strict=True)]:
            raise UnreadableError(f"{variable.name} has other axes")
    doubts = [term.title for term in comparison.terms if not term.is_confirmed]
    if doubts := [*doubts, *comparison.unequal_derived()]:
        raise UnreadableError(f"the density check failed for {doubts}")
    return spec, data
