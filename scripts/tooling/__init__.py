"""What the commands in scripts/ are made of. It needs only Python's standard library.

Whatever else a command needs is pinned, fetched on first use and kept in the user's cache.
"""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

SCRIPTS = Path(__file__).resolve().parent.parent
ROOT = SCRIPTS.parent


class Failure(Exception):
    """An expected way to fail, reported in a line and with no traceback."""


def run_main(main: Callable[[], int]) -> NoReturn:
    """Runs a command so that clusters and temporary folders go away however it ends."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        sys.exit(main())
    except (Failure, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")


def note(message: str) -> None:
    """Reports progress on stderr, which leaves stdout to the result."""
    print(message, file=sys.stderr, flush=True)
