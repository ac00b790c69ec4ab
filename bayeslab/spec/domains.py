"""Which columns and axes share their states, and what the spec says that those are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from bayeslab.common.disjoint_sets import DisjointSets
from bayeslab.common.errors import SpecError, listing
from bayeslab.data.chunk import FLAG_SPELLINGS
from bayeslab.spec.expression import Term
from bayeslab.spec.records import Domain


@dataclass(frozen=True)
class _Constraint:
    """What one place in the spec says of an axis: its labels, or just how many it has."""

    dim: str
    labels: tuple[str, ...] | None
    length: int
    source: str
    where: str
    ordered: bool


@dataclass
class Domains:
    """Gathers constraints while a spec is read, and resolves them at the end."""

    axes: DisjointSets = field(default_factory=DisjointSets)
    """Every axis so far, in a set with those that share its states."""
    flags: set[str] = field(default_factory=set)
    terms: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)
    """The ordered column of each axis of cut points."""
    _constraints: list[_Constraint] = field(default_factory=list)

    def join(self, *dims: str) -> None:
        """Note that these axes exist, and share their states."""
        self.axes.join(*dims)

    def declare(self, dim: str, states: tuple[str, ...], source: str, where: str) -> None:
        """Fix the states of an axis, and their order."""
        self.join(dim)
        self._constraints.append(_Constraint(dim, states, len(states), source, where, ordered=True))

    def constrain(
        self, dim: str, keys: tuple[str, ...] | None, length: int, source: str, where: str
    ) -> None:
        """Note that a table with these keys, or a list of this length, runs along an axis."""
        self.join(dim)
        self._constraints.append(_Constraint(dim, keys, length, source, where, ordered=False))

    def resolve(self, constants: Iterable[str]) -> Mapping[str, Domain]:
        """Return each axis's domain, in its declared order or else that of the first constant."""
        places = {name: place for place, name in enumerate(constants)}

        def precedence(each: _Constraint) -> tuple[bool, bool, int]:
            return not each.ordered, each.labels is None, places.get(each.source, len(places))

        constraints: dict[str, list[_Constraint]] = {}
        for constraint in sorted(self._constraints, key=precedence):
            constraints.setdefault(self.axes[constraint.dim][0], []).append(constraint)
        resolved = {
            first: self._resolve((first, *others), constraints.get(first, []))
            for first, *others in self.axes.sets()
        }
        for axis, column in self.outcomes.items():
            first = self.axes[axis][0]
            resolved[first] = replace(resolved[first], outcome=column)
        return {dim: resolved[members[0]] for dim, members in self.axes.items()}

    def _resolve(self, members: tuple[str, ...], constraints: list[_Constraint]) -> Domain:
        flag = not self.flags.isdisjoint(members)
        terms = next((self.terms[dim] for dim in members if dim in self.terms), ())
        if not constraints or terms:
            return Domain(members, flag=flag, terms=terms)
        first, *others = constraints
        for other in others:
            same = other.labels is None or set(other.labels) == set(first.labels or ())
            if not same or other.length != first.length:
                raise SpecError(
                    f"{other.where}: for {other.dim}, {_describe(other)}, but {_describe(first)}. "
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


def _describe(constraint: _Constraint) -> str:
    found = listing(constraint.labels) if constraint.labels else f"{constraint.length} items"
    return f"{constraint.source} has {found}"


def _failure_first(constraint: _Constraint) -> tuple[str, ...]:
    """Return a table's two keys with failure first, if they are a pair such as no and yes."""
    states = tuple(sorted(constraint.labels or (), key=str.casefold))
    if tuple(state.casefold() for state in states) not in FLAG_SPELLINGS:
        raise SpecError(
            f"{constraint.where}: which of {listing(states)} is success? "
            f"Declare `states: {{{constraint.dim}: [failure, success]}}`."
        )
    return states
