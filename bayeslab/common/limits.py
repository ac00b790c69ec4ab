"""The stated limits. Input past one is refused before memory or time is spent on it."""

from bayeslab.common.errors import LimitError

SPEC_BYTES = 5_000_000
SPEC_ITEMS = 1_000_000
SPEC_DEPTH = 20
EXPRESSION_LENGTH = 20_000
EXPRESSION_DEPTH = 100
EXPONENT = 1_000
STATES = 100_000
WORDS = 1_000_000
CELLS = 5_000_000
LINE_BYTES = 16_000_000
SHEET_CELLS = 50_000_000
SPARSE_SHEET_CELLS = 10_000_000
DISTINCT_ROWS = 5_000_000
DISTINCT_NUMBERS = 50_000_000
FEW_DISTINCT_ROWS = 200_000
"""More than these are not sampled, cross-validated or gathered from Dask workers."""
VALUES_OF_MANY_ROWS = 50
NODES = 1_000_000
CONTINUOUS_OUTER = 2
COEFFICIENTS = 2_000
JOINT_NORMALS = 1_000
QUERY_CELLS = 10_000_000
FOLDS = 1_000
LOG_LIKELIHOODS = 100_000_000
LEFT_OUT_ROWS = 1_000_000
LEFT_OUT_DISTINCT_ROWS = 50_000
CLOSED_FORM_REFITS = 1_000
QUADRATURE_REFITS = 100
SAMPLED_REFITS = 20
SWEPT_VALUES = 100
EXPLAINED_CELLS = 250_000
SEQUENCE_ROWS = 10_000
SIMULATED_ROWS = 10_000_000


def distinct_rows(columns: int) -> int:
    """Return how many distinct rows of some numeric columns one process may hold."""
    return min(DISTINCT_ROWS, max(FEW_DISTINCT_ROWS, DISTINCT_NUMBERS // columns))


def require_at_most(limit: int, count: float, what: str, advice: str = "") -> None:
    """Refuse a `count` past `limit`. `what` has a `{}` where the count goes."""
    if count > limit:
        found = what.replace("{}", f"{count:,.0f}")
        raise LimitError(f"{found}; the limit is {limit:,}. {advice}".strip())
