"""A throwaway Apache HDFS, and optionally YARN, on loopback."""

import argparse
import json
import os
import select
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from tooling import SCRIPTS, Failure, java


@dataclass(frozen=True)
class Addresses:
    """Where a running cluster is: its hdfs:// URL, its HTTP URL and its *-site.xml folder."""

    fs: str
    http: str
    conf: str


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"Run an empty Apache HDFS {java.HADOOP_VERSION} on free loopback ports.",
        epilog='With no COMMAND, print {"fs", "http", "conf"} as a line of JSON once the cluster '
        "takes writes, and stop when the parent process or the time limit ends. "
        "With one, run it with HADOOP_CONF_DIR, HDFS_URL and HDFS_HTTP_URL set, then stop.",
    )
    parser.add_argument("--nodes", type=int, default=1, help="datanodes (default: 1)")
    parser.add_argument("--seconds", type=float, default=900, help="time limit (default: 900)")
    parser.add_argument("-D", dest="settings", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("command", nargs="*", metavar="-- COMMAND")
    arguments = parser.parse_args()

    parent = os.pidfd_open(os.getppid())
    with cluster(arguments.nodes, arguments.settings) as addresses:
        if not arguments.command:
            print(json.dumps(asdict(addresses)), flush=True)
            select.select([parent], [], [], arguments.seconds)
            return 0
        environment = os.environ | {
            "HADOOP_CONF_DIR": addresses.conf,
            "HDFS_URL": addresses.fs,
            "HDFS_HTTP_URL": addresses.http,
        }
        return subprocess.call(arguments.command, env=environment, timeout=arguments.seconds)


@contextmanager
def cluster(nodes: int, settings: Sequence[str] = ()) -> Iterator[Addresses]:
    """Runs the daemons in one JVM, on Hadoop's defaults but for `settings` (KEY=VALUE)."""
    with tempfile.TemporaryDirectory(prefix="apache-hadoop-") as folder:
        log = Path(folder, "log")
        command = ["java", "-cp", classpath(), f"-Djava.io.tmpdir={folder}", "ApacheCluster"]
        # The JVM halts when its stdin closes, so it cannot outlive this process.
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                [*command, folder, str(nodes), *settings],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            ) as jvm,
        ):
            assert jvm.stdout
            ready = next((line for line in jvm.stdout if line.startswith("ready ")), None)
            if ready is None:
                raise Failure(f"Apache Hadoop did not start:\n{log.read_text()}")
            _, fs, http = ready.split()
            yield Addresses(fs, http, str(Path(folder, "conf")))


def classpath() -> str:
    return java.classpath("servers", SCRIPTS / "java" / "ApacheCluster.java")
