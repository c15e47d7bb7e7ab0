"""Numbers as people write them. The rules hold for Python's and for Arrow's regular expressions.

Digits are never reformatted, so a value is rounded once.
"""

import re
from functools import lru_cache

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?")
BOOLEANS = ("true", "false")
PLAIN = r"^[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
SPELLED = rf"{PLAIN}|^[+-]?inf$"

SAME = (
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{INFINITY}": "inf"}
    | {chr(0xFEE0 + ord(narrow)): narrow for narrow in "0123456789.,+-"}  # full-width forms
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
)
# These apply in turn to a cell in lower case whose decimal mark is the point.
REWRITES = (
    (r"^\((.*)\)$", r"-\1"),  # an accountant's negative
    (r"^(.+)-$", r"-\1"),
    (r"^([+-]?inf)inity$", r"\1"),
    (r"^true$", "1"),
    (r"^false$", "0"),
)
SEPARATORS = "[, ']"
GROUPED = (
    r"^[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?: [0-9]{3})+|(?:'[0-9]{3})+)"
    r"(?:\.[0-9]*(?:e[+-]?[0-9]+)?)?$"
)
_NUMBER = re.compile(f"{SPELLED}|{GROUPED}")
_REWRITTEN = re.compile("|".join(pattern for pattern, _ in REWRITES))
_TO_SAME = str.maketrans(SAME)
_SWAP_MARKS = str.maketrans(".,", ",.")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


@lru_cache(maxsize=4096)
def marks(cell: str) -> str:
    """The decimal marks under which `cell` is a number: ".", ",", both or none."""
    cell = cell.translate(_TO_SAME).strip().lower()
    return "." * _is_number(cell) + "," * _is_number(cell.translate(_SWAP_MARKS))


def _is_number(cell: str) -> bool:
    if _NUMBER.match(cell):
        return True
    if not _REWRITTEN.match(cell):
        return False
    for pattern, replacement in REWRITES:
        cell = re.sub(pattern, replacement, cell)
    return bool(_NUMBER.match(cell))
