"""Advice on draws that we made ourselves, in terms of the options that would change them."""

import re
from dataclasses import replace
from functools import partial

from bayeslab.agreement import Judgement, Verdict
from bayeslab.agreement.judgement import Check
from bayeslab.agreement.significance import SAME_MODEL
from bayeslab.common.settings import Settings
from bayeslab.spec.records import Spec

_ON_THE_MODEL = rf"{re.escape(SAME_MODEL)}|Look for warm-up draws[^.]*\."
_ON_THE_SAMPLER = r"The sampler may be unable to get there[^.]*\.|Run longer chains[^.]*\."
_OTHER_FORM = {"centred": "non-centred", "non-centred": "centred"}


def advised(judgement: Judgement, spec: Spec | None, settings: Settings) -> Judgement:
    """Return the judgement on our own draws, without the advice that is meant for others' draws.

    The model that we sample is that of the reference, unless the density check says otherwise.
    There is no `spec` if that model was written in PyMC.
    """
    tests = {finding.test for finding in judgement.findings}
    if judgement.verdict is Verdict.AGREE or tests & {Check.DENSITY, Check.REFERENCE}:
        return judgement
    remedy = _remedy(spec, settings) if spec else None
    needless = f"{_ON_THE_MODEL}|{_ON_THE_SAMPLER}" if remedy else _ON_THE_MODEL
    without = partial(re.compile(f" (?:{needless})").sub, "")
    return replace(
        judgement,
        sentence=" ".join(filter(None, [without(judgement.sentence), remedy])),
        findings=tuple(replace(f, sentence=without(f.sentence)) for f in judgement.findings),
    )


def _remedy(spec: Spec, settings: Settings) -> str | None:
    """Return the option that may mend a hierarchy's draws, if the default was not used."""
    if not any(parameter.prior.parameters for parameter in spec.parameters):
        return None
    if other := _OTHER_FORM.get(settings.parametrisation):
        return (
            f"The groups were sampled in the {settings.parametrisation} form, as was asked. Use "
            f"--parametrisation {other}, or leave the option out to have a form chosen for each."
        )
    if settings.sampler in ("pymc", "metropolis", "slice"):
        return (
            f"The {settings.sampler} sampler takes the groups as the spec writes them. Use "
            "--sampler nutpie, which reparametrises them."
        )
    return None
