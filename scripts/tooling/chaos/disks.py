"""A small disk for each daemon, which can really fill up, in a mount namespace of our own."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tooling import output
from tooling.chaos.client import Refused

_SIZE = "128m"
_INSIDE = "HOWDAH_CHAOS_IN_NAMESPACE"


def enter_mount_namespace(arguments: list[str]) -> None:
    """Runs the script again in one, unless this is that run. It needs no privileges."""
    if _INSIDE not in os.environ:
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvpe(unshare[0], [*unshare, sys.executable, *arguments], os.environ | {_INSIDE: "1"})


def require_alone() -> None:
    """Whatever the run has started is in its namespace, and must have ended."""
    ours = os.readlink("/proc/self/ns/mnt")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(process.name) != os.getpid() and os.readlink(process / "ns" / "mnt") == ours:
                raise Refused(f"process {process.name} is left: {os.readlink(process / 'exe')}")


@contextmanager
def mounted(cluster: Path, nodes: int) -> Iterator[None]:
    """Mounts a disk wherever a daemon of the cluster will keep its data."""
    names = ["namenode", "jobtracker"]
    names += [f"node{n + 1}/{role}" for n in range(nodes) for role in ("datanode", "tasktracker")]
    with ExitStack() as mounts:
        for folder in (cluster / name for name in names):
            folder.mkdir(mode=0o700, parents=True)
            output("mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=700", "tmpfs", folder)
            mounts.callback(output, "umount", "--lazy", folder)
        yield


@contextmanager
def full(disk: Path) -> Iterator[None]:
    """Takes all the free space, in a file that has no name."""
    ballast = os.open(disk, os.O_TMPFILE | os.O_WRONLY)
    try:
        taken = 0
        while free := shutil.disk_usage(disk).free:
            try:
                os.posix_fallocate(ballast, taken, free)
                taken += free
            except OSError as error:
                # The daemon has taken some meanwhile.
                if error.errno != errno.ENOSPC:
                    raise
        yield
    finally:
        os.close(ballast)
