"""Spark on this machine's cores, listening on loopback alone."""

import os

from pyspark.sql import SparkSession


def session(scratch: str, heap_mib: int | None = None) -> SparkSession:
    cores = len(os.sched_getaffinity(0))
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": f"{heap_mib or 2048 * (cores + 1)}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": scratch,
        # The default, 4 MiB, suits remote files, and would make a task of every 32 small ones.
        "spark.sql.files.openCostInBytes": "64k",
        "spark.sql.shuffle.partitions": str(4 * cores),
        "spark.sql.warehouse.dir": f"file://{scratch}/warehouse",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()
