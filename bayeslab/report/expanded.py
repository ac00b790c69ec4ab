"""The spec with its shorthands written out and its states filled in, and how it is solved."""

from typing import Any

import yaml

from bayeslab.common.errors import printable
from bayeslab.model.plan import Plan
from bayeslab.reference.methods import planned_methods
from bayeslab.spec import syntax
from bayeslab.spec.lines import key_of
from bayeslab.spec.records import Parameter


def exact_prior(parameter: Parameter) -> str:
    """Return the text of a prior, with all the digits that a default one's own text leaves off."""
    prior = parameter.prior
    numbers = [(name, n) for name, n in prior.arguments.items() if isinstance(n, syntax.Number)]
    if not parameter.scaled_to or prior.written:
        return prior.text
    return syntax.unparse(syntax.Call(prior.name, (), tuple(numbers)))


def expanded_record(plan: Plan) -> dict[str, Any]:
    """Return the expanded spec as a mapping, without any data written in it."""
    spec, fields = plan.spec, plan.spec.document.fields
    columns = [
        *plan.statistics.labels,
        *(dim for v in spec.variables.values() for dim in v.index),
        *fields.states,
    ]
    vectors = {
        o.likelihood.event[0] for o in spec.observations if o.likelihood.definition.support.rank
    }
    record = {
        "title": spec.document.title,
        "data": fields.data if isinstance(fields.data, str) else None,
        "encoding": fields.encoding,
        "where": fields.where,
        "columns": fields.columns,
        "count": fields.count,
        "weight": fields.weight,
        "missing": fields.missing,
        "incomplete_rows": "drop" if fields.incomplete_rows == "drop" else None,
        "states": {dim: list(plan.states[dim]) for dim in columns if dim not in vectors},
        "constants": fields.constants,
        "parameters": {parameter.key: exact_prior(parameter) for parameter in plan.parameters},
        "potentials": fields.potentials,
        "observed": {key_of(o.columns, ()): o.likelihood.text for o in spec.observations},
        "derived": {derived.name: derived.text for derived in spec.derived},
    }
    return {key: value for key, value in record.items() if value}


class _Dumper(yaml.SafeDumper):
    """Our reader takes every scalar as text, so none needs quotes to stay so."""

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012


_Dumper.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:str", "")
)
_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def as_yaml(tree: Any) -> str:
    """Return YAML with a line for each key of a mapping, and each list on one line."""
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def expanded_text(plan: Plan) -> str:
    ways, sections = planned_methods(plan), []
    for each in (p for p in plan.parameters if exact_prior(p) != p.prior.text):
        ways[each.key] += f"; the default, about {each.prior.text}"
    for key, value in expanded_record(plan).items():
        if key == "parameters":
            lines = (
                f"  # {printable(ways[name])}\n"
                + "".join(f"  {line}\n" for line in as_yaml({name: text}).splitlines())
                for name, text in value.items()
            )
            sections.append("parameters:\n" + "".join(lines))
        else:
            sections.append(as_yaml({key: value}))
    return "".join(sections).rstrip("\n")
