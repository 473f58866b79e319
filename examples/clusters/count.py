"""Counts words on a private Spark: spark-submit count.py INPUT OUTPUT_DIRECTORY"""

import sys

from pyspark import SparkContext  # type: ignore[import]

with SparkContext(appName="count") as spark:
    words = spark.textFile(sys.argv[1], 16).flatMap(str.split)
    counts = words.map(lambda word: (word, 1)).reduceByKey(lambda one, other: one + other)
    counts.map(lambda pair: f"{pair[1]} {pair[0]}").saveAsTextFile(sys.argv[2])
