"""Print the tables of docs/verdict.md. `--scale 0.1` makes a tenth of the runs."""

import argparse
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from arviz_stats import summary

from bayeslab.agreement import Draws, Judgement, Reference, judge, to_datatree

from . import chains, models, nuts, oracles
from .chains import Chains, autoregressive, repeated, resampled, spoilt, sticky, tilted, weighted
from .rules import COLUMNS, tally

FAULTS = {
    "shift of 0.2 sd": chains.shift,
    "sd off by 20%": chains.spread,
    "0.5% outliers at 6 sd": chains.outliers,
    "top 3% stretched twofold": chains.stretched_tail,
    "a 10% mode missed": chains.missed_mode,
    "correlation of 0.3": chains.correlation,
}
SEEDS = itertools.count()


def right_cases() -> Iterator[tuple[str, Reference, Chains, int]]:
    """A name, a posterior, its chains and a number of runs. Each aims at an ESS of 2,000 or so."""
    for count, runs in (1, 400), (2, 250), (20, 120), (191, 15), (500, 8):
        reference = models.arms(count)
        yield "AR(1), rates", reference, autoregressive(reference, 1000, 1 / 3), runs
    reference = models.arms(2)
    yield "AR(1) at 0.9, rates", reference, autoregressive(reference, 9500, 0.9), 80
    yield "AR(1) at -0.3, rates", reference, autoregressive(reference, 600, -0.3), 120
    schools, logistic = models.eight_schools(), models.uncentred_logistic().solution
    for name, reference, importance, runs in (
        ("wide proposal", rates := models.arms(2), weighted(rates, 1500, 2), 120),
        ("narrow proposal", rates, weighted(rates, 1000, 0.8), 120),
        ("far too narrow proposal", rates, weighted(rates, 1000, 0.5), 80),
        ("eight schools", schools, tilted(schools, 1500), 20),
    ):
        yield f"weighted, {name}", reference, importance, runs
        yield f"resampled, {name}", reference, resampled(importance), runs
    for name, reference, runs in (
        ("candy box", models.candy_box(), 240),
        ("mixture prior", models.arms(1, bimodal=True), 120),
        ("Dirichlet rows", models.table(12), 60),
        ("Dirichlet(0.01) rows", models.table(12, prior=0.01), 60),
        ("mean and variance", models.mean_and_variance(), 120),
        ("collinear regression", models.regression(), 120),
        ("A/B test with derived", models.ab_test(), 80),
        ("eight schools", models.eight_schools(), 40),
        ("uncentred logistic", logistic, 40),
        ("uncentred Poisson", models.uncentred_poisson().solution, 40),
    ):
        yield f"sticky, {name}", reference, sticky(reference, 2000, 0.6), runs
    for name, reference, sampler, length, runs in (
        ("rates", models.arms(1), nuts.arms(1), 1200, 200),
        ("rates", models.arms(20), nuts.arms(20), 500, 80),
        ("rates", models.arms(191), nuts.arms(191), 500, 12),
        ("rates", models.arms(500), nuts.arms(500), 500, 6),
        ("Dirichlet rows", models.table(12), nuts.table(12), 2500, 8),
        ("mean and variance", models.mean_and_variance(), nuts.mean_and_variance(), 1000, 80),
        ("eight schools", models.eight_schools(), nuts.eight_schools(centred=False), 1000, 40),
        ("uncentred logistic", logistic, nuts.uncentred_logistic(), 2500, 40),
    ):
        yield f"NUTS, {name}", reference, partial(sampler, length), runs


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *names: str) -> None:
    print(f"\n### {title}\n")
    row(*names)
    row(*["---"] * len(names))


def shares(counts: Counter[str], runs: int) -> list[str]:
    return [f"{round(100 * counts[column] / runs, 2):g}%" for column in COLUMNS]


def tallied(
    name: str,
    references: Reference | list[Reference],
    sampler: Chains,
    runs: int,
    only: list[str] | None = None,
) -> Counter[str]:
    """Print the row of some runs, and return their counts."""
    counts, ess = tally(references, sampler, itertools.islice(SEEDS, runs), only)
    row(name, counts["entries"], f"{round(ess, -2):,.0f}", runs, *shares(counts, runs))
    return counts + Counter(runs=runs)


def right_draws(scale: float) -> None:
    heading("Right draws", "right draws", "entries", "least ESS", "runs", *COLUMNS)
    total: Counter[str] = Counter()
    for name, reference, sampler, full in right_cases():
        total += tallied(name, reference, sampler, math.ceil(full * scale))
    row("**all**", "", "", f"{total['runs']:,}", *shares(total, total["runs"]))


