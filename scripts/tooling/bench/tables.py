"""The MapReduce rows that read tables."""

import math
import random
from collections.abc import Iterator
from pathlib import Path

from tooling import SCRIPTS, Failure, python
from tooling.bench import answers, limits, runners
from tooling.bench.contest import Contest, add_peers
from tooling.bench.measure import Bench
from tooling.bench.runners import REDUCER_PER_CORE
from tooling.bench.table import Row
from tooling.cache import cached

_CUSTOMERS_PER_GIB, _ORDERS_PER_GIB = 1_000_000, 16_000_000
_KEYS = ("uniform", "skewed")
_TARGETS = {"DuckDB": 1, "Spark": 4}
_CLUSTERS, _DIMENSIONS, _ROUNDS = 10, 4, 10


def join(bench: Bench, scratch: Path) -> Iterator[Row]:
    folder, out = _tables(bench), scratch / "out"
    for keys in _KEYS:
        left, right = folder / "customers.csv", folder / f"{keys}.csv"
        contest = Contest(
            ["jar", "examples", "join", "-D", REDUCER_PER_CORE, "/left", "/right", "/out"],
            {"/left": left, "/right": right},
            {runners.engine(bench, it, "join", left, right): _TARGETS[it] for it in _TARGETS},
            answers.rows,
        )
        title = f"Reduce-side join, {bench.scaled(_ORDERS_PER_GIB):,} rows, {keys} keys"
        row = contest.run(bench, title, None, out)
        row.limit = limits.disk(bench, sum(it.stat().st_size for it in out.iterdir()), scratch)
        yield row


def grouped_sum(bench: Bench, scratch: Path) -> Iterator[Row]:
    for keys in _KEYS:
        orders = _tables(bench) / f"{keys}.csv"
        contest = Contest(
            ["jar", "examples", "sum", "-D", REDUCER_PER_CORE, "/in", "/out"],
            {"/in": orders},
            {runners.engine(bench, it, "grouped_sum", orders): _TARGETS[it] for it in _TARGETS},
            answers.rows,
        )
        title = f"Grouped sum, {bench.scaled(_ORDERS_PER_GIB):,} rows, {keys} keys"
        yield contest.run(bench, title, limits.memory(bench, [orders]), scratch / "out")


def _tables(bench: Bench) -> Path:
    script = SCRIPTS / "peers" / "tables_duckdb.py"
    counts = [str(bench.scaled(count)) for count in (_CUSTOMERS_PER_GIB, _ORDERS_PER_GIB)]

    def generate(folder: Path) -> None:
        python.run("duckdb", script, folder, *counts)

    return cached("tables", f"{script.read_text()} {counts}", generate)


def k_means(bench: Bench, scratch: Path) -> Iterator[Row]:
    count, dice, out = bench.scaled(1_000_000), random.Random(2), scratch / "out"
    points, vectors, first = (scratch / name for name in ("points.csv", "vectors", "first"))
    # Points with no clusters to find keep the centres moving in every round.
    lines = [
        ",".join(f"{100 * dice.random():.3f}" for _ in range(_DIMENSIONS)) for _ in range(count)
    ]
    points.write_text("".join(f"{line}\n" for line in lines))
    vectors.write_text("".join(f"[{line}]\n" for line in lines))

    def job(rounds: int, output: str) -> list[str]:
        return ["jar", "examples", "kmeans", "/in", output, str(_CLUSTERS), str(rounds)]

    title = f"Ten k-means rounds, {count:,} points"
    limit = limits.memory(bench, [points], passes=_ROUNDS)
    contest = Contest(job(_ROUNDS, "/out"), {"/in": points}, answer=answers.concatenated)
    row = contest.run(bench, title, limit, out)

    # Spark cannot pick Howdah's first centres. It goes on from round 1, and must reach round 11.
    with bench.cluster(nodes=1) as cluster:
        runners.store(cluster, points)
        for rounds in (1, _ROUNDS + 1):
            cluster.run(*job(rounds, f"/{rounds}"))
            cluster.run("dfs", "-get", f"/{rounds}", scratch / str(rounds))
    first.write_text("".join(f"{centre}\n" for centre in _centres(scratch / "1")))
    ours = _centres(scratch / str(_ROUNDS + 1))
    spark = runners.engine(bench, "Spark", "k_means", vectors, first, str(_ROUNDS))
    for theirs in add_peers(bench, row, {spark: 4}, _centres, out).values():
        if any(math.dist(a, b) > 1e-3 for a, b in zip(ours, theirs, strict=True)):
            raise Failure(f"the centres differ: {ours} and {theirs}")
    yield row


def _centres(folder: Path) -> list[list[float]]:
    (part,) = folder.glob("part-*")
    columns = (line.rpartition("\t")[2].strip("[]") for line in part.read_text().splitlines())
    return [list(map(float, column.split(","))) for column in columns]
