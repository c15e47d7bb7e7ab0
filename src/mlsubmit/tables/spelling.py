"""Numbers and dates as people write them. A new spelling is added here, and nowhere else.

A column's `Rule` compiles to regular expressions that rewrite a cell into its plain form. Arrow
applies them to a local file and the executors to a remote one, so they keep to what RE2, Java and
Python share. Digits are never reformatted, so a value is rounded once.
"""

import re
from functools import lru_cache
from typing import NamedTuple

Rewrite = tuple[str, str]

NULL_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?", ".")
# For `fit` and `peek --stats` these are nulls among text too, as R and pandas mean them.
NA_WORDS = ("NA", "N/A", "#N/A", "NaN", "NULL", "null", "\\N")
BOOLEANS = ("true", "false")
PERCENT = "%"
UNITS = (PERCENT, "us$", "r$", *"$€£¥₹₩₽₺", "chf", "eur", "gbp", "usd", "kr", "zł")
ANY_UNIT = "any"
# What stands first in a row of totals.
TOTALS_LABELS = tuple(
    word + colon
    for word in (
        *("total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtergebnis", "totale"),
        *("totaal", "total général", "total general", "somme", "suma", "合計", "合计"),
    )
    for colon in ("", ":")
)
LOOKALIKES = (
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{INFINITY}": "inf"}
    | {chr(0xFEE0 + ord(narrow)): narrow for narrow in "0123456789.,+-%"}  # full-width forms
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
)
# A rewrite refuses a cell by making it this character and the code of a diagnostic.
REFUSED = "\x01"

PLAIN_NUMBER = r"^[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
# A key from a text file becomes a number only if that would be printed as the text was.
WHOLE_KEY = "^(?:0|-?[1-9][0-9]{0,17})$"
FRACTIONAL_KEY = (
    r"^-?(?:[1-9][0-9]{0,6}\.(?:0|[0-9]{0,7}[1-9])|0\.(?:0|0{0,3}[1-9](?:[0-9]{0,9}[1-9])?))$"
)
_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9])|(?:0[13-9]|1[0-2])-30|(?:0[13578]|1[02])-31)"
_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?"  # noqa: E501
ISO_DATE = f"^[0-9]{{4}}-{_DAY}$"
ISO_TIMESTAMP = f"^[0-9]{{4}}-{_DAY}[T ]{_TIME}$"
# These two only sort cells out. Whether one is valid is for the rewrites to say.
LIKE_A_DATE = (
    r"(?i)^(?:[a-z]{3,9},? )?(?:[0-9]{1,2}(?:[a-z]{2})?[ ./-]+(?:[0-9]{1,2}|[a-z]{3,9}),?[ ./-]+"
    r"(?:[0-9]{2}){1,2}|[0-9]{4}[./-][0-9]{1,2}[./-][0-9]{1,2}"
    r"|[a-z]{3,9}\.? [0-9]{1,2}(?:[a-z]{2})?,? [0-9]{4})(?:,?[t ][0-9].*)?$"
)
LIKE_A_NUMBER = r"(?i)^[^0-9]{0,6}[0-9](?:[^a-z]|e[+-]?[0-9])*[^0-9]{0,4}$|^.?(?:inf|true|false|∞)"
_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_TO_USUAL = str.maketrans(LOOKALIKES)


class Rule(NamedTuple):
    """How the text in a column becomes its values."""

    type: str = "number"  # or date, or text
    # The decimal mark, or "" where the file has not shown it and either is likely.
    decimal: str = "."
    # Whether the other mark is known to group thousands. If not, 1,234 is ambiguous.
    has_groups: bool = True
    unit: str = ""
    # Of day and month: dmy, mdy, or "" where that is not known. With yy, a year may be short.
    order: str = ""

    def settled(self) -> "Rule":
        """The rule with any ambiguity decided somehow, to show a column's type only."""
        unit = self.unit and ANY_UNIT
        return Rule(self.type, self.decimal or ",", True, unit, self.order or "dmy")


class Conversion(NamedTuple):
    """A rule as the engines carry it out, on a cell that is trimmed and in lower case."""

    rewrites: tuple[Rewrite, ...]
    result: str  # the pattern of a cell that has come through
    # A number of bare digits, with at most this decimal mark, needs no rewrite. None if all do.
    plain_mark: str | None


@lru_cache(maxsize=256)
def conversion(rule: Rule) -> Conversion:
    if rule.type == "date":
        return Conversion(tuple(_date_rewrites(rule.order)), f"{ISO_DATE}|{ISO_TIMESTAMP}", None)
    rewrites = (*_unit_rewrites(rule.unit), *_number_rewrites(rule))
    if rule.unit == PERCENT:
        return Conversion((*rewrites, ("([0-9.])$", r"\1e-2")), PLAIN_NUMBER, None)
    return Conversion(rewrites, f"{PLAIN_NUMBER}|^[+-]?inf$", rule.decimal)


def _unit_patterns(units: list[str]) -> tuple[str, str]:
    """The patterns for a unit before a number and after it. KR5 is a code: KR 5 is not."""
    spaced = [(re.escape(unit), " " if unit.isalpha() else " ?") for unit in units]
    before = "|".join(unit + space for unit, space in spaced)
    after = "|".join(space + unit for unit, space in spaced)
    return f"^([(+-]?) ?(?:{before})", f"(?:{after})([)-]?)$"


