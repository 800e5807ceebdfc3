"""The site's pages and their JSON, over a large folder, a large job and a full history."""

import json
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tooling import howdah
from tooling.bench.measure import Bench, agree
from tooling.bench.table import Row

_TARGET_MS = 100
_REQUESTS = 10
_WRITERS = 32
_SPLIT_BYTES = 1000
_REDUCERS = 10
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def pages(bench: Bench, scratch: Path) -> Iterator[Row]:
    """Each figure is the slowest of several requests, the first included."""
    files, maps, jobs = bench.scaled(100_000), bench.scaled(10_000), bench.scaled(1000)
    with bench.cluster(3) as cluster:
        _fill(cluster, scratch, files, maps, jobs)
        site = cluster.status()["http"]

        def data(path: str) -> Any:
            return json.loads(_get(f"{site}/api/v1{path}"))

        history = data("/jobs")
        agree({"jobs run": jobs, "jobs listed": history["total"]})
        agree({"maps wanted": maps, "maps run": history["jobs"][0]["maps"]["done"]})
        agree({"files made": files, "files listed": data("/files/many")["children"]})
        job_id = history["jobs"][0]["id"]
        job = f"/jobs/{job_id}"
        for work, path in {
            f"a job of {maps:,} maps": job,
            "its attempts": f"{job}/attempts?page=2",
            "an attempt's logs": f"{job}/attempts/{job_id.replace('job', 'attempt')}_m_000000_0",
            f"{jobs:,} ended jobs": "/jobs",
            "a search of them": "/jobs?search=word",
            f"a folder of {files:,} files": "/files/many",
            "the middle of it": f"/files/many?from={files // 2:06}",
            "a file": "/files/text",
            "the overview": "/",
            "the nodes": "/nodes",
        }.items():
            api = "/api/v1" + ("/overview" if path == "/" else path)
            yield _row(f"Page: {work}", site + path)
            yield _row(f"JSON: {work}", site + api)
        yield _row("`/metrics`", f"{site}/metrics")


def _fill(cluster: howdah.Cluster, scratch: Path, files: int, maps: int, jobs: int) -> None:
    cluster.run("dfs", "-mkdir", "/many")
    names = [f"/many/{number:06}" for number in range(files)]
    batches = [names[start : start + 1000] for start in range(0, files, 1000)]
    with ThreadPoolExecutor(_WRITERS) as pool:
        list(pool.map(lambda batch: cluster.run("dfs", "-touchz", *batch), batches))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cluster.run("jar", "examples", "pi", "1", "1"), range(jobs - 1)))

    text = scratch / "text"
    text.write_text("".join(f"{line % 997:9}\n" for line in range(maps * _SPLIT_BYTES // 10)))
    cluster.run("dfs", "-put", text, "/text")
    settings = [
        f"mapreduce.input.fileinputformat.split.maxsize={_SPLIT_BYTES}",
        "howdah.input.files.per.map=1",
        f"mapreduce.job.reduces={_REDUCERS}",
    ]
    cluster.run("jar", "examples", "wordcount", *howdah.defines(settings), "/text", "/counts")


def _row(work: str, url: str) -> Row:
    def milliseconds() -> float:
        start = time.perf_counter()
        _get(url)
        return (time.perf_counter() - start) * 1000

    return Row(work, max(milliseconds() for _ in range(_REQUESTS)), unit="ms", at_most=_TARGET_MS)


def _get(url: str) -> bytes:
    with _DIRECT.open(url, timeout=60) as response:
        return bytes(response.read())
