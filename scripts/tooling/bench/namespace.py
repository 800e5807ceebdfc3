"""The rows about the namenode: its calls, and what a large or busy namespace costs it."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tooling import Failure, howdah, output
from tooling.bench import runners
from tooling.bench.measure import MIB, Bench
from tooling.bench.systems import System, side_by_side
from tooling.bench.table import Limit, Row

# As in the load generator.
_CALLERS = 64


def metadata(bench: Bench, scratch: Path) -> Iterator[Row]:
    calls, load = bench.scaled(50_000), howdah.example("client", "load")

    def work(system: System) -> dict[str, float]:
        # One round more than asked, because the first warms Apache's JVM up.
        address, rounds = system.url.removeprefix("hdfs://"), bench.repeats + 1
        report = output(load, "calls", address, str(calls), str(rounds)).splitlines()
        return {f"{call}, {calls:,} calls": float(took) for call, took in map(str.split, report)}

    create, stat, listing, rename, delete = side_by_side(bench, work, target=3)
    syncs = bench.time("syncs", lambda: _sync_often(scratch / "journal", calls // _CALLERS))
    rename.limit = delete.limit = Limit("a sync for each round of callers", syncs)
    create.limit = Limit("two such syncs", 2 * syncs)
    yield from (create, stat, listing, rename, delete)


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
    rounds, load = bench.scaled(1_000_000), howdah.example("client", "load")
    with bench.cluster(nodes=1) as cluster:
        address = cluster.status()["fs"].removeprefix("hdfs://")
        directory, sizes = Path(_namenode(cluster)["dir"]), []
        with subprocess.Popen([load, "churn", address, str(rounds), str(rounds // 20)]) as run:
            while run.poll() is None:
                sizes.append(_disk_use(directory))
                time.sleep(0.05)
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
