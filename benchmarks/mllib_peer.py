"""For spark-submit: ALGORITHM TABLE [CLUSTERS]. It prints the coefficients or the loss."""

import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession

algorithm, path, *more = sys.argv[1:]
reader = SparkSession.builder.getOrCreate().read
is_csv = path.endswith(".csv")
table = reader.csv(path, header=True, inferSchema=True) if is_csv else reader.parquet(path)
rows = VectorAssembler(inputCols=table.columns[:-1], outputCol="features").transform(table)
if algorithm == "linreg":
    model = LinearRegression(labelCol="y").fit(rows)
    print(*model.coefficients, model.intercept, sep="\n")
elif algorithm.startswith("logreg"):
    for _ in range(3 if algorithm == "logreg-thrice" else 1):
        print(LogisticRegression(labelCol="y").fit(rows).summary.objectiveHistory[-1])
else:
    print(KMeans(k=int(more[0]), seed=1).fit(rows).summary.trainingCost)
