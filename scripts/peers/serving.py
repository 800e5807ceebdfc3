"""How the benchmark gives jobs to an engine that stays up between them."""

import json
import sys
from collections.abc import Callable


def serve(*jobs: Callable[..., None]) -> None:
    """Runs each line of stdin, `[JOB, ARGUMENT...]` in JSON, and answers it with `done`."""
    by_name = {job.__name__: job for job in jobs}
    print("done", flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        by_name[name](*arguments)
        print("done", flush=True)
