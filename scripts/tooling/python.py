"""Virtual environments with the pinned packages of scripts/requirements/."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

from tooling import SCRIPTS, output
from tooling.cache import cached

_REQUIREMENTS = SCRIPTS / "requirements"


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Print the path of a Python that has a set of packages, fetched on first use."
    )
    parser.add_argument("set", choices=sorted(path.stem for path in _REQUIREMENTS.glob("*.txt")))
    print(interpreter(parser.parse_args().set))
    return 0


def interpreter(package_set: str) -> Path:
    """A Python with the packages of `requirements/<package_set>.txt`."""
    requirements = _REQUIREMENTS / f"{package_set}.txt"

    def build(folder: Path) -> None:
        venv.create(folder, symlinks=True, with_pip=True)
        pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--requirement", str(requirements)], check=True, stdout=sys.stderr)

    recipe = sys.base_prefix + sys.version + requirements.read_text()
    return cached(f"python-{package_set}", recipe, build) / "bin" / "python"


def run(package_set: str, script: Path, *arguments: str | Path) -> str:
    """Runs a script as if its environment were activated, and returns its stdout."""
    return output(interpreter(package_set), script, *arguments, environment=activated(package_set))


def activated(package_set: str) -> dict[str, str]:
    """Spark's launcher looks for its own files through the first Python on PATH."""
    path = f"{interpreter(package_set).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path}


def pinned(package_set: str) -> str:
    """The version of the one package in a set."""
    return (_REQUIREMENTS / f"{package_set}.txt").read_text().partition("==")[2].strip()
