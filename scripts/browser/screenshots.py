"""Photographs the site of a throwaway cluster."""

import argparse
import json
import os
import signal
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from browser import open_page
from tooling import ROOT, Failure, howdah, run_main

_SETTINGS = [
    "dfs.blocksize=1m",
    "dfs.replication=2",
    "howdah.datanode.dead-after-sec=7",
    "mapreduce.tasktracker.map.tasks.maximum=3",
]
_LOOKS = {"light": (1200, "light"), "dark": (1200, "dark"), "phone": (390, "light")}

# A word count with something of everything to show: one map fails once, and one is slow once.
_MAPPER = """\
case $mapreduce_task_attempt_id in
  *_m_000004_0) sleep 0.4; echo 'OSError: the dictionary is locked' >&2; exit 1 ;;
  *_m_000007_0) sleep 20 ;;
esac
sleep 0.4
awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'
"""
_SUM = """\
awk -F '\t' '$1 "" != word { if (n) print word "\t" n; word = $1 ""; n = 0 } { n += $2 }
  END { if (n) print word "\t" n }'
sleep 0.2
"""
_BROKEN = """\
import sys
print("reading prices", file=sys.stderr)
for line in sys.stdin:
    print(float(line.split()[0]))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description="Take docs/job-page.png again.")
    add = parser.add_argument
    add("--tour", type=Path, metavar="FOLDER", help="instead, save every page in every state here")
    add("--binary", type=Path, help="use this howdah and build none")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve() if arguments.binary else howdah.build("release")
    with (
        howdah.cluster(binary, 3, _SETTINGS) as cluster,
        tempfile.TemporaryDirectory() as scratch,
        open_page(cluster.status()["http"]) as page,
    ):
        cluster.environment["HADOOP_USER_NAME"] = "student"
        stage = _Stage(cluster, page, Path(scratch))
        if arguments.tour:
            _tour(stage, arguments.tour)
        else:
            _job_page(stage, ROOT / "docs/job-page.png")
    return 0


@dataclass(frozen=True)
class _Stage:
    cluster: howdah.Cluster
    page: Any
    scratch: Path

    def data(self, path: str) -> Any:
        return json.loads(self.page.request.get(f"/api/v1{path}").text())

    def store_text(self) -> None:
        text = b"".join(path.read_bytes() for path in sorted(ROOT.glob("docs/*.md")))
        (self.scratch / "books.txt").write_bytes((text * 200)[: 11 << 20 | 1 << 19])
        self.cluster.run("dfs", "-put", self.scratch / "books.txt", "books.txt")

    def start_job(self, name: str, **programs: str) -> str:
        """Submits a Streaming job, and returns the address of its page."""
        arguments = ["-D", f"mapreduce.job.name={name}", "-numReduceTasks", "3", "-background"]
        for role, text in programs.items():
            (self.scratch / role).write_text(text)
            shell = "python3" if text.startswith("import") else "sh"
            arguments += ["-file", str(self.scratch / role), f"-{role}", f"{shell} {role}"]
        self.cluster.run("streaming", *arguments, "-input", "books.txt", "-output", name)
        return f"/jobs/{self.data('/jobs')['jobs'][0]['id']}"

    def count_words(self) -> str:
        job = self.start_job("word count", mapper=_MAPPER, combiner=_SUM, reducer=_SUM)
        _wait_until(lambda: self.data(job)["state"] != "running")
        return job

    def kill(self, role: str, node: str | None = None) -> None:
        for daemon in self.cluster.status()["daemons"]:
            if (daemon["role"], daemon["node"]) == (role, node):
                os.kill(daemon["pid"], signal.SIGKILL)


def _job_page(stage: _Stage, picture: Path) -> None:
    stage.store_text()
    stage.page.set_viewport_size({"width": 1160, "height": 1400})
    stage.page.goto(stage.count_words())
    box = stage.page.locator("#timeline").bounding_box()
    clip = {"x": 0, "y": 0, "width": 1160, "height": box["y"] + box["height"] + 14}
    stage.page.screenshot(path=picture, clip=clip)


def _tour(stage: _Stage, folder: Path) -> None:
    def take(state: str, **pages: str) -> None:
        for name, address in pages.items():
            stage.page.goto(address)
            for look, (width, scheme) in _LOOKS.items():
                stage.page.set_viewport_size({"width": width, "height": 500})
                stage.page.emulate_media(color_scheme=scheme)
                stage.page.screenshot(path=folder / f"{state}-{name}-{look}.png", full_page=True)

    main_pages = {"overview": "/", "nodes": "/nodes", "jobs": "/jobs"}
    home, books = "/files/user/student", "/files/user/student/books.txt"
    stage.cluster.run("dfs", "-mkdir", "-p", "/user/student")
    take("empty", **main_pages, folder=home, unknown="/files/no", signin="/sign-in")

    stage.store_text()
    counted = stage.count_words()
    slow = stage.start_job("slow scan", mapper="sleep 4; wc -l", reducer="sleep 600")
    _wait_until(lambda: stage.data(slow)["maps"]["done"] > 0)
    take("busy", running=slow, **main_pages, folder=home, file=books)
    take("busy", job=counted, attempts=f"{counted}/attempts")
    stage.page.request.post(f"/api/v1{slow}/kill")

    broken = stage.start_job("sum prices", mapper=_BROKEN)
    _wait_until(lambda: stage.data(broken)["state"] != "running")
    take("failing", job=broken, log=f"{broken}/attempts/{stage.data(broken)['failed_attempt']}")
    del stage.cluster.environment["HADOOP_USER_NAME"]
    stage.cluster.run("dfsadmin", "-decommission", "node1")
    _wait_until(lambda: stage.data("/nodes")["nodes"][0]["state"] == "decommissioned")
    take("leaving", nodes="/nodes")
    stage.cluster.run("dfsadmin", "-recommission", "node1")
    stage.cluster.run("dfs", "-put", stage.scratch / "books.txt", "/more.txt")
    # Repair would otherwise be over before it could be seen.
    stage.cluster.run("dfsadmin", "-safemode", "enter")
    stage.kill("datanode", "node2")
    stage.kill("tasktracker", "node2")
    _wait_until(lambda: stage.data("/nodes")["nodes"][1]["state"] == "dead")
    take("repair", nodes="/nodes")
    stage.kill("datanode", "node3")
    _wait_until(lambda: stage.data("/nodes")["nodes"][2]["state"] == "datanode_dead")
    take("failing", **main_pages, file="/files/more.txt")
    stage.kill("namenode")
    take("down", overview="/", nodes="/nodes", folder=home)


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise Failure("the cluster did not come to the state that was to be shown")
        time.sleep(0.2)


if __name__ == "__main__":
    run_main(main)
