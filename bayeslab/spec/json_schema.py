"""The JSON Schema of a spec, for editors."""

from typing import Any

import msgspec

from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.spec.schema import Fields


def json_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _widened(msgspec.json.schema(Fields))
    sections = schema["$defs"]["Fields"]["properties"]
    for section, use in (("parameters", "prior"), ("observed", "likelihood")):
        sections[section]["additionalProperties"]["examples"] = [
            f"{name}({', '.join(definition.canonical)})"
            for name, definition in CATALOGUE.items()
            if definition.use in (use, "either")
        ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _widened(node: Any) -> Any:
    """Return the schema with any scalar for a text or a number, since editors retype `01`."""
    if isinstance(node, list):
        return [_widened(item) for item in node]
    if not isinstance(node, dict):
        return node
    widened = {key: _widened(value) for key, value in node.items()}
    if node.get("type") in ("string", "number"):
        widened["type"] = ["string", "number", "boolean"]
    return widened
