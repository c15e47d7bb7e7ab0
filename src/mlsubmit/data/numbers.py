"""Numbers as people write them, turned into the spelling that the runtime parses.

Digits are never reformatted, so a value is rounded once, by the runtime.
"""

import re

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?"])
PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

# Cells that differ only in their digits have one shape, and a large file has few shapes.
# Checking those is several times faster than checking every cell.
TO_SHAPE = bytes.maketrans(b"123456789", b"000000000")

_WORDS = {"true": "1", "false": "0"} | {
    sign + word: sign.strip("+") + "Infinity"
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "\N{INFINITY}")
}
_SAME = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {chr(0xFEE0 + ord(narrow)): narrow for narrow in "0123456789.,+-"}  # full-width forms
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
)
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(?:\1[0-9]{{3}})*")
    for mark, other in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def spell(cell: str, decimal: str) -> str | None:
    """The runtime's spelling of `cell`, or None if with this decimal mark it is no number."""
    cell = cell.strip() if cell.isascii() else cell.translate(_SAME).strip()
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's negative
        cell = "-" + cell[1:-1]
    elif cell.endswith("-"):
        cell = "-" + cell[:-1]
    whole, mark, fraction = cell.partition(decimal)
    if grouped := _GROUPED[decimal].fullmatch(whole):
        whole = whole.replace(grouped[1], "")
    if "." in whole:
        return None
    plain = f"{whole}.{fraction}" if mark else whole
    return plain if PLAIN.fullmatch(plain) else _WORDS.get(cell.lower())


def is_plain(shape: bytes) -> bool:
    return PLAIN.fullmatch(shape.decode("latin-1")) is not None


def marks(cell: str) -> str:
    """The decimal marks under which `cell` is a number: ".", ",", both or none."""
    return "".join(mark for mark in ".," if spell(cell, mark) is not None)
