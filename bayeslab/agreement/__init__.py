"""Whether draws follow an exact posterior: agree, disagree or inconclusive, and why."""

from bayeslab.agreement.draws import Draws, extend, to_datatree, with_derived
from bayeslab.agreement.judgement import Check, Entry, Finding, Judgement, Verdict
from bayeslab.agreement.judging import judge, uniform_scores
from bayeslab.agreement.reference import Marginals, Reference
from bayeslab.agreement.settling import settle

__all__ = [
    "Check",
    "Draws",
    "Entry",
    "Finding",
    "Judgement",
    "Marginals",
    "Reference",
    "Verdict",
    "extend",
    "judge",
    "settle",
    "to_datatree",
    "uniform_scores",
    "with_derived",
]
