"""Files that grow: through Apache's client with hflush and hsync, and through the shell."""

import random
import select
import subprocess
from contextlib import suppress
from pathlib import Path

from tooling import SCRIPTS, Failure, java
from tooling.chaos.client import PATIENCE_SECONDS, Client, Refused, until_done
from tooling.chaos.files import Entry, Ledger

_MAX_RECORD_BYTES = 20_000
_MAX_LOG_BYTES = 700_000


class StockClient:
    """A JVM with Apache's client, which is started again whenever it has been killed."""

    def __init__(self, client: Client, log: Path) -> None:
        classpath = java.classpath("client", SCRIPTS / "java" / "LogWriter.java")
        light = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        self._command = ["java", *light, "-cp", classpath, "LogWriter", client.status["fs"]]
        self._log = log
        self._process: subprocess.Popen[bytes] | None = None

    def take(self, step: str, argument: str) -> None:
        if self._process is None:
            with self._log.open("ab") as log:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=log)
        process, answer = self._process, b""
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{step} {argument}\n".encode())
            process.stdin.flush()
            if not select.select([process.stdout], [], [], PATIENCE_SECONDS)[0]:
                raise Failure(f"Apache's client hangs in {step}")
            answer = process.stdout.readline()
        if not answer:
            self._process = None
            raise Refused(f"the writer ended with status {process.wait()}")
        if answer != b"done\n":
            raise Refused(f"{step}: {answer.decode()}")

    def kill(self) -> bool:
        """Says whether it was running."""
        if process := self._process:
            process.kill()
        return process is not None

    def __enter__(self) -> "StockClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class LogWriter:
    """One log at a time. It must always hold what was acknowledged, and only what was sent."""

    def __init__(self, client: Client, ledger: Ledger, stock: StockClient) -> None:
        self._client = client
        self._ledger = ledger
        self._stock = stock
        self._path: str | None = None
        self._sent = b""
        self._acknowledged = 0
        self._is_open = False
        self._has_failed = False

    def write(self, chance: random.Random) -> None:
        if len(self._sent) > _MAX_LOG_BYTES:
            self.seal()
        path = self._path or self._create()
        if self._has_failed:
            self._recover(path)
        self._has_failed = True
        for _ in range(3):
            self._add(path, chance)
        self._has_failed = False
        self._read(path)

    def seal(self) -> None:
        """Hands the log to the ledger."""
        if self._path:
            self._recover(self._path)
            self._ledger.certain.append(Entry(self._path, self._sent))
            self._path, self._sent, self._acknowledged = None, b"", 0

    def _create(self) -> str:
        path = self._ledger.new_path("/files/log")
        try:
            self._client.run("dfs", "-touchz", path)
        except Refused:
            self._ledger.doubt(Entry(path, b""), None)
            raise
        self._path = path
        return path

    def _add(self, path: str, chance: random.Random) -> None:
        record = chance.randbytes(chance.randrange(1, _MAX_RECORD_BYTES))
        self._sent += record
        if not self._is_open and chance.random() < 0.5:
            self._client.run("dfs", "-appendToFile", "-", path, stdin=record)
        else:
            if not self._is_open:
                self._stock.take("append", path)
            (step,) = chance.choices(["hflush", "hsync", "close"], [3, 3, 1])
            self._is_open = step != "close"
            self._stock.take(step, record.hex())
        self._acknowledged = len(self._sent)

    def _recover(self, path: str) -> None:
        """Closes the log, and finds out how much of what was not acknowledged it has kept."""
        until_done(f"{path} is closed", lambda: self._stock.take("recover", path))
        self._sent = until_done(f"{path} is read", lambda: self._read(path))
        self._acknowledged, self._is_open, self._has_failed = len(self._sent), False, False

    def _read(self, path: str) -> bytes:
        found = self._client.read(path)
        if not self._sent.startswith(found):
            raise Failure(f"{path} has bytes that were never written")
        if len(found) < self._acknowledged:
            raise Failure(f"{path} has {len(found)} of {self._acknowledged} acknowledged bytes")
        return found
