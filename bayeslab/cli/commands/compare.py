"""`bayeslab compare`: Bayes factors."""

import dataclasses
from argparse import Namespace

from bayeslab.cli.common import posterior_of, warn_of_gaps
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status


def run(options: Namespace) -> Status:
    from bayeslab.report.terminal import table
    from bayeslab.workflow.compare import standings

    posteriors = [(spec, posterior_of(spec, options)) for spec in options.specs]
    rows = standings(posteriors)
    warn_of_gaps(posteriors[0][1])
    if options.json:
        print_json(
            {
                "models": [
                    dataclasses.asdict(row) | {"title": p.title}
                    for row, (_, p) in zip(rows, posteriors, strict=True)
                ]
            }
        )
    else:
        cells = [(r.model, f"{r.log_evidence:.4f}", r.bayes_factor, r.probability) for r in rows]
        print(table(("", "log evidence", "Bayes factor", "probability"), cells))
        print(
            "\nBayes factors are against the best model. The probabilities start from equal ones."
        )
    return Status.DONE
