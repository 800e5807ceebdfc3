"""Short summaries of large outputs, equal when the outputs say the same."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from tooling import Failure

_CHUNK_BYTES = 1 << 24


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


def concatenated(folder: Path) -> str:
    """A digest of a job's part files, end to end."""
    return digest(_parts(folder))


def digest(files: Iterable[Path]) -> str:
    """A digest of files, end to end."""
    hasher = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                hasher.update(chunk)
    return hasher.hexdigest()


def _parts(folder: Path) -> list[Path]:
    parts = sorted(folder.glob("part-*"))
    if not parts:
        raise Failure(f"{folder} has no part files")
    return parts
