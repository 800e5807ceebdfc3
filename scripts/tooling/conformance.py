"""The slow checks against other people's software, which CI leaves out."""

import argparse
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tooling import (
    ROOT,
    SCRIPTS,
    Failure,
    apache,
    contract,
    howdah,
    install,
    jars,
    java,
    note,
    output,
    python,
    run_steps,
)
from tooling.hosts import hosts

_NODES = 3


def main() -> int:
    suites: dict[str, Callable[[], None]] = {
        "record": _record,
        "hdfs": lambda: _contract("hdfs", arguments.apache, arguments.only),
        "webhdfs": lambda: _contract("webhdfs", arguments.apache, arguments.only),
        "jobs": _jobs_on_apache_hdfs,
        "java": jars.check,
        "jdk": jars.check_newest_jdk,
        "install": install.check,
        "spark": lambda: _spark(arguments.apache),
    }
    parser = argparse.ArgumentParser(
        description="Check Howdah against Apache Hadoop and Spark.",
        epilog="record: has Hadoop write the answers that the tests compare with, and fails if "
        "any changed. hdfs, webhdfs: Hadoop's file-system contract tests. "
        "jobs: a job reads and writes Apache HDFS. java: Apache's examples jar, and a jar "
        "built by Maven. jdk: the tests of Java jobs on JDK 25. install: "
        "each way to install, and the tutorial. spark: Parquet on hdfs://, and a token.",
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(suites)}")
    parser.add_argument("--apache", action="store_true", help="check Apache HDFS, for comparison")
    parser.add_argument(
        "--only", default=".*", metavar="REGEX", help="these contract classes, as in 'Seek|Append'"
    )
    arguments = parser.parse_args()
    return run_steps(suites, arguments.suites)


def _record() -> None:
    """Runs each file called `record` in a tests folder."""
    git = partial(subprocess.check_output, cwd=ROOT, text=True)
    before = git(["git", "diff", "--binary"])
    for recorder in git(["git", "ls-files", ":(glob)**/tests/**/record"]).splitlines():
        note(recorder)
        subprocess.run([ROOT / recorder], cwd=ROOT, check=True)
    if git(["git", "diff", "--binary"]) != before:
        raise Failure("Hadoop's answers have changed: read `git diff`, then run scripts/test")


def _contract(scheme: str, on_apache: bool, only: str) -> None:
    with _urls(on_apache, contract.CLUSTER_SETTINGS) as urls:
        contract.run(urls[scheme], only)


def _jobs_on_apache_hdfs() -> None:
    """Counts words on Howdah's tasktrackers, from and to Apache HDFS, in several blocks."""
    text = ROOT / "LICENSE"
    counts = Counter(text.read_text().split())
    expected = sorted(f"{word}\t{count}" for word, count in counts.items())
    with (
        apache.cluster(_NODES, ["dfs.namenode.fs-limits.min-block-size=0"]) as hdfs,
        howdah.cluster(howdah.build("dev"), _NODES) as cluster,
    ):
        shell = ["java", "-cp", java.classpath("client"), "org.apache.hadoop.fs.FsShell"]
        source, out = f"{hdfs.fs}/in", f"{hdfs.fs}/out"
        output(*shell, "-D", "dfs.blocksize=2048", "-put", text, source)
        cluster.run("jar", "examples", "wordcount", "-D", "mapreduce.job.reduces=2", source, out)
        found = output(*shell, "-cat", f"{out}/_SUCCESS", f"{out}/part-*")
    if sorted(found.splitlines()) != expected:
        raise Failure("the word counts that Apache's shell reads back are wrong")


def _spark(on_apache: bool) -> None:
    with _urls(on_apache, []) as urls:
        python.run("spark", SCRIPTS / "peers" / "parquet_spark.py", urls["hdfs"])
    if not on_apache:
        _spark_with_a_token()


def _spark_with_a_token() -> None:
    binary = howdah.build("dev")
    with hosts(3) as (master, joined, outside), tempfile.NamedTemporaryFile() as token:
        master.run(binary, "start", "--listen", master.address, "--nodes", "1")
        joined.join(master, binary)
        master.run(binary, "dfs", "-chown", "ada", "/")
        master.run(binary, "token", "issue", "ada", "--file", token.name)
        script, url = SCRIPTS / "peers" / "token_spark.py", f"hdfs://{master.address}:9000"
        with subprocess.Popen(
            [outside.launcher, python.interpreter("spark"), script, url],
            env=python.activated("spark") | {"HADOOP_TOKEN_FILE_LOCATION": token.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as spark:
            if "ready\n" not in (spark.stdout or ()):
                raise Failure("Spark cannot write and read with a token")
            master.run(binary, "token", "revoke", "--user", "ada")
        if spark.returncode:
            raise Failure("Spark was not told that its token is revoked")


@contextmanager
def _urls(on_apache: bool, settings: list[str]) -> Iterator[dict[str, str]]:
    """An empty cluster's URL for each scheme."""

    def by_scheme(fs: str, http: str) -> dict[str, str]:
        return {"hdfs": fs, "webhdfs": http.replace("http://", "webhdfs://")}

    if on_apache:
        with apache.cluster(_NODES, settings) as addresses:
            yield by_scheme(addresses.fs, addresses.http)
    else:
        with howdah.cluster(howdah.build("dev"), _NODES, settings) as cluster:
            status = cluster.status()
            yield by_scheme(status["fs"], status["http"])
