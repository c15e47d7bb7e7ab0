"""Numbers and columns as text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mlsubmit.tables import buffers, sidecar
from mlsubmit.tables.arrow import as_text
from mlsubmit.tables.table import Doubles, Entries

_CELLS = 1 << 17  # that are text at one time


def spell(values: Doubles, points: bool = False) -> Any:
    """The shortest digits that read back exactly, laid out as by Python and as Java reads them.

    With `points`, a whole number is 2.0 and not 2.
    """
    texts = buffers.from_numpy(values).cast(pa.string())
    size = np.abs(values)
    # Outside this range Arrow has other habits: 0.00001, 1e-7 and 1.2345678901e+10.
    odd = ~(size < 1e10) | ((size < 1e-4) & (size > 0))
    if odd.any():
        texts = pc.replace_with_mask(texts, buffers.from_numpy(odd), _spell_odd(texts, values, odd))
    if points:
        with np.errstate(invalid="ignore"):
            whole = buffers.from_numpy((size < 1e16) & (values == np.floor(values)))
        ending = pc.if_else(whole, buffers.text(".0"), buffers.text(""))
        texts = pc.binary_join_element_wise(texts, ending, buffers.text(""))
    return texts


def _spell_odd(texts: Any, values: Doubles, odd: buffers.Flags) -> Any:
    texts, size = texts.filter(buffers.from_numpy(odd)), np.abs(values[odd])
    rules = [(r"e-(\d)$", r"e-0\1")] if ((size >= 1e-9) & (size < 1e-6)).any() else []
    for exponent in (-6, -5, *range(10, 16)):
        if ((size >= float(f"1e{exponent}")) & (size < float(f"1e{exponent + 1}"))).any():
            rules += _rules(exponent)
    if not np.isfinite(size).all():
        rules += [("^-?nan", "NaN"), ("inf", "Infinity")]
    for pattern, replacement in rules:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _rules(exponent: int) -> list[tuple[str, str]]:
    if exponent < 0:
        return [
            (rf"^(-?)0\.0{{{-exponent - 1}}}([1-9])(\d*)$", rf"\1\2.\3e{exponent:03}"),
            (r"\.e", "e"),
        ]
    padded = (rf"\.?(\d*)e\+{exponent}$", rf"\1{'0' * exponent}!")
    moved = (rf"^(-?\d{{{exponent + 1}}})(\d*?)0*!", r"\1.\2")
    return [padded, moved, (r"\.$", "")]


def spell_column(column: Any) -> Any:
    """The text of each value, or null."""
    kind = column.type
    if types.is_floating(kind):
        return buffers.only(spell(buffers.doubles(column), points=True), buffers.present(column))
    if types.is_boolean(kind):
        return pc.ascii_upper(column.cast(pa.string()))
    try:
        return as_text(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # a key that is a list, say
        values = column.to_pylist()
        encode = (lambda v: json.dumps(v, default=_plain)) if types.is_nested(kind) else _plain
        spelled = buffers.texts([encode(value) for value in values])
        return buffers.only(spelled, buffers.flags(column.is_valid()))


def _plain(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def quoted(texts: Any, pattern: str) -> Any:
    """Puts in quotes the texts in which `pattern` is found."""
    needs = pc.match_substring_regex(texts, pattern)
    if not needs.true_count:
        return texts
    quote, doubled = buffers.text('"'), pc.replace_substring(texts, '"', '""')
    return pc.if_else(
        needs, pc.binary_join_element_wise(quote, doubled, quote, buffers.text("")), texts
    )


def special(separator: str) -> str:
    """The pattern for a text that CSV must quote."""
    return r'["\r\n]|' + "".join(rf"\x{{{ord(character):x}}}" for character in separator)


def joined(cells: Any, count: int, separator: str) -> Any:
    """Joins each run of `count` cells into one string."""
    offsets = buffers.from_numpy(np.arange(0, len(cells) + 1, count, dtype=np.int32))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, cells), buffers.text(separator))


def side_by_side(columns: Sequence[Any], separator: str) -> Any:
    return pc.binary_join_element_wise(*columns, buffers.text(separator), null_handling="replace")


def ended(lines: Any) -> Iterable[Any]:
    return (buffers.joined(joined(lines, len(lines), "\n")), b"\n") if len(lines) else ()


def matrix_lines(values: Doubles, separator: str) -> Iterator[Any]:
    step = max(1, _CELLS // values.shape[1])
    for top in range(0, len(values), step):
        yield joined(spell(values[top : top + step].ravel()), values.shape[1], separator)


def encoding_lines(encoding: Sequence[tuple[str | None, int]]) -> list[list[str]]:
    """The two lines below the header in which the runtime saves a frame's metadata."""
    fills, counts = sidecar.FRAME_MARKERS
    return [
        [fills, *(fill or "null" for fill, _ in encoding)],
        [counts, *(str(count) for _, count in encoding)],
    ]


def matrix_market(entries: Entries) -> Iterable[Any]:
    sizes = f"{entries.rows} {entries.cols} {len(entries.values)}"
    yield f"%%MatrixMarket matrix coordinate real general\n{sizes}\n".encode()
    yield from triples(entries)


def triples(entries: Entries) -> Iterator[Any]:
    for start in range(0, len(entries.values), _CELLS):
        i, j, values = (each[start : start + _CELLS] for each in entries[2:])
        places = (buffers.from_numpy(each + 1).cast(pa.string()) for each in (i, j))
        lines = pc.binary_join_element_wise(*places, spell(values), buffers.text(" "))
        yield from ended(lines)
