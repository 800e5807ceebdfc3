"""A user's view of a cluster on which any call may fail."""

import http.client
import json
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from tooling import Failure, howdah

# No fault lasts a tenth as long, so whatever takes this long hangs.
PATIENCE_SECONDS = 240

_Result = TypeVar("_Result")


class Refused(Exception):
    """A clear error, which a fault may cause. A broken promise is a `Failure`."""


class Client:
    def __init__(self, cluster: howdah.Cluster, diary: Path) -> None:
        self.cluster = cluster
        self.status = cluster.status()
        self.bytes_read = 0
        self._diary = diary

    def run(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        """A command's stdout."""
        words = " ".join(map(str, arguments))
        try:
            done = subprocess.run(
                [self.cluster.binary, *arguments],
                env=self.cluster.environment,
                input=stdin,
                capture_output=True,
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired as hung:
            raise Failure(f"`{words}` hangs, after saying {hung.stderr!r}") from None
        if done.returncode == 0:
            return done.stdout
        said = done.stderr.decode(errors="replace").strip()
        if done.returncode < 0 or not (said or done.stdout) or "panicked at" in said:
            raise Failure(f"`{words}` crashed with status {done.returncode}: {said}")
        raise Refused(said or done.stdout.decode(errors="replace"))

    def web(self, method: str, path: str, query: str, body: bytes | None = None) -> bytes:
        """The body of a WebHDFS answer."""
        address = self.status["http"].removeprefix("http://")
        connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, f"/webhdfs/v1{path}?{query}", body)
            response = connection.getresponse()
            answer = response.read()
        except TimeoutError:
            raise Failure(f"WebHDFS hangs on {path}?{query}") from None
        except (OSError, http.client.HTTPException) as error:
            raise Refused(f"WebHDFS: {type(error).__name__}") from None
        finally:
            connection.close()
        if response.status >= 300:
            raise Refused(f"WebHDFS: {json.loads(answer)['RemoteException']['message']}")
        return answer

    def read(self, path: str, by_web: bool = False) -> bytes:
        """The bytes of a file that must exist."""
        try:
            content = self.web("GET", path, "op=OPEN") if by_web else self.run("dfs", "-cat", path)
        except Refused as refusal:
            if f"{path}': No such file" in str(refusal) or f"not exist: {path}" in str(refusal):
                raise Failure(f"{path} is lost: {refusal}") from None
            raise
        self.bytes_read += len(content)
        return content

    def record(self, event: str) -> None:
        """Adds a line to the run's log, whose times match those of the daemons' logs."""
        with self._diary.open("a") as diary:
            diary.write(f"{datetime.now(UTC):%FT%T.%fZ} {event}\n")


def until_done(what: str, attempt: Callable[[], _Result]) -> _Result:
    """Repeats an attempt for as long as it is refused."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except Refused as refusal:
            if time.monotonic() > deadline:
                raise Failure(f"waited in vain until {what}: {refusal}") from None
        time.sleep(0.5)
