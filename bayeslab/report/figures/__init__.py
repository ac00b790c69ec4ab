"""Every figure of a report, as a function that returns a Matplotlib figure.

None of them uses pyplot or changes Matplotlib's settings.

>>> import bayeslab as bl
>>> model = bl.load({"parameters": {"theta": "Beta(2, 2)"}, "observed": {"x": "Bernoulli(theta)"}})
>>> bl.figures.density(model.fit({"x": [1, 1, 0, 1]}), "theta").get_suptitle()
'theta'
"""

from bayeslab.report.figures.chains import rank, trace
from bayeslab.report.figures.classifiers import calibration, confusion
from bayeslab.report.figures.diagram import graph
from bayeslab.report.figures.fit import predictive_check
from bayeslab.report.figures.grids import probability_table
from bayeslab.report.figures.intervals import estimates, shrinkage
from bayeslab.report.figures.joint import contours
from bayeslab.report.figures.marginals import density, ecdf_difference
from bayeslab.report.figures.paths import belief, next_observation
from bayeslab.report.figures.regression import coefficients, fitted_curve
from bayeslab.report.figures.sweeps import sweep

__all__ = [
    "belief",
    "calibration",
    "coefficients",
    "confusion",
    "contours",
    "density",
    "ecdf_difference",
    "estimates",
    "fitted_curve",
    "graph",
    "next_observation",
    "predictive_check",
    "probability_table",
    "rank",
    "shrinkage",
    "sweep",
    "trace",
]
