"""Times Howdah beside its peers. docs/performance.md gives the method."""

import argparse
import os
import platform
import re
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from tooling import Failure, howdah, java, note, python, run_steps
from tooling.bench import auth, jars, jobs, latency, namespace, pages, scale, storage, table, tables
from tooling.bench.measure import CORES, MIB, Bench
from tooling.bench.table import Row
from tooling.cache import CACHE

_ROWS: dict[str, Callable[[Bench, Path], Iterator[Row]]] = {
    "wordcount": jobs.word_count,
    "manyfiles": jobs.many_files,
    "join": tables.join,
    "sum": tables.grouped_sum,
    "kmeans": tables.k_means,
    "sort": scale.sort,
    "scale-hotkey": scale.hot_key,
    "scale-gzip": scale.gzip_input,
    "scale-tasks": scale.many_tasks,
    "grep": jobs.grep,
    "streaming": jobs.cheap_streaming,
    "python": jobs.python_streaming,
    "java-tiny": jars.tiny_job,
    "java-wordcount": jars.word_count,
    "java-sort": jars.secondary_sort,
    "latency": latency.latency,
    "transfer": storage.transfer,
    "smallfiles": storage.small_files,
    "clients": storage.clients,
    "metadata": namespace.metadata,
    "namespace": namespace.many_files,
    "churn": namespace.churn,
    "auth": auth.auth,
    "pages": pages.pages,
}
_PEERS = ("hadoop", "spark", "duckdb")


def main() -> int:
    arguments = _parse_arguments()
    CACHE.mkdir(parents=True, exist_ok=True)
    # The system's temporary folder is often in memory, where fsync costs nothing.
    tempfile.tempdir = str(arguments.scratch.resolve())
    # With this set, a Python mapper's time is that of a system call for each word.
    os.environ.pop("PYTHONUNBUFFERED", None)
    bench = Bench(
        binary=arguments.binary.resolve() if arguments.binary else howdah.build("release"),
        settings=arguments.settings,
        size=arguments.size * MIB,
        repeats=arguments.repeats,
        peers=frozenset(arguments.peers),
        text=arguments.text,
    )
    saved = CACHE / time.strftime("bench-%Y%m%d-%H%M%S.md")

    def show(text: str) -> None:
        print(text, flush=True)
        with saved.open("a") as file:
            print(text, file=file)

    show(f"{_machine()}\n\n{table.HEADER}")
    steps = {name: partial(_measure, bench, name, show) for name in _ROWS}
    with closing(bench.engines):
        status = run_steps(steps, arguments.rows)
    note(f"The table is in {saved}")
    return status


def _measure(bench: Bench, name: str, show: Callable[[str], None]) -> None:
    """Shows rows as they finish. Whatever goes wrong, the rows after these still run."""
    try:
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            for row in _ROWS[name](bench, Path(scratch)):
                show("\n".join(table.lines(row)))
    except Exception as error:
        show(table.failure(name))
        raise Failure(error if isinstance(error, Failure) else traceback.format_exc()) from error


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Time Howdah beside its peers, check that their answers agree, "
        "and print a Markdown table."
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(_ROWS)} (default: all)")
    add("--size", type=_positive, default=1024, metavar="MIB", help="input size (default: 1024)")
    add("--repeats", type=_positive, default=3, help="runs to take the best of (default: 3)")
    add("--peers", type=_peers, default=_PEERS, help=f"`none`, or some of {','.join(_PEERS)}")
    add("--text", type=Path, metavar="FOLDER", help="use these files in place of Debian's texts")
    add("--scratch", type=Path, default=CACHE, metavar="FOLDER", help="where clusters keep data")
    add("--binary", type=Path, help="time this howdah and build none")
    add("-D", dest="settings", action="append", default=[], help="KEY=VALUE for `howdah start`")
    return parser.parse_args()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _peers(text: str) -> set[str]:
    peers = set(text.split(",")) - {"none"}
    if unknown := peers.difference(_PEERS):
        raise argparse.ArgumentTypeError(f"{min(unknown)} is not one of {', '.join(_PEERS)}")
    return peers


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"{CORES} cores of {model[1] if model else platform.machine()}, {memory_gib:.0f} GiB, "
        f"Linux {platform.release()}. Hadoop {java.HADOOP_VERSION} (with the examples and "
        f"Streaming of {java.HADOOP_TOOLS_VERSION}), Spark {python.pinned('spark')}, "
        f"DuckDB {python.pinned('duckdb')}."
    )
