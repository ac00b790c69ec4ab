"""Every figure of a report, as a function that returns a Matplotlib figure.

None of them uses pyplot or changes Matplotlib's settings.

>>> import bayeslab as bl
>>> model = bl.load({"parameters": {"theta": "Beta(2, 2)"}, "observed": {"x": "Bernoulli(theta)"}})
>>> bl.figures.density(model.fit({"x": [1, 1, 0, 1]}), "theta").get_suptitle()
'theta'
"""

from bayeslab.figures.chains import rank, trace
from bayeslab.figures.classifiers import calibration, confusion
from bayeslab.figures.diagram import graph
from bayeslab.figures.fit import predictive_check
from bayeslab.figures.grids import probability_table
from bayeslab.figures.intervals import estimates, shrinkage
from bayeslab.figures.joint import contours
from bayeslab.figures.marginals import density, ecdf_difference
from bayeslab.figures.paths import belief, next_observation

__all__ = [
    "belief",
    "calibration",
    "confusion",
    "contours",
    "density",
    "ecdf_difference",
    "estimates",
    "graph",
    "next_observation",
    "predictive_check",
    "probability_table",
    "rank",
    "shrinkage",
    "trace",
]
