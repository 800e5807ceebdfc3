"""The MapReduce rows."""

import os
import resource
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tooling import SCRIPTS, Failure, howdah, output
from tooling.bench import answers, runners, texts
from tooling.bench.measure import CORES, Bench, agree, amount, peak_child_memory
from tooling.bench.runners import REDUCER_PER_CORE
from tooling.bench.table import Row

WORD_COUNT = ["jar", "examples", "wordcount", "/in", "/out"]
LOCAL_RUNNER = "Hadoop, local runner"
_TERASORT_RECORD_BYTES = 100


def word_count(bench: Bench, scratch: Path) -> Iterator[Row]:
    for name, text in bench.texts(scratch).items():
        yield from _word_count(bench, name, text, scratch)


def _word_count(bench: Bench, name: str, text: Path, scratch: Path) -> Iterator[Row]:
    out, size = scratch / "out", text.stat().st_size
    with bench.cluster(nodes=1) as cluster:
        runners.store(cluster, text)
        daemons = cluster.status()["daemons"]
        (tasktracker,) = (daemon["pid"] for daemon in daemons if daemon["role"] == "tasktracker")
        memory = peak_child_memory(tasktracker, lambda: cluster.run(*WORD_COUNT))
        seconds = runners.on_howdah(bench, cluster, WORD_COUNT, out)
    row = Row(f"Word count, {amount(size)} of {name}", seconds)
    counts = {"Howdah": answers.counts(out)}

    with bench.cluster(nodes=3) as cluster:
        runners.store(cluster, text)
        row.three_nodes = runners.on_howdah(bench, cluster, WORD_COUNT, out)
    counts["three nodes"] = answers.counts(out)

    if engines := [peer for peer in ("DuckDB", "Spark") if peer.lower() in bench.peers]:
        valid = texts.as_utf8(text, scratch / "utf8.txt")
        for peer in engines:
            row.peers[peer] = runners.word_count_on(bench, peer.lower(), valid, out)
            counts[peer] = answers.counts(out)
    if "hadoop" in bench.peers:
        row.peers[LOCAL_RUNNER] = runners.on_hadoop(
            bench, "examples.WordCount", [text, out], size, out
        )
        counts["Hadoop"] = answers.counts(out)
    agree(counts)
    yield row
    yield Row("Its peak memory in a task slot", memory, unit="MiB")


def terasort(bench: Bench, scratch: Path) -> Iterator[Row]:
    records = bench.scaled(10_000_000)
    size = records * _TERASORT_RECORD_BYTES
    data, out = scratch / "in", scratch / "out"
    job = ["jar", "examples", "terasort", "-D", REDUCER_PER_CORE, "/in", "/out"]

    def generate_and_sort(cluster: howdah.Cluster) -> float:
        cluster.run("jar", "examples", "teragen", str(records), "/in")
        seconds = runners.on_howdah(bench, cluster, job, out)
        cluster.run("jar", "examples", "teravalidate", "/out", "/report")
        report = cluster.run("dfs", "-cat", "/report/part-*")
        if not report.startswith("checksum\t") or "error" in report:
            raise Failure(f"teravalidate says: {report[:500]}")
        return seconds

    with bench.cluster(nodes=1) as cluster:
        row = Row(f"Terasort, {size / 1e9:.3g} GB", generate_and_sort(cluster))
        cluster.run("dfs", "-get", "/in", data)
    digests = {"Howdah": answers.concatenated(out)}
    with bench.cluster(nodes=3) as cluster:
        row.three_nodes = generate_and_sort(cluster)
    digests["three nodes"] = answers.concatenated(out)
    if "hadoop" in bench.peers:
        row.peers[LOCAL_RUNNER] = runners.on_hadoop(
            bench, "examples.terasort.TeraSort", [data, out], size, out
        )
        digests["Hadoop"] = answers.concatenated(out)
    agree(digests)
    yield row


def cheap_streaming(bench: Bench, scratch: Path) -> Iterator[Row]:
    text, out = bench.prose(scratch), scratch / "out"
    size = text.stat().st_size
    reducer = shlex.join(["awk", "-f", str(SCRIPTS / "peers" / "count_keys.awk")])
    seconds = _stream(bench, text, "cat", reducer, out)
    row = Row(f"Streaming with cat and awk, {amount(size)}", seconds)
    counts = {"Howdah": answers.counts(out)}
    if "hadoop" in bench.peers:
        job = ["-input", str(text), "-output", str(out), "-mapper", "cat", "-reducer", reducer]
        row.peers[LOCAL_RUNNER] = runners.on_hadoop(
            bench, "streaming.HadoopStreaming", job, size, out
        )
        counts["Hadoop"] = answers.counts(out)
    agree(counts)
    yield row


def python_streaming(bench: Bench, scratch: Path) -> Iterator[Row]:
    # Python is slow enough that an eighth of the text shows the same ratio.
    text = texts.as_utf8(bench.prose(scratch, fraction=8), scratch / "utf8.txt")
    mapper, reducer = (
        [sys.executable, "-X", "utf8", str(SCRIPTS / "peers" / name)]
        for name in ("wordcount_mapper.py", "wordcount_reducer.py")
    )
    out, alone, pairs = scratch / "out", scratch / "alone", scratch / "pairs"
    seconds = _stream(bench, text, shlex.join(mapper), shlex.join(reducer), out)

    alone.mkdir()
    own = bench.best("mapper alone", lambda: _cpu_seconds(mapper, text, pairs))
    sort = ["sort", "--buffer-size=2G", f"--temporary-directory={scratch}", f"--output={pairs}"]
    output(*sort, pairs, environment=os.environ | {"LC_ALL": "C"})
    own += bench.best("reducer alone", lambda: _cpu_seconds(reducer, pairs, alone / "part-0"))

    agree({"Howdah": answers.counts(out), "the scripts alone": answers.counts(alone)})
    title = f"Streaming word count in Python, {amount(text.stat().st_size)}"
    yield Row(title, seconds, {"The scripts' CPU time ÷ cores": own / CORES})


def _stream(bench: Bench, text: Path, mapper: str, reducer: str, out: Path) -> float:
    job = ["streaming", "-D", REDUCER_PER_CORE, "-input", "/in", "-output", "/out"]
    with bench.cluster(nodes=1) as cluster:
        runners.store(cluster, text)
        return runners.on_howdah(
            bench, cluster, [*job, "-mapper", mapper, "-reducer", reducer], out
        )


def _cpu_seconds(command: list[str], source: Path, target: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with source.open("rb") as stdin, target.open("wb") as stdout:
        subprocess.run(command, stdin=stdin, stdout=stdout, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
