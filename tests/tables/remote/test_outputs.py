"""Outputs at a URI: written by the executors, and replacing nothing until all has gone well."""

import numpy as np
import pandas as pd
import pytest

from mlsubmit import JobFailed, UsageError
from tests.tables.remote.files import PARTS, sample, save

pytestmark = [pytest.mark.systemds, pytest.mark.integration]
SEVEN = 'X = matrix(7, 1, 1)\nwrite(X, $Y, format="csv")'
READERS = {
    "parquet": pd.read_parquet,
    "orc": pd.read_orc,
    "csv": lambda part: pd.read_csv(part, dtype=str),
}


def test_each_format_with_keys_from_uneven_parts(store, run, tmp_path):
    frame = sample()
    for name, rows in PARTS.items():
        save(frame.iloc[rows], tmp_path / f"x/{name}.parquet")
    run(
        "X = read($X)\nY = 2 * X\n" + "".join(f"write(Y, ${suffix})\n" for suffix in READERS),
        inputs={"X": store.upload(tmp_path / "x")},
        columns={"X": "price"},
        outputs={suffix: f"{store.uri}/y.{suffix}" for suffix in READERS},
        keep=dict.fromkeys(READERS, "X.id,town"),
    )
    for suffix, read in READERS.items():
        parts = sorted(store.download(f"y.{suffix}", tmp_path).glob("part-*"))
        found = pd.concat(map(read, parts))
        assert found[["id", "town"]].values.tolist() == frame[["id", "town"]].values.tolist()
        np.testing.assert_array_equal([*map(float, found["C1"])], 2 * frame["price"])
    assert not [name for name in store.names() if ".mlsubmit" in name]


def test_a_frame_and_a_local_inputs_keys(store, run, tmp_path):
    frame, uri = sample(), f"{store.uri}/y.parquet"
    script = 'X = read($X, data_type="frame")\nwrite(X, $Y)'
    run(script, inputs={"X": frame}, drop={"X": "id"}, outputs={"Y": uri}, keep={"Y": "X.id"})
    pd.testing.assert_frame_equal(pd.read_parquet(store.download("y.parquet", tmp_path)), frame)


def test_an_old_result_is_replaced_only_after_success(store, run):
    store.put("y.csv", b"old\n")
    outputs = {"Y": f"{store.uri}/y.csv"}
    with pytest.raises(JobFailed, match="late"):
        run(f'{SEVEN}\nwhile (FALSE) {{}}\nstop("late")', outputs=outputs)
    assert (store.names(), store.get("y.csv")) == ({"y.csv"}, b"old\n")
    run(SEVEN, outputs=outputs)
    assert (store.names(), store.get("y.csv")) == ({"y.csv", "y.csv.mtd"}, b"7.0\n")


def test_a_differing_row_count_replaces_nothing(store, run):
    store.put("x.csv", b"id,a\nk,1\nl,2\n")
    store.put("y.parquet", b"old")
    with pytest.raises(JobFailed, match="the input has 2 rows, but the output 1"):
        run(
            "X = read($X)\nY = colSums(X)\nwrite(Y, $Y)",
            inputs={"X": f"{store.uri}/x.csv"},
            drop={"X": "id"},
            outputs={"Y": f"{store.uri}/y.parquet"},
            keep={"Y": "X.id"},
        )
    assert (store.names(), store.get("y.parquet")) == ({"x.csv", "y.parquet"}, b"old")


@pytest.mark.parametrize("name", ["results", "results.parquet"])
def test_a_folder_with_other_files_is_kept(store, run, name):
    store.put(f"{name}/thesis.tex", b"mine")
    outputs = {"Y": f"{store.uri}/{name}"}
    with pytest.raises(UsageError, match=r"(?s)holds thesis\.tex.*--overwrite"):
        run(SEVEN, outputs=outputs)
    assert store.names() == {f"{name}/thesis.tex"}
    run(SEVEN, outputs=outputs, overwrite=True)
    assert f"{name}/thesis.tex" not in store.names()
