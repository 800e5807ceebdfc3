"""What the cluster has promised to hold, and the workloads on whole files."""

import itertools
import random
from dataclasses import dataclass, field
from functools import partial

from tooling import Failure
from tooling.chaos.client import Client, Refused, until_done

_MAX_FILE_BYTES = 800_000
# Beyond this many, files are deleted, so that the small disks fill only when they are meant to.
_KEPT = 40


@dataclass
class Entry:
    """A file, or a job's output folder."""

    path: str
    content: bytes
    # A job's lines may lie in any of its part files. `content` has them sorted.
    is_output: bool = False
    # After a call with no clear answer, the other paths that it may have, or None for none.
    alternatives: list[str | None] = field(default_factory=list)


class Ledger:
    def __init__(self, client: Client) -> None:
        self.certain: list[Entry] = []
        self.doubtful: list[Entry] = []
        self._client = client
        self._numbers = itertools.count()
        client.run("dfs", "-mkdir", "/files", "/out")

    def new_path(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def doubt(self, entry: Entry, alternative: str | None) -> None:
        entry.alternatives.append(alternative)
        self.doubtful.append(entry)

    def verify(self, entry: Entry, by_web: bool = False) -> None:
        if entry.is_output:
            self._client.read(f"{entry.path}/_SUCCESS")
            lines = self._client.read(f"{entry.path}/part-*").splitlines(keepends=True)
            found = b"".join(sorted(lines))
        else:
            found = self._client.read(entry.path, by_web)
        if found != entry.content:
            raise Failure(f"{entry.path} is wrong: {len(found)} bytes for {len(entry.content)}")

    def audit(self) -> None:
        """Once all is calm, the tree must hold what was promised, and nothing else."""
        paths = until_done("the staging folders go", self._list_unstaged)
        for entry in self.certain + self.doubtful:
            possible = [entry.path, *entry.alternatives]
            found = [path for path in possible if path in paths]
            if len(found) > 1 or (not found and None not in possible):
                raise Failure(f"exactly one of {possible} should exist, and {found} do")
            for path in filter(None, found):
                paths.remove(path)
                entry.path = path
                until_done(f"{path} is read", partial(self.verify, entry))
        # An upload that is cut off from the namenode cannot remove its unfinished file.
        if unexplained := [path for path in paths if "_COPYING_" not in path]:
            raise Failure(f"these should not exist: {unexplained}")
        if paths:
            self._client.run("dfs", "-rm", *paths)

    def _list_unstaged(self) -> set[str]:
        tree = self._client.run("dfs", "-ls", "-R", "-C", "/files", "/out").decode().splitlines()
        if staged := [path for path in tree if "_temporary" in path]:
            raise Refused(staged[0])
        return {path for path in tree if path.count("/") == 2}


@dataclass
class Uploader:
    client: Client
    ledger: Ledger

    def upload(self, chance: random.Random) -> None:
        content = chance.randbytes(int(_MAX_FILE_BYTES * chance.random() ** 2))
        entry = Entry(self.ledger.new_path("/files/upload"), content)
        try:
            if chance.random() < 0.3:
                self.client.web("PUT", entry.path, "op=CREATE&data=true", content)
            else:
                self.client.run("dfs", "-put", "-", entry.path, stdin=content)
        except Refused:
            self.ledger.doubt(entry, None)
            raise
        self.ledger.certain.append(entry)


@dataclass
class Curator:
    """The only one to take entries out of the ledger, which it does after reading them."""

    client: Client
    ledger: Ledger

    def visit(self, chance: random.Random) -> None:
        entries = self.ledger.certain
        for _ in range(1 + max(0, min(4, len(entries) - _KEPT))):
            entry = chance.choice(entries)
            self.ledger.verify(entry, by_web=chance.random() < 0.3)
            if len(entries) > _KEPT:
                self._change(entry, None, "-rm", "-r", entry.path)
            elif chance.random() < 0.5:
                moved = self.ledger.new_path("/files/moved")
                self._change(entry, moved, "-mv", entry.path, moved)

    def _change(self, entry: Entry, new_path: str | None, *command: str) -> None:
        self.ledger.certain.remove(entry)
        try:
            self.client.run("dfs", *command)
        except Refused:
            self.ledger.doubt(entry, new_path)
            raise
        if new_path:
            entry.path = new_path
            self.ledger.certain.append(entry)
