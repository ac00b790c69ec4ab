"""`bayeslab predict`: a column in new rows."""

import sys
from argparse import Namespace

from bayeslab.api.posterior import Posterior
from bayeslab.cli.common import model_of, posterior_of, warn_of_gaps
from bayeslab.cli.output import print_csv, print_json_list
from bayeslab.cli.status import Status
from bayeslab.common.errors import BayeslabError, printable
from bayeslab.report import records
from bayeslab.workflow import storage
from bayeslab.workflow.accumulation import Accumulated


def _say(note: str) -> None:
    print(printable(note), file=sys.stderr)


def run(options: Namespace) -> Status:
    if options.posterior:
        if options.data:
            raise BayeslabError(
                "give --data or --posterior, not both. `fit --resume` adds data to a posterior."
            )
        document = model_of(options.spec, options).spec.document
        posterior = Posterior.of(Accumulated.resumed(storage.load(options.posterior), document))
    else:
        posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
    forecast = posterior.forecast(options.target, options.method)
    for column, heading in forecast.misnamed(options.on).items() if options.on else ():
        _say(f"The rows to predict have no column '{column}'. Is '{heading}' meant for it?")
    blocks = (
        forecast.predictions(chunk, options.interval, options.at_least, explain=options.explain)
        for chunk in forecast.chunks(options.on, _say)
    )
    if options.json:
        print_json_list(
            "predictions", (list(records.prediction_records(block)) for block in blocks)
        )
    else:
        print_csv(block.table() for block in blocks)
    return Status.DONE
