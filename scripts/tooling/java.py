"""Apache Hadoop's jars, fetched through Maven, and our Java helpers built against them."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tooling import SCRIPTS
from tooling.cache import cached

HADOOP_VERSION = "3.5.0"
# Streaming and the examples are thin layers over the client jars, which do the work.
HADOOP_TOOLS_VERSION = "3.4.2"

_CLIENT = [
    f"org.apache.hadoop:hadoop-client-api:{HADOOP_VERSION}",
    f"org.apache.hadoop:hadoop-client-runtime:{HADOOP_VERSION}",
    "org.slf4j:slf4j-api:2.0.17",
    "org.slf4j:slf4j-reload4j:2.0.17",
    "org.slf4j:jcl-over-slf4j:2.0.17",
    "ch.qos.reload4j:reload4j:1.2.26",
    "org.xerial.snappy:snappy-java:1.1.10.8",
    "at.yawk.lz4:lz4-java:1.10.4",
]
_JUNIT = "org.junit.platform:junit-platform-console-standalone:1.14.2"
_UNSHADED_CLIENT = [
    f"org.apache.hadoop:hadoop-common:{HADOOP_VERSION}",
    f"org.apache.hadoop:hadoop-hdfs-client:{HADOOP_VERSION}",
]

# Hadoop's shaded jars carry their dependencies inside, so these sets are complete as written.
_SHADED_SETS = {
    "client": _CLIENT,
    # A test suite with a Jetty of its own, which Hadoop's MiniDFSCluster would clash with.
    "junit": [*_CLIENT, _JUNIT, "org.eclipse.jetty:jetty-server:12.1.15"],
    "servers": [*_CLIENT, f"org.apache.hadoop:hadoop-client-minicluster:{HADOOP_VERSION}"],
    "tools": [
        *_CLIENT,
        f"org.apache.hadoop:hadoop-streaming:{HADOOP_TOOLS_VERSION}",
        f"org.apache.hadoop:hadoop-mapreduce-examples:{HADOOP_TOOLS_VERSION}",
        "commons-cli:commons-cli:1.9.0",
        "com.github.luben:zstd-jni:1.5.6-3",  # The Java bridge is linted against this set.
    ],
}
# They lack MapReduce's master and shuffle, and shading broke their copy of the contract tests.
# Maven resolves the dependencies of these sets.
_UNSHADED_SETS = {
    "contract": [
        _JUNIT,
        "org.assertj:assertj-core:3.12.2",  # The tests are linked against this one.
        *_UNSHADED_CLIENT,
        f"org.apache.hadoop:hadoop-common:{HADOOP_VERSION}:tests",
    ],
    "yarn": [
        *_UNSHADED_CLIENT,
        f"org.apache.hadoop:hadoop-mapreduce-client-app:{HADOOP_VERSION}",
        f"org.apache.hadoop:hadoop-mapreduce-client-jobclient:{HADOOP_VERSION}",
        f"org.apache.hadoop:hadoop-yarn-server-resourcemanager:{HADOOP_VERSION}",
        f"org.apache.hadoop:hadoop-yarn-server-timelineservice:{HADOOP_VERSION}",
        "org.bouncycastle:bcpkix-jdk18on:1.82",
    ],
}
JAR_SETS = _SHADED_SETS | _UNSHADED_SETS

# FsShell refuses to start without a core-site.xml. A folder earlier on the class path wins.
_DEFAULT_CONF = SCRIPTS / "hadoop-conf"

# Hadoop's jars name annotation classes and jars that they do not ship.
JAVAC = ["javac", "-Xlint:all,-classfile,-path", "-Werror", "-proc:none", "-encoding", "UTF-8"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"Print a class path of Apache Hadoop {HADOOP_VERSION}, fetched on first use.",
        epilog="client: FsShell, FileSystem, the local job runner and codecs. "
        "servers: those and HDFS's daemons. yarn: YARN's daemons and tasks. "
        "junit: the client, JUnit and Jetty. tools: the client, Streaming and the examples. "
        "contract: JUnit and the file-system contract tests.",
    )
    parser.add_argument("set", nargs="?", default="client", choices=JAR_SETS)
    parser.add_argument(
        "--compile",
        type=Path,
        nargs="+",
        default=[],
        metavar="SOURCE",
        help="also compile these Java files, once, and put their classes on the path",
    )
    arguments = parser.parse_args()
    print(classpath(arguments.set, *arguments.compile))
    return 0


def classpath(jar_set: str, *sources: Path) -> str:
    """The class path of a set of jars, with `sources` compiled against it."""
    libraries = f"{_jars(jar_set)}{os.pathsep}{_DEFAULT_CONF}"
    if not sources:
        return libraries

    def build(folder: Path) -> None:
        command = [*JAVAC, "-cp", libraries, "-d", str(folder), *map(str, sources)]
        subprocess.run(command, check=True, stdout=sys.stderr)

    recipe = repr([JAR_SETS[jar_set], [source.read_bytes() for source in sources]])
    return f"{cached(sources[0].stem, recipe, build)}{os.pathsep}{libraries}"


def _jars(jar_set: str) -> str:
    exclusions = _EXCLUDE_ALL if jar_set in _SHADED_SETS else ""
    dependencies = "".join(
        f"<dependency>{_coordinates(artifact)}{exclusions}</dependency>"
        for artifact in JAR_SETS[jar_set]
    )
    pom = _POM.format(dependencies=dependencies)

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(pom)
        # Copies, because users empty Maven's own cache.
        copy = [f"{_PLUGIN}:copy-dependencies", "-DoutputDirectory=."]
        order = [f"{_PLUGIN}:build-classpath", f"-Dmdep.prefix={folder}", "-Dmdep.outputFile=path"]
        maven = ["mvn", "--batch-mode", "--quiet", *copy, *order]
        subprocess.run(maven, cwd=folder, check=True, stdout=sys.stderr)

    return (cached(f"jars-{jar_set}", pom, fetch) / "path").read_text()


def _coordinates(artifact: str) -> str:
    """`group:artifact:version[:classifier]`, as a POM writes it."""
    parts = zip(
        ("groupId", "artifactId", "version", "classifier"), artifact.split(":"), strict=False
    )
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in parts)


_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
_EXCLUDE_ALL = (
    "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
)
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>howdah</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies>{dependencies}</dependencies>
</project>
"""
