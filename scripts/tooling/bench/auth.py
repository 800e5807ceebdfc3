"""What tokens and TLS cost: the same work with them and without, on hosts in namespaces."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tooling import Failure, howdah, note
from tooling.bench import answers, runners
from tooling.bench.measure import CORES, Bench, agree, amount
from tooling.bench.table import Row
from tooling.hosts import Host, hosts

_WITH, _WITHOUT = "Howdah", "Howdah without them"
_AT_MOST_5_PERCENT_MORE = 0.95


def auth(bench: Bench, scratch: Path) -> Iterator[Row]:
    slots = f"mapreduce.tasktracker.map.tasks.maximum={max(1, CORES // 2)}"
    settings = howdah.defines([slots, *bench.settings])
    with hosts(4) as (master, joined, client, alone):
        # It takes callers both with a token and without, so nothing else differs between them.
        listen = ["--listen", master.address, "--trust-network"]
        master.run(bench.binary, "start", *listen, "--nodes", "1", *settings)
        joined.join(master, bench.binary, "--nodes", "1", *settings)
        master.run(bench.binary, "dfs", "-chmod", "777", "/")
        token = scratch / "token"
        master.run(bench.binary, "token", "issue", "ada", "--jobs", "--file", token)
        with_token = client.environment | {"HADOOP_TOKEN_FILE_LOCATION": str(token)}
        holder = replace(client, environment=with_token)
        yield from _transfer(bench, scratch, master, {_WITH: holder, _WITHOUT: client})

        # Jobs never cross a network without them, so here the same two nodes share a host.
        # They still shuffle over HTTP, or the row would time the shuffle and not its TLS.
        no_neighbours = howdah.defines(["howdah.tasktracker.neighbours="])
        alone.run(bench.binary, "start", "--nodes", "2", *no_neighbours, *settings)
        yield _terasort(bench, {_WITH: holder, _WITHOUT: alone})


def _transfer(bench: Bench, scratch: Path, master: Host, ways: Mapping[str, Host]) -> Iterator[Row]:
    file, copy = bench.prose(scratch), scratch / "copy"
    size = amount(file.stat().st_size)
    dfs: list[str | Path] = [bench.binary, "dfs", "-fs", f"hdfs://{master.address}:9000"]

    def cat(host: Host, target: str | Path = os.devnull) -> None:
        with open(target, "wb") as out:
            command = [host.launcher, *dfs, "-cat", "/file"]
            subprocess.run(command, env=host.environment, stdout=out, check=True)

    def remove(_: Host) -> None:
        master.run(*dfs, "-rm", "-f", "-skipTrash", "/file")

    put = f"put, {size}, with a token"
    yield _in_turns(bench, put, ways, lambda host: host.run(*dfs, "-put", file, "/file"), remove)
    for name, host in ways.items():
        cat(host, copy)
        agree({"the original": answers.digest([file]), name: answers.digest([copy])})
    yield _in_turns(bench, f"cat, {size}, with a token", ways, cat, lambda _: None)


def _terasort(bench: Bench, ways: Mapping[str, Host]) -> Row:
    records = bench.scaled(10_000_000)
    examples: list[str | Path] = [bench.binary, "jar", "examples"]
    for host in ways.values():
        host.run(*examples, "teragen", str(records), "/in")
    row = _in_turns(
        bench,
        f"Terasort, {records / 1e7:.3g} GB, with tokens and TLS",
        ways,
        lambda host: host.run(*examples, "terasort", "-D", runners.REDUCER_PER_CORE, "/in", "/out"),
        lambda host: host.run(bench.binary, "dfs", "-rm", "-r", "-f", "-skipTrash", "/out"),
    )
    reports = {}
    for name, host in ways.items():
        host.run(*examples, "teravalidate", "/out", "/report")
        reports[name] = host.run(bench.binary, "dfs", "-cat", "/report/part-*")
        if not reports[name].startswith("checksum\t") or "error" in reports[name]:
            raise Failure(f"teravalidate says: {reports[name][:500]}")
    agree(reports)
    return row


def _in_turns(
    bench: Bench,
    title: str,
    ways: Mapping[str, Host],
    work: Callable[[Host], object],
    reset: Callable[[Host], object],
) -> Row:
    """The difference is small, so the two ways take turns, and noise falls on both alike."""
    runs: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(2 * bench.repeats):
        for name, host in ways.items():
            reset(host)
            os.sync()
            start = time.perf_counter()
            work(host)
            runs[name].append(time.perf_counter() - start)
    for name, seconds in runs.items():
        note(f"{name}: {', '.join(f'{run:.3f}' for run in seconds)} s")
    peers, targets = {_WITHOUT: min(runs[_WITHOUT])}, {_WITHOUT: _AT_MOST_5_PERCENT_MORE}
    return Row(title, min(runs[_WITH]), peers, targets=targets)
