"""Has Spark write, append to, read and overwrite a partitioned Parquet table under URL."""

import sys
import tempfile

from local_spark import session

ROWS = 300_000
REGIONS = ["north", "two words", "100%", "象"]

table = f"{sys.argv[1]}/warehouse/sales"
with tempfile.TemporaryDirectory() as scratch, session(scratch) as spark:
    region = f"elt(int(id % {len(REGIONS)}) + 1, {', '.join(map(repr, REGIONS))}) AS region"
    sales = spark.range(ROWS).selectExpr("id", "sha2(string(id), 256) AS receipt", region)
    sales.where("id < 1000").write.partitionBy("region").parquet(table)
    sales.where("id >= 1000").write.mode("append").partitionBy("region").parquet(table)

    stored = spark.read.parquet(table)
    assert stored.count() == ROWS
    assert sales.exceptAll(stored).isEmpty()
    assert stored.where("region = '象' AND id < 10").count() == 2

    sales.limit(7).write.mode("overwrite").parquet(table)
    assert spark.read.parquet(table).count() == 7
