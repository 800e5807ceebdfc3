"""The rows that run one Java jar on Howdah and on Hadoop."""

import random
import shlex
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tooling import ROOT, SCRIPTS, howdah, java, note, output
from tooling.bench import answers, limits, runners
from tooling.bench.contest import Contest
from tooling.bench.measure import Bench, amount
from tooling.bench.runners import REDUCER_PER_CORE, Peer
from tooling.bench.table import Limit, Row

_WORD_COUNTS = {"new API": "jobs.WordCount", "old API": "com.example.wordcount.WordCount"}
_SECONDARY_SORTS = {"new API": "jobs.SecondarySort", "old API": "jobs.OldSecondarySort"}
_TWO_LINES = "Hello World Bye World\nHello Hadoop Goodbye Hadoop\n"


def tiny_job(bench: Bench, scratch: Path) -> Iterator[Row]:
    jar, text, out = _jar(scratch), scratch / "two-lines.txt", scratch / "out"
    text.write_text(_TWO_LINES)
    limit = Limit("starting a JVM", bench.time("java", lambda: output("java", "-version")))
    for api, driver in _WORD_COUNTS.items():
        peers = {
            Peer("Hadoop on YARN", "hadoop", partial(_on_yarn, bench, jar, driver, text)): 20,
            runners.hadoop(bench, driver, text, jar=jar): None,
        }
        job = ["jar", str(jar), driver, "/in", "/out"]
        contest = Contest(job, {"/in": text}, peers, prepare=partial(_first_job, jar))
        yield contest.run(bench, f"Java word count, two lines, {api}", limit, out)


def word_count(bench: Bench, scratch: Path) -> Iterator[Row]:
    for name, text in bench.texts(scratch).items():
        title = f"Java word count, {amount(text.stat().st_size)} of {name}"
        yield from _side_by_side(bench, title, _WORD_COUNTS, 3, text, scratch)


def secondary_sort(bench: Bench, scratch: Path) -> Iterator[Row]:
    records, sales, dice = bench.scaled(16_000_000), scratch / "sales.csv", random.Random(1)
    shops = max(1, records // 160)
    with sales.open("w") as file:
        file.writelines(
            f"shop{dice.randrange(shops)},item,{dice.getrandbits(24)}\n" for _ in range(records)
        )
    title = f"Java secondary sort, {records:,} records"
    yield from _side_by_side(bench, title, _SECONDARY_SORTS, 2, sales, scratch)


def _side_by_side(
    bench: Bench, title: str, drivers: dict[str, str], target: float, data: Path, scratch: Path
) -> Iterator[Row]:
    jar, limit = _jar(scratch), limits.memory(bench, [data])
    for api, driver in drivers.items():
        contest = Contest(
            ["jar", str(jar), driver, "-D", REDUCER_PER_CORE, "/in", "/out"],
            {"/in": data},
            {runners.hadoop(bench, driver, data, jar=jar): target},
            answers.concatenated,
            prepare=partial(_first_job, jar),
        )
        yield contest.run(bench, f"{title}, {api}", limit, scratch / "out")


def _first_job(jar: Path, cluster: howdah.Cluster) -> None:
    """A user's first Java job builds the bridge. That is off the clock, as Hadoop's download is."""
    text = jar.with_name("first.txt")
    text.write_text(_TWO_LINES)
    cluster.run("dfs", "-put", text, "/first")
    cluster.run("jar", jar, _WORD_COUNTS["new API"], "/first", "/first.out")


def _on_yarn(bench: Bench, jar: Path, driver: str, text: Path, out: Path) -> float:
    """Only a command inside the cluster's network can reach it, so that command times the job.

    A first job warms the daemons up, as on Howdah.
    """
    hadoop = f'java -cp "$HADOOP_CONF_DIR":{shlex.quote(java.classpath("client"))}'
    shell = f"{hadoop} org.apache.hadoop.fs.FsShell"
    source, target, classes = (shlex.quote(str(path)) for path in (text, out, jar))
    script = f"""set -e
        {shell} -put {source} /in
        {hadoop}:{classes} {driver} /in /first >&2
        date +%s.%N
        {hadoop}:{classes} {driver} /in /out >&2
        date +%s.%N
        {shell} -get /out {target}"""
    runners.remove(out)
    on_yarn = partial(output, sys.executable, SCRIPTS / "hadoop-cluster", "--yarn", "--")
    start, end = map(float, on_yarn("sh", "-c", script).split())
    note(f"YARN: {end - start:.3f} s")
    return end - start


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
