"""Exact Bayesian posteriors beside sampled ones, with a verdict on whether they agree.

>>> import bayeslab as bl
>>> model = bl.load({"parameters": {"theta": "Beta(2, 2)"}, "observed": {"x": "Bernoulli(theta)"}})
>>> posterior = model.fit({"x": [1, 1, 0, 1]})
>>> posterior["theta"].mean()
0.625
>>> result = posterior.check(posterior.sample(chains=4))
>>> result.verdict == "agree"
True

The examples in other docstrings use this `model`, `posterior` and `result`.
"""

import importlib.util

# Not taken from `typing`, which would be most of the time that importing this package takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bayeslab import testing
    from bayeslab.agreement import Verdict
    from bayeslab.api.classifier import NaiveBayes
    from bayeslab.api.model import Model, compare, load, load_posterior
    from bayeslab.api.posterior import Posterior, Result
    from bayeslab.api.pymc_model import check, from_pymc
    from bayeslab.common.errors import (
        BayeslabError,
        DataError,
        LimitError,
        SpecError,
        UnsolvableError,
    )
    from bayeslab.common.version import __version__ as __version__

__all__ = [
    "BayeslabError",
    "DataError",
    "LimitError",
    "Model",
    "NaiveBayes",
    "Posterior",
    "Result",
    "SpecError",
    "UnsolvableError",
    "Verdict",
    "check",
    "compare",
    "from_pymc",
    "load",
    "load_posterior",
    "testing",
]
# `import *` and `help` fetch every name, and this one needs an optional package.
try:
    _HAS_SKLEARN = importlib.util.find_spec("sklearn") is not None
except ImportError:
    _HAS_SKLEARN = False
if not _HAS_SKLEARN:
    __all__.remove("NaiveBayes")

# Names load on first use, so that `--help` and the pytest plugin import nothing heavy.
_MODULES = {
    "Model": "api.model",
    "NaiveBayes": "api.classifier",
    "Posterior": "api.posterior",
    "Result": "api.posterior",
    "Verdict": "agreement",
    "__version__": "common.version",
    "check": "api.pymc_model",
    "compare": "api.model",
    "from_pymc": "api.pymc_model",
    "load": "api.model",
    "load_posterior": "api.model",
}


def __getattr__(name: str) -> object:
    if name in ("testing", "figures"):
        return importlib.import_module(f"bayeslab.{name}")
    if name not in (*__all__, *_MODULES):
        raise AttributeError(f"module 'bayeslab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"bayeslab.{_MODULES.get(name, 'common.errors')}"), name)


def __dir__() -> list[str]:
    return __all__
