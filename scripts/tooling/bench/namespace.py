"""The rows about the namenode: its calls, and what a large or busy namespace costs it."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tooling import Failure, howdah, output
from tooling.bench import runners
from tooling.bench.measure import CORES, MIB, Bench
from tooling.bench.systems import System, side_by_side
from tooling.bench.table import Limit, Row

# As in the load generator.
_CALLERS = 64
# The connections that those callers share, when they do.
_FEW = 4
# Enough exchanges for the clock ticks in which the kernel counts its time.
_SAMPLE = 50_000


def metadata(bench: Bench, scratch: Path) -> Iterator[Row]:
    calls, load = bench.scaled(50_000), howdah.example("protocol", "load")

    def work(system: System) -> dict[str, float]:
        times = {}
        for connections in (_FEW, _CALLERS):
            # One round more than asked, because the first warms Apache's JVM up.
            numbers = map(str, (connections, calls, bench.repeats + 1))
            report = output(load, "calls", system.url.removeprefix("hdfs://"), *numbers)
            for call, took in map(str.split, report.splitlines()):
                times[f"{call}, {calls:,} times, on {connections} connections"] = float(took)
        return times

    rows = side_by_side(bench, work, target=3)
    syncs = bench.time("syncs", lambda: _sync_often(scratch / "journal", calls // _CALLERS))
    echoes = {count: _exchanges(bench, calls * count // _CALLERS) for count in (_FEW, _CALLERS)}
    for row in rows:
        call, *_, connections, _ = row.work.split()
        echo = echoes[int(connections)]
        row.limit = Limit("bare exchanges", echo)
        if call not in ("stat,", "list,"):
            # A file is created with two calls.
            row.limit = Limit(
                "bare exchanges and syncs", (echo + syncs) * (1 + (call == "create,"))
            )
        yield row


def many_files(bench: Bench, _scratch: Path) -> Iterator[Row]:
    files, scale = bench.scaled(5_000_000), howdah.example("namenode", "scale")
    with bench.cluster(nodes=1) as cluster:
        directory = Path(_namenode(cluster)["dir"])
        cluster.run("stop")
        for daemon in (directory, *directory.parent.glob("node*")):
            runners.remove(daemon)
        output(scale, "fill", directory, str(files))

        def restart() -> None:
            cluster.run("start")
            output(scale, "report", str(files), environment=cluster.environment)

        restart()
        seconds = bench.time("Howdah", restart, reset=lambda: cluster.run("stop", "namenode"))
        if cluster.run("dfs", "-count", "/data").split()[1] != str(files):
            raise Failure("the namenode has not got every file")
        if "Missing blocks: 0\n" not in cluster.run("dfsadmin", "-report"):
            raise Failure("the namenode has not heard of every block")
        status = Path(f"/proc/{_namenode(cluster)['pid']}/status").read_text()
    each = int(status.split("VmRSS:")[1].split()[0]) * 1024 / files
    yield Row(f"Namenode memory for each of {files:,} files", each, unit="bytes", at_most=250)
    yield Row("Its restart, with three full block reports", seconds, at_most=10)


def churn(bench: Bench, _scratch: Path) -> Iterator[Row]:
    rounds, load = bench.scaled(1_000_000), howdah.example("protocol", "load")
    with bench.cluster(nodes=1) as cluster:
        address = cluster.status()["fs"].removeprefix("hdfs://")
        numbers = map(str, (_FEW, rounds, rounds // 20))
        directory, sizes = Path(_namenode(cluster)["dir"]), []
        with subprocess.Popen([load, "churn", address, *numbers]) as run:
            while run.poll() is None:
                sizes.append(_disk_use(directory))
                time.sleep(0.02)
    if run.returncode:
        raise Failure("the load generator failed")
    first, second = max(sizes[: len(sizes) // 2]), max(sizes[len(sizes) // 2 :])
    yield Row(
        f"Namenode's peak disk use in {rounds:,} creates and deletes", max(sizes) / MIB, unit="MiB"
    )
    yield Row(
        "Its peak in the second half, over that in the first", second / first, unit="×", at_most=1.1
    )


def _namenode(cluster: howdah.Cluster) -> Any:
    return next(it for it in cluster.status()["daemons"] if it["role"] == "namenode")


def _disk_use(directory: Path) -> int:
    total = 0
    for file in directory.rglob("*"):
        # The namenode may remove it meanwhile.
        with suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total


def _sync_often(file: Path, times: int) -> None:
    """In place, as the journal does."""
    with file.open("wb", buffering=0) as journal:
        for _ in range(max(1, times)):
            os.pwrite(journal.fileno(), bytes(4096), 0)
            os.fdatasync(journal.fileno())


def _exchanges(bench: Bench, count: int) -> float:
    """The kernel's time for a message each way over loopback, with no waiting, on all cores."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
        server.accept()[0] as far,
    ):

        def exchange() -> float:
            before = os.times().system
            for _ in range(_SAMPLE):
                near.send(bytes(128))
                far.send(far.recv(128))
                near.recv(128)
            return os.times().system - before

        return bench.best("exchanges", exchange) * count / _SAMPLE / CORES
