"""The sentence that goes with a verdict."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bayeslab.agreement.diagnostics import kish_size
from bayeslab.agreement.draws import Draws
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.common.arrays import Ints
from bayeslab.common.errors import listing
from bayeslab.common.quantities import Quantity


def summarise(findings: Sequence[Finding], checked: int, entries: int, largest_error: float) -> str:
    """The worst of the findings, which come sorted, or else what agreement vouches for."""
    if not findings:
        scope = f" on the {checked:,} of {entries:,} entries checked" if checked < entries else ""
        return (
            f"The draws agree with the exact posterior{scope}: any error left is under "
            f"{np.ceil(100 * largest_error) / 100:.2f} posterior sds. "
            "This vouches for the computation, not for the model."
        )
    told = [findings[0]]
    # A missed region is often the cause of everything else.
    gap = next((finding for finding in findings if finding.test is Check.GAP), None)
    if gap is not None and gap is not told[0]:
        told.append(gap)
    sentences = [finding.sentence for finding in told]
    alike = (f.labels[0] for f in findings if f.verdict is told[0].verdict)
    named = {label for finding in told for label in finding.labels}
    if others := [label for label in dict.fromkeys(alike) if label not in named]:
        state = "wrong" if told[0].verdict is Verdict.DISAGREE else "in doubt"
        sentences.append(f"Also {state}: {listing(others)}.")
    return " ".join(sentences)


def missing_draws(quantity: Quantity, entries: Ints) -> Finding:
    labels = tuple(quantity.labels[entry] for entry in entries)
    what = quantity.name if len(labels) == quantity.entries else listing(labels)
    sentence = (
        f"There are no draws of {what}. Match a name that differs with --rename, "
        "or name what to check with --only."
    )
    return Finding(labels, Check.MISSING, Verdict.INCONCLUSIVE, sentence, 0.0)


def remarks(given: Draws, used: Draws) -> Iterator[str]:
    """What the reader should know, though it decides nothing."""
    if copies := given.shape[0] - used.shape[0]:
        yield (
            f"Of the {given.shape[0]} chains, {copies} only copied another and went unused: "
            "give each chain its own seed."
        )
    if used.particle_weights is not None:
        cause = "copies" if given.weights is None else "weights"
        yield (
            f"Given their {cause}, the {math.prod(used.shape):,} draws have an effective size of "
            f"{kish_size(used.particle_weights):,.0f}."
        )
    if given.divergences:
        plural = "" if given.divergences == 1 else "s"
        yield f"The sampler reported {given.divergences:,} divergence{plural}."
