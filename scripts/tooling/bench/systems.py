"""Howdah and Apache HDFS, three nodes each, behind one interface."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tooling import apache, java, output
from tooling.bench.measure import Bench
from tooling.bench.table import Row

HOWDAH, APACHE = "Howdah", "Apache HDFS"
NODES = 3
_WARM_UP_FILES, _WARM_UP_BYTES = 300, 128 << 20


@dataclass(frozen=True)
class System:
    """A running file system, and its shell."""

    name: str
    url: str
    http: str
    shell: list[str]
    environment: Mapping[str, str]

    def dfs(self, *arguments: str | Path) -> str:
        return output(*self.shell, *arguments, environment=self.environment)

    def cat(self, pattern: str, target: Path) -> None:
        with target.open("wb") as stdout:
            command = [*self.shell, "-cat", pattern]
            subprocess.run(command, env=self.environment, stdout=stdout, check=True)

    def remove(self, path: str) -> None:
        self.dfs("-rm", "-r", "-f", "-skipTrash", path)


def side_by_side(
    bench: Bench, work: Callable[[System], dict[str, float]], target: float
) -> list[Row]:
    """Does `work` on one system, then on the other: a row for each time it took."""
    with on_howdah(bench) as system:
        ours = work(system)
    rows = [Row(title, seconds, targets={APACHE: target}) for title, seconds in ours.items()]
    if "hadoop" in bench.peers:
        with on_apache() as system:
            _warm_up(system)
            theirs = work(system)
        for row in rows:
            row.peers[APACHE] = theirs[row.work]
    return rows


def _warm_up(system: System) -> None:
    """Has the daemons' JVM compile its write and read paths, since slow work is timed only once."""
    with tempfile.TemporaryDirectory() as folder:
        for index in range(_WARM_UP_FILES):
            Path(folder, str(index)).write_bytes(bytes(4096 if index else _WARM_UP_BYTES))
        system.dfs("-put", "-t", "16", folder, "/warm")
    system.cat("/warm/*", Path(os.devnull))
    system.remove("/warm")


@contextmanager
def on_howdah(bench: Bench) -> Iterator[System]:
    with bench.cluster(NODES) as cluster:
        shell, status = [str(cluster.binary), "dfs"], cluster.status()
        yield System(HOWDAH, status["fs"], status["http"], shell, cluster.environment)


@contextmanager
def on_apache() -> Iterator[System]:
    with apache.cluster(NODES) as addresses:
        classpath = os.pathsep.join([addresses.conf, java.classpath("client")])
        shell = ["java", "-cp", classpath, "org.apache.hadoop.fs.FsShell"]
        yield System(APACHE, addresses.fs, addresses.http, shell, os.environ)
