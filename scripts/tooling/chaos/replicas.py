"""The replicas on the datanodes' disks: damaging one, and checking that all have healed."""

import os
import random
import re
from collections import defaultdict
from pathlib import Path

from tooling.chaos.client import Client, Refused

_REPLICATION = 3


def damage(client: Client, chance: random.Random, truncates: bool) -> Path | None:
    """Flips a bit in a finalized replica, or cuts it short, and returns its path.

    Only a block with all its replicas intact is damaged, so a good one always remains.
    """
    finalized = [paths for name, paths in _on_disk(client).items() if not name.endswith(".open")]
    chance.shuffle(finalized)
    for paths in finalized:
        try:
            if len(paths) == _REPLICATION and _are_alike(paths):
                victim = chance.choice(paths)
                _spoil(victim, chance, truncates)
                return victim
        except FileNotFoundError:
            continue  # It has just been deleted, or appended to.
    return None


def require_healed(client: Client) -> None:
    """Each block must have just its replicas, all sound, and no other replica may be left."""
    listed = client.run("fsck", "/", "-files", "-blocks", "-openforwrite").decode()
    blocks = {"_".join(it) for it in re.findall(r":(blk_\d+_\d+) len=(\d+)", listed)}
    on_disk = _on_disk(client)
    if odd := blocks ^ on_disk.keys():
        raise Refused(f"the namenode and the disks differ in {odd}")
    for paths in on_disk.values():
        try:
            if len(paths) != _REPLICATION or not _are_alike(paths):
                raise Refused(f"these are not {_REPLICATION} equal replicas: {paths}")
        except FileNotFoundError as error:
            raise Refused(error) from None


def _on_disk(client: Client) -> dict[str, list[Path]]:
    """The replicas' paths, by their file name."""
    replicas = defaultdict(list)
    for daemon in client.status["daemons"]:
        if daemon["role"] == "datanode":
            for path in sorted(Path(daemon["dir"]).glob("replicas-*/blk_*")):
                replicas[path.name].append(path)
    return replicas


def _are_alike(paths: list[Path]) -> bool:
    return len({path.read_bytes() for path in paths}) == 1


def _spoil(path: Path, chance: random.Random, truncates: bool) -> None:
    with path.open("r+b", buffering=0) as replica:
        content = replica.read()
        # Zeros may be the unused part of an index page, which nothing reads or mends.
        offset = chance.choice([at for at in range(0, len(content), 7) if content[at]])
        if truncates:
            replica.truncate(offset)
        else:
            flipped = content[offset] ^ 1 << chance.randrange(8)
            os.pwrite(replica.fileno(), bytes([flipped]), offset)
