"""Matrix Market, libsvm and .npz, against scipy and scikit-learn."""

import gzip
import io

import numpy as np
import pytest
from scipy import io as scipy_io
from scipy import sparse

from mlsubmit.errors import UsageError
from tests.tables.helpers import converted, stage

BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("form", ["array", "real", "integer", "pattern"])
def test_matrix_market_as_scipy_reads_it(tmp_path, symmetry, form):
    matrix = sparse.random(6, 6 - (symmetry == "general"), 0.4, random_state=3).toarray() * 9
    if symmetry != "general":
        matrix += matrix.T * (1 if symmetry == "symmetric" else -1)
    given = (
        matrix
        if form == "array"
        else sparse.coo_matrix(matrix.round(0 if form == "integer" else 9))
    )
    field = "real" if form == "array" else form
    scipy_io.mmwrite(tmp_path / "m.mtx", given, field=field, symmetry=symmetry)
    expected = sparse.coo_matrix(scipy_io.mmread(tmp_path / "m.mtx")).toarray()
    np.testing.assert_array_equal(stage(tmp_path, tmp_path / "m.mtx").array, expected)


@pytest.mark.parametrize(
    ("content", "corner"),
    [
        (BANNER + "2 2 2\n1 1 1\n1 1 2\n", 3),
        (BANNER.replace("real", "integer") + "2 2 1\n1 1 1.75\n", 1.75),
        (BANNER[1:] + "2 2 1\n1 1 5\n", 5),
        (BANNER.lower().replace("real", "float") + "2 2 2\n1 1 5\n% note\n\n2\t2\t0\n", 5),
        (BANNER + "2 2 -1\n1 1 5\n", 5),
    ],
)
def test_habits_of_matrix_market(tmp_path, content, corner):
    for each in (content, gzip.compress(content.encode())):
        assert stage(tmp_path, each).matrix == [[corner, 0], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BANNER + "2 2 1\n2 0 7\n", "line 3, column 2: .*'0' is no index from 1 to 2"),
        (BANNER + "2 2 1\n3 1 7\n", "line 3, column 1"),
        (BANNER + "2 2 1\n1 1 1,5\n", "line 3, column 3: .*'1,5' is no number"),
        (BANNER + "2 2 1\n1 1 1 2\n", "line 3: .*4 field"),
        (BANNER + "2 2 2\n1 1 1\n", "promises 2 entries, but has 1"),
        (BANNER.replace("real", "complex") + "1 1 1\n1 1 1 1\n", "no real matrix"),
        ("1 2:5 1:3\n", "line 1, column 3: '1:3'"),
        ("1 1:5\n0 qid:3 1:2\n", "line 2, column 2: 'qid:3'"),
        ("1 1:5\n0 2\n", "line 2, column 2: '2'"),
        ("1,2 1:5\n", "line 1, column 1: '1,2'"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, content)


def test_libsvm(tmp_path):
    content = "# made by hand\n0\n+1 1:0.5 3:2 # note\n-1 2:1e-3\n"
    staged = stage(tmp_path, content)
    assert staged.matrix == [[0, 0, 0, 0], [0.5, 0, 2, 1], [0, 0.001, 0, -1]]
    assert "the label is column 4" in staged.warnings[0]
    staged = stage(tmp_path, content, columns="label")
    assert (staged.matrix, staged.warnings) == ([[0], [1], [-1]], [])
    staged = stage(tmp_path, "1 0:5 1:6\n", drop="label")
    assert (staged.matrix, "index 0" in staged.warnings[0]) == ([[5, 6]], True)


@pytest.mark.parametrize("shape", [(1, 1), (2001, 1001), (90_000, 80_000), (10**9, 10**9)])
@pytest.mark.slow
def test_sparse_stays_sparse_both_ways(tmp_path, shape):
    places = [np.array([0, size // 2, size - 1]) for size in shape]
    matrix = sparse.coo_matrix(([0.1, np.inf, -3], places), shape)
    matrix.sum_duplicates()
    sparse.save_npz(tmp_path / "m.npz", matrix)
    staged = stage(tmp_path, tmp_path / "m.npz")
    assert staged.path.stat().st_size < 10**6
    loaders = {"m.mtx": scipy_io.mmread, "m.npz": sparse.load_npz}
    for name, load in loaders.items():
        found = load(io.BytesIO(converted(staged.path, name))).tocoo()
        assert found.shape == shape
        for part in ("row", "col", "data"):
            np.testing.assert_array_equal(getattr(found, part), getattr(matrix, part))


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr"])
@pytest.mark.parametrize("pointers", [[0, 10**6, 2, 0], [0, 1, 2, -1], [0, 2**31 - 1, -2, 3]])
def test_an_npz_whose_pointers_run_backwards(tmp_path, layout, pointers):
    sparse.save_npz(file := tmp_path / "m.npz", sparse.eye(3).asformat(layout))
    np.savez(file, **dict(np.load(file)) | {"indptr": np.array(pointers, np.int32)})
    with pytest.raises(UsageError, match=r"cannot be read as scipy's \.npz"):
        stage(tmp_path, file)
