"""Which columns and axes share their states, and what the spec says that those are."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from bayeslab.common.errors import SpecError, listing
from bayeslab.data.chunk import FLAG_SPELLINGS
from bayeslab.spec.expression import Term
from bayeslab.spec.records import Domain


@dataclass(frozen=True)
class _Claim:
    """What one place in the spec says of an axis: its labels, or just how many it has."""

    dim: str
    labels: tuple[str, ...] | None
    length: int
    source: str
    where: str
    ordered: bool


@dataclass
class Domains:
    """Gathers claims while a spec is read, and settles them at the end."""

    _groups: dict[str, list[str]] = field(default_factory=dict)
    _claims: list[_Claim] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)
    terms: dict[str, tuple[Term, ...]] = field(default_factory=dict)

    def __contains__(self, dim: str) -> bool:
        return dim in self._groups

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def add(self, dim: str) -> list[str]:
        return self._groups.setdefault(dim, [dim])

    def join(self, first: str, second: str) -> None:
        kept, absorbed = self.add(first), self.add(second)
        if kept is not absorbed:
            kept.extend(absorbed)
            self._groups.update(dict.fromkeys(absorbed, kept))

    def declare(self, dim: str, states: tuple[str, ...], source: str, where: str) -> None:
        """Fix the states of an axis, and their order."""
        self.add(dim)
        self._claims.append(_Claim(dim, states, len(states), source, where, ordered=True))

    def meet(
        self, dim: str, keys: tuple[str, ...] | None, length: int, source: str, where: str
    ) -> None:
        """Note that a table with these keys, or a list of this length, runs along an axis."""
        self.add(dim)
        self._claims.append(_Claim(dim, keys, length, source, where, ordered=False))

    def settle(self, constants: Iterable[str]) -> Mapping[str, Domain]:
        """Declared states fix the order, and else the keys of the first of the `constants`."""
        places = {name: place for place, name in enumerate(constants)}

        def precedence(claim: _Claim) -> tuple[bool, bool, int]:
            return not claim.ordered, claim.labels is None, places.get(claim.source, len(places))

        claims: dict[str, list[_Claim]] = {}
        for claim in sorted(self._claims, key=precedence):
            claims.setdefault(self._groups[claim.dim][0], []).append(claim)
        settled = {
            dim: self._settle(tuple(group), claims.get(dim, []))
            for dim, group in self._groups.items()
            if group[0] == dim
        }
        return {dim: settled[group[0]] for dim, group in self._groups.items()}

    def _settle(self, members: tuple[str, ...], claims: list[_Claim]) -> Domain:
        flag = not self.flags.isdisjoint(members)
        terms = next((self.terms[dim] for dim in members if dim in self.terms), ())
        if not claims or terms:
            return Domain(members, flag=flag, terms=terms)
        first, *others = claims
        for claim in others:
            same = claim.labels is None or set(claim.labels) == set(first.labels or ())
            if not same or claim.length != first.length:
                raise SpecError(
                    f"{claim.where}: for {claim.dim}, {_describe(claim)}, but {_describe(first)}. "
                    "Make them match."
                )
        if flag and first.length != 2:
            raise SpecError(
                f"{first.where}: the Bernoulli column {first.dim} has two states, failure then "
                f"success, but {_describe(first)}. Use Categorical for more."
            )
        if flag and first.labels and not first.ordered:
            return Domain(members, _failure_first(first), 2)
        return Domain(members, first.labels, first.length, flag and first.labels is None)


def _describe(claim: _Claim) -> str:
    found = listing(claim.labels) if claim.labels else f"{claim.length} items"
    return f"{claim.source} has {found}"


def _failure_first(claim: _Claim) -> tuple[str, ...]:
    """A table's keys say nothing of which is success, unless they are such as no and yes."""
    states = tuple(sorted(claim.labels or (), key=str.casefold))
    if tuple(state.casefold() for state in states) not in FLAG_SPELLINGS:
        raise SpecError(
            f"{claim.where}: which of {listing(states)} is success? "
            f"Declare `states: {{{claim.dim}: [failure, success]}}`."
        )
    return states
