"""The spec with its shorthands written out and its states filled in, and how it is solved."""

from typing import Any

import yaml

from bayeslab.common.errors import BayeslabError, printable
from bayeslab.exact.outer import require_solvable
from bayeslab.exact.solution import parts_of
from bayeslab.plan.plan import Plan
from bayeslab.plan.structure import Block, Part
from bayeslab.spec.lines import key_of


def solved_how(plan: Plan) -> dict[str, str]:
    """For the key of each parameter, how its posterior is found."""
    ways: dict[str, str] = {}
    for part in parts_of(plan):
        try:
            require_solvable(next(part.slices(plan)))
        except BayeslabError as error:
            reason = str(error).partition(", since ")[2].partition(". ")[0] or str(error)
            ways |= {cells.parameter.key: f"no exact solution: {reason}" for cells in part.members}
        else:
            ways |= _ways(part)
    return ways


def _ways(part: Part) -> dict[str, str]:
    ways = {
        cells.parameter.key: "summed over its states"
        if cells.parameter.first.discrete
        else "by quadrature"
        for cells in part.outer
    }
    given = f", given {', '.join(ways)}" if ways else ""
    for block in part.blocks:
        likelihoods = ", ".join(dict.fromkeys(use.likelihood.name for use in block.uses))
        if isinstance(block, Block) or len(block.members) == 1:
            way = f"conjugate with {likelihoods}" if likelihoods else "its prior"
        else:
            way = "jointly Normal"
        ways |= {cells.parameter.key: f"closed form, {way}{given}" for cells in block.members}
    return ways


def expanded_record(plan: Plan) -> dict[str, Any]:
    """A spec in its own right, but for its data."""
    spec, fields = plan.spec, plan.spec.document.fields
    columns = [
        *plan.statistics.labels,
        *(dim for v in spec.variables.values() for dim in v.index),
        *fields.states,
    ]
    vectors = {
        o.likelihood.event[0]
        for o in spec.observations
        if o.likelihood.event and not o.is_categorical
    }
    record = {
        "title": spec.document.title,
        "data": fields.data if isinstance(fields.data, str) else None,
        "encoding": fields.encoding,
        "count": fields.count,
        "weight": fields.weight,
        "missing": fields.missing,
        "incomplete_rows": "drop" if fields.incomplete_rows == "drop" else None,
        "states": {dim: list(plan.states[dim]) for dim in columns if dim not in vectors},
        "constants": fields.constants,
        "parameters": {parameter.key: parameter.prior.text for parameter in plan.parameters},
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
    """Mappings with a line a key, and lists on one line."""
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def expanded_text(plan: Plan) -> str:
    ways, sections = solved_how(plan), []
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
