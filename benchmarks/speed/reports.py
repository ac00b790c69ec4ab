"""`report` beside `check`, as whole processes."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.timing import BAYESLAB, MODELS, Row, process_seconds

PARAMETERS = 500


def many_rates(scratch: Path) -> Path:
    rng = np.random.default_rng(1)
    visitors = rng.integers(20, 200, PARAMETERS)
    orders = rng.binomial(visitors, rng.beta(8, 20, PARAMETERS))
    columns = {"shop": np.arange(PARAMETERS), "visitors": visitors, "orders": orders}
    pd.DataFrame(columns).to_csv(scratch / "shops.csv", index=False)
    spec = {
        "data": "shops.csv",
        "parameters": {"theta[shop]": "Beta(2, 2)"},
        "observed": {"orders": "Binomial(n=visitors, p=theta[shop])"},
    }
    (path := scratch / "shops.yaml").write_text(json.dumps(spec))
    return path


def rows(scratch: Path) -> Iterator[Row]:
    cases = {"the coin": MODELS / "coin.yaml", f"{PARAMETERS} parameters": many_rates(scratch)}
    for about, spec in cases.items():
        report = process_seconds([*BAYESLAB, "report", spec, "-o", scratch])
        check = process_seconds([*BAYESLAB, "check", spec])
        megabytes = (scratch / f"{spec.stem}.html").stat().st_size / 1e6
        yield Row(f"report, {about}", report, "check", check, f"a page of {megabytes:.2f} MB")