def wrong_cases() -> Iterator[tuple[str, Reference, Chains, int, list[str]]]:
    """As `right_cases`, and the names to check."""
    references = {count: models.arms(count - 1, bimodal=True) for count in (2, 20, 500)}
    for (name, fault), (count, runs) in itertools.product(
        FAULTS.items(), [(2, 100), (20, 40), (500, 3)]
    ):
        sampler = autoregressive(references[count], 2000, 1 / 3, fault)
        yield name, references[count], sampler, runs, ["theta", "rate"]
    rates, schools = models.arms(2), models.eight_schools()
    shifted = weighted(rates, 2500, 2, chains.shift)
    yield "weighted, shift of 0.2 sd", rates, shifted, 100, ["theta"]
    yield "resampled, shift of 0.2 sd", rates, resampled(shifted), 100, ["theta"]
    neck = chains.shuffled_neck(sticky(schools, 1000, 0))
    yield "a funnel's neck shuffled", schools, neck, 50, ["mu", "tau", "theta"]


def wrong_draws(scale: float) -> None:
    heading("Wrong draws", "fault in one entry or pair", "entries", "least ESS", "runs", *COLUMNS)
    for name, reference, sampler, full, only in wrong_cases():
        tallied(name, reference, sampler, math.ceil(full * scale), only)


def sampled_references(scale: float) -> None:
    heading(
        "Sampled references",
        "against a sampled reference",
        "entries",
        "least ESS",
        "runs",
        *COLUMNS,
    )
    for model, oracle, name in (
        ("logistic", oracles.logistic(), "b"),
        ("group effects", oracles.group_effects(), "u"),
    ):
        right = repeated(oracle.draw, 1000, 0)
        cases = [
            ("right, sticky", repeated(oracle.draw, 2000, 0.6), 100),
            ("right, long", repeated(oracle.draw, 5000, 0), 30),
        ]
        cases += [(f, spoilt(right, name, FAULTS[f]), 20) for f in FAULTS if "mode" not in f]
        for case, sampler, runs in cases:
            tallied(f"{model}, {case}", oracle.references, sampler, math.ceil(runs * scale))


def uncentred_glms(scale: float) -> None:
    heading("Uncentred regressions", "`check` on ages as they are", "seeds", *COLUMNS[:3])
    seeds = range(1, math.ceil(10 * scale) + 1)
    for name, posterior in (
        ("logistic", models.uncentred_logistic()),
        ("Poisson", models.uncentred_poisson()),
    ):
        counts = Counter(posterior.check(seed=seed).verdict for seed in seeds)
        row(name, len(seeds), *(counts[column] for column in COLUMNS[:3]))


def eight_schools(scale: float) -> None:
    heading(
        "Eight schools", "eight schools", "seeds", *COLUMNS[:3], "names the missed region of tau"
    )
    posterior, seeds = models.eight_schools_posterior(), range(1, math.ceil(10 * scale) + 1)

    def count(name: str, judgements: list[Judgement]) -> None:
        counts = Counter(judgement.verdict for judgement in judgements)
        named = sum("tau never go below" in judgement.sentence for judgement in judgements)
        row(name, len(judgements), *(counts[column] for column in COLUMNS[:3]), named)

    for form in ("auto", "centred"):
        results = (posterior.check(seed=seed, parametrisation=form) for seed in seeds)
        count(f"`check --parametrisation {form}`", [result.judgement for result in results])
    for form in ("non-centred", "centred"):
        sampler = nuts.eight_schools(centred=form == "centred")
        runs = (sampler(1000, seed) for seed in seeds)
        count(f"by hand, {form}, one run", [judge(posterior.solution, run) for run in runs])


def seconds(work: Callable[[], object]) -> str:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{min(times):.3f} s"


def verdict_with_table(reference: Reference, draws: Draws) -> list[tuple[float, ...]]:
    entries = judge(reference, draws).entries.values()
    return [(e.mean, e.sd, e.mcse, e.ess_bulk, e.ess_tail, e.r_hat) for e in entries]


def timing(scale: float) -> None:
    heading("Time", "draws", "verdict", "`az.summary`")
    for name, reference, length in (
        ("1 rate by 10,000", models.arms(1), 2500),
        ("240 Dirichlet entries by 4,800", models.table(48), 1200),
        ("500 rates by 4,000", models.arms(500), 1000),
    ):
        draws = sticky(reference, length, 0)(0)
        tree = to_datatree(draws, reference.quantities)
        ours = seconds(partial(verdict_with_table, reference, draws))
        row(name, ours, seconds(partial(summary, tree)))


if __name__ == "__main__":
    tables = right_draws, wrong_draws, sampled_references, uncentred_glms, eight_schools, timing
    parts = {part.__name__: part for part in tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--part", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments.scale)
