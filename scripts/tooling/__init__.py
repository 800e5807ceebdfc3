"""What the commands in scripts/ are made of. It needs only Python's standard library.

Whatever else a command needs is pinned, fetched on first use and kept in the user's cache.
"""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

SCRIPTS = Path(__file__).resolve().parent.parent
ROOT = SCRIPTS.parent
# Any of these will do. The first is also the name of its Debian package.
CHROMIUM_COMMANDS = ("chromium-headless-shell", "chromium", "google-chrome")


class Failure(Exception):
    """An expected way to fail, reported in a line and with no traceback."""


_EXPECTED = (Failure, OSError, subprocess.SubprocessError)


def run_main(main: Callable[[], int]) -> NoReturn:
    """Runs a command so that clusters and temporary folders go away however it ends."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        sys.exit(main())
    except _EXPECTED as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")


def run_steps(steps: Mapping[str, Callable[[], None]], chosen: Sequence[str]) -> int:
    """Runs the chosen steps, or all, going on past a failure. Returns the exit status."""
    if unknown := [name for name in chosen if name not in steps]:
        raise Failure(f"{unknown[0]} is not one of {', '.join(steps)}")
    failed = []
    for name in chosen or steps:
        note(f"==> {name}")
        start = time.monotonic()
        try:
            steps[name]()
            note(f"==> {name}: done in {time.monotonic() - start:.0f} s")
        except _EXPECTED as error:
            note(f"==> {name}: FAILED: {error}")
            failed.append(name)
    if failed:
        note(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


def output(*command: str | Path, environment: Mapping[str, str] | None = None) -> str:
    """A command's stdout. Its stderr is shown only if it fails."""
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    if done.returncode:
        raise Failure(f"{command[0]} exited with status {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout


def note(message: str) -> None:
    """Reports progress on stderr, which leaves stdout to the result."""
    print(message, file=sys.stderr, flush=True)
