"""Keeps labels that were decoded by a guess apart from labels that are certain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bayeslab.common.errors import DataError, listing, printable
from bayeslab.data import Chunk, Fingerprint
from bayeslab.spec.records import Spec


@dataclass(frozen=True)
class Encodings:
    """Which data was decoded by default. `|` joins two, and refuses if labels may not match."""

    presumed: frozenset[str] = frozenset()
    """The base names of the files that were read as Windows-1252 by default."""
    doubtful: str | None = None
    """One of those whose undeclared labels or words another code page would change."""
    certain: str | None = None
    """Other data that has undeclared labels or words beyond ASCII."""

    @classmethod
    def of_chunk(cls, spec: Spec, chunk: Chunk) -> "Encodings":
        columns = {name: labels.names for name, labels in chunk.labels.items()}
        columns |= {name: words.names for name, words in chunk.texts.items()}
        is_affected = _is_beyond_ascii(spec, columns)
        if not chunk.presumed_file:
            return cls(certain=chunk.locate(0).rpartition(", row ")[0] if is_affected else None)
        # A wrong code page can turn a letter into a sign, and leave a word of ASCII.
        is_affected |= any(not spec.domains[name].states for name in chunk.texts)
        name = printable(chunk.presumed_file)
        return cls(frozenset({name}), name if is_affected else None)

    @classmethod
    def of_posterior(
        cls, spec: Spec, labels: Mapping[str, Sequence[str]], counted: Sequence[Fingerprint]
    ) -> "Encodings":
        presumed = frozenset(file.name for file in counted if file.presumed_encoding)
        if doubtful := next((file.name for file in counted if file.presumed_labels), None):
            return cls(presumed, doubtful)
        return cls(presumed, None, "the earlier data" if _is_beyond_ascii(spec, labels) else None)

    def __or__(self, other: "Encodings") -> "Encodings":
        doubtful, certain = self.doubtful or other.doubtful, self.certain or other.certain
        if doubtful and certain:
            raise DataError(
                f"{doubtful} is not UTF-8 and was taken for Windows-1252, so its labels or words"
                f" may be garbled and not match those of {certain}. Name its code page in the spec,"
                " such as `encoding: cp1252` or `encoding: cp1250`, or save it as UTF-8. Unless"
                " it is Windows-1252, fit again whatever has counted it."
            )
        return Encodings(self.presumed | other.presumed, doubtful, certain)

    def recorded_in(self, files: Iterable[Fingerprint]) -> tuple[Fingerprint, ...]:
        """The fingerprints, each saying how its file was decoded."""
        return tuple(
            replace(
                file,
                presumed_encoding=file.name in self.presumed,
                presumed_labels=file.name == self.doubtful,
            )
            for file in files
        )

    @property
    def notes(self) -> list[str]:
        """The sentence that says where the default was used, if it was."""
        if not self.presumed:
            return []
        return [
            f"Not UTF-8, so read as Windows-1252: {listing(sorted(self.presumed))}. If that is"
            " wrong, name the code page in the spec, such as `encoding: cp1250`."
        ]


def _is_beyond_ascii(spec: Spec, labels: Mapping[str, Sequence[str]]) -> bool:
    """Whether any undeclared label has a character that code pages write differently."""
    undeclared = (names for dim, names in labels.items() if not spec.domains[dim].states)
    return not all("".join(names).isascii() for names in undeclared)
