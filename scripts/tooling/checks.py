"""Everything that CI runs: set-up, linters, then tests."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from tooling import CHROMIUM_COMMANDS, ROOT, Failure, java, note, python, run_steps

# The Debian package for each command that the linters and tests call.
_PACKAGES = {
    "awk": "mawk",
    "bzip2": "bzip2",
    "cc": "build-essential",
    "curl": "curl",
    "git": "git",
    "faketime": "faketime",
    "javac": "default-jdk-headless",
    "mvn": "maven",
    "openssl": "openssl",
    "shellcheck": "shellcheck",
    "ss": "iproute2",
    "strace": "strace",
}
_PYTHON_SETTINGS = "scripts/pyproject.toml"


def main() -> int:
    steps: dict[str, Callable[[], None]] = {
        "rustfmt": lambda: _run("cargo", "fmt", "--all", "--check"),
        "shellcheck": lambda: _run("shellcheck", *_sources(".sh", "(ba)?sh")),
        "ruff": _ruff,
        "mypy": _mypy,
        "javac": _javac,
        "clippy": lambda: _cargo("clippy", "--all-targets", "--", "--deny", "warnings"),
        "tests": _tests,
    }
    parser = argparse.ArgumentParser(
        description="Install what is missing, then run the linters and the tests."
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"of: {', '.join(steps)}")
    chosen = parser.parse_args().steps
    os.chdir(ROOT)
    _install_missing_tools()
    return run_steps(steps, chosen)


def _install_missing_tools() -> None:
    if not shutil.which("cargo"):
        raise Failure("cargo is not on PATH: install Rust with rustup")
    if not all(_works("cargo", tool, "--version") for tool in ("fmt", "clippy")):
        _run("rustup", "component", "add", "rustfmt", "clippy")

    missing = [package for command, package in _PACKAGES.items() if not shutil.which(command)]
    if not any(map(shutil.which, CHROMIUM_COMMANDS)):
        missing.append(CHROMIUM_COMMANDS[0])
    # Debian ships the part of venv that installs pip separately.
    if not _works("python3", "-c", "import ensurepip"):
        missing.append("python3-venv")
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise Failure(f"install your system's equivalents of Debian's {', '.join(missing)}")
    note(f"Installing {', '.join(missing)}")
    apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    _run(*apt, "update", "-qq")
    _run(*apt, "install", "-qq", "--no-install-recommends", *missing)


def _ruff() -> None:
    ruff: list[str | Path] = [
        python.interpreter("lint"),
        "-m",
        "ruff",
        "--config",
        _PYTHON_SETTINGS,
    ]
    sources = _sources(".py", "python3?")
    _run(*ruff, "check", *sources)
    _run(*ruff, "format", "--check", *sources)


def _mypy() -> None:
    sources = [path for path in _sources(".py", "python3?") if "tests" not in path.parts]
    _run(python.interpreter("lint"), "-m", "mypy", "--config-file", _PYTHON_SETTINGS, *sources)


def _javac() -> None:
    classpath = os.pathsep.join(map(java.classpath, ["contract", "yarn", "servers", "tools"]))
    sources = [path for path in _files() if path.suffix == ".java"]
    # A folder at a time, as unrelated programs may use the same class names.
    for folder in sorted({source.parent for source in sources}):
        with tempfile.TemporaryDirectory() as classes:
            _run(*java.JAVAC, "-cp", classpath, "-d", classes, *sorted(folder.glob("*.java")))


def _tests() -> None:
    # Tests would fetch these themselves, but a download is no part of any test's time limit.
    for jar_set in ("client", "junit", "servers", "tools"):
        java.classpath(jar_set)
    python.interpreter("clients")
    python.interpreter("browser")
    _cargo("test", "--no-fail-fast")


def _sources(suffix: str, interpreter: str) -> list[Path]:
    """The files with this suffix, and the scripts whose first line names this interpreter."""

    def names_interpreter(path: Path) -> bool:
        with path.open(errors="replace") as script:
            return bool(re.match(rf"#!.*\b{interpreter}\b", script.readline()))

    return [path for path in _files() if path.suffix == suffix or names_interpreter(path)]


def _files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = map(Path, subprocess.check_output(listing, text=True).split("\0"))
    return [path for path in paths if path.is_file()]


def _cargo(command: str, *arguments: str) -> None:
    _run("cargo", command, "--workspace", "--locked", *arguments)


def _run(*command: str | Path) -> None:
    if status := subprocess.call(command):
        raise Failure(f"{command[0]} exited with status {status}")


def _works(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
