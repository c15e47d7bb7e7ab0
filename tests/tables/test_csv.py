import gzip
import math
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlsubmit.errors import UsageError
from mlsubmit.tables import grid
from tests.tables.helpers import stage

BODY = "1.5,2,1234.25\n-0.75,4,6\n7,8,1e-3\n"
CLEAN = "area_m2,rooms,price [k]\n" + BODY
AS_CSV = {"format": "csv"}
MATRIX = [[1.5, 2, 1234.25], [-0.75, 4, 6], [7, 8, 0.001]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "header": CLEAN,
    "no header": BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "BOM before a header": "\ufeff" + CLEAN,
    "numpy's commented header": "# " + CLEAN,
    "BOM before a number": "\ufeff" + BODY,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with tabs and no BOM": CLEAN.replace(",", "\t").encode("utf-16-le"),
    "Windows-1252": CLEAN.replace("area", "Fläche").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(EUROPEAN.encode("utf-16")),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + BODY.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": re.sub("([^,\n]+)", r'"\1"', CLEAN),
    "comma in a name": CLEAN.replace("rooms", '"rooms, all"'),
    "line break in a name": CLEAN.replace("rooms", '"all\nrooms"'),
    "title": "House prices\n" + CLEAN,
    "title and no header": "House prices\n\n" + BODY,
    "title with a comma": "Prices, 2024\n\n" + CLEAN,
    "title with a comma over semicolons": "Prices, north, 2024, final\n" + EUROPEAN,
    "padded title": "House prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,3\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": re.sub("([^;\n]+)", r'"\1"', EUROPEAN).replace(";", ","),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "typographic minus": CLEAN.replace("-0", "\u22120"),
    "accountant's minus": CLEAN.replace("-0.75", "(0.75)"),
    "trailing minus": CLEAN.replace("-0.75", "0.75-"),
    "full-width digits": CLEAN.replace("7,", "\uff17,"),
}
WARNED = {
    "pandas' index": (",a,b,c\n0,1.5,2,1234.25\n1,-0.75,4,6\n2,7,8,1e-3\n", "numbers the rows"),
    "pandas' names": (",0,1,2\n0,1.5,2,1234.25\n1,-0.75,4,6\n2,7,8,1e-3\n", "numbers the rows"),
    "units": (CLEAN.replace("]\n", "]\nm2,n,EUR\n"), "line 2 was skipped"),
    "bare delimiters": (CLEAN.replace("6\n", "6\n,,\n") + ",,\n", "2 empty row(s)"),
    "empty last column": (BODY.replace("\n", ",\n"), "column 4 is empty"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_files_as_people_save_them_give_the_same_matrix(tmp_path, name):
    staged = stage(tmp_path, VARIANTS[name])
    assert (staged.matrix, staged.warnings) == (MATRIX, [])


@pytest.mark.parametrize("name", WARNED)
def test_what_is_left_out_is_reported(tmp_path, name):
    content, warning = WARNED[name]
    staged = stage(tmp_path, content)
    assert staged.matrix == MATRIX
    assert len(staged.warnings) == 1
    assert warning in staged.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        "1.5\n2\n-3.05\n",
        "y\n1.5\n2\n-3.05\n",
        "sale price\r\n1.5\r\n2\r\n-3.05\r\n\r\n",
        "y\n1,5\n2\n-3,05\n",
        'y\n"1,5"\n2\n"-3,05"\n',
        "PM2.5\n1.5\n2\n-3.05\n",
    ],
)
def test_one_column(tmp_path, content):
    staged = stage(tmp_path, content)
    assert (staged.matrix, staged.warnings) == ([[1.5], [2], [-3.05]], [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("5", [[5]]),
        ("1,2,3", [[1, 2, 3]]),
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,5;2,5\n", [[1.5, 2.5]]),
        ("a,b\n1.234,True\n-inf,false\n", [[1.234, 1], [-math.inf, 0]]),
    ],
)
def test_small_tables(tmp_path, content, expected):
    assert stage(tmp_path, content).matrix == expected


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        ("a,b,c\n1,,NA\nnan,5,#N/A\n", "1,NaN,NaN NaN,5,NaN", "4 empty .* line 2, column 2"),
        ("NA,NA\n1,2\n", "NaN,NaN 1,2", "2 empty .* line 1, column 1"),
        (",2\n3,4\n", "NaN,2 3,4", "1 empty .* line 1, column 1"),
        ("a\tb\n\t2\n3\t\n", "NaN,2 3,NaN", "2 empty"),
        ("a,b\n1,\n2,\n", "1,NaN 2,NaN", "2 empty"),
        ('y\n""\n2\n""\n', "NaN 2 NaN", "2 empty"),
    ],
)
def test_missing_cells_become_nan_and_are_counted(tmp_path, content, expected, warning):
    staged = stage(tmp_path, content)
    assert stage(tmp_path, content, read=AS_CSV).lines == expected.split()
    assert len(staged.warnings) == 1
    assert re.search(warning, staged.warnings[0])


