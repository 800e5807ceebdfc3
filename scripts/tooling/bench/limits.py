"""What this machine allows: the least that a row's work could take."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tooling.bench.measure import CORES, MIB, Bench
from tooling.bench.table import Limit

_STRIPE_BYTES = 16 * MIB


def memory(bench: Bench, files: Sequence[Path], passes: int = 1) -> Limit:
    """Copying the files out of the page cache, on all cores."""
    stripes = passes * [
        (file, start) for file in files for start in range(0, file.stat().st_size, _STRIPE_BYTES)
    ]

    def read(core: int) -> None:
        buffer = bytearray(MIB // 4)
        for file, start in stripes[core::CORES]:
            with file.open("rb", buffering=0) as source:
                source.seek(start)
                while source.tell() < start + _STRIPE_BYTES and source.readinto(buffer):
                    pass

    def read_all() -> None:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(read, range(CORES)))

    return Limit("reading the input", bench.time("memory", read_all))


def disk(bench: Bench, size: int, scratch: Path) -> Limit:
    """Writing and syncing `size` bytes, as a file for each core."""
    targets = [scratch / f"limit{core}" for core in range(CORES)]
    chunk = os.urandom(MIB)

    def write(target: Path) -> None:
        with target.open("wb") as file:
            while (missing := size // CORES - file.tell()) > 0:
                file.write(chunk[:missing])
            file.flush()
            os.fsync(file.fileno())

    def write_all() -> None:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(write, targets))

    def reset() -> None:
        for target in targets:
            target.unlink(missing_ok=True)

    seconds = bench.time("disk", write_all, reset)
    reset()
    return Limit("syncing the output", seconds)
