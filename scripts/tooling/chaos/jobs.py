"""One word count, as each of the three kinds of job."""

import os
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tooling import SCRIPTS, Failure, java
from tooling.chaos.client import Client, Refused
from tooling.chaos.files import Entry, Ledger

_INPUT = "/words"
_LINES = 20_000
_REDUCERS = ["-D", "mapreduce.job.reduces=2"]


class WordCount:
    """The text of four blocks, and what every job must make of it."""

    def __init__(self, client: Client, ledger: Ledger, chance: random.Random) -> None:
        lines = [[f"w{chance.randrange(2000)}" for _ in range(8)] for _ in range(_LINES)]
        text = "".join(" ".join(line) + "\n" for line in lines)
        client.run("dfs", "-put", "-", _INPUT, stdin=text.encode())
        counts = Counter(word for line in lines for word in line)
        self._answer = "".join(sorted(f"{word}\t{n}\n" for word, n in counts.items())).encode()
        self._client = client
        self._ledger = ledger

    def run(self, *command: str | Path) -> None:
        """Runs a command whose last argument, the output folder, is missing."""
        entry = Entry(self._ledger.new_path("/out/count"), self._answer, is_output=True)
        try:
            self._client.run(*command, entry.path)
        except Refused as refusal:
            said = str(refusal)
            # A job that failed may leave no output, so the ledger gets no entry for it.
            if "failed with state" in said:
                raise
            if "Running job" in said:
                raise Failure(f"a client gave up on its job: {said}") from None
            self._ledger.doubt(entry, None)
            raise
        self._ledger.certain.append(entry)


@dataclass
class RustJob:
    count: WordCount

    def run(self, _: random.Random) -> None:
        self.count.run("jar", "examples", "wordcount", *_REDUCERS, _INPUT)


@dataclass
class StreamingJob:
    count: WordCount

    def run(self, chance: random.Random) -> None:
        # The pauses keep tasks running through faults, at no cost to the processor.
        mapper, reducer = (
            f"sh -c '{script} && sleep {chance.random() / 2:.2f}'"
            for script in ('tr " " "\\n"', "awk -f count_keys.awk")
        )
        files = ["-files", str(SCRIPTS / "peers" / "count_keys.awk")]
        commands = ["-mapper", mapper, "-reducer", reducer]
        self.count.run("streaming", *_REDUCERS, *files, *commands, "-input", _INPUT, "-output")


@dataclass
class JavaJob:
    count: WordCount

    def run(self, _: random.Random) -> None:
        libraries = java.classpath("tools").split(os.pathsep)
        (jar,) = (entry for entry in libraries if "mapreduce-examples" in entry)
        self.count.run("jar", jar, "wordcount", *_REDUCERS, _INPUT)