@pytest.mark.parametrize(
    ("content", "place", "setting", "expected"),
    [
        ("id,2023,2024\n1,2,3\n", "line 1, column 1", {"header": "yes"}, [[1, 2, 3]]),
        (
            "0,1,2\n.5,.5,.5\n.2,.2,.2\n",
            "line 1, column 1",
            {"header": "yes"},
            [[0.5] * 3, [0.2] * 3],
        ),
        ("a;b\n1;1.234\n", "line 2, column 2", {"decimal": "comma"}, [[1, 1234]]),
        ("a;b\n1;1.234\n", "line 2, column 2", {"decimal": "point"}, [[1, 1.234]]),
        ("a\tb\n1\t1,234\n", "line 2, column 2", {"decimal": "point"}, [[1, 1234]]),
        ("1,05\n2,50\n", "line 1, column 1", {"decimal": "comma"}, [[1.05], [2.5]]),
        ("1,05\n2,50\n", "line 1, column 1", {"delimiter": "comma"}, [[1, 5], [2, 50]]),
        (",a\n7,1\n7,2\n", "first column", {"drop": "1"}, [[1], [2]]),
        ("a,b,c\nx,2,3\ny,5,6\n", "line 2, column 1", {"drop": "a"}, [[2, 3], [5, 6]]),
        ("a,b\n1,2\n3,4\nSource: us\n", "line 4, column 2", {"footer": "1"}, [[1, 2], [3, 4]]),
        ("2024\n1,2,3\n4,5,6\n", "line 2, column 2", {"skip": "1"}, [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_a_setting_settles_what_is_refused(tmp_path, content, place, setting, expected):
    with pytest.raises(UsageError, match=place) as refusal:
        stage(tmp_path, content)
    key = next(iter(setting))
    assert ("--drop X=" if key == "drop" else f"--csv X.{key}=") in refusal.value.hint
    assert stage(tmp_path, content, **setting).matrix == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n4,5\n6,7,8\n", "line 2, column 3: the row has 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 2, column 3: the row has 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n", "line 3, column 4: the row has 4"),
        ("a,b,c\n1,2\n3,4\n", "line 2, column 3: .* the header has 3"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2, column 3: .* the header has 2"),
        ("a,b,c\n1\n4,5,6\n7,8,9\n", "line 2, column 2"),
        ("a,b,c\n1,x\n4,5,6\n7,8,9\n", "line 2, column 3"),
        ("a,b\n1,x\n3,4\n5,6\n", "line 2, column 2: 'x' is not a number"),
        ("1,x\n3,4\n5,6\n", "line 1, column 2: 'x' may be"),
        ("y\n#DIV/0!\n2\n3\n", "line 2, column 1: '#DIV/0!' is not"),
        ("1.5x\n2\n3\n", "line 1, column 1"),
        ("a,b\n1,2\n1d,1_0\n", "line 3, column 1: '1d' is not"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3, column 2: a quote is never closed"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04rest", "cut short"),
        (bytes(range(256)) * 4, "not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
    ],
)
def test_bad_files_are_refused_with_their_place(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, content)


def test_faults_far_below_the_sample_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 1000)
    many = "1;2\n" * 3000
    assert stage(tmp_path, many).fields["rows"] == 3000
    assert stage(tmp_path, many + "2,5;1\n").matrix[-1] == [2.5, 1]
    assert "line 3001, column 2" in stage(tmp_path, many + "1;\n").warnings[0]
    with pytest.raises(UsageError, match="line 3001, column 3"):
        stage(tmp_path, many + "1;2;3\n4\n")
    with pytest.raises(UsageError, match="line 3001, column 3"):
        stage(tmp_path, many.replace("\n", ";\n") + "1;2;3\n")


def test_empty_rows_and_own_missing_words(tmp_path):
    assert stage(tmp_path, "y\n1\n\n3\n\n", empty_rows="keep").matrix == [[1], [None], [3]]
    assert stage(tmp_path, "1,-999\nlost,4\n", na="-999,lost").matrix == [[1, None], [None, 4]]


def test_the_form_that_the_script_asks_for(tmp_path):
    read = {"format": "csv", "header": "TRUE", "sep": ";", "naStrings": "x", "default": "9"}
    staged = stage(tmp_path, "a,b\n1,x\n,4\n", read=read)
    assert staged.lines == ["C1;C2", "1;NaN", "9;4"]
    with pytest.raises(UsageError, match="rows=5, but it has 3"):
        stage(tmp_path, CLEAN, read={"rows": "5"})


@pytest.mark.parametrize(
    ("setting", "hint"),
    [({"heder": "yes"}, "header"), ({"skip": "-1"}, "number"), ({"encoding": "hex"}, "utf-8")],
)
def test_bad_settings(tmp_path, setting, hint):
    with pytest.raises(UsageError) as refusal:
        stage(tmp_path, CLEAN, **setting)
    assert hint in refusal.value.hint


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    rows=st.integers(2, 4).flatmap(
        lambda n: st.lists(
            st.lists(st.floats(allow_nan=False), min_size=n, max_size=n), min_size=1, max_size=4
        )
    ),
    dialect=st.sampled_from([",.", "\t.", ";,", "|."]),
    header=st.booleans(),
    title=st.sampled_from(["", "Results\n", "Results of 2024\n\n"]),
    quote=st.sampled_from(["", '"']),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_mix_of_habits(tmp_path_factory, rows, dialect, header, title, quote, end, encoding):
    delimiter, decimal = dialect
    cells = [[repr(value).replace(".", decimal) for value in row] for row in rows]
    cells = [[f"x_{i}" for i in range(len(rows[0]))]] * header + cells
    text = title + "".join(delimiter.join(quote + c + quote for c in row) + end for row in cells)
    assert stage(tmp_path_factory.getbasetemp(), text.encode(encoding)).matrix == rows


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(text=st.text('01,;.\t "\n\ra-#\0é', max_size=24), kind=st.sampled_from(["matrix", "frame"]))
def test_noise_is_read_or_refused_but_never_crashes(tmp_path_factory, text, kind):
    try:
        staged = stage(tmp_path_factory.getbasetemp(), text, kind)
    except UsageError as refusal:
        assert refusal.hint
    else:
        assert staged.fields["rows"] > 0
        assert kind == "frame" or staged.matrix


@pytest.mark.parametrize(
    ("cell", "settings", "value", "warning"),
    [
        ("+.5", {}, 0.5, None),
        ("1e3", {}, 1000, None),
        (" 7 ", {}, 7, None),
        ("(5)", {}, -5, None),
        ("-inf", {}, -math.inf, None),
        ("", {}, None, "line 202, column 2"),
        ("nan", {}, None, "line 202, column 2"),
        ("-999", {"na": "-999"}, None, "line 202, column 2"),
        ("9007199254740993", {}, 2**53, "beyond 2**53"),
    ],
)
def test_an_odd_cell_after_batches_of_plain_numbers(
    tmp_path, monkeypatch, cell, settings, value, warning
):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 256)
    text = "a,b,c\n" + "1.5,2,3\n" * 200 + f"4,{cell},6\n"
    staged = stage(tmp_path, text, columns="c,b", **settings)
    assert staged.matrix == [[3, 2]] * 200 + [[6, value]]
    assert [warning in each for each in staged.warnings] == [True] * bool(warning)


@pytest.mark.parametrize("seed", range(30))
def test_reading_by_columns_changes_no_value_warning_or_refusal(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    delimiter, end = draw.choice(",;\t"), draw.choice(["\n", "\r\n", "\r"])
    rows = [
        [f"{draw.gauss(0, 9):.3f}", str(draw.randrange(99)), f"w{i}", "1.5"] for i in range(150)
    ]
    odd = [
        "",
        " 7",
        "NA",
        "1e400",
        "x",
        '"2"',
        "1,5",
        "+3",
        "0x10",
        "1_0",
        "true",
        "2" * 17,
        "1.",
        "-0",
    ]
    for _ in range(draw.randrange(3)):
        draw.choice(rows[100:])[draw.randrange(4)] = draw.choice(odd)
    rows.insert(draw.randrange(100, 150), draw.choice([[], [""] * 4, ["1"] * 3, *[["1"] * 4] * 3]))
    file = tmp_path / "t.csv"
    text = "".join(delimiter.join(row) + end for row in [["a", "b", "c", "d"], *rows])
    file.write_bytes(text.encode())
    monkeypatch.setattr(grid, "CHUNK_BYTES", 128)
    shortcuts, of_columns = [], grid._of_columns
    monkeypatch.setattr(grid, "_of_columns", lambda *args: shortcuts.append(1) or of_columns(*args))

    def outcome():
        try:
            staged = stage(tmp_path, file, columns="d,b,a", footer=seed % 3)
        except UsageError as error:
            return str(error)
        return staged.matrix, staged.warnings

    quick = outcome()
    assert shortcuts
    shortcuts.clear()
    monkeypatch.setattr(grid, "_WIDEST", 0)
    assert (outcome(), shortcuts) == (quick, [])
