"""The keys of a spec and the shape of their values, for validation and for the JSON Schema."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from bayeslab.common.errors import SpecError, suggestion
from bayeslab.spec.yaml_tree import Keys, Tree

type FeatureKind = Literal["categorical", "normal", "poisson", "words"]
FEATURE_KINDS: tuple[FeatureKind, ...] = ("categorical", "normal", "poisson", "words")


def _about(text: str) -> Meta:
    return Meta(description=text)


class NaiveBayes(Struct, frozen=True, forbid_unknown_fields=True):
    """A class column, and features that are independent given it."""

    target: Annotated[str, _about("The column to predict.")] = field(name="class")
    features: Annotated[
        dict[str, FeatureKind | None] | list[str] | None,
        _about("Columns, or columns with their kinds. Left out: every other column."),
    ] = None
    ignore: Annotated[list[str], _about("Columns that are not features.")] = []
    smoothing: Annotated[str, _about("Dirichlet pseudo-count of each feature's table.")] = "1"
    class_smoothing: Annotated[str, _about("Dirichlet pseudo-count of the class table.")] = "1"
    priors: Annotated[dict[str, str], _about("Priors that replace the defaults, by column.")] = {}


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    """A Bayesian network over categorical columns."""

    parents: Annotated[dict[str, list[str] | None], _about("Each column with its parents.")]
    prior: Annotated[str, _about("Dirichlet(a) or BDeu(size).")] = "Dirichlet(1)"


class Pin(Struct, frozen=True, forbid_unknown_fields=True):
    """Expected exact values of one entry. An empty value expects that it does not exist."""

    mean: float | msgspec.UnsetType | None = msgspec.UNSET
    sd: float | msgspec.UnsetType | None = msgspec.UNSET
    median: float | msgspec.UnsetType | None = msgspec.UNSET
    lower: float | msgspec.UnsetType | None = msgspec.UNSET
    upper: float | msgspec.UnsetType | None = msgspec.UNSET
    ml: float | msgspec.UnsetType | None = msgspec.UNSET
    map: float | msgspec.UnsetType | None = msgspec.UNSET
    tolerance: (
        Annotated[float, Meta(ge=0, description="The largest absolute miss.")] | msgspec.UnsetType
    ) = msgspec.UNSET


class Fields(Struct, frozen=True, forbid_unknown_fields=True):
    """A bayeslab model."""

    title: Annotated[str, _about("The report's heading.")] = ""
    description: Annotated[str, _about("A paragraph for the report.")] = ""
    labels: Annotated[dict[str, str], _about("Plain names of the headline quantities.")] = {}
    data: Annotated[
        str | dict[str, list[str | None]] | None,
        _about("A path or glob, relative to the spec, or inline columns."),
    ] = None
    encoding: Annotated[
        str | None, _about("Of any text file that is not UTF-8 or UTF-16. Left out: cp1252.")
    ] = None
    where: Annotated[str | None, _about("A test that picks the rows to learn from.")] = None
    columns: Annotated[dict[str, str], _about("name: expression over columns")] = {}
    count: Annotated[str | None, _about("A column of frequencies.")] = None
    weight: Annotated[str | None, _about("Like count, but fractions are allowed.")] = None
    missing: Annotated[list[str], _about("More spellings of a missing cell.")] = []
    incomplete_rows: Annotated[
        Literal["error", "drop"], _about("What to do with a row that lacks a cell it depends on.")
    ] = "error"
    states: Annotated[dict[str, list[str]], _about("The labels of each column, in order.")] = {}
    constants: Annotated[dict[str, Any], _about("Named numbers, lists, matrices and tables.")] = {}
    parameters: Annotated[dict[str, str], _about("name[index]: Prior(...)")] = {}
    potentials: Annotated[dict[str, str], _about("name: a term added to the log density")] = {}
    observed: Annotated[dict[str, str], _about("column: Likelihood(...)")] = {}
    derived: Annotated[dict[str, str], _about("name: expression over parameters")] = {}
    expect: Annotated[
        dict[str, Pin] | str | None,
        _about("Pinned values by label, or the path of a file of them."),
    ] = None
    naive_bayes: NaiveBayes | None = None
    network: Network | None = None


_SECTIONS: dict[str, type[Struct]] = {"naive_bayes": NaiveBayes, "network": Network, "expect": Pin}
_WORDS = {
    "str": "text",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
    "float": "a number",
}


def validate(tree: Tree, where: Callable[[Keys], str]) -> Fields:
    """The tree as `Fields`, or an error that names the key at fault."""
    if not isinstance(tree, dict):
        raise SpecError(
            f"{where(())}: a spec is a mapping, with keys such as parameters and observed."
        )
    known = Fields.__struct_encode_fields__
    given = {k: v for k, v in tree.items() if k not in known or v not in (None, "~", "null")}
    try:
        return msgspec.convert(given, Fields, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at ")
        keys = _keys_at_fault(given, path)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        options = (_SECTIONS[keys[0]] if keys else Fields).__struct_encode_fields__
        key = unknown[1]
        raise SpecError(f"{where((*keys, key))}: unknown key '{key}'. {suggestion(key, options)}")
    if choice := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        options = ("error", "drop") if keys == ("incomplete_rows",) else FEATURE_KINDS
        raise SpecError(
            f"{where(keys)}: '{choice[1]}' is unknown. {suggestion(choice[1], options)}"
        )
    problem = problem.replace("Object missing required field", "needs the key")
    problem = re.sub(r"`([a-z |]+)`", _in_words, problem)
    problem = problem.replace("Expected", "should be")
    if problem.endswith("a mapping, got text"):
        problem += ". Write each entry as `name: value`, with a space after the colon"
    raise SpecError(f"{where(keys)}: {'.'.join(keys)} {problem}.")


def _in_words(types: re.Match[str]) -> str:
    return " or ".join(_WORDS.get(name, f"'{name}'") for name in types[1].split(" | "))


def _keys_at_fault(tree: dict[str, Tree], path: str) -> Keys:
    """The keys that msgspec's path stands for. It hides those of a mapping behind `[...]`."""
    keys: Keys = ()
    node: Any = tree
    for step in re.findall(r"\.(\w+)|\[\.\.\.\]", path):
        key = step or _first_invalid(tree, keys, node)
        keys, node = (*keys, key), node[key]
    return keys


def _first_invalid(tree: dict[str, Tree], keys: Keys, mapping: dict[str, Tree]) -> str:
    for key, value in mapping.items():
        try:
            msgspec.convert(_replaced(tree, keys, {key: value}), Fields, strict=False)
        except msgspec.ValidationError as error:
            if "[...]" in str(error):
                return key
    return next(iter(mapping))


def _replaced(tree: Any, keys: Keys, value: Tree) -> Any:
    """`value` put in first place at `keys`, where validation meets it before any other fault."""
    if not keys:
        return value
    rest = {key: item for key, item in tree.items() if key != keys[0] and isinstance(item, str)}
    return {keys[0]: _replaced(tree[keys[0]], keys[1:], value)} | rest
