"""The MapReduce rows that read text."""

import os
import resource
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tooling import SCRIPTS, output
from tooling.bench import answers, limits, runners, texts
from tooling.bench.contest import Contest
from tooling.bench.measure import CORES, TASK_BUDGET_MIB, Bench, agree, amount
from tooling.bench.runners import LOCAL_RUNNER, REDUCER_PER_CORE, Peer
from tooling.bench.table import Limit, Row

WORD_COUNT = ["jar", "examples", "wordcount", "/in", "/out"]
# A search can skip ahead to the first one's ending. The second has no such text.
_GREP_PATTERNS = ("[A-Za-z]+tion", "[A-Z][a-z]{9,}")
_SMALL_FILE_BYTES = 4096


def word_count(bench: Bench, scratch: Path) -> Iterator[Row]:
    third = {} if bench.text else {"web pages": texts.pages(bench.size)}
    for name, text in (bench.texts(scratch) | third).items():
        valid = texts.as_utf8(text, scratch / "utf8.txt")
        peers = {
            runners.engine(bench, "DuckDB", "word_count", valid): 2,
            runners.engine(bench, "Spark", "word_count", valid): 8,
            runners.hadoop(bench, "examples.WordCount", text): 12,
        }
        contest = Contest(WORD_COUNT, {"/in": text}, peers)
        title = f"Word count, {amount(text.stat().st_size)} of {name}"
        yield contest.run(bench, title, limits.memory(bench, [text]), scratch / "out")
        yield memory_row(contest.memory_mib)


def memory_row(memory_mib: float) -> Row:
    return Row("Its peak memory in a task slot", memory_mib, unit="MiB", at_most=TASK_BUDGET_MIB)


def grep(bench: Bench, scratch: Path) -> Iterator[Row]:
    text = bench.prose(scratch)
    for pattern in _GREP_PATTERNS:
        contest = Contest(
            ["jar", "examples", "grep", "/in", "/out", pattern],
            {"/in": text},
            {runners.hadoop(bench, "examples.Grep", text, pattern): 30},
            answers.rows,
        )
        title = f"grep for `{pattern}`, {amount(text.stat().st_size)}"
        yield contest.run(bench, title, limits.memory(bench, [text]), scratch / "out")


def many_files(bench: Bench, scratch: Path) -> Iterator[Row]:
    folder, text = scratch / "files", bench.prose(scratch)
    files = [folder / f"{index:05}.txt" for index in range(bench.scaled(10_000))]
    folder.mkdir()
    with text.open(encoding="utf-8", errors="replace") as source:
        for file in files:
            file.write_text(source.read(_SMALL_FILE_BYTES), encoding="utf-8")
    spark = runners.engine(bench, "Spark", "word_count", folder)
    contest = Contest(WORD_COUNT, {"/in": folder}, {spark: 4})
    title = f"Word count, {len(files):,} files of 4 KiB"
    yield contest.run(bench, title, limits.memory(bench, files), scratch / "out")


def cheap_streaming(bench: Bench, scratch: Path) -> Iterator[Row]:
    text = bench.prose(scratch)
    size = text.stat().st_size
    reducer = shlex.join(["awk", "-f", str(SCRIPTS / "peers" / "count_keys.awk")])

    def on_hadoop(out: Path) -> float:
        job = ["-input", str(text), "-output", str(out), "-mapper", "cat", "-reducer", reducer]
        return runners.on_hadoop(bench, "streaming.HadoopStreaming", job, size, out)

    hadoop = Peer(LOCAL_RUNNER, "hadoop", on_hadoop)
    contest = Contest(_streaming("cat", reducer), {"/in": text}, {hadoop: 5})
    title = f"Streaming with cat and awk, {amount(size)}"
    yield contest.run(bench, title, limits.memory(bench, [text]), scratch / "out")


def python_streaming(bench: Bench, scratch: Path) -> Iterator[Row]:
    # Python is slow enough that an eighth of the text shows the same ratio.
    text = texts.as_utf8(bench.prose(scratch, fraction=8), scratch / "utf8.txt")
    mapper, reducer = (
        [sys.executable, "-X", "utf8", str(SCRIPTS / "peers" / name)]
        for name in ("wordcount_mapper.py", "wordcount_reducer.py")
    )
    out, alone, pairs = scratch / "out", scratch / "alone", scratch / "pairs"

    alone.mkdir()
    own = bench.best("mapper alone", lambda: _cpu_seconds(mapper, text, pairs))
    sort = ["sort", "--buffer-size=2G", f"--temporary-directory={scratch}", f"--output={pairs}"]
    output(*sort, pairs, environment=os.environ | {"LC_ALL": "C"})
    own += bench.best("reducer alone", lambda: _cpu_seconds(reducer, pairs, alone / "part-0"))

    contest = Contest(_streaming(shlex.join(mapper), shlex.join(reducer)), {"/in": text})
    title = f"Streaming word count in Python, {amount(text.stat().st_size)}"
    row = contest.run(bench, title, Limit("the scripts alone", own / CORES, enough=1 / 1.3), out)
    agree({"Howdah": answers.counts(out), "the scripts alone": answers.counts(alone)})
    yield row


def _streaming(mapper: str, reducer: str) -> list[str]:
    job = ["streaming", "-D", REDUCER_PER_CORE, "-input", "/in", "-output", "/out"]
    return [*job, "-mapper", mapper, "-reducer", reducer]


def _cpu_seconds(command: list[str], source: Path, target: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with source.open("rb") as stdin, target.open("wb") as stdout:
        subprocess.run(command, stdin=stdin, stdout=stdout, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
