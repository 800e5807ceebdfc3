"""The benchmark's texts, made from Debian's packages or from the user's own folder."""

import gzip
import shutil
import tarfile
from pathlib import Path

from tooling import Failure, debian
from tooling.cache import cached

_CHUNK_BYTES = 1 << 20


def code(size: int) -> Path:
    """The Linux kernel's .c, .h and .rst files in archive order: many rare words."""

    def extract(folder: Path) -> None:
        with (
            debian.unpacked("linux-source-6.1") as package,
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
        with debian.unpacked("dict-gcide") as package:
            packed = (package / "usr/share/dictd/gcide.dict.dz").read_bytes()
            (folder / "all.txt").write_bytes(gzip.decompress(packed))

    return _sized(cached("gcide", "dict", extract) / "all.txt", "prose", size)


def pages(size: int) -> Path:
    """The Debian Administrator's Handbook as HTML, repeated: long lines, in many languages."""

    def extract(folder: Path) -> None:
        with debian.unpacked("debian-handbook") as package, (folder / "all.txt").open("wb") as out:
            for page in sorted(package.rglob("*.html")):
                out.write(page.read_bytes() + b"\n")

    return _sized(cached("debian-handbook", "html", extract) / "all.txt", "pages", size)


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
