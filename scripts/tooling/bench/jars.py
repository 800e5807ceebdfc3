"""The rows that run one Java jar on Howdah and on Hadoop."""

import random
import shlex
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tooling import ROOT, SCRIPTS, java, note, output
from tooling.bench import answers, runners
from tooling.bench.jobs import LOCAL_RUNNER
from tooling.bench.measure import Bench, agree, amount
from tooling.bench.runners import REDUCER_PER_CORE
from tooling.bench.table import Row

_WORD_COUNTS = {"new API": "jobs.WordCount", "old API": "com.example.wordcount.WordCount"}
_SECONDARY_SORTS = {"new API": "jobs.SecondarySort", "old API": "jobs.OldSecondarySort"}
_TWO_LINES = "Hello World Bye World\nHello Hadoop Goodbye Hadoop\n"


def tiny_job(bench: Bench, scratch: Path) -> Iterator[Row]:
    jar, text, out = _jar(scratch), scratch / "two-lines.txt", scratch / "out"
    text.write_text(_TWO_LINES)
    for api, driver in _WORD_COUNTS.items():
        job = ["jar", str(jar), driver, "/in", "/out"]
        row = Row(f"Java word count, two lines, {api}", _on_howdah(bench, 1, text, job, out))
        counts = {"Howdah": answers.counts(out)}
        row.three_nodes = _on_howdah(bench, 3, text, job, out)
        if "hadoop" in bench.peers:
            row.peers["Hadoop on YARN"] = _on_yarn(bench, jar, driver, text, out)
            counts["YARN"] = answers.counts(out)
            row.peers[LOCAL_RUNNER] = runners.on_hadoop(bench, driver, [text, out], 1, out, jar)
        agree(counts)
        yield row


def word_count(bench: Bench, scratch: Path) -> Iterator[Row]:
    for name, text in bench.texts(scratch).items():
        title = f"Java word count, {amount(text.stat().st_size)} of {name}"
        yield from _side_by_side(bench, title, _WORD_COUNTS, text, scratch)


def secondary_sort(bench: Bench, scratch: Path) -> Iterator[Row]:
    records, sales, dice = bench.scaled(16_000_000), scratch / "sales.csv", random.Random(1)
    shops = max(1, records // 160)
    with sales.open("w") as file:
        file.writelines(
            f"shop{dice.randrange(shops)},item,{dice.getrandbits(24)}\n" for _ in range(records)
        )
    title = f"Java secondary sort, {records:,} records"
    yield from _side_by_side(bench, title, _SECONDARY_SORTS, sales, scratch)


def _side_by_side(
    bench: Bench, title: str, drivers: dict[str, str], data: Path, scratch: Path
) -> Iterator[Row]:
    jar, out, size = _jar(scratch), scratch / "out", data.stat().st_size
    for api, driver in drivers.items():
        job = ["jar", str(jar), driver, "-D", REDUCER_PER_CORE, "/in", "/out"]
        row = Row(f"{title}, {api}", _on_howdah(bench, 1, data, job, out))
        digests = {"Howdah": answers.concatenated(out)}
        if "hadoop" in bench.peers:
            row.peers[LOCAL_RUNNER] = runners.on_hadoop(bench, driver, [data, out], size, out, jar)
            digests["Hadoop"] = answers.concatenated(out)
        agree(digests)
        yield row


def _on_howdah(bench: Bench, nodes: int, data: Path, job: list[str], out: Path) -> float:
    with bench.cluster(nodes) as cluster:
        # A user's first Java job builds the bridge. That is off the clock, as Hadoop's download is.
        (out.parent / "first.txt").write_text(_TWO_LINES)
        cluster.run("dfs", "-put", out.parent / "first.txt", "/first")
        cluster.run(*job[:2], _WORD_COUNTS["new API"], "/first", "/first.out")
        runners.store(cluster, data)
        return runners.on_howdah(bench, cluster, job, out)


def _on_yarn(bench: Bench, jar: Path, driver: str, text: Path, out: Path) -> float:
    """Only a command inside the cluster's network can reach it, so that command times the job."""
    hadoop = f'java -cp "$HADOOP_CONF_DIR":{shlex.quote(java.classpath("client"))}'
    shell = f"{hadoop} org.apache.hadoop.fs.FsShell"
    source, target, classes = (shlex.quote(str(path)) for path in (text, out, jar))
    script = f"""set -e
        {shell} -put {source} /in
        for run in $(seq {bench.repeats}); do
            date +%s.%N
            {hadoop}:{classes} {driver} /in /out$run >&2
            date +%s.%N
        done
        {shell} -get /out1 {target}"""
    runners.remove(out)
    on_yarn = partial(output, sys.executable, SCRIPTS / "hadoop-cluster", "--yarn", "--")
    times = [float(time) for time in on_yarn("sh", "-c", script).split()]
    runs = [end - start for start, end in zip(times[::2], times[1::2], strict=True)]
    note(f"YARN: {', '.join(f'{run:.3f}' for run in runs)} s")
    return min(runs)


def _jar(scratch: Path) -> Path:
    """The tests' own jobs."""
    tests = ROOT / "tests" / "java"
    sources = [
        file for name in ("jobs", "classic") for file in sorted(tests.glob(f"{name}/*.java"))
    ]
    classes = Path(java.classpath("client", *sources).split(":")[0])
    with zipfile.ZipFile(scratch / "jobs.jar", "w") as jar:
        for file in classes.rglob("*.class"):
            jar.write(file, file.relative_to(classes))
    return scratch / "jobs.jar"