def _unit_rewrites(unit: str) -> list[Rewrite]:
    if not unit:
        return []
    refused = f"{REFUSED}mixed_units"
    own = _unit_patterns([*UNITS] if unit == ANY_UNIT else [unit])
    before, after = _unit_patterns([*UNITS])
    bare = [("^[0-9.,+-]*[1-9][0-9.,]*$", refused)] if unit == PERCENT else []
    others = (f"{before}[(0-9+-].*$|^.*[0-9]{after}", refused)
    return [*bare, *((pattern, r"\1") for pattern in own), others]


def _number_rewrites(rule: Rule) -> list[Rewrite]:
    rewrites = [(r"^\((.*)\)$", r"-\1"), ("^(.+)-$", r"-\1")]  # an accountant's negatives
    if not (rule.decimal and rule.has_groups):
        marks = "," if rule.decimal else "[.,]"
        rewrites.append((f"^[+-]?[1-9][0-9]{{0,2}}{marks}[0-9]{{3}}$", f"{REFUSED}decimal_mark"))
    for mark in rule.decimal or ".,":
        rewrites += (_without_groups(mark, each) for each in (".,".replace(mark, ""), " ", "'"))
    if rule.decimal == ",":
        rewrites.append((r"\.", "?"))
    if rule.decimal != ".":
        rewrites.append((",", "."))
    return [*rewrites, ("^([+-]?inf)inity$", r"\1"), ("^true$", "1"), ("^false$", "0")]


def _without_groups(mark: str, separator: str) -> Rewrite:
    group = f"(?:[{separator}]([0-9]{{3}}))"
    fraction = f"([{mark}][0-9]*(?:e[+-]?[0-9]+)?)?"
    return f"^([+-]?[1-9][0-9]{{0,2}}){group}{f'{group}?' * 5}{fraction}$", r"\1\2\3\4\5\6\7\8"


def _date_rewrites(order: str) -> list[Rewrite]:
    short, year, ordinal = "([0-9]{1,2})", "([0-9]{4})", "(?:st|nd|rd|th)?"
    rewrites = [("^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")]
    if order.endswith("yy"):  # as in POSIX, the years from 1969 to 2068
        before = "^([0-9]{1,2}[ ./-][0-9a-z]+)[ ./-]"
        rewrites.append((f"{before}(69|[7-9][0-9])($|[ ,])", r"\1/19\2\3"))
        rewrites.append((f"{before}([0-9]{{2}})($|[ ,])", r"\1/20\2\3"))
    rewrites += [
        (rf"^([a-z]+)\.? {short}{ordinal},? {year}", r"\3-\1-\2"),
        (rf"^{short}{ordinal}\.?[ /-]([a-z]+)\.?,?[ /-]{year}", r"\3-\2-\1"),
        *((f"-{name}-", f"-{number:02}-") for number, name in enumerate(_MONTHS, 1)),
        (rf"^{year}[./]{short}[./]{short}", r"\1-\2-\3"),
    ]
    numeric = f"^{short}[./-]{short}[./-]{year}(.*)$"
    ordered = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4"}
    return [
        *rewrites,
        (numeric, ordered.get(order[:3], f"{REFUSED}day_or_month")),
        ("^([0-9]{4})-([0-9])-", r"\1-0\2-"),
        ("^([0-9]{4}-[0-9]{2})-([0-9])($|[^0-9])", r"\1-0\2\3"),
        ("^([0-9-]{10})(?:, |t)", r"\1 "),
        (" ([0-9]):", r" 0\1:"),
        (" 12(:[0-9:.]+) ?am$", r" 00\1"),
        *((f" {hour:02}(:[0-9:.]+) ?pm$", rf" {hour + 12}\1") for hour in range(1, 12)),
        (" (0[0-9]|1[0-2])(:[0-9:.]+) ?[ap]m$", r" \1\2"),
        ("z$", "Z"),
    ]


def rewritten(cell: str, rule: Rule) -> str:
    """What an engine makes of one cell."""
    cell = _normal(cell)
    for pattern, replacement in conversion(rule).rewrites:
        cell = re.sub(pattern, replacement, cell)
    return cell


def _normal(cell: str) -> str:
    return cell.translate(_TO_USUAL).strip().lower()


def is_null(cell: str) -> bool:
    return cell.strip().lower() in NULL_WORDS


def decimal_marks(cell: str) -> str:
    """The decimal marks with which the cell is a number: ".", ",", both or none."""
    return _marks_of_shape(re.sub("[1-9]|(?<=[0-9])0", "1", cell))


@lru_cache(maxsize=4096)
def _marks_of_shape(cell: str) -> str:
    """`decimal_marks` for a cell whose digits are all 1, but for a leading zero."""
    if not re.match(LIKE_A_NUMBER, _normal(cell)):
        return ""
    rules = {mark: Rule(decimal=mark, unit=ANY_UNIT) for mark in ".,"}
    return "".join(
        mark
        for mark, rule in rules.items()
        if re.match(conversion(rule).result, rewritten(cell, rule))
    )


def unit_of(number: str) -> str:
    return next((unit for unit in UNITS if unit in _normal(number)), "")
