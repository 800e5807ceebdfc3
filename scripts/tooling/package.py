"""The archive that users unpack. docs/install.md says what it holds."""

import argparse
import json
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

from tooling import ROOT, Failure, debian, howdah, output

_COMPLETIONS = {
    "bash": "bash-completion/completions/howdah",
    "fish": "fish/vendor_completions.d/howdah.fish",
    "zsh": "zsh/site-functions/_howdah",
}
_LICENCE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# These jars hold no licence. Debian's builds of them, and of the C libraries inside, do.
_DEBIAN_BUILDS = {
    "lz4-java": ["liblz4-java", "liblz4-1"],
    "snappy-java": ["libsnappy-java", "libsnappy1v5"],
    "zstd-jni": ["libzstd-jni-java", "libzstd1"],
}


def main() -> int:
    argparse.ArgumentParser(
        description="Make the archive to install, and print its path."
    ).parse_args()
    print(archive(howdah.build("release")))
    return 0


def archive(binary: Path) -> Path:
    target = output("rustc", "--print", "host-tuple").strip()
    name = f"howdah-{output(binary, '--version').split()[-1]}-{target}"
    path = ROOT / "target" / "package" / f"{name}.tar.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(path, "w:gz") as tar:
        _fill(Path(folder), binary, target)
        tar.add(folder, name, filter=_for_everyone)
    return path


def _fill(top: Path, binary: Path, target: str) -> None:
    share = top / "share"
    doc = share / "doc" / "howdah"
    output("strip", "-o", _placed(top / "bin" / "howdah"), binary)
    for shell, file in _COMPLETIONS.items():
        _placed(share / file).write_text(output(binary, "completions", shell))
    (share / "man" / "man1").mkdir(parents=True)
    output(binary, "man-pages", share / "man" / "man1")
    shutil.copytree(ROOT / "packaging", share / "howdah" / "systemd")
    shutil.copytree(ROOT / "docs", doc / "docs")
    for file in ("README.md", "LICENSE"):
        shutil.copy(ROOT / file, doc)

    environment = {key: value for key, value in os.environ.items() if "HADOOP_" not in key}
    environment.pop("HOWDAH_JAVA_JARS", None)
    class_path = output(binary, "classpath", environment=environment).strip().split(os.pathsep)
    for jar in (Path(entry) for entry in class_path if entry.endswith(".jar")):
        # The binary knows its own bridge by the name of that folder.
        shutil.copy(jar, _placed(share / "howdah" / "java" / jar.parents[1].name / jar.name))
        if jar.name != "bridge.jar":
            _jar_licences(jar, doc / "licences" / "jars" / jar.stem)
    _crate_licences(target, doc / "licences" / "crates")


def _jar_licences(jar: Path, folder: Path) -> None:
    with zipfile.ZipFile(jar) as contents:
        for entry in contents.infolist():
            name = Path(entry.filename).name
            if _LICENCE.match(name) and not entry.is_dir() and not name.endswith(".class"):
                _placed(folder / name).write_bytes(contents.read(entry))
    for package in _DEBIAN_BUILDS.get(re.sub(r"-\d.*", "", jar.stem), []):
        with debian.unpacked(package) as files:
            notice = files / "usr" / "share" / "doc" / package / "copyright"
            shutil.copy(notice, _placed(folder / f"{package}.copyright"))
    if not folder.exists():
        raise Failure(f"{jar.name} has no licence: name Debian's build of it in {__file__}")


def _crate_licences(target: str, folder: Path) -> None:
    """Each linked crate's licence files, those of the C code in it too, and a list of them all."""
    manifest: list[str | Path] = ["--locked", "--manifest-path", ROOT / "Cargo.toml"]
    tree = output("cargo", "tree", *manifest, "--edges=normal", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = output(
        "cargo", "metadata", *manifest, "--format-version=1", "--filter-platform", target
    )
    index = []
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            name, source = (
                f"{crate['name']}-{crate['version']}",
                Path(crate["manifest_path"]).parent,
            )
            index.append(f"{name}\t{crate['license']}\t{crate['repository']}\n")
            for file in (*source.glob("*"), *source.glob("*/*")):
                if _LICENCE.match(file.name) and file.is_file():
                    shutil.copy(file, _placed(folder / name / file.relative_to(source)))
    (folder / "index.tsv").write_text("".join(index))


def _placed(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _for_everyone(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """So that root can unpack it for all users, whoever made it."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    entry.mode = 0o755 if entry.isdir() or entry.name.endswith("/bin/howdah") else 0o644
    return entry
