"""What a scan can find wrong in a table's rows, in the words that both engines use for it.

The executors get these templates with their request. {csv} begins a setting for the input.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Template(NamedTuple):
    message: str
    remedy: str = ""


_ERRORS = {
    "not_a_number": Template(
        "{cell} is not a number (column {column})",
        "{drop} leaves out the text, {csv}na=WORD makes a word a missing value, {csv}footer=N "
        "drops last rows and {csv}decimal= sets the decimal mark; {as_text}",
    ),
    "decimal_mark": Template(
        "{cell} may have a decimal mark or a thousands separator",
        "give {csv}decimal=point or {csv}decimal=comma",
    ),
    "mixed_units": Template(
        "{cell} is not in the unit of the rest of column {column}",
        "give the whole column one unit, or leave it out with {drop}",
    ),
    "day_or_month": Template(
        "{cell} may have the day first or the month (column {column})",
        "give {csv}dates=dmy or {csv}dates=mdy; {csv}dates=text leaves it as it is",
    ),
    "not_a_date": Template(
        "{cell} is not a date as the rest of column {column} is",
        "correct the cell; {csv}na=WORD makes a word a missing value, and {csv}dates=text "
        "leaves dates as they are",
    ),
    "ragged_row": Template(
        "the row has {count} cell(s), but the {first} has {needed}",
        "correct the row; for lines that are not data give {csv}skip=N or {csv}footer=N, and for "
        "another delimiter {csv}delimiter=CHAR",
    ),
    "stray_value": Template(
        "a value in a column that began empty",
        "correct the row, or choose the columns with {all_columns}",
    ),
    "unclosed_quote": Template(
        "a quote is never closed", "close the quote, or double it if it is part of the text"
    ),
    "blank_line": Template(
        "in a single column, a blank line may be a missing value or no row",
        "give {csv}empty_rows=keep or {csv}empty_rows=skip",
    ),
    "totals_row": Template(
        "the last row begins with {cell}, and may hold totals",
        "{csv}footer=1 leaves it out, and {csv}footer=0 keeps it",
    ),
    "not_text": Template(
        "this is not text in {encoding}", "name its encoding, for example {csv}encoding=cp1252"
    ),
    "not_json": Template(
        "cannot be read as JSON Lines: {reason}",
        "give one object on each line, and each key values of one type",
    ),
    # Only the executors have these.
    "late_key": Template(
        "the key {column} is not in the first lines, from which the columns are taken",
        "choose the columns with {some_columns}, or give the first line every key",
    ),
    "nested_value": Template(
        "the key {column} holds a list or an object", "leave it out with {drop}"
    ),
    "long_text": Template(
        "a text in column {column} is longer than the 65,535 bytes that the runtime's blocks hold",
        "leave it out with {drop}",
    ),
    "broken_footer": Template(
        "a row of the footer spans several lines", "remove the footer, or give a local copy"
    ),
    "foreign_encoding": Template("Java does not know the encoding {encoding}", "save it as UTF-8"),
    "no_rows": Template("there are no rows of data", "check the step that made it, and {csv}skip"),
}
_WARNINGS = {
    "empty_rows": "{count} empty row(s) skipped, the first at {place}; {csv}empty_rows=keep reads "
    "them as missing values",
    "late_text": "column {column} is read as text because of {cell} at {place}; {csv}na=WORD makes "
    "a word a missing value",
    "nulls_in_matrix": "{cells} read as NaN; the first is at {place}",
    "nulls_in_frame": "{cells} left missing; the first is at {place}",
    "line_breaks": "the script sees the line breaks in {count} cell(s) as \N{SYMBOL FOR LINE FEED}",
    "rounded": "integers beyond 2**53 in column {column} are rounded to doubles; {drop} leaves it "
    "out, and --keep carries it exactly",
    "passed_as_text": "column {column} is passed as text: the runtime would round it",
}
TEMPLATES = _ERRORS | {code: Template(message) for code, message in _WARNINGS.items()}


def filled(template: Template, values: Mapping[str, object]) -> Template:
    """Fills a template's slots. One with no value stays, and no value is taken for a slot."""
    return Template(
        *(re.sub(r"\{(\w+)\}", lambda slot: str(values.get(slot[1], slot[0])), t) for t in template)
    )


def shown(cell: str) -> str:
    return f"'{cell[:40]}'"
