"""`bayeslab simulate`: new rows."""

from argparse import Namespace

from bayeslab.cli.common import posterior_of, warn_of_gaps
from bayeslab.cli.output import print_csv, print_json
from bayeslab.cli.status import Status


def run(options: Namespace) -> Status:
    posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
    columns = posterior.simulated_columns(
        options.n, on=options.on, prior=options.prior, one_draw=options.one_draw, seed=options.seed
    )
    if options.json:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        print_json({"rows": [dict(zip(columns, row, strict=True)) for row in rows]})
    else:
        print_csv([columns])
    return Status.DONE
