"""Running one job on each system, set up as a competent user would.

Each function returns the best time, and leaves the job's output in the local folder `out`.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tooling import SCRIPTS, howdah, java, output, python
from tooling.bench.measure import CORES, MIB, Bench

REDUCER_PER_CORE = f"mapreduce.job.reduces={CORES}"


def split_size(data_bytes: int) -> int:
    """The default block size, or less where that would leave a core with no map task."""
    return min(128, -(-data_bytes // (CORES * MIB))) * MIB


def store(cluster: howdah.Cluster, file: Path) -> None:
    """Puts a job's input at /in."""
    cluster.run(
        "dfs", "-D", f"dfs.blocksize={split_size(file.stat().st_size)}", "-put", file, "/in"
    )


def on_howdah(bench: Bench, cluster: howdah.Cluster, job: Sequence[str], out: Path) -> float:
    """Runs a `howdah` command that writes /out."""
    seconds = bench.time(
        "Howdah",
        lambda: cluster.run(*job),
        reset=lambda: cluster.run("dfs", "-rm", "-r", "-f", "-skipTrash", "/out"),
    )
    remove(out)
    cluster.run("dfs", "-get", "/out", out)
    return seconds


def on_hadoop(
    bench: Bench,
    main_class: str,
    arguments: Sequence[str | Path],
    data_bytes: int,
    out: Path,
    jar: Path | None = None,
) -> float:
    """Runs a class of `jar`, or of Hadoop's own, on the local runner, with a task on each core."""
    settings = [
        REDUCER_PER_CORE,
        f"mapreduce.local.map.tasks.maximum={CORES}",
        f"mapreduce.local.reduce.tasks.maximum={CORES}",
        f"mapreduce.input.fileinputformat.split.minsize={split_size(data_bytes)}",
        f"mapreduce.input.fileinputformat.split.maxsize={split_size(data_bytes)}",
        # Terasort's maps spill once, and its reducers merge from memory.
        "mapreduce.task.io.sort.mb=256",
        f"mapreduce.reduce.memory.totalbytes={1536 * MIB}",
        "mapreduce.reduce.input.buffer.percent=1.0",
        "mapreduce.client.progressmonitor.pollinterval=50",
        f"hadoop.tmp.dir={out.parent / 'hadoop'}",
        f"mapreduce.jobtracker.staging.root.dir={out.parent / 'hadoop' / 'staging'}",
    ]
    classes = f"{java.classpath('tools')}:{jar}" if jar else java.classpath("tools")
    jvm = ["java", f"-Xmx{2 * CORES + 1}g", "-XX:+UseParallelGC", "-cp", classes]
    command = [
        *jvm,
        main_class if jar else f"org.apache.hadoop.{main_class}",
        *howdah.defines(settings),
    ]
    return bench.time("Hadoop", lambda: output(*command, *arguments), reset=lambda: remove(out))


def word_count_on(bench: Bench, peer: str, text: Path, out: Path) -> float:
    """Runs DuckDB or Spark. Each reports its own time, which leaves out its start-up."""
    script = SCRIPTS / "peers" / f"wordcount_{peer}.py"

    def once() -> float:
        remove(out)
        return float(python.run(peer, script, text, out).split()[-1])

    return bench.best(peer, once)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
