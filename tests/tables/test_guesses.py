"""A file that can be read in two ways is read rightly, or draws a message that settles it."""

import re

import pytest

from mlsubmit.errors import UsageError
from mlsubmit.tables import grid
from tests.tables.helpers import stage


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        (
            "user,age,items\nann,34,101|205\nbob,45,17|33\n",
            {"user": ["ann", "bob"], "age": [34, 45], "items": ["101|205", "17|33"]},
            None,
        ),
        ("id,tags\n1,2;3\n2,4;5\n", {"id": [1, 2], "tags": ["2;3", "4;5"]}, None),
        (
            "a,1,2|3\nb,4,5|6\n",
            {"C1": ["a", "b"], "C2": [1, 4], "C3": ["2|3", "5|6"]},
            None,
        ),
        ("1,5;a;b;2,5\n", {"C1": [1.5], "C2": ["a"], "C3": ["b"], "C4": [2.5]}, None),
        ("a;1,5\nb;2,5\n", {"C1": ["a", "b"], "C2": [1.5, 2.5]}, None),
        (
            "country,2019,2020\nFR,1,2\nDE,3,4\n",
            {"country": ["FR", "DE"], "2019": [1, 3], "2020": [2, 4]},
            None,
        ),
        ("ann,1990\nbob,1985\n", {"C1": ["ann", "bob"], "C2": [1990, 1985]}, None),
        ('n,ids\na,"1,2"\nb,"3,4"\n', {"n": ["a", "b"], "ids": ["1,2", "3,4"]}, None),
        ("icd,n\n008.45,a\n250.00,b\n", {"icd": ["008.45", "250.00"], "n": ["a", "b"]}, None),
        (
            "tel,n\n+4930123456,1\n+4930123457,+2\n",
            {"tel": ["+4930123456", "+4930123457"], "n": [1, 2]},
            None,
        ),
        ("id,n\n12e999,1\n3e2,2\n", {"id": ["12e999", "3e2"], "n": [1, 2]}, None),
        (
            "id,n\n9007199254740993,-0.5\n7,0\n",
            {"id": ["9007199254740993", "7"], "n": [-0.5, 0]},
            None,
        ),
        (
            '"t" "n"\n"a" "x y" 1\n"b" "z" 2\n',
            {"C1": ["a", "b"], "t": ["x y", "z"], "n": [1, 2]},
            "short",
        ),
        ('t, n\n"a, b", "1"\n "c", 2\n', {"t": ["a, b", "c"], "n": [1, 2]}, None),
        ('t,n\n5" disk,1\n"a ""b""",2\n', {"t": ['5" disk', 'a "b"'], "n": [1, 2]}, None),
        ('t,n\r\n"a\r\nb\nc",1\r\nd,2\r\n', {"t": ["a\r\nb\nc", "d"], "n": [1, 2]}, "line breaks"),
    ],
)
def test_frames(tmp_path, content, expected, warning):
    staged = stage(tmp_path, content, "frame")
    assert staged.frame == expected
    assert re.search(warning, staged.warnings[0]) if warning else not staged.warnings


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        ("0,1\n1,0\n0,1\n", [[0, 1], [1, 0], [0, 1]], None),
        ("a;b\n1,234;2\n12,000;4,5\n", [[1.234, 2], [12, 4.5]], None),
        ("id\n9007199254740993\n", [[2.0**53]], "2\\*\\*53 in column 'id'"),
        ("id\n9007199254740992\n1e300\n", [[2.0**53], [1e300]], None),
        ("# a b\n1 2\n", [[1, 2]], None),
        ("# made by a program\n# a b\n1 2\n3 4\n", [[1, 2], [3, 4]], None),
        ("# made by a program\n1 2\n3 4\n", [[1, 2], [3, 4]], None),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n', [[1.5, 2], [3, 4]], "numbers the rows"),
        ('"x"\n"1" 1.5\n"2" 3\n', [[1.5], [3]], "numbers the rows"),
        ('"a","b"\n"Mazda RX4",1.5,2\n"Fiat",3,4\n', [[1.5, 2], [3, 4]], "labels the rows"),
        ("a\tb\nMazda\t1.5\t2\nFiat\t3\t4\n", [[1.5, 2], [3, 4]], "labels the rows"),
        ("Prices, 2024\n1,5;2\n2,5;3\n", [[1.5, 2], [2.5, 3]], None),
        ("ORCID,PAR1\n1,2\n", [[1, 2]], None),
    ],
)
def test_matrices(tmp_path, content, expected, warning):
    staged = stage(tmp_path, content)
    assert staged.matrix == expected
    assert re.search(warning, *staged.warnings) if warning else not staged.warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<0.1\n0.5\n0.7\n", "line 1, column 1: '<0.1' may be a column name or a value"),
        ("y\n<0.1\n0.5\n0.7\n", "line 2, column 1: '<0.1' is not a number"),
        ("a,b\n1,2|3\n4,5|6\n", "line 2, column 2: '2\\|3' is not a number"),
        ('a,b\n"1\n2",3\n4,5,6\n7,8\n', "line 4, column 3"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "kind", "setting", "expected"),
    [
        ("0,1\n0.5,1.25\n", "matrix", {"header": "yes"}, [[0.5, 1.25]]),
        ("y\n1 234\n2 345\n", "matrix", {"delimiter": "space"}, [[1, 234], [2, 345]]),
        ("100 200\n300 400\n", "matrix", {"delimiter": "semicolon"}, [[100200], [300400]]),
        ("a;b\n1,234;2\n", "matrix", {"decimal": "point"}, [[1234, 2]]),
        ("a,b\nm,kg\n1,2\n", "matrix", {"skip": "1", "columns": "kg"}, [[2]]),
        ("# a b\n1 2\n", "matrix", {"columns": "b"}, [[2]]),
        ("# a,b\n1,2\n", "matrix", {"columns": "a"}, [[1]]),
        ('n,x\na,"1,2"\n', "frame", {"decimal": "comma"}, {"n": ["a"], "x": [1.2]}),
        ("Anna,,\nBob,x,2\nCy,x,3\n", "frame", {"skip": "1", "columns": "3"}, {"C1": [2, 3]}),
    ],
)
def test_the_setting_that_a_message_names_settles_it(tmp_path, content, kind, setting, expected):
    staged = stage(tmp_path, content, kind, **setting)
    assert (getattr(staged, kind), staged.warnings) == (expected, [])


def test_a_row_of_units_leaves_the_names(tmp_path):
    assert stage(tmp_path, "a,b\nm,kg\n1,2\n", columns="b").matrix == [[2]]
    assert stage(tmp_path, "Report,North\na,b\n1,2\n", columns="b").matrix == [[2]]


@pytest.mark.parametrize(
    ("last", "kind", "first", "final"),
    [
        ("2.5", "DOUBLE", 7, 2.5),
        ("", "DOUBLE", 7, None),
        ("x", "STRING", "7", "x"),
        ("07", "STRING", "7", "07"),
    ],
)
def test_the_last_row_decides_a_type_too(tmp_path, monkeypatch, last, kind, first, final):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 2000)
    staged = stage(tmp_path, "t,n\n" + "a,7\n" * 1500 + f"b,{last}\n", "frame")
    assert staged.fields["schema"] == f"STRING,{kind}"
    assert staged.frame["n"] == [first] * 1500 + [final]
