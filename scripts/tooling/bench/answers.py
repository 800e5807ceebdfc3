"""Short summaries of large outputs, equal when the outputs say the same."""

import hashlib
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import IO, NamedTuple

from tooling import Failure, howdah

_CHUNK_BYTES = 1 << 20


class Counts(NamedTuple):
    """Comparable only within one run of Python, which seeds its hashes afresh."""

    keys: int
    checksum: int


def counts(folder: Path) -> Counts:
    """Sums up a job's `KEY<tab>COUNT` lines, whatever their order and part files.

    Java turns invalid bytes into U+FFFD, which can make one key of several. Decoders also differ
    in how many they write for a run of them. So such keys are folded together before they count.
    """
    keys = checksum = 0
    folded: Counter[str] = Counter()
    for part in _parts(folder):
        with part.open("rb") as file:
            while lines := file.readlines(_CHUNK_BYTES):
                plain = list(filter(bytes.isascii, lines))
                for line in filterfalse(bytes.isascii, lines):
                    key, _, count = line.decode(errors="replace").rpartition("\t")
                    if "\ufffd" in key:
                        folded[re.sub("\ufffd+", "\ufffd", key)] += int(count)
                    else:
                        plain.append(line)
                keys += len(plain)
                checksum += sum(map(hash, plain))
    return Counts(keys + len(folded), checksum + sum(map(hash, folded.items())))


def rows(folder: Path) -> Counts:
    """Sums up a table's rows, whatever their order, and whether tabs or commas part them."""
    count = checksum = 0
    for part in _parts(folder):
        with part.open("rb") as file:
            while chunk := file.read(1 << 16) + file.readline():
                lines = chunk.replace(b",", b"\t").splitlines()
                count += len(lines)
                checksum += sum(map(hash, lines))
    return Counts(count, checksum)


def word_counts(text: bytes, copies: int) -> str:
    """The digest of a word count of `copies` of `text`, by one reducer."""
    words = sorted(Counter(re.findall(rb"[^ \t\n\r\f]+", text)).items())
    return digest_of(b"%s\t%d\n" % (word, count * copies) for word, count in words)


def concatenated(folder: Path) -> str:
    """A digest of a job's part files, end to end."""
    return digest(_parts(folder))


def stored(cluster: howdah.Cluster, pattern: str) -> str:
    """Like `digest`, for files on the cluster, with no local copy."""
    cat = [str(cluster.binary), "dfs", "-cat", pattern]
    with subprocess.Popen(cat, env=cluster.environment, stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        found = digest_of(_chunks(reader.stdout))
    if reader.returncode:
        raise Failure(f"cannot read {pattern}")
    return found


def digest(files: Iterable[Path]) -> str:
    """A digest of files, end to end."""
    return digest_of(chunk for path in files for chunk in _chunks(path.open("rb")))


def digest_of(chunks: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _parts(folder: Path) -> list[Path]:
    parts = sorted(folder.glob("part-*"))
    if not parts:
        raise Failure(f"{folder} has no part files")
    return parts
