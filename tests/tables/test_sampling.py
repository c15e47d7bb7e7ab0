"""A check's shapes, for each kind of source that is too large to read whole."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mlsubmit.host.cancel import Cancel
from mlsubmit.tables import grid, input_file, inputs, sidecar
from mlsubmit.tables.context import Progress
from mlsubmit.tables.formats import market
from mlsubmit.tables.options import Choices
from mlsubmit.tables.stage import stage as stage_inputs

ROWS = 60_000
CELLS = np.random.default_rng(1).integers(0, 2, (ROWS, 10)) * 1.5
FRAME = pd.DataFrame(CELLS).add_prefix("x")


def parts(path):
    path.mkdir()
    for number, top in enumerate((0, 40_000)):
        FRAME[top : top + 40_000].to_csv(path / f"part-{number}.csv", index=False)


def libsvm(path):
    lines = (" ".join(f"{j}:{v}" for j, v in enumerate(row[:9], 1) if v) for row in CELLS.tolist())
    path.write_text("".join(f"{n % 2} {line}\n" for n, line in enumerate(lines)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "save", "is_estimate"),
    [
        ("t.csv", lambda path: FRAME.to_csv(path, index=False), True),
        (
            "t.csv.gz",
            lambda path: path.write_bytes(gzip.compress(FRAME.to_csv(index=False).encode(), 0)),
            True,
        ),
        (
            "t.jsonl",
            lambda path: (
                pd.concat([FRAME]).add_suffix("_" * 9).to_json(path, orient="records", lines=True)
            ),
            True,
        ),
        ("parts", parts, True),
        ("t.svm", libsvm, True),
        ("t.mtx", lambda path: io.mmwrite(path, sparse.coo_matrix(CELLS)), False),
        ("t.npy", lambda path: np.save(path, CELLS), False),
        ("t.orc", FRAME.to_orc, False),
    ],
)
def test_rows_columns_and_density(tmp_path, monkeypatch, name, save, is_estimate):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 1 << 17)
    monkeypatch.setattr(input_file, "_SAMPLE_BYTES", 1 << 20)
    monkeypatch.setattr(market, "_WHOLE_IN_A_CHECK", 0)
    save(tmp_path / name)
    given, reader = {"X": inputs.Input(str(tmp_path / name), {})}, inputs.Reader("", "3.4.0")
    progress = Progress(Cancel(), lambda message: None)
    stage_inputs(given, tmp_path, tmp_path, Choices(), reader, progress, is_check=True)
    data, close = tmp_path / "X/data", {"rel": 0.15 * is_estimate}
    assert sidecar.shape(data) == (pytest.approx(ROWS, **close), 10, is_estimate)
    assert sidecar.read(data)["nnz"] == pytest.approx(np.count_nonzero(CELLS), rel=0.15)
    assert data.stat().st_size == 0
