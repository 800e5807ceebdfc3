"""Hosts in namespaces of their own, on a private switch. `scripts/hosts` makes them."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

from tooling import ROOT, Failure, output


@dataclass(frozen=True)
class Host:
    """`[host.launcher, PROGRAM, ARG…]` runs there. `environment` names its own HOWDAH_DIR."""

    address: str
    launcher: Path
    environment: dict[str, str]

    def run(self, *command: str | Path) -> str:
        return output(self.launcher, *command, environment=self.environment)

    def join(self, master: "Host", binary: Path, *options: str) -> None:
        """Adds this host to the cluster that `master` has opened with `start --listen`."""
        with tempfile.NamedTemporaryFile("w") as file:
            print(master.run(binary, "token", "--join"), file=file, flush=True)
            self.run(binary, "start", "--listen", self.address, "--join", file.name, *options)


@contextmanager
def hosts(count: int) -> Iterator[list[Host]]:
    """Hosts on which nothing runs yet. They go, with all that runs on them, however this ends."""
    with (
        tempfile.TemporaryDirectory(prefix="howdah-") as folder,
        subprocess.Popen(
            [ROOT / "scripts/hosts", str(count), folder], stdin=PIPE, stdout=PIPE, text=True
        ) as keeper,
    ):
        assert keeper.stdout
        if keeper.stdout.readline() != "ready\n":
            raise Failure("scripts/hosts failed")
        inherited = {key: value for key, value in os.environ.items() if "HADOOP_" not in key}
        yield [
            Host(
                f"192.0.2.{n}",
                Path(folder, f"host{n}"),
                inherited | {"HOWDAH_DIR": f"{folder}/cluster{n}"},
            )
            for n in range(1, count + 1)
        ]
