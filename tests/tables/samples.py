"""Files as people save them, each with what it must give: its values, or a refusal's words."""

from typing import NamedTuple


class Sample(NamedTuple):
    content: str | bytes
    # A matrix's rows, a frame's columns by name, or a pattern for the message and the hint.
    expected: list | dict | str
    settings: dict
    kind: str


def frame(content, expected, **settings):
    return Sample(content, expected, settings, "frame")


def matrix(content, expected, **settings):
    return Sample(content, expected, settings, "matrix")


def dates(*cells, expected, **settings):
    content = "n,on\n" + "".join(f'1,"{cell}"\n' for cell in cells)
    found = expected if isinstance(expected, str) else {"n": [1] * len(cells), "on": expected}
    return frame(content, found, **settings)


# Tests cut the sample down to this, so that what follows LATE rows is for the engine to find.
SAMPLE_BYTES, LATE = 2000, 1200
SALES = "town,area,price\nOslo,1.5,10\nBonn,2,20\nRome,4,35\n"
SALES_COLUMNS = {"town": ["Oslo", "Bonn", "Rome"], "area": [1.5, 2, 4], "price": [10, 20, 35]}
MORE_SALES = "town,n\n" + "".join(f"{town},{n}\n" for n, town in enumerate("abcde", 1))
HEADER = r"line 1, column 1: .* may be a column name or a value\n.*header=yes or .*header=no"
MARK = r"may have a decimal mark or a thousands separator\n.*decimal=point or .*decimal=comma"

