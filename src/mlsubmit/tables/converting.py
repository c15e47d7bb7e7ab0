"""Applies a column's rule to many cells at once, with Arrow. Conversion.java does so remotely."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlsubmit.tables import buffers, spelling
from mlsubmit.tables.buffers import Flags
from mlsubmit.tables.spelling import Rule
from mlsubmit.tables.table import Doubles

_POWERS = 10.0 ** np.arange(1, 16)


class Numbers(NamedTuple):
    values: Doubles  # NaN for a cell that is null or no number
    is_invalid: Flags
    is_refused: Flags  # invalid, and no mere text either: it is ambiguous
    is_boolean: Flags

    @classmethod
    def nulls(cls, shape: Any) -> "Numbers":
        return cls(np.full(shape, np.nan), *np.zeros((3, *np.atleast_1d(shape)), bool))


def numbers(cells: Any, rule: Rule, null_words: Sequence[str] = ()) -> Numbers:
    """Converts trimmed strings to numbers by the rule."""
    offsets, content = buffers.spans(cells)
    is_filled = offsets[1:] != offsets[:-1]
    if null_words:
        is_filled &= ~buffers.among(cells, null_words)
    if not is_filled.any():
        return Numbers.nulls(len(cells))
    # Nearly all cells end in a digit and are plain, and one cast settles those.
    mark = spelling.conversion(rule).plain_mark
    is_plain = is_filled & is_digit(content.take(offsets[1:] - 1, mode="clip")) & (mark is not None)
    if mark == "" and (content == ord(".")).any():
        is_plain &= ~buffers.flags(pc.match_substring(cells, "."))
    swapped = _swap_marks(content) if mark == "," else content
    try:
        cast = buffers.strings(offsets, swapped, is_plain).cast(pa.float64())
    except pa.ArrowInvalid:
        is_plain = buffers.matches(
            buffers.strings(offsets, swapped, is_plain), spelling.PLAIN_NUMBER
        )
        cast = buffers.strings(offsets, swapped, is_plain).cast(pa.float64())
    found = Numbers(buffers.doubles(cast), *np.zeros((3, len(cells)), bool))
    if cast.null_count and len(odd := np.flatnonzero(is_filled & ~is_plain)):
        distinct = buffers.take(cells, odd).dictionary_encode()
        which = buffers.view(distinct.indices, np.int32)
        for whole, part in zip(found, _odd_numbers(distinct.dictionary, rule), strict=True):
            whole[odd] = part[which]
    return found


def _odd_numbers(cells: Any, rule: Rule) -> Numbers:
    cells = _normal(cells)
    plain, is_invalid = _rewritten(cells, rule)
    is_refused = buffers.flags(pc.starts_with(plain, spelling.REFUSED))
    values = buffers.doubles(buffers.only(plain, ~is_invalid))
    return Numbers(values, is_invalid, is_refused, buffers.among(cells, spelling.BOOLEANS))


def dates(cells: Any, rule: Rule) -> tuple[Any, Flags]:
    """Rewrites cells as ISO dates, and flags those that are no dates."""
    distinct = cells.dictionary_encode(null_encoding="encode")
    texts, is_invalid = _rewritten(_normal(distinct.dictionary), rule)
    return texts.take(distinct.indices), is_invalid[buffers.view(distinct.indices, np.int32)]


def _normal(cells: Any) -> Any:
    """The cells in lower case, with null for the words that mean it."""
    if pc.invert(pc.string_is_ascii(cells)).true_count:
        for odd, usual in spelling.LOOKALIKES.items():
            cells = pc.replace_substring(cells, odd, usual)
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    return buffers.only(cells, ~buffers.among(cells, spelling.NULL_WORDS))


def _rewritten(cells: Any, rule: Rule) -> tuple[Any, Flags]:
    conversion = spelling.conversion(rule)
    for pattern, replacement in conversion.rewrites:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells, buffers.present(cells) & ~buffers.matches(cells, conversion.result)


def _swap_marks(content: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Swaps points and commas, which differ in one bit."""
    change: NDArray[np.uint8] = ((content | 2) == ord(".")).view(np.uint8)
    change += change
    change ^= content
    return change


def is_digit(characters: NDArray[np.uint8]) -> Flags:
    return characters - np.uint8(ord("0")) < 10


def codes(cells: Any, values: Doubles) -> tuple[Flags, Flags]:
    """Flags the codes, such as 007 and +4930123456, and the numbers with too many digits."""
    offsets, content = buffers.spans(cells)
    is_code, is_long = np.zeros((2, len(cells)), bool)
    if not len(content):
        return is_code, is_long
    first = content.take(offsets[:-1], mode="clip")
    start = offsets[:-1] + ((first == ord("-")) | (first == ord("+")))
    zeros = np.flatnonzero(content.take(start, mode="clip") == ord("0"))
    after = start[zeros] + 1
    is_code[zeros] = (after < offsets[zeros + 1]) & is_digit(content.take(after, mode="clip"))
    if len(large := np.flatnonzero((values >= 1e15) | (values <= -1e15) | (first == ord("+")))):
        written = buffers.take(cells, large)
        overflows = np.isinf(values[large]) & buffers.matches(written, "[0-9]")
        is_code[large] |= overflows | buffers.matches(written, r"^\+[0-9]{7,}$")
        is_long[large] = (np.abs(values[large]) >= 1e15) & buffers.matches(
            written, r"^[^eEnN]*[0-9]\)?$"
        )
    return is_code, is_long


def integers(lengths: NDArray[np.int32], values: Doubles) -> Flags:
    """Whether each cell is a whole number that is spelled as one: 2, but not 2.0."""
    digits = np.searchsorted(_POWERS, np.abs(values), side="right") + 1
    whole: Flags = (values == np.floor(values)) & (lengths == digits + np.signbit(values))
    return whole


def strict(cells: Any, width: int) -> tuple[Doubles, Flags]:
    """Converts plain numbers, as programs write them, and flags the cells that are none."""
    try:
        values, is_number = buffers.doubles(cells), np.ones(len(cells), bool)
    except pa.ArrowInvalid:
        is_number = buffers.matches(cells, f"{spelling.PLAIN_NUMBER}|^(?i:-?nan|-?inf(inity)?)$")
        values = buffers.doubles(buffers.only(cells, is_number))
    return values.reshape(-1, width), ~is_number.reshape(-1, width)
