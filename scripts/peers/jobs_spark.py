"""The benchmark's jobs in Spark. The arguments are SCRATCH and, optionally, a limit in MiB."""

import sys
from pathlib import Path

from local_spark import session
from pyspark.sql import DataFrame, functions
from serving import serve

ORDERS = "customer LONG, cents LONG, day STRING, item STRING"
CUSTOMERS = "customer LONG, name STRING, country STRING"
PARTITION_BYTES = 128 << 20


def word_count(text: str, out: str) -> None:
    words = functions.explode(functions.split("value", "[ \t\f]+")).alias("word")
    counts = spark.read.text(text).select(words).where("word <> ''").groupBy("word").count()
    # Like Hadoop's, each part file is sorted, and there is no order between them.
    write(counts.sortWithinPartitions("word"), out)


def sort(records: str, out: str) -> None:
    usual = spark.sparkContext.defaultParallelism * 4
    partitions = max(usual, Path(records).stat().st_size // PARTITION_BYTES)
    lines = spark.read.text(records).repartitionByRange(partitions, "value")
    lines.sortWithinPartitions("value").write.text(out)


def join(customers: str, orders: str, out: str) -> None:
    write(
        spark.read.csv(customers, CUSTOMERS).join(spark.read.csv(orders, ORDERS), "customer"), out
    )


def grouped_sum(orders: str, out: str) -> None:
    write(spark.read.csv(orders, ORDERS).groupBy("customer").sum("cents"), out)


def k_means(points: str, centres: str, rounds: str, out: str) -> None:
    """MLlib's own, on points that it parses once and caches. Each line is `[x,y,...]`.

    It is called in the JVM, as Python's wrappers either take no first centres or pickle each point.
    """
    context = spark.sparkContext
    mllib = context._jvm.org.apache.spark.mllib
    first = [mllib.linalg.Vectors.parse(line) for line in Path(centres).read_text().splitlines()]
    method = (
        mllib.clustering.KMeans().setK(len(first)).setMaxIterations(int(rounds)).setEpsilon(0.0)
    )
    vectors = mllib.util.MLUtils.loadVectors(context._jsc.sc(), points, context.defaultParallelism)
    model = method.setInitialModel(mllib.clustering.KMeansModel(first)).run(vectors)
    Path(out).mkdir()
    Path(out, "part-0").write_text("".join(f"{it.toString()}\n" for it in model.clusterCenters()))


def write(table: DataFrame, out: str) -> None:
    table.select(functions.concat_ws("\t", *table.columns)).write.text(out)


# Spark computes in six tenths of what its heap has above 300 MiB.
heap_mib = [300 + int(limit) * 10 // 6 for limit in sys.argv[2:]]
with session(sys.argv[1], *heap_mib) as spark:
    serve(word_count, sort, join, grouped_sum, k_means)
