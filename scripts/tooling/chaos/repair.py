"""How soon 1 GiB is fully replicated again after one of four nodes dies, on default settings."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from tooling import Failure, howdah

_MEBIBYTES = 1024
_REPLICATION = 3
_LIMIT_SECONDS = 30


def measure(binary: Path) -> None:
    with howdah.cluster(binary, 4) as cluster:
        _upload(cluster)
        before = _holders(cluster)
        for daemon in cluster.status()["daemons"]:
            if daemon["node"] == "node1":
                os.kill(daemon["pid"], signal.SIGKILL)
        killed = time.monotonic()

        def await_holders(what: str, are_right: Callable[[list[set[str]]], bool]) -> float:
            while not are_right(_holders(cluster)):
                if time.monotonic() - killed > _LIMIT_SECONDS:
                    raise Failure(f"{what} within {_LIMIT_SECONDS} s")
                time.sleep(0.1)
            return time.monotonic() - killed

        noticed = await_holders("the death was not noticed", lambda now: now != before)
        repaired = await_holders(
            "the blocks were not repaired",
            lambda now: all(len(holders) == _REPLICATION for holders in now),
        )
        after = _holders(cluster)
        copied = sum(len(new - old) for old, new in zip(before, after, strict=True))
        print(f"Given up for dead after {noticed:.1f} s.")
        print(f"{copied} of {len(before)} blocks were copied.")
        print(f"Fully replicated after {repaired:.1f} s.")


def _upload(cluster: howdah.Cluster) -> None:
    command = [str(cluster.binary), "dfs", "-put", "-", "/data"]
    content = os.urandom(1 << 20) * _MEBIBYTES
    subprocess.run(command, env=cluster.environment, input=content, check=True)


def _holders(cluster: howdah.Cluster) -> list[set[str]]:
    """For each block, the addresses of the datanodes that have reported it."""
    listing = cluster.run("fsck", "/data", "-files", "-blocks", "-locations").splitlines()
    blocks = [line for line in listing if "Live_repl=" in line]
    return [set(re.findall(r"WithStorage\[([^,]+),", line)) for line in blocks]
