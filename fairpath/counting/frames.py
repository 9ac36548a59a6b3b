"""Knows a Spark frame without importing Spark."""


def is_spark_frame(log: object) -> bool:
    return type(log).__module__.startswith("pyspark.sql") and hasattr(log, "mapInArrow")
