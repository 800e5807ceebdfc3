"""DuckDB and Spark, which stay up between jobs so that starting and warming them is paid once."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE

from tooling import SCRIPTS, Failure, python


@dataclass
class Engine:
    """A running `scripts/peers/jobs_*.py`."""

    process: subprocess.Popen[str]
    log: Path
    # The kinds of work that it has done, and so has compiled.
    warm: set[object] = field(default_factory=set)

    def run(self, job: str, *arguments: str | Path) -> None:
        request = json.dumps([job, *map(str, arguments)])
        print(request, file=self.process.stdin, flush=True)
        self.wait()

    def wait(self) -> None:
        assert self.process.stdout
        if "done\n" not in self.process.stdout:
            self.process.wait()
            raise Failure(f"the engine stopped:\n{self.log.read_text(errors='replace')[-4000:]}")


class Engines:
    """Starts each engine when it is first wanted. Close it to stop them."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._running: dict[tuple[str, int | None], Engine] = {}

    def get(self, name: str, memory_mib: int | None) -> Engine:
        engine = self._running.get((name, memory_mib))
        if not engine or engine.process.poll() is not None:
            engine = self._stack.enter_context(_started(name, memory_mib))
            self._running[name, memory_mib] = engine
        return engine

    def close(self) -> None:
        """Stops those that are running, which gives their memory back."""
        self._stack.close()
        self._running.clear()


@contextmanager
def _started(name: str, memory_mib: int | None) -> Iterator[Engine]:
    """The engine ends when its stdin closes."""
    with tempfile.TemporaryDirectory(prefix=f"{name}-") as scratch:
        log, limit = Path(scratch, "log"), [str(memory_mib)] if memory_mib else []
        script = SCRIPTS / "peers" / f"jobs_{name}.py"
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                [python.interpreter(name), script, scratch, *limit],
                env=python.activated(name),
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                text=True,
            ) as process,
        ):
            engine = Engine(process, log)
            engine.wait()
            yield engine
