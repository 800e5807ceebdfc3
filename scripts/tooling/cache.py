"""The per-user cache, shared by all checkouts and safe under concurrent use."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tooling import note

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "howdah-dev"


def cached(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, once for each `recipe` (whatever decides its contents).

    It is built in place, because a virtual environment cannot be moved, and marked when whole.
    """
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            note(f"Preparing {folder}")
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder
