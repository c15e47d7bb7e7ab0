"""Inputs and outputs through the real runtime."""

import gzip
import io

import numpy as np
import pytest

from mlsubmit import JobFailed
from mlsubmit.errors import MlsubmitWarning
from tests.support import cli, write
from tests.tables.test_csv import CLEAN, EUROPEAN, MATRIX, VARIANTS

pytestmark = pytest.mark.jvm
both_engines = pytest.mark.parametrize("engine", ["singlenode", "spark"])

COPY = "X = read($X)\nwrite(X, $Y)\n"
COPY_FRAME = 'F = read($F, data_type="frame")\nwrite(F, $G)\n'


def awkward_doubles(rows, cols):
    bits = np.random.default_rng(1).integers(0, 2**64, (rows, cols), dtype=np.uint64)
    values = bits.view(np.float64)
    values[np.isnan(values)] = np.nan
    values.flat[:5] = [np.inf, -np.inf, np.nan, 5e-324, 0]
    return values


def test_the_runtime_reads_every_variant_alike(run, tmp_path):
    inputs = {}
    for number, content in enumerate(VARIANTS.values()):
        inputs[f"X{number}"] = path = tmp_path / f"_my [{number}], #1.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    reads = ", ".join(f"read(${name})" for name in inputs)
    job = run(f"Y = rbind({reads})\nwrite(Y, $Y)", inputs=inputs, outputs=["Y"])
    assert job.outputs["Y"].tolist() == MATRIX * len(inputs)
    (tmp_path / "script.dml").unlink()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@both_engines
@pytest.mark.parametrize("form", [None, "csv", "text", "mm", "binary"])
def test_every_format_is_bit_exact(run, tmp_path, engine, form):
    X = awkward_doubles(2100, 3)
    options = f', format="{form}"' if form else ""
    script = f"X = read($X)\nY = rev(X)\nwrite(Y, $Y{options})\nwrite(Y, $Z{options})"
    outputs = {"Y": None, "Z": tmp_path / "out" / "z.csv"}
    outputs["Z"].parent.mkdir()
    job = run(script, inputs={"X": X}, outputs=outputs, exec=engine)
    assert job.outputs["Y"].tobytes() == X[::-1].tobytes()
    assert np.loadtxt(outputs["Z"], delimiter=",").tobytes() == X[::-1].tobytes()
    assert list(outputs["Z"].parent.iterdir()) == [outputs["Z"]]


def test_many_blocks_and_negative_zero(run):
    X = awkward_doubles(1001, 1002)
    X[7, 7] = -0.0
    script = "X = read($X)\nY = t(X)\nwrite(Y, $Y)"
    assert run(script, inputs={"X": X}, outputs=["Y"]).outputs["Y"].tobytes() == X.T.tobytes()


@pytest.mark.parametrize(
    ("shape", "density"),
    [((1200, 1100), 0.01), ((1200, 1100), 1e-5), ((2500, 1), 0.002), ((3, 2), 0)],
)
def test_sparse_matrices(run, shape, density):
    from scipy import sparse

    X = sparse.random(*shape, density, format="csr", random_state=1)
    np.testing.assert_array_equal(
        run(COPY, inputs={"X": X}, outputs=["Y"]).outputs["Y"], X.toarray()
    )


@pytest.mark.parametrize("form", ["libsvm", "hdf5", "compressed"])
def test_other_formats_are_converted(run, form):
    X = np.arange(1.0, 13).reshape(4, 3)
    script = f'X = read($X)\nY = X * 2\nwrite(Y, $Y, format="{form}")'
    np.testing.assert_array_equal(run(script, inputs={"X": X}, outputs=["Y"]).outputs["Y"], X * 2)


