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
_SERVERS = [*_CLIENT, f"org.apache.hadoop:hadoop-client-minicluster:{HADOOP_VERSION}"]

# Each set is complete as written: nothing is resolved transitively.
JAR_SETS = {
    "client": _CLIENT,
    "servers": _SERVERS,
    "tools": [
        *_CLIENT,
        f"org.apache.hadoop:hadoop-streaming:{HADOOP_TOOLS_VERSION}",
        f"org.apache.hadoop:hadoop-mapreduce-examples:{HADOOP_TOOLS_VERSION}",
        "commons-cli:commons-cli:1.9.0",
    ],
    # The minicluster jar holds hadoop-common's tests, relocated to match the client jars.
    "contract": [
        *_SERVERS,
        "org.junit.platform:junit-platform-console-standalone:1.14.2",
        "org.assertj:assertj-core:3.27.7",
    ],
}

# FsShell refuses to start without a core-site.xml. A folder earlier on the class path wins.
_DEFAULT_CONF = SCRIPTS / "hadoop-conf"

# Hadoop's jars name annotation classes and jars that they do not ship.
JAVAC = ["javac", "-Xlint:all,-classfile,-path", "-Werror", "-proc:none", "-encoding", "UTF-8"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"Print a class path of Apache Hadoop {HADOOP_VERSION}, fetched on first use.",
        epilog="client: FsShell, FileSystem, the local job runner and codecs. "
        "servers: those and the daemons. tools: the client, Streaming and the examples. "
        "contract: the servers, JUnit and the file-system contract tests.",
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
    libraries = os.pathsep.join(map(str, [*jars(JAR_SETS[jar_set]), _DEFAULT_CONF]))
    if not sources:
        return libraries

    def build(folder: Path) -> None:
        command = [*JAVAC, "-cp", libraries, "-d", str(folder), *map(str, sources)]
        subprocess.run(command, check=True, stdout=sys.stderr)

    recipe = repr([JAR_SETS[jar_set], [source.read_bytes() for source in sources]])
    return f"{cached(sources[0].stem, recipe, build)}{os.pathsep}{libraries}"


def jars(artifacts: list[str]) -> list[Path]:
    """The jars of these `group:artifact:version` coordinates, in that order."""
    coordinates = [artifact.split(":") for artifact in artifacts]

    def fetch(folder: Path) -> None:
        items = "".join(
            f"<artifactItem><groupId>{group}</groupId><artifactId>{name}</artifactId>"
            f"<version>{version}</version></artifactItem>"
            for group, name, version in coordinates
        )
        (folder / "pom.xml").write_text(_POM.format(items=items))
        maven = ["mvn", "--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory=."]
        subprocess.run(maven, cwd=folder, check=True, stdout=sys.stderr)

    folder = cached("jars", repr(artifacts), fetch)
    return [folder / f"{name}-{version}.jar" for _, name, version in coordinates]


_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>howdah</groupId><artifactId>jars</artifactId><version>1</version>
  <build><plugins><plugin>
    <artifactId>maven-dependency-plugin</artifactId><version>3.8.1</version>
    <configuration><artifactItems>{items}</artifactItems></configuration>
  </plugin></plugins></build>
</project>
"""
