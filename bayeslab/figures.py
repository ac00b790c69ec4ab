"""Every figure of a report, as a function that returns a Matplotlib figure."""

from matplotlib.figure import Figure

from bayeslab.api.model import Model
from bayeslab.api.posterior import Posterior, Result
from bayeslab.report import figures as _figures
from bayeslab.report.figures import *  # noqa: F403

__all__ = _figures.__all__


def graph(source: Model | Posterior | Result) -> Figure:  # type: ignore[no-redef]
    """Return the graph of what depends on what. A very large model is shown in part."""
    return _figures.graph(source.spec if isinstance(source, Model) else source)
