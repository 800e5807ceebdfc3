"""Runs commands.txt against the empty three-node cluster in $HDFS_URL, and prints what happens.

With the path of `howdah` as its argument it uses Howdah's shell, and otherwise Apache's.
"""

import getpass
import hashlib
import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# One zone in two notations. It is not UTC, so that mixing up the two shows.
POSIX_ZONE, JAVA_ZONE = "IST-5:30", "GMT+05:30"
LONG_OUTPUT_BYTES = 1000


def main():
    sys.stdout.reconfigure(encoding="utf-8")
    os.umask(0o022)
    shell = howdah(Path(sys.argv[1]).resolve()) if len(sys.argv) > 1 else apache()
    with tempfile.TemporaryDirectory() as local:
        os.chdir(local)
        os.symlink(ROOT / "formats/tests/hadoop/recorded", "formats")
        names = {"{fs}": os.environ["HDFS_URL"], "{local}": os.getcwd()}
        with shell as run:
            for line in (HERE / "commands.txt").read_text(encoding="utf-8").splitlines():
                if line and not line.startswith("#"):
                    print(line + "\n" + describe(line, run, names))


def describe(line, run, names):
    line, _, note = line.partition("  # ")
    for name, value in names.items():
        line = line.replace(name, value)
    code, out, err = execute(line, run)
    # A listing would hide its times and addresses in the hash.
    if len(out) > LONG_OUTPUT_BYTES and not re.search("-ls|-find", line):
        out = f"({len(out)} bytes with SHA-256 {hashlib.sha256(out).hexdigest()})\n".encode()
    out, err = (normalise(stream, names) for stream in (out, err))
    if note == "figures vary":
        out = re.sub(" +", " ", re.sub(r"\d+(\.\d)?( [KMGT])?", "N", out))
    if note == "own words":
        err = "(a message)" if err else ""
    elif code == 255:
        # The usage text follows.
        err = err.partition("\n")[0]
    lines = [f"  | {text}" for text in out.split("\n")[:-1]]
    lines += [f"  | {text}(no newline)" for text in out.split("\n")[-1:] if text]
    # Apache walks a local directory in the disk's order.
    lines += [f"  ! {text}" for text in sorted(err.splitlines())]
    return "\n".join([*lines, f"  exit {code}"])


def execute(line, run):
    if line.startswith("$ "):
        environment = os.environ | {"TZ": POSIX_ZONE, "LC_ALL": "C"}
        done = subprocess.run(line[2:], shell=True, capture_output=True, env=environment)
        return done.returncode, done.stdout, done.stderr
    args, user, stdin = shlex.split(line), "alice", b""
    if args[0].startswith("@"):
        user = args.pop(0)[1:].replace("super", getpass.getuser())
    if args[-2:-1] == ["<"]:
        args, stdin = args[:-2], Path(args[-1]).read_bytes()
    return run(user, args, stdin)


def normalise(stream, names):
    text = stream.decode(errors="backslashreplace").replace("\0", "\\0")
    for name, value in names.items():
        text = text.replace(value, name)
    # The commands set only times before 2010.
    return re.sub(r"20[1-9]\d-\d\d-\d\d \d\d:\d\d(:\d\d)?", "{now}", text)


@contextmanager
def howdah(binary):
    def run(user, args, stdin):
        done = subprocess.run(
            ["hadoop", "fs", *args],
            executable=binary,
            input=stdin,
            capture_output=True,
            env=os.environ | {"HADOOP_USER_NAME": user, "TZ": POSIX_ZONE},
            timeout=120,
        )
        return done.returncode, done.stdout, done.stderr

    yield run


@contextmanager
def apache():
    find_jars = [ROOT / "scripts/hadoop-classpath", "--compile", HERE / "ShellServer.java"]
    jars = subprocess.check_output(find_jars, text=True).strip()
    classpath = os.pathsep.join([os.environ["HADOOP_CONF_DIR"], jars])
    with subprocess.Popen(
        ["java", "-cp", classpath, f"-Duser.timezone={JAVA_ZONE}", "ShellServer"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"LC_ALL": "C.UTF-8"},
    ) as jvm:

        def receive():
            return jvm.stdout.read(*struct.unpack(">I", jvm.stdout.read(4)))

        def run(user, args, stdin):
            for field in (user.encode(), "\0".join(args).encode(), stdin):
                jvm.stdin.write(struct.pack(">I", len(field)) + field)
            jvm.stdin.flush()
            return int(receive()), receive(), receive()

        yield run


if __name__ == "__main__":
    main()
