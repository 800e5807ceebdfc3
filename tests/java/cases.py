"""In the current folder, `prepare` makes inputs and jars, and `report` sums up out/ and logs/."""

import bz2
import gzip
import hashlib
import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
COUNTERS = re.compile(
    r"\t\t((?:Map|Combine|Reduce) (?:input|output) (?:records|groups)|Map output bytes"
    r"|KEPT|DROPPED|linked|\w\.txt)=([1-9]\d*)"
)


def prepare():
    dice = random.Random(1)

    def roll(sides):
        return int(dice.random() * sides)

    words = ["".join("abcdeé語"[roll(7)] for _ in range(1 + roll(3))) for _ in range(90)]
    words += ["x" * length for length in (253, 254, 255, 256)]

    def text(lines):
        return "".join(
            " ".join(words[roll(1 + roll(len(words)))] for _ in range(8)) + "\n"
            for _ in range(lines)
        ).encode()

    def sales(count):
        return "".join(f"shop{roll(9)},item{roll(7)},{roll(401) - 200}\n" for _ in range(count))

    files = {
        "in/text/a.txt": text(300),
        "in/text/b.txt": text(280) + " ".join(words[-4:]).encode(),
        "in/text/c.txt": text(260) + b"y" * 70_000,
        "in/empty/none.txt": b"",
        "in/packed/a.gz": gzip.compress(text(50), mtime=0),
        "in/packed/b.bz2": bz2.compress(text(50)),
        "in/sales/1.csv": sales(700).encode(),
        "in/sales/2.csv": sales(680).encode(),
        "in/many/1.csv": sales(150_000).encode(),
        "in/towns.tsv": "".join(f"shop{shop}\ttown{shop % 3}\n" for shop in range(8)).encode(),
        "in/stop.txt.cached": words[0].encode(),
        "stop.txt": words[1].encode(),
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    with zipfile.ZipFile("lists.zip", "w") as lists:
        lists.writestr("more.txt", words[2])
    Path("logs").mkdir()
    build_jar("jobs.jar", "jobs", "classic")
    build_jar("library.jar", "library")


def build_jar(name, *folders):
    sources = [source for folder in folders for source in sorted((HERE / folder).glob("*.java"))]
    command = [HERE.parent.parent / "scripts/hadoop-classpath", "--compile", *sources]
    classes = Path(subprocess.check_output(command, text=True).split(":")[0])
    with zipfile.ZipFile(name, "w") as jar:
        for file in sorted(classes.rglob("*.class")):
            jar.write(file, file.relative_to(classes))


def report():
    for log in sorted(Path("logs").glob("*.err")):
        print("==", log.stem)
        print(log.with_suffix(".out").read_text(encoding="utf-8"), end="")
        # The local runner also logs each task's counters.
        totals = re.findall(r"Job: Counters: \d+\n((?:\t.*\n)*)", log.read_text(encoding="utf-8"))
        counters = COUNTERS.findall("".join(totals))
        print(", ".join(f"{name}={total}" for name, total in sorted(counters)))
        out = Path("out", log.stem)
        for file in sorted(out.rglob("[!.]*")):
            print(file.relative_to(out), summary(file))


def summary(file):
    if file.is_dir():
        return "folder"
    content = file.read_bytes()
    # Its sync marker is random. The drivers read these files back.
    if content.startswith(b"SEQ"):
        return "SequenceFile"
    content = gzip.decompress(content) if file.suffix == ".gz" else content
    return f"{len(content)} {hashlib.sha256(content).hexdigest()[:16]} {ascii(content[:40])}"


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    {"prepare": prepare, "report": report}[sys.argv[1]]()
