"""Real work on a real cluster, through faults, with every answer checked.

Work goes in rounds. Each round wakes the workloads that are idle, and a fault follows a moment
later, so most faults land in the middle of something although the machine is mostly at rest.
Work may fail with an error. It may not hang, give a wrong answer or lose what was acknowledged.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tooling import Failure, howdah, note
from tooling.chaos import disks, repair, replicas
from tooling.chaos.client import Client, Refused, until_done
from tooling.chaos.crew import Crew
from tooling.chaos.faults import Faults
from tooling.chaos.files import Curator, Ledger, Uploader
from tooling.chaos.jobs import JavaJob, RustJob, StreamingJob, WordCount
from tooling.chaos.logs import LogWriter, StockClient

_NODES = 4
_ROUND_SECONDS = 1.1
_SETTINGS = [
    # Small blocks make many pipelines and maps from little data.
    "dfs.blocksize=256k",
    "dfs.client.read.prefetch.size=524288",
    # Reducers fetch over HTTP, as they would across hosts.
    "howdah.tasktracker.neighbours=",
    # These two fit the cluster's reactions into a short run.
    "howdah.datanode.dead-after-sec=7",
    "dfs.datanode.scan.period.hours=0.005",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--binary", type=Path, help="default: a release build of this checkout")
    parser.add_argument("--faults", type=int, default=500, help="default: %(default)s")
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(1_000_000),
        help="decides the faults and the data, but not the processes' timing",
    )
    parser.add_argument(
        "--repair",
        action="store_true",
        help="instead, time the repair of 1 GiB after one of four nodes dies",
    )
    arguments = parser.parse_args()
    binary = (arguments.binary or howdah.build("release")).resolve()
    if arguments.repair:
        repair.measure(binary)
        return 0

    disks.enter_mount_namespace([sys.argv[0], *sys.argv[1:], "--binary", str(binary)])
    note(f"Seed {arguments.seed}")
    with tempfile.TemporaryDirectory(prefix="howdah-chaos-") as folder:
        try:
            _run(binary, Path(folder), arguments.seed, arguments.faults)
        except Failure as failure:
            kept = tempfile.mkdtemp(prefix="howdah-chaos-logs-")
            shutil.copytree(Path(folder) / "logs", kept, dirs_exist_ok=True)
            raise Failure(f"{failure}\nThe seed was {arguments.seed}. Logs: {kept}") from None
    return 0


def _run(binary: Path, folder: Path, seed: int, count: int) -> None:
    (folder / "logs").mkdir()
    with ExitStack() as stack:
        stack.enter_context(disks.mounted(folder, _NODES))
        cluster = stack.enter_context(howdah.cluster_in(folder, binary, _NODES, _SETTINGS))
        client = Client(cluster, folder / "logs" / "chaos.log")
        stock = stack.enter_context(StockClient(client, folder / "logs" / "stock-client.log"))
        ledger = Ledger(client)
        words = WordCount(client, ledger, random.Random(seed))
        logs = LogWriter(client, ledger, stock)
        crew = Crew(client, seed)
        faults = Faults(client, stock, random.Random(seed))
        crew.add("upload", Uploader(client, ledger).upload)
        crew.add("read, rename, delete", Curator(client, ledger).visit)
        crew.add("append, hflush, hsync", logs.write)
        crew.add("Rust job", RustJob(words).run)
        crew.add("Streaming job", StreamingJob(words).run, rest=1)
        crew.add("Java job", JavaJob(words).run, rest=5)
        crew.work_undisturbed()

        started = time.monotonic()
        with crew, faults:
            for number in range(1, count + 1):
                round_ends = time.monotonic() + _ROUND_SECONDS
                crew.wake()
                faults.inflict()
                time.sleep(max(0, round_ends - time.monotonic()))
                if number % 50 == 0:
                    note(f"{number} faults, {crew.successes.total()} pieces of work done")
        seconds = time.monotonic() - started

        note("Checking what is left")
        _report(faults.inflicted, crew, seconds)
        crew.require_progress()
        until_done("the jobs end", lambda: _require_no_job(client))
        logs.seal()
        ledger.audit()
        until_done("the replicas heal", lambda: replicas.require_healed(client))
        crew.work_undisturbed()
        _require_no_panic(folder / "logs")
    until_done("the cluster's processes end", disks.require_alone)
    print(f"Nothing lost and nothing wrong in {client.bytes_read >> 20} MiB read back.")


def _require_no_job(client: Client) -> None:
    if b"job_" in (listing := client.run("job", "-list")):
        raise Refused(listing.decode())


def _require_no_panic(logs: Path) -> None:
    for log in logs.iterdir():
        if b"panicked at" in log.read_bytes():
            raise Failure(f"{log.name} has a panic")


def _report(inflicted: Counter[str], crew: Crew, seconds: float) -> None:
    print(f"{inflicted.total()} faults in {seconds:.0f} s")
    for kind, times in sorted(inflicted.items()):
        print(f"{times:6}  {kind}")
    print("  done  failed")
    for name, causes in crew.refusals.items():
        print(f"{crew.successes[name]:6}  {causes.total():6}  {name}")
        for cause, times in causes.most_common(5):
            print(f"{times:14}    {cause}")
