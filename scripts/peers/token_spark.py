"""Has Spark write and read a table under URL, and try both again once its token is revoked.

It prints "ready" in between, and goes on when stdin ends.
"""

import sys
import tempfile

from local_spark import session

ROWS = 100_000

table = f"{sys.argv[1]}/numbers"
with tempfile.TemporaryDirectory() as scratch, session(scratch) as spark:
    numbers = spark.range(ROWS)
    numbers.write.parquet(table)
    stored = spark.read.parquet(table)
    assert stored.count() == ROWS
    assert numbers.exceptAll(stored).isEmpty()

    print("ready", flush=True)
    sys.stdin.read()
    spark.sparkContext.setLogLevel("OFF")
    for attempt in (stored.collect, lambda: numbers.write.parquet(f"{table}-again")):
        try:
            attempt()
        except Exception as refusal:
            assert "token 1 was revoked" in str(refusal), refusal
        else:
            raise AssertionError("Spark was let in with a revoked token")
