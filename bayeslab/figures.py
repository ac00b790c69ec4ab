"""Every figure of a report, as a function that returns a Matplotlib figure."""

from bayeslab.report.figures import *  # noqa: F403
