"""The rows that run at two sizes, one ten times the other."""

import gzip
import random
import string
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tooling import Failure, howdah
from tooling.bench import answers, limits, runners
from tooling.bench.contest import add_peers
from tooling.bench.jobs import WORD_COUNT, memory_row
from tooling.bench.measure import CORES, MIB, TASK_BUDGET_MIB, Bench, agree, peak_task_memory
from tooling.bench.runners import Peer
from tooling.bench.table import Limit, Row

_FACTORS = (1, 10)
_MOST_GROWTH = 12
_RECORD_BYTES, _KEY_BYTES = 100, 10
_KEY_LETTERS = (string.ascii_letters + string.digits + "+/").encode()
_MANY_REDUCERS = 1000
_SPLIT_BYTES = 16 << 10


class _Run(NamedTuple):
    seconds: float
    memory_mib: float
    answer: str


def sort(bench: Bench, scratch: Path) -> Iterator[Row]:
    usual, wide, disk = [], [], []
    for factor in _FACTORS:
        # Idle engines would keep their memory from the page cache.
        bench.engines.close()
        count = factor * _sorted_records(bench)
        disk.append(limits.disk(bench, count * _RECORD_BYTES, scratch))
        with bench.cluster(nodes=1) as cluster:
            _store_records(cluster, count, _KEY_LETTERS)
            usual.append(_terasort(bench, cluster, CORES))
            _validate(cluster)
            wide.append(_terasort(bench, cluster, _MANY_REDUCERS))
        with bench.cluster(nodes=3) as cluster:
            _store_records(cluster, count, _KEY_LETTERS)
            three = _terasort(bench, cluster, CORES)
        title = f"Sort, {_gigabytes(count * _RECORD_BYTES)}, at equal memory"
        row = Row(title, usual[-1].seconds, three_nodes=three.seconds, limit=disk[-1])
        ours = {"Howdah": usual[-1].answer, "wide": wide[-1].answer, "three nodes": three.answer}
        agree(ours | _sort_on_peers(bench, row, count, scratch))
        yield row
    bench.engines.close()
    sizes, limit = _sort_sizes(bench), Limit(disk[0].name, disk[1].figure / disk[0].figure)
    yield from _growth(f"Sort, {sizes}", usual, limit)
    yield from _growth(f"Sort with {_MANY_REDUCERS:,} reducers, {sizes}", wide, limit)


def hot_key(bench: Bench, _scratch: Path) -> Iterator[Row]:
    runs = []
    for factor in _FACTORS:
        count = factor * _sorted_records(bench)
        with bench.cluster(nodes=1) as cluster:
            _store_records(cluster, count, b"k")
            runs.append(_terasort(bench, cluster, CORES))
        # Equal keys keep their order.
        agree({"Howdah": runs[-1].answer, "the input": answers.digest_of(_records(count, b"k"))})
    yield from _growth(f"Sort with one key, {_sort_sizes(bench)}", runs)