@pytest.mark.systemds
def test_a_script_with_its_own_read_arguments(run, tmp_path):
    script = """
        A = read($A, format="csv", header=TRUE, sep=";", naStrings=["gone"])
        B = read($B, format="csv", rows=3, cols=3)
        C = read($C, format="text")
        Y = rbind(A, B, C)
        write(Y, $Y, format="csv", header=TRUE, sep="|", sparse=TRUE)
    """
    A = write(tmp_path / "a.csv", "a,b,c\n0,gone,1\n")
    inputs = {"A": A, "B": write(tmp_path / "b.csv", CLEAN), "C": np.array(MATRIX)}
    with pytest.warns(MlsubmitWarning, match="1 empty or NA cell"):
        job = run(script, inputs=inputs, outputs=["Y"])
    np.testing.assert_array_equal(job.outputs["Y"], [[0, np.nan, 1], *MATRIX, *MATRIX])


@both_engines
@pytest.mark.parametrize("form", ["csv", "text", "mm", "binary"])
def test_what_the_runtime_wrote_is_an_input(run, tmp_path, engine, form):
    X, saved = np.array(MATRIX), str(tmp_path / "saved")
    script = f'X = read($X)\nY = X + 1\nwrite(Y, $Y, format="{form}")'
    run(script, inputs={"X": X}, nvargs={"Y": saved}, exec=engine)
    np.testing.assert_array_equal(run(COPY, inputs={"X": saved}, outputs=["Y"]).outputs["Y"], X + 1)


@both_engines
@pytest.mark.filterwarnings("ignore::mlsubmit.errors.MlsubmitWarning")
def test_frames_come_back_as_they_went(run, engine):
    import pandas as pd

    texts = ["#", "a, b", 'say "hi"', " é北 ", "two\nlines", None, "NA", "007"]
    frame = pd.DataFrame(
        {
            "the text": texts * 50,
            "x": awkward_doubles(400, 1)[:, 0],
            "n": np.arange(400) + 2**50,
            "flag": [True, False] * 200,
        }
    )
    job = run(COPY_FRAME, inputs={"F": frame}, outputs=["G"], exec=engine)
    pd.testing.assert_frame_equal(job.outputs["G"], frame, check_exact=True)


def test_a_file_with_text_can_be_encoded(run, tmp_path):
    script = """
        F = read($F, data_type="frame")
        [X, M] = transformencode(target=F, spec="{recode: [town]}")
        write(X, $X)
        G = transformdecode(target=X, meta=M, spec="{recode: [town]}")
        write(G, $G)
    """
    towns = write(tmp_path / "towns.csv", "Rain\n\ntown;mm\nKöln;1,5\nOslo;2\nKöln;3\n")
    job = run(script, inputs={"F": towns}, outputs=["X", "G"])
    X = job.outputs["X"]
    assert (X[:, 1].tolist(), X[0, 0] == X[2, 0] != X[1, 0]) == ([1.5, 2, 3], True)
    assert job.outputs["G"].to_dict("list") == {"town": ["Köln", "Oslo", "Köln"], "mm": [1.5, 2, 3]}


def test_scalars(run):
    script = """
        k = read($k, data_type="scalar")
        x = k / 3
        n = 2 ^ 3 > k
        i = as.integer(k)
        s = "a, é\\n" + k
        write(x, $x); write(n, $n); write(i, $i); write(s, $s)
    """
    found = run(script, inputs={"k": 7}, outputs=["x", "n", "i", "s"]).outputs
    assert found == {"x": 7 / 3, "n": True, "i": 7, "s": "a, é\n7"}
    assert [type(found[name]) for name in "xni"] == [float, bool, int]


def test_a_failed_job_leaves_the_old_output(run, tmp_path):
    old = write(tmp_path / "out" / "y.csv", "old")
    script = COPY + 'while (FALSE) {}\nif (sum(X) > 0) stop("late")'
    with pytest.raises(JobFailed, match="late"):
        run(script, inputs={"X": np.ones(2)}, outputs={"Y": old})
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


