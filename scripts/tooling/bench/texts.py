"""The benchmark's texts, made from Debian's packages or from the user's own folder."""

import gzip
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tooling import Failure
from tooling.cache import cached

_CHUNK_BYTES = 1 << 20


def code(size: int) -> Path:
    """The Linux kernel's .c, .h and .rst files in archive order: many rare words."""

    def extract(folder: Path) -> None:
        with (
            _unpacked("linux-source-6.1") as package,
            tarfile.open(package / "usr/src/linux-source-6.1.tar.xz") as archive,
            (folder / "all.txt").open("wb") as out,
        ):
            for member in archive:
                if member.isfile() and member.name.endswith((".c", ".h", ".rst")):
                    source = archive.extractfile(member)
                    assert source
                    out.write(source.read())

    return _sized(cached("linux-source", "c h rst", extract) / "all.txt", "code", size)


def prose(size: int) -> Path:
    """The Collaborative International Dictionary of English, repeated: few distinct words."""

    def extract(folder: Path) -> None:
        with _unpacked("dict-gcide") as package:
            packed = (package / "usr/share/dictd/gcide.dict.dz").read_bytes()
            (folder / "all.txt").write_bytes(gzip.decompress(packed))

    return _sized(cached("gcide", "dict", extract) / "all.txt", "prose", size)


def joined(folder: Path, target: Path) -> Path:
    """Every file under `folder`, end to end."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if not files:
        raise Failure(f"{folder} is not a folder with files in it")
    with target.open("wb") as out:
        for path in files:
            with path.open("rb") as source:
                shutil.copyfileobj(source, out)
            out.write(b"\n")
    return target


def as_utf8(text: Path, target: Path) -> Path:
    """A copy with U+FFFD for invalid bytes, for the programs that would refuse them."""
    with (
        text.open(encoding="utf-8", errors="replace", newline="") as source,
        target.open("w", encoding="utf-8", newline="") as out,
    ):
        shutil.copyfileobj(source, out, _CHUNK_BYTES)
    return target


def _sized(corpus: Path, name: str, size: int) -> Path:
    """The first `size` bytes of `corpus`, repeated if it is shorter."""

    def cut(folder: Path) -> None:
        with corpus.open("rb") as source, (folder / f"{name}.txt").open("wb") as out:
            while missing := size - out.tell():
                if not out.write(source.read(min(missing, _CHUNK_BYTES))):
                    source.seek(0)

    return cached(name, f"{corpus} {size}", cut) / f"{name}.txt"


@contextmanager
def _unpacked(package: str) -> Iterator[Path]:
    """A Debian package's files, without installing it."""
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["apt-get", "download", package], cwd=folder, stdout=sys.stderr):
            raise Failure(f"cannot fetch {package}: run `apt-get update`, or use --text FOLDER")
        (archive,) = Path(folder).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
        yield Path(folder)
