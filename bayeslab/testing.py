"""Assertions for regression tests on a sampler's draws. Inconclusive fails, as disagree does."""

from collections.abc import Mapping
from typing import Any

from bayeslab.agreement import Verdict, compare_moments
from bayeslab.api.model import Model, load
from bayeslab.api.posterior import Posterior, Result
from bayeslab.api.pymc_model import PyMCModel, from_pymc
from bayeslab.common.settings import DEFAULT_ERROR_RATE
from bayeslab.report.terminal import result_text, table
from bayeslab.workflow.targets import graded_specs


def targets() -> dict[str, Model]:
    """Return models on which to test a sampler, by name, from easy to hard. None is fitted yet.

    >>> targets()["coin"].fit().target().dim
    1
    """
    return {name: load(spec) for name, spec in graded_specs().items()}


def assert_agrees(posterior: Posterior | Model | Any, draws: Any = None, **options: Any) -> Result:
    """Assert that draws follow the reference posterior, and that it meets the spec's pins.

    With no `draws`, the model is sampled. The options are those of `Posterior.check`,
    whose result is returned. For an approximation, give a `tolerance` in posterior sds.

    >>> assert_agrees(posterior, result.draws).verdict == "agree"
    True
    """
    __tracebackhide__ = True
    model = (
        posterior if isinstance(posterior, (Posterior, Model, PyMCModel)) else from_pymc(posterior)
    )
    fitted = model if isinstance(model, Posterior) else model.fit()
    result = fitted.check(draws, **options)
    if result.verdict != Verdict.AGREE or result.misses:
        raise AssertionError(result_text(result))
    return result


def assert_moments(
    draws: Any, expected: Mapping[str, Mapping[str, Any]], *, error_rate: float = DEFAULT_ERROR_RATE
) -> None:
    """Assert means and sds of a model with no exact answer, within their Monte Carlo error.

    `expected` maps a label to its `mean`, its `sd`, and for their own error a `tolerance` or the
    standard errors `mcse` and `mcse_sd`. `draws` and `error_rate` are as in `Posterior.check`.

    >>> assert_moments(result.draws, {"theta": {"mean": 0.625}})
    """
    __tracebackhide__ = True
    rows = compare_moments(draws, expected, error_rate=error_rate)
    if faults := [row for row in rows if row.verdict != Verdict.AGREE]:
        headings = ("", "moment", "expected", "sampled", "allowed", "ess", "verdict")
        cells = [
            (r.label, r.moment, r.expected, r.sampled, r.allowed, r.ess, r.verdict) for r in rows
        ]
        raise AssertionError(
            "\n".join([*dict.fromkeys(row.reason for row in faults), "", table(headings, cells)])
        )
