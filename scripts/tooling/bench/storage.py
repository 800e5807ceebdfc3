"""The rows that set Howdah beside Apache HDFS, each used through its own shell."""

import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tooling import SCRIPTS, apache, java, output
from tooling.bench import answers, runners
from tooling.bench.jobs import LOCAL_RUNNER, WORD_COUNT
from tooling.bench.measure import Bench, agree, amount
from tooling.bench.table import Row

_HOWDAH, _APACHE = "Howdah", "Apache HDFS"
_NODES = 3


@dataclass(frozen=True)
class _System:
    """A running file system, and its shell."""

    name: str
    url: str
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


def latency(bench: Bench, scratch: Path) -> Iterator[Row]:
    def start(system: Callable[[], AbstractContextManager[object]]) -> float:
        begun = time.perf_counter()
        with system():
            return time.perf_counter() - begun

    seconds = bench.best(_HOWDAH, partial(start, partial(bench.cluster, _NODES)))
    row = Row("Start three nodes from nothing", seconds)
    if "hadoop" in bench.peers:
        apache.hdfs_classpath()  # Fetches and compiles, off the clock.
        row.peers[_APACHE] = bench.best(_APACHE, partial(start, partial(apache.cluster, _NODES)))
    yield row

    text, out = scratch / "two-lines.txt", scratch / "out"
    text.write_text("Hello World Bye World\nHello Hadoop Goodbye Hadoop\n")

    def listing(system: _System) -> dict[str, float]:
        system.dfs("-put", text, "/in")
        return {"`dfs -ls`": bench.time(system.name, lambda: system.dfs("-ls", "/"))}

    yield from _side_by_side(bench, listing)

    with bench.cluster(nodes=1) as cluster:
        runners.store(cluster, text)
        row = Row("Word count, two lines", runners.on_howdah(bench, cluster, WORD_COUNT, out))
    counts = {_HOWDAH: answers.counts(out)}
    if "hadoop" in bench.peers:
        row.peers[LOCAL_RUNNER] = runners.on_hadoop(
            bench, "examples.WordCount", [text, out], text.stat().st_size, out
        )
        counts["Hadoop"] = answers.counts(out)
    agree(counts)
    yield row


def transfer(bench: Bench, scratch: Path) -> Iterator[Row]:
    file, copy = bench.prose(scratch), scratch / "copy"
    size, original = amount(file.stat().st_size), answers.digest([file])

    def there_and_back(replicas: int, system: _System) -> dict[str, float]:
        timed = partial(bench.time, system.name)
        put = timed(
            lambda: system.dfs("-D", f"dfs.replication={replicas}", "-put", file, "/file"),
            reset=lambda: system.remove("/file"),
        )
        get = timed(lambda: system.dfs("-get", "/file", copy), reset=lambda: runners.remove(copy))
        agree({"the original": original, f"{system.name}'s get": answers.digest([copy])})
        cat = timed(lambda: system.cat("/file", Path(os.devnull)))
        system.cat("/file", copy)
        agree({"the original": original, f"{system.name}'s cat": answers.digest([copy])})
        what = f"{size}, {'one replica' if replicas == 1 else f'{replicas} replicas'}"
        return {f"put, {what}": put, f"get, {what}": get, f"cat, {what}": cat}

    for replicas in (1, _NODES):
        put, *reads = _side_by_side(bench, partial(there_and_back, replicas))
        put.peers["Local copies with fsync"] = _local_copies(bench, file, replicas, scratch)
        yield from (put, *reads)


def _local_copies(bench: Bench, file: Path, count: int, scratch: Path) -> float:
    """What the disk allows a durable write. Apache HDFS does not sync, so it can go faster."""
    targets = [scratch / f"replica{index}" for index in range(count)]

    def copy() -> None:
        dd = ["dd", f"if={file}", "bs=1M", "conv=fsync", "status=none"]
        for writer in [subprocess.Popen([*dd, f"of={target}"]) for target in targets]:
            if writer.wait():
                raise subprocess.CalledProcessError(writer.returncode, writer.args)

    def reset() -> None:
        for target in targets:
            runners.remove(target)

    seconds = bench.time("dd", copy, reset)
    reset()
    return seconds


def small_files(bench: Bench, scratch: Path) -> Iterator[Row]:
    tree, copy, count = scratch / "tree", scratch / "copy", bench.scaled(10_000)
    files = [tree / f"{index // 100:04}" / f"{index % 100:02}" for index in range(count)]
    contents = random.Random(0)
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents.randbytes(4096))

    def upload(system: _System) -> dict[str, float]:
        # Apache's shell copies one file at a time unless it is told otherwise.
        threads = ["-t", "16"] if system.name == _APACHE else []
        seconds = bench.time(
            system.name,
            lambda: system.dfs("-put", *threads, tree, "/tree"),
            reset=lambda: system.remove("/tree"),
        )
        system.cat("/tree/*/*", copy)
        agree({"the originals": answers.digest(files), system.name: answers.digest([copy])})
        return {f"put, {count:,} files of 4 KiB": seconds}

    yield from _side_by_side(bench, upload)


def metadata(bench: Bench, _scratch: Path) -> Iterator[Row]:
    calls = bench.scaled(20_000)
    classpath = java.classpath("client", SCRIPTS / "java" / "MetadataLoad.java")

    def load(system: _System) -> dict[str, float]:
        # One round more than asked, because the first warms the JVMs up.
        arguments = [system.url, str(calls), str(bench.repeats + 1)]
        report = output("java", "-cp", classpath, "MetadataLoad", *arguments)
        lines = map(str.split, report.splitlines())
        return {f"{call}, {calls:,} calls": float(seconds) for call, seconds in lines}

    yield from _side_by_side(bench, load)


def _side_by_side(bench: Bench, work: Callable[[_System], dict[str, float]]) -> list[Row]:
    """Does `work` on three nodes of one system, then of the other: a row for each time it took."""
    with _howdah(bench) as system:
        rows = [Row(title, seconds) for title, seconds in work(system).items()]
    if "hadoop" in bench.peers:
        with _apache() as system:
            theirs = work(system)
        for row in rows:
            row.peers[_APACHE] = theirs[row.work]
    return rows


@contextmanager
def _howdah(bench: Bench) -> Iterator[_System]:
    with bench.cluster(_NODES) as cluster:
        shell = [str(cluster.binary), "dfs"]
        yield _System(_HOWDAH, cluster.status()["fs"], shell, cluster.environment)


@contextmanager
def _apache() -> Iterator[_System]:
    with apache.cluster(_NODES) as addresses:
        classpath = os.pathsep.join([addresses.conf, java.classpath("client")])
        shell = ["java", "-cp", classpath, "org.apache.hadoop.fs.FsShell"]
        yield _System(_APACHE, addresses.fs, shell, os.environ)