@pytest.mark.systemds
def test_train_and_predict_in_a_pipeline(workdir):
    X = np.random.default_rng(2).integers(0, 50, (20, 2)) / 4
    features = io.StringIO()
    np.savetxt(features, X, "%.2f", ";", header="a;b", comments="")
    (workdir / "x.csv.gz").write_bytes(
        gzip.compress(features.getvalue().replace(".", ",").encode())
    )
    np.save("y.npy", X @ [2, -1] + 5)
    trained = cli("-f", "linreg", "--in", "X=x.csv.gz", "--in", "y=y.npy", "--out", "B=model.csv")
    assert (trained.returncode, trained.stderr) == (0, "")
    assert "r2=1.0\n" in trained.stdout

    words = ("-f", "predict", "--in", "X=-", "--in", "B=model.csv", "--out", "Y=-")
    predicted = cli(*words, input="a,b\n1,2\n3,\n10,0\n")
    np.testing.assert_allclose(list(map(float, predicted.stdout.split())), [5, np.nan, 25])
    assert "rows=3" in predicted.stderr
    assert "1 empty or NA cell read as NaN" in predicted.stderr
    assert sorted(path.name for path in workdir.iterdir()) == ["model.csv", "x.csv.gz", "y.npy"]


@pytest.mark.systemds
def test_bad_data_is_exit_2_and_a_setting_settles_it(workdir):
    write("x.csv", EUROPEAN + "Total;6\n")
    refused = cli("-f", "summary", "--in", "X=x.csv")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "line 5, column 3" in refused.stderr
    assert cli("-f", "summary", "--in", "X=x.csv", "--out", "S=.").returncode == 2
    assert "rows=3\n" in cli("-f", "summary", "--in", "X=x.csv", "--csv", "X.footer=1").stdout


@both_engines
def test_a_frame_with_a_header_and_long_ids(run, tmp_path, engine):
    text = 'id,town,mm\n1152921504606846977,"Köln, West",1.5\n1152921504606846978,Oslo,2.0\n'
    script = COPY_FRAME.replace("$G", '$G, format="csv", header=TRUE')
    inputs = {"F": write(tmp_path / "f.csv", text)}
    run(script, inputs=inputs, outputs={"G": tmp_path / "g.csv"}, exec=engine)
    assert (tmp_path / "g.csv").read_text(encoding="utf-8") == text


@pytest.mark.parametrize("setting", ["TRUE", "1 < 2"])
def test_a_header_and_a_separator_in_variables(run, tmp_path, setting):
    script = f'h = {setting}\nd = ";"\nX = read($X, format="csv", header=h, sep=d, default=-1)\n'
    inputs = {"X": write(tmp_path / "x.csv", "a;b\n1,5;2\n3;\n5;6\n")}
    job = run(script + "write(X, $Y)", inputs=inputs, outputs=["Y"])
    assert job.outputs["Y"].tolist() == [[1.5, 2], [3, -1], [5, 6]]


def test_texts_that_look_like_the_runtimes_own_marks_come_back(run):
    texts = ['\\"open', "k", "k"]
    rows = "".join(f'G = rbind(G, as.frame("{text}"))\nwhile (FALSE) {{}}\n' for text in texts)
    job = run(f'G = as.frame("#Metallica")\n{rows}write(G, $G)', outputs=["G"])
    assert job.outputs["G"].iloc[:, 0].tolist() == ["#Metallica", '"open', "k", "k"]


def test_a_sparse_csv_of_the_runtime_keeps_its_zeros(run, tmp_path):
    X, saved = np.array([[0, 0], [0, 3.0], [0, 0]]), str(tmp_path / "saved")
    script = 'X = read($X)\nY = X * 2\nwrite(Y, $Y, format="csv", sparse=TRUE)'
    run(script, inputs={"X": X}, nvargs={"Y": saved})
    np.testing.assert_array_equal(run(COPY, inputs={"X": saved}, outputs=["Y"]).outputs["Y"], X * 2)


@pytest.mark.systemds  # SystemML writes C0,C1 for both, which a user's frame may have too
@pytest.mark.parametrize("content", ["C1,C2\n5,6\n", "5,6\n"])
def test_a_header_of_the_runtimes_own_names_is_kept_and_none_is_added(run, tmp_path, content):
    source, copy = write(tmp_path / "f.csv", content), tmp_path / "g.csv"
    run(COPY_FRAME, inputs={"F": source}, outputs={"G": copy})
    assert copy.read_text() == content
