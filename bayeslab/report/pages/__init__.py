"""Reports as HTML or Markdown pages, and the displays of a notebook."""

from bayeslab.report.pages.blocks import View
from bayeslab.report.pages.notebook import model_html, posterior_html, result_html
from bayeslab.report.pages.writing import write_report

__all__ = ["View", "model_html", "posterior_html", "result_html", "write_report"]
