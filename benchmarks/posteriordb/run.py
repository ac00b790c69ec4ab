"""Prints a Markdown table of our reference beside posteriordb's, for the models that need PyMC.

FOLDER has a folder for each posterior, with `data.json` and `reference.json`. The latter has each
parameter's `mean`, `sd`, `mcse_mean` and perhaps `mcse_sd`, under `parameters`.
"""

import argparse
import json
import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
import pymc as pm
from pymc_models import MODELS

import bayeslab as bl

_HEADINGS = (
    "posterior",
    "worst miss of a mean",
    "of an sd",
    "our error",
    "their error",
    "CPU seconds",
    "not given",
)


def cells(folder: Path) -> list[str]:
    """Return the figures of one posterior. Misses are in their errors, and errors in sds."""
    data = json.loads((folder / "data.json").read_text())
    theirs = json.loads((folder / "reference.json").read_text())["parameters"]
    with pm.Model() as model:
        MODELS[folder.name]({name: np.asarray(value, float) for name, value in data.items()})
    start = time.process_time()
    try:
        table = bl.from_pymc(model).fit().summary()
    except bl.UnsolvableError as error:
        return [*"----", f"{time.process_time() - start:.0f}", f"all: {error}".split(": ", 2)[2]]
    seconds = time.process_time() - start
    figures, absent = [], []
    for label, own in theirs.items():
        ours = table.loc[re.sub(r"\[(\d+)\]", lambda at: f"[{int(at[1]) - 1}]", label)]
        absent += [f"{name} of {label}" for name in ("mean", "sd") if np.isnan(ours[name])]
        figures.append(
            [
                abs(ours["mean"] - own["mean"]) / own["mcse_mean"],
                abs(ours["sd"] - own["sd"]) / own.get("mcse_sd", np.nan),
                ours["mcse"] / own["sd"],
                own["mcse_mean"] / own["sd"],
            ]
        )
    worst = map(format, np.fmax.reduce(figures), (".1f", ".1f", ".4f", ".4f"))
    return [*worst, f"{seconds:.0f}", ", ".join(absent)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", default="", help="the posteriors whose names match this pattern")
    parser.add_argument("--limit", type=float, default=600, help="seconds for each (600)")
    options = parser.parse_args()
    print(f"| {' | '.join(_HEADINGS)} |\n{'|---' * len(_HEADINGS)}|")
    for name in (each for each in MODELS if re.search(options.only, each)):
        with multiprocessing.Pool(1) as pool:
            try:
                row = pool.apply_async(cells, [options.folder / name]).get(options.limit)
            except multiprocessing.TimeoutError:
                row = [*"-----", f"stopped after {options.limit:g} s"]
        print(f"| {name.partition('-')[2]} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