SAMPLES = {
    "symbols of line breaks": frame(
        'a,n\nx␊y,1\n"␛n\n␍",2\n', {"a": ["x␊y", "␛n\n␍"], "n": [1, 2]}
    ),
    "a default mark": matrix("a;b\n1,234;1\n", [[1.234, 1]], default_decimal="comma"),
    "a mark against the default": matrix("a;b\n1.5;1\n", [[1.5, 1]], default_decimal="comma"),
    "a default order": dates("01/02/2024", expected=["2024-02-01"], default_dates="dmy"),
    "an order against the default": dates(
        "01/13/2024", expected=["2024-01-13"], default_dates="dmy"
    ),
    # The first row
    "pandas' names": matrix("0,1\n0.5,1.25\n3.5,4.25\n", HEADER),
    "pandas' names above integers": matrix("0,1,2\n7,8,9\n4,5,6\n", HEADER),
    "pandas' name of a series": matrix("0\n0.5\n0.25\n", HEADER),
    "years": matrix("2000,2005,2010\n1.5,2.5,3.5\n", HEADER),
    "years, as told": matrix("2000,2005\n1.5,2.5\n", [[1.5, 2.5]], header="yes"),
    "years after a name": frame(
        "country,2019,2020\nFR,1,2\nDE,3,4\n",
        {"country": ["FR", "DE"], "2019": [1, 3], "2020": [2, 4]},
    ),
    "a first row that comes again": matrix("0,1\n1,0\n0,1\n", [[0, 1], [1, 0], [0, 1]]),
    "a first row with points": matrix("0.0,1.0\n5,6\n", [[0, 1], [5, 6]]),
    "a shuffled frame": matrix(
        ",0,1\n2,0.5,1.25\n0,3.5,4.25\n1,6.5,7.25\n", [[0.5, 1.25], [3.5, 4.25], [6.5, 7.25]]
    ),
    "labels that repeat": matrix(",a\n7,1\n7,2\n", "first column has no name.*\n.*--drop X=1"),
    "only text": frame("a,b\nx,y\nz,y\n", {"a": ["x", "z"], "b": ["y", "y"]}),
    "only text, and no names": frame("x,y\nz,y\nx,w\n", HEADER),
    "a title or a row": frame(
        "Anna,,\nBob,x,2\nCy,x,3\n", "line 1: this may be a title.*\n.*skip=1"
    ),
    "a name that stands twice": matrix("v,v,w\n1,2,3\n", "2 columns are named 'v'", columns="v"),
    "a name in another case": matrix("PRICE, area\n1,2\n", [[2, 1]], columns="Area,price"),
    "two names in other cases": matrix("PRICE,Price\n1,2\n", "no column 'price'", columns="price"),
    # Delimiters and rows
    "a line break in a cell": frame('a,b\n1,"x\ny"\n3,4\n', {"a": [1, 3], "b": ["x\ny", "4"]}),
    "commas only in numbers": frame(
        "on;x\n24.03.2024;1,5\n25.03.2024;2,5\n",
        {"on": ["2024-03-24", "2024-03-25"], "x": [1.5, 2.5]},
    ),
    "commas or semicolons": frame("a,b;c\nx,y;z\n", "even rows\n.*delimiter=comma or .*semicolon"),
    "a blank line in one column": matrix("v\n1\n\n3\n", "line 3: .*blank line.*\n.*empty_rows="),
    "a blank line, kept": frame("v\na\n\nb\n\n\n", {"v": ["a", None, "b"]}, empty_rows="keep"),
    "a blank line, as told": matrix("v\n1\n\n3\n", [[1], [3]], empty_rows="skip"),
    "one column, double-spaced": matrix("v\r\r\n1\r\r\n2\r\r\n3\r\r\n", [[1], [2], [3]]),
    "a row of nulls": matrix('a,b\n1,2\n"",\n,\n3,4\n', [[1, 2], [None, None], [3, 4]]),
    "one number or several": matrix("100 200\n300 400\n", "one number or several\n.*delimiter="),
    "groups below one name": matrix("y\n1 234\n2 345\n", [[1234], [2345]]),
    "a name above thousands": matrix("y\n1,234.5\n2,345.5\n", "one number or several"),
    "one number or two": matrix("y\n1,5\n2,5\n", "line 2, .*one number or two\n.*decimal=comma"),
    "units": frame(SALES.replace("price\n", "price\n,m²,EUR\n"), SALES_COLUMNS),
    "units in a matrix": matrix("a,b\n(m),(kg)\n1,2\n3,4\n", [[1, 2], [3, 4]]),
    "units beside labels": matrix("id,a,b\n,-,$\nx,1,2\ny,3,4\n", [[1, 2], [3, 4]], drop="id"),
    "a word below one name": matrix("y\nlost\n1\n2\n", "line 2: 'lost' may be a name or a value"),
    "totals": frame(SALES + "\nTotal,7.5,65\n", SALES_COLUMNS),
    "totals in a column of numbers": matrix("n,x\n1,5\n2,6\nSum:,11\n", [[1, 5], [2, 6]]),
    "totals without a word": matrix(MORE_SALES + ",15\n", [[1], [2], [3], [4], [5]], columns="n"),
    "a last row that only happens to be a sum": matrix(
        "t,y\na,0\nb,1\nc,0\nd,0\ne,0\n,1\n", [[0], [1], [0], [0], [0], [1]], columns="y"
    ),
    "totals that are no sums": frame(SALES + "Total,1,2\n", "line 5: .*'Total'.*\n.*footer=1"),
    "a footer": frame(SALES + "\nTotal,1,2\nSource: a survey\n\n", SALES_COLUMNS, footer=2),
    "a footer below many rows": matrix(
        "a,b\n" + "1,2\n" * LATE + "Total,1\n", [[1, 2]] * LATE, footer=1
    ),
    "a last row, as told": matrix(
        SALES + "Total,7.5,65\n", [[10], [20], [35], [65]], columns="price", footer=0
    ),
    "Total as a category": matrix(
        "s,n\nM,1\nTotal,1\nM,2\nTotal,4\n", [[1], [1], [2], [4]], drop="s"
    ),
    "sums that are data": matrix("1,1\n2,2\n3,3\n", [[1, 1], [2, 2], [3, 3]]),
    # Numbers
    "groups or decimals": matrix("a;b\n1,234;2\n12,000;4\n", f"line 2, column 1: '1,234' {MARK}"),
    "a leading zero settles it": matrix("a;b\n1,234;2\n0,125;4\n", [[1.234, 2], [0.125, 4]]),
    "another column settles it": matrix("a;b\n1,234;2,5\n", [[1.234, 2.5]]),
    "a column that is left out": matrix("a;b\n1,234;2\n", [[2]], drop="a"),
    "a mark for each column": matrix("a;b\n1,5;2\n3;4.5\n", [[1.5, 2], [3, 4.5]]),
    "two marks in one column": matrix(
        "a;b\n1,5;2\n2,5;2\n4.5;1\n", "line 4, column 1: '4.5' is not"
    ),
    "a list beside decimals": frame(
        'x,l\n1.234,"1,2"\n0.5,"3,4"\n', {"x": [1.234, 0.5], "l": ["1,2", "3,4"]}
    ),
    "decimal commas in quotes": frame(
        't,x\na,"1,05"\nb,"3,4"\n', {"t": ["a", "b"], "x": [1.05, 3.4]}
    ),
    "money and shares": matrix(
        'a,b,c\n$1.50,12%,"€3,20"\n"-$1,234",0.7 %,"(1.000,50 €)"\n$(2),0,4\n',
        [[1.5, 0.12, 3.2], [-1234, 0.007, -1000.5], [-2, 0, 4]],
    ),
    "money in a frame": frame("t,x\nKR5,5 kr\nKR6,6.5 kr\n", {"t": ["KR5", "KR6"], "x": [5, 6.5]}),
    "money in the first row": matrix("$1200,$300\n1500,400\n", [[1200, 300], [1500, 400]]),
    "two currencies": frame("t,x\na,$1\nb,€2\n", "line 3, column 2: '€2' is not in the unit"),
    "a share without its sign": matrix("x\n12%\n5\n", "line 3, column 1: '5' is not in the unit"),
    "a point for a null": matrix("a,b\n1,.\n2,3\n", [[1, None], [2, 3]]),
    "booleans with a null": frame(
        "a,b\n1,True\n2,False\n3,\n", {"a": [1, 2, 3], "b": [1, 0, None]}
    ),
    # Dates
    "day first": dates("24.03.2024", "1.4.2024", "NA", expected=["2024-03-24", "2024-04-01", None]),
    "month first": dates("03/24/2024", "4/1/2024", expected=["2024-03-24", "2024-04-01"]),
    "year first": dates("2024/03/04", "2024-3-5", expected=["2024-03-04", "2024-03-05"]),
    "months by name": dates(
        *("4 Mar 2024", "04-MAR-2024", "March 4th, 2024", "Mon, 4 March 2024"),
        expected=["2024-03-04"] * 4,
    ),
    "times of day": dates(
        *("3/24/2024 1:05 PM", "3/24/2024 12:05:09 AM", "3/24/2024 12:00 PM", "3/24/2024, 9:30"),
        expected=[f"2024-03-24 {time}" for time in ("13:05", "00:05:09", "12:00", "09:30")],
    ),
    "day or month": dates("01/02/2024", "03/04/2024", expected="line 2, column 2: .*\n.*dates=dmy"),
    "day first, as told": dates(
        "01/02/24", "3/4/99", expected=["2024-02-01", "1999-04-03"], dates="dmy"
    ),
    "dates as text": dates("01/02/2024", expected=["01/02/2024"], dates="text"),
    "no such day": dates("31/04/2024", "13/14/2024", expected=["31/04/2024", "13/14/2024"]),
    "versions": dates("1.2.10", "1.3.11", expected=["1.2.10", "1.3.11"]),
    # Text
    "spaces in quotes": frame('t,n\n" 7" ,1\n x ,2\n', {"t": [" 7", "x"], "n": [1, 2]}),
    "spaces, trimmed": frame('t,n\n"a ",1\n', {"t": ["a"], "n": [1]}, trim="yes"),
    "Namibia": frame(
        'c,n\n"NA",1\n,2\nNA,3\n"DE",4\n',
        {"c": ["NA", None, None, "DE"], "n": [1, 2, 3, 4]},
        na="NA",
    ),
    "NA where all is quoted": frame(
        '"c","n"\n"NA","1"\n"DE","2"\n', {"c": [None, "DE"], "n": [1, 2]}, na="NA"
    ),
    "an accent past 64 kB": frame(
        ("t,n\n" + ("x" * 35_000 + ",1\n") * 2 + "Köln,2\n").encode("cp1252"),
        {"t": ["x" * 35_000] * 2 + ["Köln"], "n": [1, 1, 2]},
    ),
    "an encoding that Java lacks": frame(
        "t,n\nҚыш,1\n".encode("ptcp154"), {"t": ["Қыш"], "n": [1]}, encoding="ptcp154"
    ),
    # Below the sample
    "a late cell settles the mark": matrix(
        "a;b\n" + "1,234;2\n" * LATE + "2,5;1\n", [[1.234, 2]] * LATE + [[2.5, 1]]
    ),
    "a late day settles the order": dates(
        *["01/02/2024"] * LATE, "13/02/2024", expected=["2024-02-01"] * LATE + ["2024-02-13"]
    ),
    "late decimals": matrix("1;2\n" * LATE + "2,5;1.5\n", [[1, 2]] * LATE + [[2.5, 1.5]]),
    "a late doubt": matrix("1;2\n" * LATE + "1,234;1\n", f"line {LATE + 1}, column 1: .* {MARK}"),
    "a late currency": matrix(
        "$1,2\n" * LATE + "£1,2\n", f"line {LATE + 1}, column 1: '£1' is not in"
    ),
    "a late word": matrix(
        "1,2\n" * LATE + "1,x\n", f"line {LATE + 1}, column 2: 'x' is not a number"
    ),
    "a late word in a frame": frame(
        "a,b\n" + "1,02.5\n" * LATE + "x,2\n",
        {"a": ["1"] * LATE + ["x"], "b": ["02.5"] * LATE + ["2"]},
    ),
    "a late date that is none": dates(
        *["24.03.2024"] * LATE,
        "31.04.2024",
        expected=f"line {LATE + 2}, column 2: .* is not a date",
    ),
    "a late short row": matrix("1,2\n" * LATE + "1\n", f"line {LATE + 1}, column 2: the row has 1"),
    "a late open quote": matrix("1,2\n" * LATE + '1,"2\n', f"line {LATE + 1}, column 2: a quote"),
    "a late blank line": matrix("v\n" + "1\n" * LATE + "\n3\n", f"line {LATE + 2}: .*blank line"),
    "late totals": matrix(
        "t,n\n" + "a,1\n" * LATE + f"Total,{LATE}\n", f"line {LATE + 2}: .*'Total'", drop="t"
    ),
    "a late byte that is no text": matrix(
        b"t,n\n" + b"a,1\n" * LATE + b"K\xf6ln,2\n",
        "not text in utf-8\n.*encoding=",
        drop="t",
        encoding="utf-8",
    ),
}
