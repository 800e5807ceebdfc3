"""Virtual environments with the pinned packages of scripts/requirements/."""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

from tooling import SCRIPTS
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
