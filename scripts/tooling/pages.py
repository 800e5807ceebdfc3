"""Follows a page of the manual as a reader would.

An `sh` block is typed, a block whose fence names a file is saved as that file, and a `text` block
straight after commands is what they must print.
"""

import re
import shlex

_BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def script(page: str) -> str:
    """The page as a bash script, which stops at its first failure."""
    lines = ["set -euo pipefail", "printed=$PWD/.printed"]
    for language, file, code, expected in _BLOCK.findall(page):
        if file:
            lines.append(f"printf %s {shlex.quote(code)} > {shlex.quote(file)}")
        elif language == "sh" and expected:
            lines.append(f'{{\n{code}}} > "$printed"')
            lines.append(f'printf %s {shlex.quote(expected)} | diff - "$printed" >&2')
        elif language == "sh":
            lines.append(code)
    return "\n".join(lines)
