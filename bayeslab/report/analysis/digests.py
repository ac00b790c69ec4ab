"""Digests that tell one fit, or one run of a sampler, from another."""

import hashlib

from bayeslab.api.posterior import Posterior
from bayeslab.model.statistics.record import Statistics
from bayeslab.report.expanded import expanded_record


def run_digest(posterior: Posterior, seed: int, sampler: str) -> str:
    """Of the model, the data and the sampler. Runs that differ in it have different draws."""
    model = expanded_record(posterior.plan) | {"title": None, "data": None}
    run = (
        sorted(model.items()),
        statistics_digest(posterior.accumulated.statistics),
        seed,
        sampler,
    )
    return hashlib.sha256(ascii(run).encode()).hexdigest()


def statistics_digest(statistics: Statistics) -> str:
    """Of all that the answer depends on, wherever the rows came from."""
    digest = hashlib.sha256(ascii(statistics.labels).encode())
    for table in statistics.tables.values():
        moments = vars(table.moments).values() if table.moments else ()
        maxima = () if table.maximum is None else (table.maximum,)
        for columns in (
            table.codes.values(),
            table.numbers.values(),
            table.sums.values(),
            moments,
            maxima,
        ):
            for column in columns:
                digest.update(column.tobytes())
    return digest.hexdigest()
