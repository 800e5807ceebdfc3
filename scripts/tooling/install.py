"""Installs Howdah in each way, and follows the tutorial with each from an empty home."""

import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tooling import ROOT, debian, howdah, note, package, pages
from tooling.cache import cached

_TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()
_UP_TO_RUST = _TUTORIAL.partition("## In Rust")[0]
_AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Each is its architecture's baseline.
_OLDEST_CPUS = {"x86_64": "qemu64", "aarch64": "cortex-a53"}
# Checksums, the engine and every codec.
_WIDE_CODE = """
    seq 300000 > numbers
    old dfs -put numbers
    old dfs -cat numbers | cmp - numbers
    for codec in Gzip BZip2 Lz4 Snappy ZStandard; do
        old jar examples wordcount -jt local -D mapred.output.compress=true \\
            -D mapred.output.compression.codec=org.apache.hadoop.io.compress.${codec}Codec \\
            numbers $codec
        old dfs -text "$codec/part-*.*" | cut -f 1 | sort -n | cmp - numbers
    done"""


def check() -> None:
    archive = package.archive(howdah.build("release"))
    with _home() as home:
        note("the archive, as an ordinary user with no Maven")
        unpack = ["tar", "-xf", str(archive), "-C", str(home / ".local"), "--strip-components=1"]
        subprocess.run(unpack, check=True)
        (home / ".local" / "bin" / "mvn").symlink_to("/bin/false")
        script = f"{pages.script(_UP_TO_RUST)}\nman --where howdah-dfs"
        _use(home, script, {"PATH": "/usr/bin:/bin"}, _AS_NOBODY if os.geteuid() == 0 else [])

    with _home() as home:
        note("cargo install from a checkout")
        _cargo_install(home, "--path", str(ROOT))
        (home / "howdah").symlink_to(ROOT)
        _use(home, pages.script(_TUTORIAL), _with_tools())

    with _home() as home:
        note("cargo install from a git URL, also on a CPU with only the baseline")
        _cargo_install(home, "--git", ROOT.as_uri())
        cpu = _OLDEST_CPUS[platform.machine()]
        old = f'old() {{ {_emulator()} -cpu {cpu} ~/.local/bin/howdah "$@"; }}'
        _use(home, f"{pages.script(_UP_TO_RUST)}\n{old}{_WIDE_CODE}", _with_tools())


@contextmanager
def _home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="home-") as folder:
        (Path(folder) / ".local").mkdir()
        yield Path(folder)


def _cargo_install(home: Path, *source: str) -> None:
    places = ["--root", str(home / ".local"), "--target-dir", str(ROOT / "target")]
    subprocess.run(["cargo", "install", "--locked", *source, *places], check=True)


def _use(
    home: Path, script: str, environment: Mapping[str, str], switch: Sequence[str] = ()
) -> None:
    if switch:
        subprocess.run(["chown", "-R", "65534", home], check=True)
    path = f"{home}/.local/bin:{environment['PATH']}"
    # The cluster keeps these ports, so the machine's own Hadoop is never in the way.
    first = "set -e; trap 'howdah stop' EXIT; howdah start --free-ports; howdah demo"
    subprocess.run(
        [*switch, "bash", "-c", f"{first}\n{script}"],
        cwd=home,
        env={**environment, "HOME": str(home), "PATH": path},
        check=True,
    )


def _with_tools() -> dict[str, str]:
    """The user's own Rust and Maven, and nothing of their Hadoop or Howdah."""
    rust = {"CARGO_HOME": f"{Path.home()}/.cargo", "RUSTUP_HOME": f"{Path.home()}/.rustup"}
    foreign = ("HADOOP_", "HOWDAH_", "XDG_")
    return rust | {key: value for key, value in os.environ.items() if not key.startswith(foreign)}


def _emulator() -> Path:
    def fetch(folder: Path) -> None:
        with debian.unpacked("qemu-user-static") as files:
            shutil.copy(files / f"usr/bin/qemu-{platform.machine()}-static", folder / "qemu")

    return cached("qemu", platform.machine(), fetch) / "qemu"
