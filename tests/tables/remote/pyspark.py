"""Runs SQL in PySpark, as an oracle. It is the pyspark package's, whatever Spark the jobs use."""

import json
import os
import subprocess
import sys

PYSPARK = """
import json, sys
from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local[1]").enableHiveSupport()
for key, value in json.loads(sys.argv[1]).items():
    builder = builder.config(key, value)
builder = builder.config("spark.driver.host", "localhost").config("spark.ui.enabled", False)
spark = builder.getOrCreate()
print(json.dumps([[list(row) for row in spark.sql(query).collect()] for query in sys.argv[2:]]))
"""


def pyspark(conf, *queries):
    argv = [sys.executable, "-c", PYSPARK, json.dumps(conf), *queries]
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(argv, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
