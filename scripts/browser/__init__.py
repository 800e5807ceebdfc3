"""Headless Chromium, for the site's tests and screenshots. Run it with `python-path browser`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import sync_playwright

from tooling import CHROMIUM_COMMANDS, Failure

# Chromium must call nobody but the cluster under test.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]


@contextmanager
def open_page(site: str) -> Iterator[Any]:
    """A Playwright page whose addresses are relative to `site`."""
    program = next(filter(None, map(shutil.which, CHROMIUM_COMMANDS)), None)
    if not program:
        raise Failure("Chromium is not on PATH: scripts/test installs it")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser.new_page(base_url=site, locale="en-US")
