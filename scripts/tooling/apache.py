"""A throwaway Apache HDFS, and optionally YARN, on loopback."""

import argparse
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import PIPE
from typing import NoReturn

from tooling import SCRIPTS, Failure, java

# As in Hadoop's own launch scripts.
_OPEN_JAVA_LANG = "--add-opens=java.base/java.lang=ALL-UNNAMED"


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
    parser.add_argument(
        "--yarn",
        action="store_true",
        help="also run YARN, with the cluster and COMMAND in a network namespace of their own",
    )
    parser.add_argument("--seconds", type=float, default=900, help="time limit (default: 900)")
    parser.add_argument("-D", dest="settings", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("command", nargs="*", metavar="-- COMMAND")
    arguments = parser.parse_args()

    if arguments.yarn and not arguments.command:
        parser.error("--yarn needs a COMMAND, because nothing else can reach its network")
    if arguments.yarn and socket.if_nameindex() != [(1, "lo")]:
        _restart_in_private_network()

    parent = os.pidfd_open(os.getppid())
    with cluster(arguments.nodes, arguments.settings, arguments.yarn) as addresses:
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
def cluster(nodes: int, settings: Sequence[str] = (), yarn: bool = False) -> Iterator[Addresses]:
    """Runs a cluster on Hadoop's defaults but for `settings` (KEY=VALUE)."""
    with tempfile.TemporaryDirectory(prefix="apache-hadoop-") as folder, ExitStack() as jvms:
        conf = str(Path(folder, "conf"))
        hdfs = _jvm(hdfs_classpath(), "ApacheHdfs", folder, str(nodes), *settings)
        fs, http = jvms.enter_context(hdfs)
        if yarn:
            jvms.enter_context(_jvm(conf + os.pathsep + _yarn_classpath(), "ApacheYarn", folder))
        yield Addresses(fs, http, conf)


def hdfs_classpath() -> str:
    return java.classpath("servers", SCRIPTS / "java" / "ApacheHdfs.java")


def prepare_yarn() -> None:
    """Fetches and compiles all that a cluster with YARN and its commands need."""
    hdfs_classpath()
    _yarn_classpath()
    java.classpath("client")
    java.classpath("tools")


def _yarn_classpath() -> str:
    return java.classpath("yarn", SCRIPTS / "java" / "ApacheYarn.java")


@contextmanager
def _jvm(classpath: str, main_class: str, folder: str, *arguments: str) -> Iterator[list[str]]:
    """Starts daemons and yields the words of their `ready` line.

    The JVM halts when its stdin closes, so it cannot outlive this process.
    """
    log = Path(folder, f"{main_class}.log")
    options = ["-cp", classpath, f"-Djava.io.tmpdir={folder}", _OPEN_JAVA_LANG]
    command = ["java", *options, main_class, folder, *arguments]
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=stderr, text=True) as jvm,
    ):
        assert jvm.stdout
        ready = next((line for line in jvm.stdout if line.startswith("ready")), None)
        if ready is None:
            raise Failure(f"{main_class} did not start:\n{log.read_text()}")
        yield ready.split()[1:]


def _restart_in_private_network() -> NoReturn:
    """MapReduce's master and shuffle listen on every interface, so leave them only loopback."""
    # There is no fetching from inside.
    prepare_yarn()
    unshare = ["unshare", "--map-root-user", "--net", "--uts"]
    set_up = 'ip link set lo up && hostname localhost && exec "$@"'
    os.execvp("unshare", [*unshare, "sh", "-c", set_up, "sh", sys.executable, *sys.argv])
