"""Draws where a sampled reference has none. The model's density tells which of the two is wrong."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.quantity_draws import QuantityDraws, exact_draws
from bayeslab.agreement.reference import Reference
from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.common.quantities import Quantity

_REFERENCE_DRAWS = 4000
_MOST_CELLS = 5000
_EXAMINED_CELLS = 8
_EXAMINED_DRAWS = 200
_CONTRACTION = 0.1
_FINEST_STEP = 1e-3
"""In sds. The density of a draw that is rounded more coarsely means little."""
_FEWEST_STRAYS = 10
_FEWEST_MISSED = 40
"""How many of the reference's draws a region must lack, by its height and its distance."""
_FEWEST_MISSED_BY_VOLUME = 10


def _centre_and_scale(rows: Floats) -> tuple[Floats, Floats]:
    low, centre, high = np.quantile(rows, [0.16, 0.5, 0.84], axis=1, method="nearest")
    return centre, np.maximum((high - low) / 2, 1e-300)


@dataclass(frozen=True)
class Strays:
    """The draws of all parameters beside the reference's, each of shape (cell, draw)."""

    reference: Reference
    parameters: Sequence[QuantityDraws]
    draws: Floats
    expected: Floats

    @classmethod
    def of(cls, every: Sequence[QuantityDraws], rng: np.random.Generator) -> "Strays | None":
        """Return `None` if the reference is exact, or the draws lack what the density needs."""
        parameters = [each for each in every if not each.quantity.derived]
        reference, draws = every[0].reference, every[0].draws
        wanted = [(p.quantity, np.arange(math.prod(p.quantity.shape))) for p in parameters]
        if (
            all(math.isinf(each.pool) for each in parameters)
            or any(len(draws.cells_of(q.name)) < len(cells) for q, cells in wanted)
            or sum(len(cells) for _, cells in wanted) > _MOST_CELLS
        ):
            return None
        rows = np.vstack([draws.flat(q.name).reshape(-1, len(cells)).T for q, cells in wanted])
        expected = exact_draws(reference, wanted, _REFERENCE_DRAWS, rng)
        found = cls(reference, parameters, rows.astype(float), expected)
        is_valid = all(
            np.isin(draws.values[q.name], np.arange(len(q.states))).all()
            for q, _ in wanted
            if q.states
        )
        return found if is_valid else None

    @cached_property
    def _owners(self) -> list[Quantity]:
        return [p.quantity for p in self.parameters for _ in range(math.prod(p.quantity.shape))]

    @cached_property
    def _labels(self) -> dict[int, str]:
        """The label of each row that is to be checked against a sampled reference."""
        return {
            self._owners.index(p.quantity) + cell: label
            for p in self.parameters
            if math.isfinite(p.pool)
            for cell, label in zip(p.cells.tolist(), p.cell_labels, strict=True)
        }

    @cached_property
    def _is_continuous(self) -> Bools:
        return np.array([quantity.states is None for quantity in self._owners])

    @cached_property
    def _groups(self) -> Ints:
        names = (each.quantity.name for each in self.parameters)
        return np.concatenate([np.ravel(self.reference.dependence(name)) for name in names])

    @cached_property
    def _centre_and_scale(self) -> tuple[Floats, Floats]:
        return _centre_and_scale(self.expected)

    def _log_density(self, columns: Floats) -> Floats:
        values = {}
        for quantity in (each.quantity for each in self.parameters):
            value = columns[self._owners.index(quantity) :][: math.prod(quantity.shape)].T
            value = value.reshape(-1, *quantity.shape)
            values[quantity.name] = value.astype(int) if quantity.states else value
        return self.reference.log_density(values)

    def _log_gain(self, row: int, which: Ints, kept: float) -> Floats:
        """Return the rise in log density as draws keep this share of a row's way from its median.

        The other cells follow by their regression on it, so the map's Jacobian is `kept`.
        """
        centre, scale = (each[row] for each in self._centre_and_scale)
        direction = np.zeros(len(self.draws))
        if self._is_continuous[row]:
            tied = self._is_continuous & (self._groups == self._groups[row])
            score = np.tanh((self.expected[row] - centre) / (2 * scale))
            direction[tied] = self.expected[tied] @ (score - score.mean())
        else:
            direction[row] = 1
        before = self.draws[:, which]
        after = before - np.outer(direction / direction[row], (1 - kept) * (before[row] - centre))
        gain = self._log_density(after) - self._log_density(before)
        return np.where(np.isnan(gain), -np.inf, gain)

    @np.errstate(all="ignore")
    def outliers(self, level: float) -> Iterator[Finding]:
        """Yield the cells whose draws beyond the reference's have too low a density.

        For any one-to-one map T, the mean of |T'| p(Tx) / p(x) under p is at most 1. Markov's
        inequality, on the product over chains, then needs neither the reference nor an ESS.
        """
        if self._is_coarse:
            return
        centre, scale = (each[:, None] for each in self._centre_and_scale)
        low, high = self.expected.min(axis=1), self.expected.max(axis=1)
        beyond = (self.draws < low[:, None]) | (self.draws > high[:, None])
        # A draw that was rounded onto a bound may have no density, and yet be right.
        beyond &= ~np.isin(self.draws[self._is_continuous], (0, 1)).any(axis=0)
        distance = np.where(beyond, np.abs(self.draws - centre) / scale, 0)
        totals = distance.sum(axis=1)
        rows = [row for row in self._labels if self._is_continuous[row] and totals[row]]
        chains, length = self.parameters[0].draws.shape
        for row in sorted(rows, key=lambda row: -totals[row])[:_EXAMINED_CELLS]:
            which = np.argsort(-distance[row])[: min(beyond[row].sum(), _EXAMINED_DRAWS)]
            terms = self._log_gain(row, which, _CONTRACTION) + math.log(_CONTRACTION / length)
            by_chain = [logsumexp([0, *terms[which // length == c]]) for c in range(chains)]
            # Each chain stakes a half, so that one without strays does not void the product.
            product = sum(by_chain) - chains * math.log(2)
            if max(product, max(by_chain) - math.log(2 * chains)) > -math.log(level / 2):
                label, value = self._labels[row], self.draws[row, which[0]]
                sentence = (
                    f"{label} has draws far out in the tails, as "
                    f"{'high' if value > high[row] else 'low'} as {value:.6g}, where the model's "
                    "density is next to none. Look for warm-up draws left in, numerical trouble, "
                    "or a different model."
                )
                yield Finding((label,), Check.OUTLIERS, Verdict.DISAGREE, sentence, 1.0)

    @property
    def _is_coarse(self) -> bool:
        centre, scale = self._centre_and_scale
        rounding = {each.quantity: each.rounding for each in self.parameters}
        return any(
            rounding[self._owners[row]].step(centre[row]) > _FINEST_STEP * scale[row]
            for row in np.flatnonzero(self._is_continuous).tolist()
        )

    @np.errstate(all="ignore")
    def doubted(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the findings, none of them certain if the reference has missed some mass."""
        is_faulted = any(finding.verdict is Verdict.DISAGREE for finding in findings)
        if not (is_faulted and (missed := self._missed_mass())):
            return [*findings]
        return [missed, *(replace(missed, labels=f.labels, strength=f.strength) for f in findings)]

    def _missed_mass(self) -> Finding | None:
        """Return a finding if the density is high at draws where the reference has no mass."""
        regions = {row: self._fullest_empty_region(row) for row in self._labels}
        rows = [row for row, (which, _) in regions.items() if len(which) >= _FEWEST_STRAYS]
        size = 1 / (1 / _REFERENCE_DRAWS + 1 / min(each.pool for each in self.parameters))
        least = self._log_mass(self.expected) + math.log(_FEWEST_MISSED_BY_VOLUME / size)
        for row in sorted(rows, key=lambda row: -regions[row][1])[:_EXAMINED_CELLS]:
            strays, reach = regions[row]
            which = strays[:: math.ceil(len(strays) / _EXAMINED_DRAWS)]
            height = math.exp(-max(float(np.median(self._log_gain(row, which, 0))), 0))
            is_missed = height * reach * size > _FEWEST_MISSED
            if is_missed and self._log_mass(self.draws[:, strays]) > least:
                label, value = self._labels[row], np.sort(self.draws[row, which])[len(which) // 2]
                states = self._owners[row].states
                where = f"is {states[int(value)]}" if states else f"is near {value:.4g}"
                sentence = (
                    f"The reference is at fault: it has no mass where {label} {where}, yet "
                    f"{len(strays):,} draws lie there and the model's density is high at them. "
                    "Do not rely on its figures. Try another --seed, or tighter priors."
                )
                return Finding((label,), Check.REFERENCE, Verdict.INCONCLUSIVE, sentence, math.inf)
        return None

    def _log_mass(self, columns: Floats) -> float:
        """Return the rough log mass around some draws, as density times volume, up to a constant.

        A funnel's neck has a high density and next to no volume.
        """
        thinned = columns[:, :: math.ceil(columns.shape[1] / _EXAMINED_DRAWS)]
        volume = np.log(_centre_and_scale(columns[self._is_continuous])[1]).sum()
        return float(np.median(self._log_density(thinned)) + volume)

    def _fullest_empty_region(self, row: int) -> tuple[Ints, float]:
        """Return the most draws that no reference draw parts, and their distance in sds."""
        draws, known = self.draws[row], np.unique(self.expected[row])
        regions = known.searchsorted(draws) if self._is_continuous[row] else draws.astype(int)
        is_new = np.isfinite(draws) & ~np.isin(draws, known)
        if not is_new.any():
            return np.flatnonzero(is_new), 0
        which = np.flatnonzero(is_new & (regions == np.bincount(regions[is_new]).argmax()))
        if not self._is_continuous[row]:
            return which, 1
        return which, np.abs(known - np.median(draws[which])).min() / self._centre_and_scale[1][row]
