"""What all rows share: the options and the stopwatch."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tooling import Failure, howdah, note
from tooling.bench import texts
from tooling.bench.engines import Engines

MIB = 1 << 20
GIB = 1 << 30
CORES = len(os.sched_getaffinity(0))
# Work that has taken this long is not repeated: noise is a small part of it.
_PATIENCE_SECONDS = 8
# The default of mapreduce.task.io.sort.mb.
TASK_BUDGET_MIB = 320


@dataclass(frozen=True)
class Bench:
    """The options of a run."""

    binary: Path
    settings: list[str]
    size: int
    repeats: int
    peers: frozenset[str]
    text: Path | None
    engines: Engines = field(default_factory=Engines)

    def cluster(self, nodes: int) -> AbstractContextManager[howdah.Cluster]:
        return howdah.cluster(self.binary, nodes, self.settings)

    def texts(self, scratch: Path) -> dict[str, Path]:
        """Each text to count words in, by name."""
        if self.text:
            return {self.text.resolve().name: self.prose(scratch)}
        return {"code": texts.code(self.size), "prose": self.prose(scratch)}

    def prose(self, scratch: Path, fraction: int = 1) -> Path:
        """The text for rows that need only one. The user's own is never cut."""
        if self.text:
            return texts.joined(self.text, scratch / "text.txt")
        return texts.prose(self.size // fraction)

    def scaled(self, count_per_gib: int) -> int:
        """A count of files or records, in proportion to the size."""
        return max(1, count_per_gib * self.size // GIB)

    def time(
        self, label: str, work: Callable[[], object], reset: Callable[[], object] = lambda: None
    ) -> float:
        """The best wall-clock time of `work`, which `reset` prepares for, off the clock."""

        def once() -> float:
            reset()
            # One program's dirty pages must not be written on another's time.
            os.sync()
            start = time.perf_counter()
            work()
            return time.perf_counter() - start

        return self.best(label, once)

    def best(self, label: str, seconds: Callable[[], float]) -> float:
        """The best time of work that times itself."""
        runs: list[float] = []
        while len(runs) < self.repeats and sum(runs) < _PATIENCE_SECONDS:
            runs.append(seconds())
        note(f"{label}: {', '.join(f'{run:.3f}' for run in runs)} s")
        return min(runs)


def agree(answers: Mapping[str, object]) -> None:
    """Fails the row unless everyone gave the same answer."""
    if len(set(answers.values())) > 1:
        raise Failure(f"the answers differ: {answers}")


def peak_task_memory(cluster: howdah.Cluster) -> float:
    """The highest resident size, in MiB, that a worker has had. Workers outlive their jobs."""
    daemons = cluster.status()["daemons"]
    parents = {daemon["pid"] for daemon in daemons if daemon["role"] == "tasktracker"}
    peaks_kib = []
    for status in Path("/proc").glob("[0-9]*/status"):
        # A process may exit meanwhile, and a zombie has no memory figures.
        with suppress(OSError, KeyError):
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            if int(fields["PPid"]) in parents:
                peaks_kib.append(int(fields["VmHWM"].removesuffix("kB")))
    if not peaks_kib:
        raise Failure("no worker process was seen, so its memory is unknown")
    return max(peaks_kib) / 1024


def amount(size: int) -> str:
    """A size for a row's title."""
    return f"{size / GIB:.3g} GiB" if size >= GIB else f"{size / MIB:.4g} MiB"
