"""`bayeslab evaluate`: cross-validated scores."""

from argparse import Namespace

from bayeslab.cli.common import posterior_of, warn_of_gaps
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status
from bayeslab.workflow.evaluation import evaluate
from bayeslab.workflow.evaluation.views import evaluation_record, evaluation_text


def run(options: Namespace) -> Status:
    posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
    evaluation = evaluate(posterior, target=options.target, folds=options.folds, seed=options.seed)
    if options.json:
        print_json({"title": posterior.title, **evaluation_record(evaluation)})
    else:
        print(evaluation_text(evaluation))
    return Status.DONE
