"""Names, gaps, encodings and other programs' files, through the real runtime."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support import write
from tests.tables.helpers import stage
from tests.tables.test_runtime import COPY_FRAME, both_engines

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.filterwarnings("ignore::mlsubmit.errors.MlsubmitWarning"),
]

GAPS = "colour,a\nred,10.5\ngreen,\nred,30.5\n"
IMPUTE = "{recode: [colour], impute: [{name: a, method: global_mean}]}"


@pytest.mark.systemds
@pytest.mark.parametrize("form", ["", ', format="csv", header=TRUE'])
@pytest.mark.parametrize(
    ("spec", "column"),
    [(IMPUTE, [10.5, 20.5, 30.5]), ("{recode: [colour], omit: [a]}", [10.5, 30.5])],
)
def test_transformencode_sees_a_gap(run, tmp_path, form, spec, column):
    script = f"""
        F = read($F, data_type="frame"{form})
        [X, M] = transformencode(target=F, spec="{spec}")
        write(X, $X)
    """
    job = run(script, inputs={"F": write(tmp_path / "f.csv", GAPS)}, outputs=["X"])
    assert job.outputs["X"][:, 1].tolist() == column


@pytest.mark.systemds
@both_engines
def test_a_gap_is_nan_in_a_matrix_and_a_number_stays_one(run, engine):
    import pandas as pd

    frame = pd.DataFrame(
        {"t": ["a😀\0b"] * 3, "a": [1.5, None, 2], "n": pd.array([1, 2, None], "Int64")}
    )
    script = COPY_FRAME + "X = as.matrix(F[, 2:3])\nwrite(X, $X)\n"
    script += '[E, M] = transformencode(target=F, spec="{recode: [t]}")\nwrite(E, $E)'
    found = run(script, inputs={"F": frame}, outputs=["G", "X", "E"], exec=engine).outputs
    np.testing.assert_array_equal(found["X"], [[1.5, 1], [np.nan, 2], [2, np.nan]])
    np.testing.assert_array_equal(found["E"][:, 1:], found["X"])
    pd.testing.assert_frame_equal(found["G"], frame.astype({"n": float}))


@pytest.mark.systemds
@pytest.mark.parametrize("saved", [None, "m.csv", "m.parquet"])
def test_an_encoding_can_be_saved_and_given_back(run, tmp_path, saved):
    table = write(tmp_path / "f.csv", 'colour,a,n\n"dark, red",10.5,1\ngreen,,7\nblue,30.5,1\n')
    spec = "{recode: [colour], dummycode: [n], impute: [{name: a, method: global_mean}]}"
    start = f'F = read($F, data_type="frame")\nspec = "{spec}"\n'
    script = start + "[X, M] = transformencode(target=F, spec=spec)\nwrite(X, $X)\nwrite(M, $M)"
    target = saved and tmp_path / saved
    first = run(script, inputs={"F": table}, outputs={"X": None, "M": target}).outputs
    script = start + 'M = read($M, data_type="frame")\n'
    script += "X = transformapply(target=F, spec=spec, meta=M)\nwrite(X, $X)"
    again = run(script, inputs={"F": table, "M": target or first["M"]}, outputs=["X"]).outputs
    assert first["X"].tolist() == [[1, 10.5, 1, 0], [2, 20.5, 0, 1], [3, 30.5, 1, 0]]
    np.testing.assert_array_equal(again["X"], first["X"])


@pytest.mark.parametrize(
    "call",
    ['write(F, $G, format="csv")', 'file = $G\nform = "c" + "sv"\nwrite(F, file, format=form)'],
)
def test_names_survive_a_format_in_the_script(run, tmp_path, call):
    import polars

    frame = polars.DataFrame({"town": ["Köln, West", "Oslo"], "mm": [1.5, 2.0]})
    run(
        f'F = read($F, data_type="frame")\n{call}',
        inputs={"F": frame},
        outputs={"G": tmp_path / "g"},
    )
    assert (tmp_path / "g").read_text("utf-8") == 'town,mm\n"Köln, West",1.5\nOslo,2.0\n'


@pytest.mark.parametrize("form", ["csv", "text"])
def test_a_script_may_read_its_output_back(run, form):
    script = f"""
        X = read($X)
        write(X, $Y, format="{form}")
        Z = X
        if (sum(X) > 0) Z = 2 * read($Y, format="{form}", rows=2, cols=2)
        write(Z, $Z)
    """
    found = run(script, inputs={"X": np.eye(2)}, outputs=["Y", "Z"]).outputs
    assert (found["Y"].tolist(), found["Z"].tolist()) == ([[1, 0], [0, 1]], [[2, 0], [0, 2]])


@pytest.mark.systemds
def test_word_embeddings(run):
    import pandas as pd

    script = """
        F = read($F, data_type="frame")
        W = read($W)
        [C, M] = transformencode(target=F, spec="{ids: true, recode: [1]}")
        E = transformapply(target=F, spec="{ids: true, word_embedding: [1]}", meta=M, embedding=W)
        write(C, $C)
        write(E, $E)
    """
    inputs = {"F": pd.DataFrame({"w": [*"abcab"] * 40}), "W": np.arange(1.0, 13).reshape(3, 4)}
    found = run(script, inputs=inputs, outputs=["C", "E"]).outputs
    np.testing.assert_array_equal(found["E"], inputs["W"][found["C"][:, 0].astype(int) - 1])


@pytest.mark.systemds
@both_engines
def test_a_frame_of_many_batches(run, engine, monkeypatch):
    import pandas as pd

    monkeypatch.setattr("mlsubmit.tables.table._BATCH_CELLS", 700)
    frame = pd.DataFrame({"a, b": [f"t{n}" for n in range(2500)], "n": range(2500)})
    script = 'F = read($F, data_type="frame")\nG = rbind(F, F)\nwrite(G, $G)'
    found = run(script, inputs={"F": frame}, outputs=["G"], exec=engine).outputs["G"]
    pd.testing.assert_frame_equal(found, pd.concat([frame, frame], ignore_index=True))


def test_an_input_that_is_read_in_two_ways(run, tmp_path):
    script = 'A = read($X)\nY = A + read($X, format="csv")\nwrite(Y, $Y)'
    job = run(script, inputs={"X": write(tmp_path / "x.csv", "1,2\n")}, outputs=["Y"])
    assert job.outputs["Y"].tolist() == [[2, 4]]


@pytest.mark.systemds
def test_a_text_too_long_for_a_block(run):
    import pandas as pd

    script = 'F = read($F, data_type="frame")\nX = as.matrix(F[, 2])\nwrite(X, $X)'
    frame = pd.DataFrame({"t": ["x" * 70_000, "y"], "n": [1, 2]})
    assert run(script, inputs={"F": frame}, outputs=["X"]).outputs["X"].tolist() == [[1], [2]]


def test_sparse_blocks_on_spark(run):
    from scipy import sparse

    X = sparse.random(2001, 1001, 0.002, random_state=1).tolil()
    X[1000:2000], X[2000, 1000] = 0, 5
    script = "X = read($X)\nY = X + 1\nwrite(Y, $Y)"
    found = run(script, inputs={"X": X}, outputs=["Y"], exec="spark").outputs["Y"]
    np.testing.assert_array_equal(found, X.toarray() + 1)


SPARK_WRITES = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = spark.config("spark.driver.host", "127.0.0.1").getOrCreate()
table = spark.range(0, 6, numPartitions=2).selectExpr(
    "id", "cast(id / 4 as decimal(9, 2)) as price", "nullif(id, 4) * 1.5d as x", "id > 2 as big",
    "concat('t', id) as town", "timestamp_seconds(id) as at", "cast(id / 3 as int) + 9 as month",
)
for form in ("parquet", "csv"):
    writer = table.write.partitionBy("month").option("header", True)
    writer.save(f"{sys.argv[1]}/{form}", form)
"""


@pytest.mark.systemds
def test_what_spark_wrote(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    monkeypatch.delenv("SPARK_HOME", raising=False)  # pyspark needs its own release
    argv = [sys.executable, "-c", SPARK_WRITES, tmp_path]
    subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    expected = [[n, n / 4, None if n == 4 else n * 1.5, n > 2, n // 3 + 9] for n in range(6)]
    for form in ("parquet", "csv"):
        staged = stage(tmp_path, tmp_path / form, drop="town,at")
        assert staged.matrix == expected
