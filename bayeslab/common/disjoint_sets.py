"""Union-find over names, by relabelling the smaller set (Cormen et al., "weighted union")."""


# Not SciPy's `DisjointSet`: its sets have no order, and its import adds 0.04 s to a `fit` of 0.6 s.
class DisjointSets(dict[str, list[str]]):
    """The set that each name is in. The members of a set share one list."""

    def join(self, *names: str) -> None:
        """Put these names in one set, in which the first one's members come first."""
        for name in names:
            first, second = self.setdefault(names[0], [names[0]]), self.setdefault(name, [name])
            if first is second:
                continue
            if len(first) < len(second):
                second[:0] = first
                self.update(dict.fromkeys(first, second))
            else:
                first.extend(second)
                self.update(dict.fromkeys(second, first))

    def sets(self) -> list[list[str]]:
        """Return each set once, in the order in which their names were first met."""
        return list({members[0]: members for members in self.values()}.values())
