"""The real namenode and scheduler, in simulated time, through the faults that each seed decides."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tooling import ROOT, Failure, howdah, note, output

# Cargo's arguments for each simulation's test.
_MACHINES = {
    "namenode": ["--test", "namenode", "simulation::"],
    "jobtracker": ["--lib", "scheduler::tests::faults::"],
}
# Unlike a release build, this keeps the overflow checks, and shares its libraries with the tests.
_OPTIMISED = [f"--config=profile.dev.package.{crate}.opt-level=3" for crate in _MACHINES]


@dataclass(frozen=True)
class _Bug:
    """An edit to the source, which a simulation must notice."""

    what: str
    path: str
    right: str
    wrong: str

    @property
    def machine(self) -> str:
        return self.path.partition("/")[0]


_BUGS = [
    _Bug(
        "a replica that missed a write counts as good",
        "namenode/src/blocks/mod.rs",
        "finalized && (stamp, length) == (record.stamp, record.length)",
        "finalized",
    ),
    _Bug(
        "a dead datanode's replicas are not copied again",
        "namenode/src/blocks/repair.rs",
        "if good + incoming < wanted {",
        "if good + incoming + 1 < wanted {",
    ),
    _Bug(
        "a repeated call runs twice after a restart",
        "namenode/src/state/mod.rs",
        "self.transaction.receipt = Some((call, answer));",
        "",
    ),
    _Bug(
        "lease recovery drops a block without hearing from its whole pipeline",
        "namenode/src/state/recovery.rs",
        "None if is_truncation || !whole_pipeline => return false,",
        "None if is_truncation => return false,",
    ),
    _Bug(
        "a straggler may win after its backup has",
        "jobtracker/src/scheduler/job/attempts.rs",
        'self.doom(rival, "another attempt finished first");',
        "",
    ),
    _Bug(
        "a map that runs again is counted twice",
        "jobtracker/src/scheduler/job/attempts.rs",
        ".winner.replace(id).is_none() &&",
        ".winner.replace(id) != Some(id) &&",
    ),
    _Bug(
        "a restarted jobtracker reuses attempt numbers",
        "jobtracker/src/scheduler/job/mod.rs",
        "submission.restarts * ATTEMPTS_PER_RUN",
        "0",
    ),
    _Bug(
        "a job ends while its attempts can still write",
        "jobtracker/src/scheduler/job/mod.rs",
        "Stage::Stopping && self.running.is_empty()",
        "Stage::Stopping",
    ),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", nargs="?", choices=_MACHINES, help="default: both")
    parser.add_argument(
        "--seeds",
        type=_seeds,
        default="0..10000",
        metavar="FIRST..END",
        help="or one seed, to replay it (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--planted", action="store_true", help="show that planted bugs are caught")
    mode.add_argument("--scale", action="store_true", help="time 1,000 nodes and 100,000 tasks")
    arguments = parser.parse_args()
    machines = [arguments.machine] if arguments.machine else list(_MACHINES)
    if arguments.scale:
        example = [*_packages("jobtracker"), *_OPTIMISED, "--example", "thousand_nodes"]
        return subprocess.call(howdah.built(*example))
    if arguments.planted:
        _plant([bug for bug in _BUGS if bug.machine in machines], arguments.seeds)
        return 0
    for machine in machines:
        _build(ROOT, machine, _OPTIMISED)
        started = time.monotonic()
        if failure := _simulate(ROOT, machine, _OPTIMISED, arguments.seeds):
            raise Failure(failure)
        seconds = time.monotonic() - started
        print(f"{machine}: {len(arguments.seeds)} seeds passed in {seconds:.0f} s", flush=True)
    return 0


def _seeds(text: str) -> range:
    first, _, end = text.partition("..")
    if seeds := range(int(first), int(end) if end else int(first) + 1):
        return seeds
    raise ValueError(text)


def _plant(bugs: list[_Bug], seeds: range) -> None:
    """Plants each bug in a copy of the source. Some seed must fail with it, and pass without."""
    # A profile that differs keeps the copy's crates apart from the checkout's.
    options = ["--config=profile.dev.debug=false", f"--target-dir={ROOT / 'target'}"]
    with tempfile.TemporaryDirectory(prefix="howdah-planted-") as folder:
        copy = Path(folder) / "source"
        ignored = shutil.ignore_patterns("target", ".git")
        shutil.copytree(ROOT, copy, ignore=ignored, copy_function=shutil.copy)
        caught = [(bug, _catch(copy, bug, options, seeds)) for bug in bugs]
        for bug, seed in caught:
            _build(copy, bug.machine, options)
            if failure := _simulate(copy, bug.machine, options, range(seed, seed + 1)):
                raise Failure(f"seed {seed} fails with no bug planted:\n{failure}")
    print(f"All {len(bugs)} bugs were caught, by seeds that pass without them.")


def _catch(copy: Path, bug: _Bug, options: list[str], seeds: range) -> int:
    """The first seed that fails with the bug."""
    source = (ROOT / bug.path).read_text()
    if source.count(bug.right) != 1:
        raise Failure(f"{bug.path} no longer has exactly one `{bug.right}`")
    note(f"Planting: {bug.what}")
    (copy / bug.path).write_text(source.replace(bug.right, bug.wrong))
    _build(copy, bug.machine, options)
    failure = _simulate(copy, bug.machine, options, seeds) or ""
    (copy / bug.path).write_text(source)
    if not (found := re.search(r"panicked at .*\n(.*)\n(?s:.*)--seeds (\d+)", failure)):
        raise Failure(f"no seed noticed that {bug.what}\n{failure}")
    print(f"{bug.machine}, seed {found[2]}: {bug.what}: {found[1][:100]}", flush=True)
    return int(found[2])


def _build(root: Path, machine: str, options: list[str]) -> None:
    output(*_test_command(root, machine, options), "--no-run")


def _simulate(root: Path, machine: str, options: list[str], seeds: range) -> str | None:
    """What the first seed to fail says, if one does."""
    environment = os.environ | {"HOWDAH_SEEDS": f"{seeds.start}..{seeds.stop}"}
    command = _test_command(root, machine, options)
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    if done.returncode == 0 and "test result: ok. 1 passed" in done.stdout:
        return None
    return done.stdout + done.stderr


def _test_command(root: Path, machine: str, options: list[str]) -> list[str]:
    manifest = f"--manifest-path={root / 'Cargo.toml'}"
    return ["cargo", "test", "-q", manifest, *_packages(machine), *options, *_MACHINES[machine]]


def _packages(machine: str) -> list[str]:
    # With the binary's package, the libraries have the features with which they are already built.
    return ["-p", "howdah", "-p", machine]
