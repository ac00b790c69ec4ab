"""`bayeslab schema`: completion for editors."""

import json
from argparse import Namespace

from bayeslab.cli.status import Status
from bayeslab.spec.json_schema import json_schema


def run(options: Namespace) -> Status:
    print(json.dumps(json_schema(), indent=2))
    return Status.DONE
