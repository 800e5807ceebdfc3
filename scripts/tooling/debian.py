"""Debian's packages, as a source of files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tooling import Failure


@contextmanager
def unpacked(package: str) -> Iterator[Path]:
    """A package's files, without installing it."""
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["apt-get", "download", package], cwd=folder, stdout=sys.stderr):
            raise Failure(f"cannot fetch Debian's {package}: run `apt-get update`")
        (archive,) = Path(folder).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
        yield Path(folder)
