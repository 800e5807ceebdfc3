"""The rows that move files into and out of Howdah and Apache HDFS."""

import getpass
import os
import random
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tooling import SCRIPTS, java, output
from tooling.bench import answers, limits, runners
from tooling.bench.measure import Bench, agree, amount
from tooling.bench.systems import APACHE, NODES, System, side_by_side
from tooling.bench.table import Limit, Row

# A transfer that is this near to a local copy has nothing left to gain.
_NEAR = 0.8


def transfer(bench: Bench, scratch: Path) -> Iterator[Row]:
    file, copy = bench.prose(scratch), scratch / "copy"
    size, original = amount(file.stat().st_size), answers.digest([file])

    def there_and_back(replicas: int, system: System) -> dict[str, float]:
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

    for replicas in (1, NODES):
        put, get, cat = side_by_side(bench, partial(there_and_back, replicas), target=3)
        put.limit = Limit("synced copies", _local_copies(bench, file, replicas, scratch), _NEAR)
        get.limit = Limit("a copy", _local_copies(bench, file, 1, scratch, sync=False), _NEAR)
        cat.limit = limits.memory(bench, [file])
        yield from (put, get, cat)


def clients(bench: Bench, scratch: Path) -> Iterator[Row]:
    file, copy = bench.prose(scratch), scratch / "copy"
    size, original = amount(file.stat().st_size), answers.digest([file])
    classpath = java.classpath("client", SCRIPTS / "java" / "StreamLoad.java")

    def work(system: System) -> dict[str, float]:
        # One round more than asked, because the first warms the JVMs up.
        arguments: list[str | Path] = [system.url, file, str(bench.repeats + 1)]
        report = output("java", "-cp", classpath, "StreamLoad", *arguments).splitlines()
        times = {f"Java client, {way}, {size}": float(took) for way, took in map(str.split, report)}
        system.remove("/stream")

        curl = partial(output, "curl", "--silent", "--fail", "--location", "--noproxy", "*")
        url = f"{system.http}/webhdfs/v1/file?user.name={getpass.getuser()}&op="
        times[f"WebHDFS, write, {size}"] = bench.time(
            system.name,
            lambda: curl("--upload-file", file, f"{url}CREATE"),
            reset=lambda: system.remove("/file"),
        )
        read = partial(curl, f"{url}OPEN", "--output")
        times[f"WebHDFS, read, {size}"] = bench.time(system.name, lambda: read(os.devnull))
        read(copy)
        agree({"the original": original, f"{system.name}'s WebHDFS": answers.digest([copy])})
        return times

    rows = side_by_side(bench, work, target=1.5)
    write = Limit("synced copies", _local_copies(bench, file, NODES, scratch))
    for row, limit in zip(rows, 2 * [write, limits.memory(bench, [file])], strict=True):
        row.limit = limit
        yield row


def small_files(bench: Bench, scratch: Path) -> Iterator[Row]:
    tree, copy, count = scratch / "tree", scratch / "copy", bench.scaled(10_000)
    files = [tree / f"{index // 100:04}" / f"{index % 100:02}" for index in range(count)]
    contents = random.Random(0)
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents.randbytes(4096))

    def upload(system: System) -> dict[str, float]:
        # Apache's shell copies one file at a time unless it is told otherwise.
        threads = ["-t", "16"] if system.name == APACHE else []
        seconds = bench.time(
            system.name,
            lambda: system.dfs("-put", *threads, tree, "/tree"),
            reset=lambda: system.remove("/tree"),
        )
        system.cat("/tree/*/*", copy)
        agree({"the originals": answers.digest(files), system.name: answers.digest([copy])})
        return {f"put, {count:,} files of 4 KiB": seconds}

    (row,) = side_by_side(bench, upload, target=10)
    copies = iter(range(bench.repeats * NODES))

    def copy_trees() -> None:
        _all_at_once([["cp", "-r", tree, scratch / f"{next(copies)}"] for _ in range(NODES)])
        os.sync()

    row.limit = Limit("copies, synced once", bench.time("cp", copy_trees))
    yield row


def _local_copies(bench: Bench, file: Path, count: int, scratch: Path, sync: bool = True) -> float:
    """What the disk allows. Apache HDFS does not sync its writes, so it could go faster."""
    targets = [scratch / f"replica{index}" for index in range(count)]
    dd = ["dd", f"if={file}", "bs=1M", "status=none", *(["conv=fsync"] if sync else [])]

    def reset() -> None:
        for target in targets:
            runners.remove(target)

    seconds = bench.time("dd", lambda: _all_at_once([[*dd, f"of={it}"] for it in targets]), reset)
    reset()
    return seconds


def _all_at_once(commands: list[list[str | Path]]) -> None:
    for process in [subprocess.Popen(command) for command in commands]:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)
