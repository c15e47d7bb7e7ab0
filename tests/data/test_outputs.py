import gzip
import io
import json

import numpy as np
import pytest

from mlsubmit.data import outputs
from mlsubmit.errors import MlsubmitError, UsageError
from tests.data.helpers import deliver

PLAIN = "1,0\n0,1e-05\n0.30000000000000004,NaN\n"


@pytest.fixture
def written(tmp_path):
    def write(content, name="B", **fields):
        path = tmp_path / "private" / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            path.mkdir()
            for part, text in content.items():
                (path / part).write_text(text)
        else:
            path.write_text(content)
        defaults = {"data_type": "matrix", "format": "csv", "rows": 3, "cols": 2}
        path.with_suffix(".mtd").write_text(json.dumps(defaults | fields))
        return path

    return write


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("C1;C2\n1.0;\n;1.0E-5\n0.30000000000000004;NaN\n", {"header": True, "sep": ";"}),
        ("3 2 NaN\n1 1 1.0\n3 1 0.30000000000000004\n2 2 1.0E-5\n", {"format": "text"}),
        (
            {"part-100000": PLAIN[4:], "part-99999": PLAIN[:4], "_SUCCESS": "", ".a.crc": "x"},
            {},
        ),
    ],
)
def test_every_form_becomes_the_same_csv(written, content, fields):
    stream = io.BytesIO()
    deliver({written(content, **fields): stream})
    assert stream.getvalue().decode() == PLAIN


def test_the_suffix_chooses_the_format(written, tmp_path):
    source = written(PLAIN)
    for name in ("b.npy", "b.TSV", "b.csv.gz", "b"):
        deliver({source: tmp_path / name})
    expected = np.loadtxt(io.StringIO(PLAIN), delimiter=",")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), expected)
    assert (tmp_path / "b.TSV").read_text() == PLAIN.replace(",", "\t")
    assert gzip.decompress((tmp_path / "b.csv.gz").read_bytes()).decode() == PLAIN
    assert (tmp_path / "b").read_text() == PLAIN


def test_a_matrix_too_large_to_be_dense_is_refused(written, tmp_path):
    source = written("1 1 1\n", format="text", rows=10**9, cols=10**9)
    with pytest.raises(MlsubmitError, match="no space for a dense"):
        deliver({source: tmp_path / "b.csv"})


def test_a_frame_is_quoted(written):
    fields = {"data_type": "frame", "schema": "STRING,INT64,", "header": True, "sep": "\x1f"}
    stream = io.BytesIO()
    deliver({written('t\x1fn\na, b\x1f1\n"q""r"\x1f2\n\x1f3\n', **fields): stream})
    assert stream.getvalue() == b't,n\n"a, b",1\n"q""r",2\n,3\n'


@pytest.mark.parametrize(
    ("target", "message"),
    [("", "is a folder"), ("new/", "is a folder"), ("no/b.csv", "no folder"), ("b.xlsx", "xlsx")],
)
def test_bad_targets_are_refused_before_launch(tmp_path, target, message):
    with pytest.raises(UsageError, match=message):
        outputs.check_target("B", f"{tmp_path}/{target}")
