"""Running one job on each system, set up as a competent user would.

Each run gives the best time, and leaves the job's output in the local folder `out`.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tooling import howdah, java, output
from tooling.bench.measure import CORES, MIB, Bench

REDUCER_PER_CORE = f"mapreduce.job.reduces={CORES}"
LOCAL_RUNNER = "Hadoop, local runner"
_WARM_UP_BYTES = 32 * MIB


@dataclass(frozen=True)
class Peer:
    """Another system, ready to do one piece of work."""

    name: str
    # As `--peers` names it.
    system: str
    # Takes `out`.
    run: Callable[[Path], float]


def split_size(data_bytes: int) -> int:
    """The default block size, or less where that would leave a core with no map task."""
    return min(128, -(-data_bytes // (CORES * MIB))) * MIB


def store(cluster: howdah.Cluster, source: Path, path: str = "/in") -> None:
    """Puts a job's input on the cluster."""
    blocks = f"dfs.blocksize={split_size(source.stat().st_size)}"
    cluster.run("dfs", "-D", blocks, "-put", source, path)


def on_howdah(bench: Bench, cluster: howdah.Cluster, job: Sequence[str], out: Path) -> float:
    """Runs a `howdah` command that writes /out."""
    seconds = time_job(bench, cluster, job)
    remove(out)
    cluster.run("dfs", "-get", "/out", out)
    return seconds


def time_job(bench: Bench, cluster: howdah.Cluster, job: Sequence[str]) -> float:
    """Like `on_howdah`, but the output stays on the cluster."""
    return bench.time("Howdah", lambda: cluster.run(*job), lambda: delete(cluster, "/out"))


def delete(cluster: howdah.Cluster, *paths: str) -> None:
    cluster.run("dfs", "-rm", "-r", "-f", "-skipTrash", *paths)


def hadoop(
    bench: Bench,
    main_class: str,
    data: Path,
    *more: str,
    jar: Path | None = None,
    settings: Sequence[str] = (),
) -> Peer:
    """A class that takes `data`, the output folder and `more`."""

    def run(out: Path) -> float:
        arguments: list[str | Path] = [*howdah.defines(settings), data, out, *more]
        return on_hadoop(bench, main_class, arguments, data.stat().st_size, out, jar)

    return Peer(LOCAL_RUNNER, "hadoop", run)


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
        # Most maps then spill once, and reducers merge from memory.
        "mapreduce.task.io.sort.mb=256",
        f"mapreduce.reduce.memory.totalbytes={1536 * MIB}",
        "mapreduce.reduce.input.buffer.percent=1.0",
        "mapreduce.client.progressmonitor.pollinterval=50",
        "mapreduce.client.completion.pollinterval=50",
        f"mapreduce.job.working.dir={out.parent}",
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


def engine(
    bench: Bench, name: str, job: str, *inputs: str | Path, memory_mib: int | None = None
) -> Peer:
    """A job of DuckDB or Spark. Starting up is off the clock, and so is Spark's warming up."""

    def run(out: Path) -> float:
        running = bench.engines.get(name.lower(), memory_mib)
        kind = (job, Path(inputs[0]).is_dir())
        if name == "Spark" and kind not in running.warm:
            remove(out)
            heads = [_head(it, out.with_name(f"head{index}")) for index, it in enumerate(inputs)]
            running.run(job, *heads, out)
            running.warm.add(kind)
        return bench.time(name, lambda: running.run(job, *inputs, out), lambda: remove(out))

    return Peer(name, name.lower(), run)


def _head(source: str | Path, target: Path) -> str | Path:
    """The first lines of a large file. Anything else serves as it is."""
    if isinstance(source, str) or source.stat().st_size <= _WARM_UP_BYTES:
        return source
    with source.open("rb") as file:
        target.write_bytes(file.read(_WARM_UP_BYTES) + file.readline())
    return target


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
