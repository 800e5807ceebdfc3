"""Hadoop's file-system contract tests, run on a URL and counted."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from tooling import SCRIPTS, Failure, java

# The suites write files of 1 KiB blocks. Hadoop's own test cluster lifts this limit too.
CLUSTER_SETTINGS = ["dfs.namenode.fs-limits.min-block-size=0"]


def run(url: str, suites: str) -> None:
    """Runs the suites that match a pattern, and prints the counts, skips and failures."""
    classpath = java.classpath("contract", SCRIPTS / "java" / "Contracts.java")
    with tempfile.TemporaryDirectory() as folder:
        jvm = ["java", "-cp", classpath, f"-Dcontract.url={url}", f"-Djava.io.tmpdir={folder}"]
        junit = ["org.junit.platform.console.ConsoleLauncher", "execute", "--reports-dir=."]
        selection = ["--scan-classpath", classpath.split(":")[0], "-n", rf"Contracts\$({suites})"]
        done = subprocess.run([*jvm, *junit, *selection], cwd=folder, capture_output=True)
        report = Path(folder, "TEST-junit-jupiter.xml")
        if not report.exists():
            raise Failure(f"JUnit did not finish:\n{done.stderr.decode(errors='replace')[-4000:]}")
        cases = list(ElementTree.parse(report).iter("testcase"))

    outcomes: Counter[str] = Counter()
    for case in cases:
        outcome, detail = _outcome(case)
        outcomes[outcome] += 1
        if outcome != "passed":
            suite = case.attrib["classname"].removeprefix("Contracts$")
            print(f"{outcome}: {suite}.{case.attrib['name']}: {detail}")
    print(
        f"{url}:", ", ".join(f"{outcomes[kind]} {kind}" for kind in ("passed", "skipped", "failed"))
    )
    if outcomes["failed"] or not outcomes["passed"]:
        raise Failure(f"{outcomes['failed']} of {len(cases)} contract tests failed")


def _outcome(case: ElementTree.Element) -> tuple[str, str]:
    for child in case:
        lines = (child.text or "").strip().splitlines()
        if child.tag == "skipped":
            return "skipped", "".join(lines[:1])
        if child.tag in ("failure", "error"):
            in_tests = [line for line in lines if "hadoop.fs.contract." in line]
            return "failed", "\n".join(lines[:4] + in_tests[:3])
    return "passed", ""
