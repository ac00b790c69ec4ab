"""Whether draws follow an exact posterior: agree, disagree or inconclusive, and why."""

from bayeslab.agreement.draws import Draws, extend, to_datatree, with_derived
from bayeslab.agreement.foreign.reading import read_draws
from bayeslab.agreement.judgement import Check, Entry, Finding, Judgement, Verdict
from bayeslab.agreement.judging import judge, uniform_scores
from bayeslab.agreement.moments import MomentRow, compare_moments
from bayeslab.agreement.particles import equally_weighted
from bayeslab.agreement.reference import Marginals, Reference
from bayeslab.agreement.settling import settle

__all__ = [
    "Check",
    "Draws",
    "Entry",
    "Finding",
    "Judgement",
    "Marginals",
    "MomentRow",
    "Reference",
    "Verdict",
    "compare_moments",
    "equally_weighted",
    "extend",
    "judge",
    "read_draws",
    "settle",
    "to_datatree",
    "uniform_scores",
    "with_derived",
]
