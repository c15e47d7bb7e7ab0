"""The rules of numbers.py, applied to many cells at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlsubmit.data import buffers, numbers
from mlsubmit.data.buffers import Flags
from mlsubmit.data.table import Doubles

_POWERS = 10.0 ** np.arange(1, 16)


class Parsed(NamedTuple):
    values: Doubles  # NaN for a cell that is missing or no number
    bad: Flags  # no number
    word: Flags  # true or false


def parse(cells: Any, decimal: str, na: Sequence[str] = (), skip: Flags | None = None) -> Parsed:
    """`cells` are trimmed strings. Those under `skip` come out as missing."""
    offsets, content = buffers.spans(cells)
    filled = offsets[1:] != offsets[:-1]
    if skip is not None:
        filled &= ~skip
    if na:
        filled &= ~buffers.among(cells, na)
    bad, word = np.zeros(len(cells), bool), np.zeros(len(cells), bool)
    if not filled.any():
        return Parsed(np.full(len(cells), np.nan), bad, word)
    # Nearly all cells end in a digit and are plain, and one cast settles those.
    plain = filled & _is_digit(content.take(offsets[1:] - 1, mode="clip"))
    swapped = _swap_marks(content) if decimal == "," else content
    try:
        cast = buffers.strings(offsets, swapped, plain).cast(pa.float64())
    except pa.ArrowInvalid:
        plain = buffers.matches(buffers.strings(offsets, swapped, plain), numbers.PLAIN)
        cast = buffers.strings(offsets, swapped, plain).cast(pa.float64())
    values = buffers.doubles(cast)
    if cast.null_count and len(odd := np.flatnonzero(filled & ~plain)):
        distinct = buffers.take(cells, odd).dictionary_encode()
        which = buffers.view(distinct.indices, np.int32)
        found = _parse_odd(distinct.dictionary, decimal)
        values[odd], bad[odd], word[odd] = (each[which] for each in found)
    return Parsed(values, bad, word)


def _parse_odd(cells: Any, decimal: str) -> Parsed:
    if not buffers.flags(pc.string_is_ascii(cells)).all():
        for odd, usual in numbers.SAME.items():
            cells = pc.replace_substring(cells, odd, usual)
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    missing, word = buffers.among(cells, numbers.MISSING), buffers.among(cells, numbers.BOOLEANS)
    if decimal == ",":
        offsets, content = buffers.spans(cells)
        cells = buffers.strings(offsets, _swap_marks(content))
    for pattern, replacement in numbers.REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    ungrouped = pc.replace_substring_regex(cells, numbers.SEPARATORS, "")
    cells = pc.if_else(pc.match_substring_regex(cells, numbers.GROUPED), ungrouped, cells)
    is_number = buffers.matches(cells, numbers.SPELLED)
    return Parsed(buffers.doubles(buffers.only(cells, is_number)), ~is_number & ~missing, word)


def _swap_marks(content: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The point and the comma differ in one bit."""
    change: NDArray[np.uint8] = ((content | 2) == ord(".")).view(np.uint8)
    change += change
    change ^= content
    return change


def _is_digit(characters: NDArray[np.uint8]) -> Flags:
    return characters - np.uint8(ord("0")) < 10


def codes(cells: Any, values: Doubles) -> Flags:
    """Cells that read as numbers but would lose something: 007, +4930123456, 20 digits."""
    offsets, content = buffers.spans(cells)
    if not len(content):
        return np.zeros(len(cells), bool)
    first = content.take(offsets[:-1], mode="clip")
    start = offsets[:-1] + ((first == ord("-")) | (first == ord("+")))
    found: Flags = content.take(start, mode="clip") == ord("0")
    zeros = np.flatnonzero(found)
    after = start[zeros] + 1
    found[zeros] = (after < offsets[zeros + 1]) & _is_digit(content.take(after, mode="clip"))
    if len(large := np.flatnonzero((values >= 1e15) | (values <= -1e15) | (first == ord("+")))):
        written = buffers.take(cells, large)
        overflows = np.isinf(values[large]) & buffers.matches(written, "[0-9]")
        is_long = (np.abs(values[large]) >= 1e15) & buffers.matches(written, r"^[^eEnN]*[0-9]\)?$")
        found[large] |= overflows | is_long | buffers.matches(written, r"^\+[0-9]{7,}$")
    return found


def integers(lengths: NDArray[np.int32], values: Doubles) -> Flags:
    """Whether each cell is a whole number that is spelled as one: 2, but not 2.0."""
    digits = np.searchsorted(_POWERS, np.abs(values), side="right") + 1
    whole: Flags = (values == np.floor(values)) & (lengths == digits + np.signbit(values))
    return whole


def strict(cells: Any, width: int) -> tuple[Doubles, Flags]:
    """For formats that programs write: rows of values, and which of those are no numbers."""
    try:
        values, is_number = buffers.doubles(cells), np.ones(len(cells), bool)
    except pa.ArrowInvalid:
        is_number = buffers.matches(cells, f"{numbers.PLAIN}|^(?i:-?nan|-?inf(inity)?)$")
        values = buffers.doubles(buffers.only(cells, is_number))
    return values.reshape(-1, width), ~is_number.reshape(-1, width)
