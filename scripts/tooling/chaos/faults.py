"""What goes wrong. A fault lasts for a while on a thread of its own, so faults overlap."""

import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from tooling.chaos import disks, replicas
from tooling.chaos.client import Client, until_done
from tooling.chaos.logs import StockClient

# Each fault, its target, how many there are in a hundred, and the most seconds that one lasts.
# The long freezes outlast the time after which a daemon is given up for dead.
_DECK = [
    ("kill -9", "namenode", 5, 1),
    ("kill -9", "datanode", 14, 3),
    ("kill -9", "jobtracker", 4, 1),
    ("kill -9", "tasktracker", 6, 3),
    ("kill -9", "web", 2, 1),
    ("kill -9", "worker", 10, 0),
    ("kill -9", "writer", 2, 0),
    ("kill -9", "everything", 2, 1),
    ("SIGSTOP", "namenode", 3, 3),
    ("SIGSTOP", "datanode", 6, 12),
    ("SIGSTOP", "jobtracker", 2, 3),
    ("SIGSTOP", "tasktracker", 3, 20),
    ("SIGSTOP", "worker", 3, 8),
    ("flip a bit of", "replica", 14, 0),
    ("truncate", "replica", 10, 0),
    ("fill the disk of", "namenode", 2, 2),
    ("fill the disk of", "datanode", 7, 4),
    ("fill the disk of", "jobtracker", 2, 2),
    ("fill the disk of", "tasktracker", 3, 3),
]

# Entering it does the harm, and leaving it ends the harm.
_Harm = AbstractContextManager[object]


class Faults:
    """When it is left, every fault is over and every daemon runs."""

    def __init__(self, client: Client, stock: StockClient, chance: random.Random) -> None:
        self.inflicted: Counter[str] = Counter()
        self._client = client
        self._stock = stock
        self._chance = chance
        self._deck: list[tuple[str, str, int]] = []
        self._threads = ThreadPoolExecutor(64)
        self._lasting: list[Future[None]] = []
        self._is_over = threading.Event()

    def inflict(self) -> None:
        """Waits for a moment, of any order of magnitude, and does the next harm that it can."""
        time.sleep(0.003 * 100 ** self._chance.random())
        harm = None
        while harm is None:
            kind, target, longest = self._draw()
            seconds = longest * self._chance.random() ** 2
            harm = self._aim(kind, target, random.Random(self._chance.random()))
        self.inflicted[f"{kind} {target}"] += 1
        self._client.record(f"FAULT: {kind} {harm[0]}, for {seconds:.1f} s")
        ending = ExitStack()
        ending.enter_context(harm[1])
        self._lasting.append(self._threads.submit(self._end, ending, seconds))
        for lasting in self._lasting:
            if lasting.done():
                lasting.result()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        for lasting in self._lasting:
            lasting.result()

    def _draw(self) -> tuple[str, str, int]:
        if not self._deck:
            self._deck = [(kind, at, most) for kind, at, times, most in _DECK for _ in range(times)]
            self._chance.shuffle(self._deck)
        return self._deck.pop()

    def _aim(self, kind: str, target: str, chance: random.Random) -> tuple[str, _Harm] | None:
        """The victim's name and the harm, or None if there is no such victim just now."""
        if target == "replica":
            path = replicas.damage(self._client, chance, truncates=kind == "truncate")
            return (str(path), nullcontext()) if path else None
        if target == "writer":
            return (target, nullcontext()) if self._stock.kill() else None
        daemons = [it for it in self._client.cluster.status()["daemons"] if it["alive"]]
        if target == "everything":
            return target, self._killed([daemon["pid"] for daemon in daemons])
        if target == "worker":
            trackers = [daemon for daemon in daemons if daemon["role"] == "tasktracker"]
            victims: list[Any] = [
                {"node": tracker["node"], "pid": pid}
                for tracker in trackers
                for pid in _descendants(tracker["pid"])
            ]
        else:
            victims = [daemon for daemon in daemons if daemon["role"] == target]
        if not victims:
            return None
        victim = chance.choice(victims)
        name = f"{victim['node'] or 'the'} {target}"
        if kind == "kill -9":
            return name, self._killed([victim["pid"]])
        if kind == "SIGSTOP":
            return name, _signalled(victim["pid"], signal.SIGSTOP)
        return name, self._filled(Path(victim["dir"]), target)

    def _end(self, ending: ExitStack, seconds: float) -> None:
        with ending:
            self._is_over.wait(seconds)

    @contextmanager
    def _killed(self, pids: list[int]) -> Iterator[None]:
        with ExitStack() as kills:
            for pid in pids:
                kills.enter_context(_signalled(pid, signal.SIGKILL))
            yield
        self._restart()

    @contextmanager
    def _filled(self, disk: Path, role: str) -> Iterator[None]:
        with disks.full(disk):
            yield
        # A namenode that cannot write its journal must stop. The others must carry on.
        if role == "namenode":
            self._restart()

    def _restart(self) -> None:
        until_done("the daemons start", lambda: self._client.run("start"))


@contextmanager
def _signalled(pid: int, number: signal.Signals) -> Iterator[None]:
    """Signals a process, if it still runs, and lets it continue afterwards."""
    with ExitStack() as stack:
        handle = None
        with suppress(ProcessLookupError):
            handle = os.pidfd_open(pid)
            stack.callback(os.close, handle)
            signal.pidfd_send_signal(handle, number)
        yield
        if handle is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGCONT)


def _descendants(pid: int) -> Iterator[int]:
    """A tasktracker's workers, with their scripts and JVMs."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from _descendants(child)
