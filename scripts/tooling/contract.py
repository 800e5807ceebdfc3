"""Hadoop's file-system contract tests, run on a URL and counted."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from tooling import SCRIPTS, Failure, java

# The suites write files of 1 KiB blocks. Hadoop's own test cluster lifts this limit too.
CLUSTER_SETTINGS = ["dfs.namenode.fs-limits.min-block-size=0"]

# Hadoop does not run these suites on WebHDFS, and its own client fails parts of them on its own
# servers (`scripts/conformance --apache webhdfs`). They run here too, but may fail.
_WEBHDFS_CLIENT_LIMITS = {
    r"(LeaseRecovery|SafeMode)\.": "it has no such call",
    r"MultipartUploader\.test(Concurrent|Single|UploadEmpty|MultipartUpload(Empty|Reverse|\())": (
        "it has no path handles"
    ),
    r"Create\.testSyncable": "its streams cannot hflush",
    r"Append\.testRenameFileBeingAppended": "it does not wait for the server to open the file",
    r"Seek\.test(NegativeSeek|SeekReadClosedFile)": "it does not check a seek",
    r"Seek\.test(ReadFullyPastEOF|SeekPastEndOfFile)|VectoredRead\.testEOFRanges": (
        "a read past the end is not an EOFException"
    ),
}


def run(url: str, suites: str) -> None:
    """Runs the suites that match a pattern, and prints the counts, skips and failures."""
    classpath = java.classpath("contract", SCRIPTS / "java" / "Contracts.java")
    with tempfile.TemporaryDirectory() as folder:
        jvm = ["java", "-cp", classpath, f"-Dcontract.url={url}", f"-Djava.io.tmpdir={folder}"]
        junit = ["org.junit.platform.console.ConsoleLauncher", "execute", "--reports-dir=."]
        selection = [
            "--scan-classpath",
            classpath.split(os.pathsep)[0],
            "-n",
            rf"Contracts\$({suites})",
        ]
        done = subprocess.run([*jvm, *junit, *selection], cwd=folder, capture_output=True)
        report = Path(folder, "TEST-junit-jupiter.xml")
        if not report.exists():
            raise Failure(f"JUnit did not finish:\n{done.stderr.decode(errors='replace')[-4000:]}")
        cases = list(ElementTree.parse(report).iter("testcase"))

    outcomes = Counter({"passed": 0, "skipped": 0, "failed": 0})
    remarks = {}
    limits = _WEBHDFS_CLIENT_LIMITS if url.startswith("webhdfs:") else {}
    for case in cases:
        name = f"{case.attrib['classname'].removeprefix('Contracts$')}.{case.attrib['name']}"
        outcome, detail = _outcome(case)
        for pattern, reason in limits.items():
            if outcome == "failed" and re.match(pattern, name):
                outcome, detail = "beyond Hadoop's client", reason
        outcomes[outcome] += 1
        if outcome != "passed":
            # One line stands for all the parameters of a test.
            remarks[f"{outcome}: {name.partition('(')[0]}"] = detail
    for test, detail in sorted(remarks.items()):
        print(f"{test}: {detail}")
    print(f"{url}:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    if outcomes["failed"] or not outcomes["passed"]:
        raise Failure(f"{outcomes['failed']} of {len(cases)} contract tests failed")


def _outcome(case: ElementTree.Element) -> tuple[str, str]:
    for child in case:
        lines = (child.text or "").strip().splitlines()
        if child.tag == "skipped":
            return "skipped", "".join(lines[:1]).partition(": ")[2]
        if child.tag in ("failure", "error"):
            in_tests = [line for line in lines[4:] if "hadoop.fs.contract." in line]
            return "failed", "\n".join(lines[:4] + in_tests[:3])
    return "passed", ""