def gzip_input(bench: Bench, scratch: Path) -> Iterator[Row]:
    """A file for each core, as gzip cannot be split. Each repeats one member."""
    repeats = 16
    size = _sorted_records(bench) * _RECORD_BYTES
    text = _sample(bench, scratch, size // (CORES * repeats))
    member = gzip.compress(text, compresslevel=6)

    def store(cluster: howdah.Cluster, factor: int) -> int:
        for core in range(CORES):
            _pipe(cluster, [member] * (factor * repeats), f"/in/{core}.gz", 128 * MIB)
        return factor * repeats * CORES

    runs = _word_counts(bench, text, store, [])
    yield from _growth(f"Word count of gzip files, {_sort_sizes(bench)}", runs)


def many_tasks(bench: Bench, scratch: Path) -> Iterator[Row]:
    tasks, text = bench.scaled(1000), _sample(bench, scratch, _SPLIT_BYTES)

    def store(cluster: howdah.Cluster, factor: int) -> int:
        _pipe(cluster, [text] * (factor * tasks), "/in/text", 128 * MIB)
        return factor * tasks

    settings = [f"mapreduce.input.fileinputformat.split.maxsize={_SPLIT_BYTES}"]
    runs = _word_counts(bench, text, store, settings)
    yield from _growth(f"Word count, {tasks:,} to {10 * tasks:,} maps", runs)


def _growth(title: str, runs: list[_Run], limit: Limit | None = None) -> Iterator[Row]:
    small, large = runs
    yield Row(
        f"{title}: {small.seconds:.3g} s to {large.seconds:.3g} s",
        large.seconds / small.seconds,
        unit="×",
        limit=limit or Limit("the input's growth", _FACTORS[1]),
        at_most=_MOST_GROWTH,
    )
    yield memory_row(max(small.memory_mib, large.memory_mib))


def _terasort(bench: Bench, cluster: howdah.Cluster, reducers: int) -> _Run:
    job = ["jar", "examples", "terasort", "-D", f"mapreduce.job.reduces={reducers}", "/in", "/out"]
    seconds = runners.time_job(bench, cluster, job)
    return _Run(seconds, peak_task_memory(cluster), answers.stored(cluster, "/out/part-*"))


def _validate(cluster: howdah.Cluster) -> None:
    cluster.run("jar", "examples", "teravalidate", "/out", "/report")
    report = cluster.run("dfs", "-cat", "/report/part-*")
    if not report.startswith("checksum\t") or "error" in report:
        raise Failure(f"teravalidate says: {report[:500]}")


def _sort_on_peers(bench: Bench, row: Row, count: int, scratch: Path) -> dict[str, str]:
    data, out, memory_mib = scratch / "records.txt", scratch / "out", CORES * TASK_BUDGET_MIB
    with data.open("wb") as file:
        file.writelines(_records(count, _KEY_LETTERS) if bench.peers else [])
    budget = [
        f"mapreduce.task.io.sort.mb={TASK_BUDGET_MIB}",
        # A reducer holds map output in seven tenths of this.
        f"mapreduce.reduce.memory.totalbytes={TASK_BUDGET_MIB * MIB * 10 // 7}",
    ]
    peers: dict[Peer, float] = {
        runners.engine(bench, "DuckDB", "sort", data, memory_mib=memory_mib): 1.5,
        runners.engine(bench, "Spark", "sort", data, memory_mib=memory_mib): 6,
        runners.hadoop(bench, "examples.terasort.TeraSort", data, settings=budget): 12,
    }

    def answer(folder: Path) -> str:
        # An engine keeps its spills until it stops, and the next peer needs the disk.
        bench.engines.close()
        return answers.concatenated(folder)

    found = add_peers(bench, row, peers, answer, out)
    for path in (data, out):
        runners.remove(path)
    return found


def _word_counts(
    bench: Bench, text: bytes, store: Callable[[howdah.Cluster, int], int], settings: list[str]
) -> list[_Run]:
    """`store` takes a factor, puts copies of `text` under /in, and says how many."""
    runs, job = [], [*WORD_COUNT[:3], *howdah.defines(settings), *WORD_COUNT[3:]]
    for factor in _FACTORS:
        with bench.cluster(nodes=1) as cluster:
            cluster.run("dfs", "-mkdir", "/in")
            copies = store(cluster, factor)
            seconds = runners.time_job(bench, cluster, job)
            found = answers.stored(cluster, "/out/part-*")
            runs.append(_Run(seconds, peak_task_memory(cluster), found))
        agree({"Howdah": found, "Python": answers.word_counts(text, copies)})
    return runs


def _sample(bench: Bench, scratch: Path, size: int) -> bytes:
    """`size` bytes of prose that end a line."""
    with bench.prose(scratch).open("rb") as file:
        return file.read(size - 1).ljust(size - 1) + b"\n"


def _store_records(cluster: howdah.Cluster, count: int, key_letters: bytes) -> None:
    block_bytes = runners.split_size(count * _RECORD_BYTES)
    _pipe(cluster, _records(count, key_letters), "/in", block_bytes)


def _pipe(cluster: howdah.Cluster, chunks: Iterable[bytes], path: str, block_bytes: int) -> None:
    """Stores one replica, with no local copy: the disk may have room for no more."""
    settings = howdah.defines(["dfs.replication=1", f"dfs.blocksize={block_bytes}"])
    put = [str(cluster.binary), "dfs", *settings, "-put", "-", path]
    with subprocess.Popen(put, env=cluster.environment, stdin=subprocess.PIPE) as writer:
        assert writer.stdin
        writer.stdin.writelines(chunks)
    if writer.returncode:
        raise Failure(f"cannot store {path}")


def _records(count: int, key_letters: bytes) -> Iterator[bytes]:
    """Terasort's records as lines of text, which every peer reads: a random key, a tab and filler.

    A chunk is made a column at a time, which Python does quickly. The filler repeats only from
    one chunk to the next, beyond the reach of a peer's compression.
    """
    dice, chunk_records = random.Random(0), 4000
    letters = (key_letters * 256)[:256]
    filler_bytes = (_RECORD_BYTES - _KEY_BYTES - 2) // 2
    chunk = bytearray().join(
        b"%s\t%s\n" % (bytes(_KEY_BYTES), dice.randbytes(filler_bytes).hex().encode())
        for _ in range(chunk_records)
    )
    for start in range(0, count, chunk_records):
        for column in range(_KEY_BYTES):
            chunk[column::_RECORD_BYTES] = dice.randbytes(chunk_records).translate(letters)
        yield bytes(chunk[: (count - start) * _RECORD_BYTES])


def _sorted_records(bench: Bench) -> int:
    return bench.scaled(10_000_000)


def _sort_sizes(bench: Bench) -> str:
    size = _sorted_records(bench) * _RECORD_BYTES
    return " to ".join(_gigabytes(factor * size) for factor in _FACTORS)


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.3g} GB"
