"""Building Howdah, and throwaway clusters of it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tooling import ROOT, output


def build(profile: str) -> Path:
    """The binary, built with this Cargo profile."""
    return built("--profile", profile)


def example(crate: str, name: str) -> Path:
    """A crate's example program, in release."""
    # With the binary's features, so that no dependency is built again.
    return built("--release", "--package=howdah", f"--package={crate}", f"--example={name}")


def built(*options: str) -> Path:
    """The program that `cargo build` makes with these options."""
    cargo = ["cargo", "build", *options, "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(cargo, cwd=ROOT).splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


@dataclass(frozen=True)
class Cluster:
    """A local cluster in a folder of its own."""

    binary: Path
    environment: dict[str, str]

    def run(self, *arguments: str | Path) -> str:
        return output(self.binary, *arguments, environment=self.environment)

    def status(self) -> Any:
        return json.loads(self.run("status", "--json"))


@contextmanager
def cluster(binary: Path, nodes: int, settings: Sequence[str] = ()) -> Iterator[Cluster]:
    """Runs an empty cluster on free ports, on its defaults but for `settings` (KEY=VALUE)."""
    with (
        tempfile.TemporaryDirectory(prefix="howdah-") as folder,
        cluster_in(Path(folder), binary, nodes, settings) as started,
    ):
        yield started


@contextmanager
def cluster_in(
    folder: Path, binary: Path, nodes: int, settings: Sequence[str]
) -> Iterator[Cluster]:
    """The same, in a folder that the caller has made and will remove."""
    # The user's own Hadoop variables would point commands at the user's own cluster.
    inherited = {key: value for key, value in os.environ.items() if "HADOOP_" not in key}
    started = Cluster(binary, inherited | {"HOWDAH_DIR": str(folder)})
    try:
        started.run("start", "--free-ports", "--nodes", str(nodes), *defines(settings))
        yield started
    finally:
        subprocess.run([binary, "stop"], env=started.environment, capture_output=True)


def defines(settings: Sequence[str]) -> list[str]:
    """`-D` arguments, which Howdah and Hadoop take alike."""
    return [argument for setting in settings for argument in ("-D", setting)]
