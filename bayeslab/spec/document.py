"""A spec as its author wrote it: validated in shape, and able to say where each key stands."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from bayeslab.common import limits
from bayeslab.common.errors import BayeslabError, SpecError, suggestion
from bayeslab.spec.constants import are_equal
from bayeslab.spec.schema import Fields, Pin, validate
from bayeslab.spec.yaml_tree import Keys, Span, as_tree, read_yaml


@dataclass(frozen=True)
class Document:
    fields: Fields
    path: Path | None = None
    text: str = ""
    spans: Mapping[Keys, Span] = field(default_factory=dict)
    frame: Any = None
    """The data of a spec given as a dict, kept as it came."""
    is_altered: bool = False
    """Whether some constants differ from the written ones."""

    @property
    def name(self) -> str:
        return str(self.path or "the spec")

    @property
    def title(self) -> str:
        return self.fields.title or (self.path.stem if self.path else "Model")

    @property
    def data(self) -> Any:
        """The spec's own data, a path being taken from the spec's folder."""
        data = self.fields.data
        if isinstance(data, str):
            return self.beside(data)
        return self.frame if data is None else data

    def beside(self, path: str) -> Path:
        """A path that the spec names."""
        folder = self.path.parent if self.path else Path()
        return folder / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises on `~typo`)

    def where(self, *keys: str) -> str:
        return _where(self.name, self.spans, keys)

    def with_constants(self, values: Mapping[str, object]) -> "Document":
        """The same spec with some constants set anew. Text is read as YAML."""
        constants = dict(self.fields.constants)
        for name, value in values.items():
            if name not in constants:
                advice = suggestion(name, constants) or "Declare it under constants."
                raise SpecError(f"{self.name} has no constant '{name}' to set. {advice}")
            place = f"the value set for {name}"
            is_text = isinstance(value, str)
            constants[name] = read_yaml(str(value), place)[0] if is_text else as_tree(value, place)
        is_same = all(are_equal(constants[name], self.fields.constants[name]) for name in values)
        return replace(
            self,
            fields=msgspec.structs.replace(self.fields, constants=constants),
            is_altered=self.is_altered or not is_same,
        )

    def pins(self) -> dict[str, Pin]:
        """The `expect` section, from its own file if it names one."""
        expect = self.fields.expect
        if not isinstance(expect, str):
            return expect or {}
        path = self.beside(expect)
        tree, spans = read_yaml(read_text(path), str(path))
        fields = validate({"expect": tree}, lambda keys: _where(str(path), spans, keys[1:]))
        if isinstance(fields.expect, str):
            raise SpecError(f"{path} should map labels to pinned values. Run `bayeslab pin`.")
        return fields.expect or {}


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Put a place in front of the message of any error raised within."""
    try:
        yield
    except BayeslabError as error:
        raise type(error)(f"{where}: {error}") from None


def read_document(spec: str | os.PathLike[str] | Mapping[str, Any]) -> Document:
    """The document of a YAML file, or of a dict of the same shape."""
    if isinstance(spec, Mapping):
        tree = as_tree({key: value for key, value in spec.items() if key != "data"}, "the spec")
        return Document(validate(tree, partial(_where, "the spec", {})), frame=spec.get("data"))
    if not isinstance(spec, str | os.PathLike):
        raise SpecError(f"a spec is the path of a YAML file or a dict, not {type(spec).__name__}.")
    path = Path(spec)
    text = read_text(path)
    tree, spans = read_yaml(text, str(path))
    return Document(validate(tree, partial(_where, str(path), spans)), path, text, spans)


def _where(name: str, spans: Mapping[Keys, Span], keys: Keys) -> str:
    for length in range(len(keys), 0, -1):
        if span := spans.get(keys[:length]):
            return f"{name}, line {span.line}"
    return f"{name}, at {'.'.join(keys)}" if keys else name


def read_text(path: Path) -> str:
    """Return the text of a spec or a file of pins, which is UTF-8."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES + 1)
        advice = "Keep data in a file of its own."
        limits.require_at_most(
            limits.SPEC_BYTES, len(content), f"{path} has {{}} bytes or more", advice
        )
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SpecError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}. Check the path.") from None
