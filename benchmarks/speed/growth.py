"""How the time of `posterior.check()` grows with the rows and with the groups."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslab as bl
from benchmarks.speed.checks import example
from benchmarks.speed.timing import Row, seconds

RESAMPLED = {"coin": 10_000_000, "regression": 1_000_000}


def check_seconds(spec: Path | dict, data: pd.DataFrame) -> float:
    posterior = bl.load(spec).fit(data)
    if (verdict := posterior.check().verdict) != "agree":
        raise RuntimeError(f"{spec} on {len(data):,} rows: {verdict}")
    return seconds(posterior.check)


def rows(scratch: Path) -> Iterator[Row]:
    for name, many in RESAMPLED.items():
        case = example(name, scratch)
        data = pd.read_csv(case.data)
        small, large = (
            check_seconds(case.spec, data.sample(count, replace=True, random_state=1))
            for count in (100, many)
        )
        yield Row(f"check in Python: {case.about}, {many:,} rows", large, "100 rows", small)

    rng = np.random.default_rng(1)
    spec = {"parameters": {"p[group]": "Beta(1, 1)"}, "observed": {"k": "Binomial(50, p[group])"}}
    small, large = (
        check_seconds(spec, pd.DataFrame({"group": range(n), "k": rng.binomial(50, 0.2, n)}))
        for n in (200, 2_000)
    )
    yield Row("check in Python: 2,000 rates", large, "200 rates", small)
