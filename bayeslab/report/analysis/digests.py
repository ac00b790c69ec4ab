"""Digests that tell one fit, or one run of a sampler, from another."""

import hashlib

from bayeslab.model.plan import Plan
from bayeslab.model.statistics.record import Statistics
from bayeslab.report.expanded import expanded_record


def run_digest(plan: Plan, seed: int, sampler: str) -> str:
    """Return a digest of the model, the data and the sampler, which together decide the draws."""
    model = expanded_record(plan) | {"title": None, "data": None}
    run = (sorted(model.items()), statistics_digest(plan.statistics), seed, sampler)
    return hashlib.sha256(ascii(run).encode()).hexdigest()


def statistics_digest(statistics: Statistics) -> str:
    """Return a digest of all that the answer depends on, wherever the rows came from."""
    digest = hashlib.sha256(ascii(statistics.labels).encode())
    for table in statistics.tables.values():
        for column in table.columns:
            digest.update(column.tobytes())
        digest.update("".join(partition.digest for partition in table.partitions).encode())
    return digest.hexdigest()
