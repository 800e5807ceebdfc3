"""The rows about a cluster with next to nothing to do."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from subprocess import PIPE

from tooling import SCRIPTS, Failure, apache, java, output
from tooling.bench import answers, runners
from tooling.bench.jobs import WORD_COUNT
from tooling.bench.measure import Bench, agree
from tooling.bench.runners import LOCAL_RUNNER
from tooling.bench.systems import (
    APACHE,
    HOWDAH,
    NODES,
    System,
    on_apache,
    on_howdah,
    side_by_side,
)
from tooling.bench.table import Limit, Row

_WITH_YARN = "Apache HDFS and YARN"
# How long a cluster rests before its memory counts as idle.
_REST_SECONDS = 5


def latency(bench: Bench, scratch: Path) -> Iterator[Row]:
    text, out = scratch / "two-lines.txt", scratch / "out"
    text.write_text("Hello World Bye World\nHello Hadoop Goodbye Hadoop\n")
    launch = Limit("one process", bench.time("launch", lambda: output(bench.binary, "--version")))
    yield from _from_nothing(bench, text, launch)

    def listing(system: System) -> dict[str, float]:
        system.dfs("-put", text, "/in")
        return {"`dfs -ls`": bench.time(system.name, lambda: system.dfs("-ls", "/"))}

    (row,) = side_by_side(bench, listing, target=100)
    row.limit = launch
    yield row

    with bench.cluster(nodes=1) as cluster:
        runners.store(cluster, text)
        seconds = runners.on_howdah(bench, cluster, WORD_COUNT, out)
    row, counts = Row("Word count, two lines", seconds, limit=launch), {HOWDAH: answers.counts(out)}
    if "hadoop" in bench.peers:
        row.peers[LOCAL_RUNNER] = runners.on_hadoop(
            bench, "examples.WordCount", [text, out], text.stat().st_size, out
        )
        counts["Hadoop"] = answers.counts(out)
    agree(counts)
    yield row


def _from_nothing(bench: Bench, text: Path, launch: Limit) -> Iterator[Row]:
    def first_write(start: Callable[[], AbstractContextManager[System]]) -> float:
        begun = time.perf_counter()
        with start() as system:
            system.dfs("-put", text, "/first")
            return time.perf_counter() - begun

    seconds = bench.best(HOWDAH, partial(first_write, partial(on_howdah, bench)))
    start = Row("Start three nodes, to the first write", seconds, limit=launch)
    with bench.cluster(NODES) as cluster:
        cluster.run("dfs", "-put", text, "/first")
        idle_mib = _idle_mib(daemon["pid"] for daemon in cluster.status()["daemons"])
    idle = Row("Idle memory of three nodes", idle_mib, unit="MiB")
    if "hadoop" in bench.peers:
        apache.prepare_yarn()
        start.peers[APACHE] = bench.best(APACHE, partial(first_write, on_apache))
        start.peers[_WITH_YARN], idle.peers[_WITH_YARN] = _with_yarn(text)
    start.targets, idle.targets = {APACHE: 30, _WITH_YARN: 30}, {_WITH_YARN: 20}
    yield from (start, idle)


def _with_yarn(text: Path) -> tuple[float, float]:
    """The seconds to the first write, and the idle memory after it."""
    shell = f'java -cp "$HADOOP_CONF_DIR":{shlex.quote(java.classpath("client"))}'
    script = f'{shell} org.apache.hadoop.fs.FsShell -put "$0" /first && echo written && cat'
    cluster = [sys.executable, str(SCRIPTS / "hadoop-cluster"), "--yarn", "--nodes", str(NODES)]
    begun = time.perf_counter()
    with subprocess.Popen(
        [*cluster, "--", "sh", "-c", script, text], stdin=PIPE, stdout=PIPE
    ) as run:
        assert run.stdout
        if not run.stdout.readline():
            raise Failure("Apache HDFS and YARN took no write")
        seconds = time.perf_counter() - begun
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        jvms = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "java\n"]
        return seconds, _idle_mib(map(int, jvms))


def _idle_mib(pids: Iterable[int]) -> float:
    """Proportional sizes, so that a page which the processes share counts once."""
    time.sleep(_REST_SECONDS)
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(rollup.split("\nPss:")[1].split()[0]) for rollup in rollups) / 1024
