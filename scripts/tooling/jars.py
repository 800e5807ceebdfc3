"""The slow checks of Java jobs: Apache's own examples, a jar built by Maven, and the newest JDK."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tooling import ROOT, Failure, howdah, java, note, output
from tooling.cache import cached

_NEWEST_JDK = 25
_TEXT = ROOT / "LICENSE"


def check() -> None:
    with (
        howdah.cluster(howdah.build("dev"), 3) as cluster,
        tempfile.TemporaryDirectory() as folder,
    ):
        cluster.run("dfs", "-put", _TEXT, "text")
        _apache_examples(cluster, Path(folder))
        _maven_jar(cluster, Path(folder))


def check_newest_jdk() -> None:
    """Runs the tests of Java jobs with the drivers and tasks on that JDK."""
    environment = os.environ | {"JAVA_HOME": str(_newest_jdk())}
    subprocess.run(["cargo", "test", "--test", "java"], cwd=ROOT, env=environment, check=True)


def _apache_examples(cluster: howdah.Cluster, folder: Path) -> None:
    libraries = java.classpath("tools")
    (jar,) = (entry for entry in libraries.split(os.pathsep) if "mapreduce-examples" in entry)
    local = ["java", f"-Djava.io.tmpdir={folder}", "-cp", libraries]
    local.append("org.apache.hadoop.examples.ExampleDriver")
    for name, *rest in (["wordcount"], ["grep", "[Ll]icens[a-z]+"], ["wordmean"], ["multifilewc"]):
        note(name)
        cluster.run("jar", jar, name, "text", name, *rest)
        subprocess.run([*local, name, _TEXT, name, *rest], cwd=folder, check=True)
        # Grep leaves the order of equal counts open.
        theirs = sorted((folder / name / "part-r-00000").read_text().splitlines())
        if sorted(cluster.run("dfs", "-cat", f"{name}/part-*").splitlines()) != theirs:
            raise Failure(f"Apache's {name} gives another answer on Howdah")

    note("pi")
    if "3.14" not in (estimate := cluster.run("jar", jar, "pi", "4", "10000")):
        raise Failure(f"pi says: {estimate}")
    note("terasort")
    cluster.run("jar", jar, "teragen", "20000", "rows")
    cluster.run("jar", jar, "terasort", "-D", "mapreduce.job.reduces=3", "rows", "sorted")
    cluster.run("jar", jar, "teravalidate", "sorted", "verdict")
    verdict = cluster.run("dfs", "-cat", "verdict/part-*")
    if not verdict.startswith("checksum\t") or "error" in verdict:
        raise Failure(f"teravalidate says: {verdict[:500]}")


def _maven_jar(cluster: howdah.Cluster, folder: Path) -> None:
    note("the classic tutorial, built by Maven")
    project = shutil.copytree(ROOT / "tests" / "java" / "classic", folder / "classic")
    output("mvn", "--batch-mode", "--file", project, "package")
    cluster.run("jar", project / "target" / "wordcounter-1.jar", "text", "classic")
    counts = [cluster.run("dfs", "-cat", f"{name}/part-*") for name in ("classic", "wordcount")]
    if counts[0] != counts[1]:
        raise Failure("the tutorial's word count differs from Apache's")


def _newest_jdk() -> Path:
    """An installed one, or else conda-forge's."""
    for release in sorted(Path("/usr/lib/jvm").glob("*/release")):
        if f'JAVA_VERSION="{_NEWEST_JDK}' in release.read_text():
            return release.parent
    if not shutil.which("micromamba"):
        raise Failure(f"install JDK {_NEWEST_JDK} under /usr/lib/jvm, or micromamba to fetch it")

    def install(folder: Path) -> None:
        create = ["micromamba", "create", "--yes", "--channel", "conda-forge", "--prefix"]
        output(*create, folder / "env", f"openjdk={_NEWEST_JDK}")

    return cached("jdk", str(_NEWEST_JDK), install) / "env" / "lib" / "jvm"
