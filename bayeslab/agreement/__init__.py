"""Whether draws follow a reference posterior: agree, disagree or inconclusive, and why."""

from bayeslab.agreement.draws import Draws, to_datatree, with_derived
from bayeslab.agreement.foreign.reading import read_draws
from bayeslab.agreement.judgement import Check, Entry, Finding, Judgement, Verdict
from bayeslab.agreement.judging import judge, pit_values
from bayeslab.agreement.moments import MomentRow, compare_moments
from bayeslab.agreement.particles import equally_weighted
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.sequential import judge_sequentially

__all__ = [
    "Check",
    "Draws",
    "Entry",
    "Finding",
    "Judgement",
    "MomentRow",
    "Reference",
    "Verdict",
    "compare_moments",
    "equally_weighted",
    "judge",
    "judge_sequentially",
    "pit_values",
    "read_draws",
    "to_datatree",
    "with_derived",
]
