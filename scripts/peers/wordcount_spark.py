"""Writes the sorted word counts of TEXT into the folder OUT, and prints the seconds it took.

Starting Spark and a warm-up on the head of the text are off the clock.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from local_spark import session
from pyspark.sql import functions

WARM_UP_BYTES = 32 << 20


def count_words(text: Path, out: Path) -> None:
    words = functions.explode(functions.split("value", "[ \t\f]+")).alias("word")
    counts = spark.read.text(str(text)).select(words).where("word <> ''").groupBy("word").count()
    # Like Hadoop's, each part file is sorted, and there is no order between them.
    lines = counts.sortWithinPartitions("word").select(functions.concat_ws("\t", "word", "count"))
    lines.write.text(str(out))


text, out = map(Path, sys.argv[1:])
with tempfile.TemporaryDirectory(dir=out.parent) as scratch, session(scratch) as spark:
    sample = Path(scratch, "sample.txt")
    with text.open("rb") as file:
        sample.write_bytes(file.read(WARM_UP_BYTES))
    count_words(sample, Path(scratch, "warm-up"))
    os.sync()
    start = time.perf_counter()
    count_words(text, out)
    print(time.perf_counter() - start)
