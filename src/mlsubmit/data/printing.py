"""Numbers and columns as text, and CSV for `--out`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mlsubmit.data import buffers, sidecar
from mlsubmit.data.arrowbatch import as_text
from mlsubmit.data.table import Doubles

if TYPE_CHECKING:
    from mlsubmit.data.results import Result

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
    """Nulls stay."""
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
    """In quotes where `pattern` is found."""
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
    """Each `count` cells as one string."""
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


def write_csv(result: "Result", out: BinaryIO, separator: str = ",") -> None:
    if result.kind == "scalar" and not result.is_named:
        out.writelines(ended(spell_column(next(result.batches()).column(0))))
        return
    pattern, pieces = rf"^\s|\s$|{special(separator)}", result.pieces()
    first = [*islice(pieces, 1)]
    is_misread = bool(first) and not result.is_named and _may_be_taken_for_names(*first[0])
    head = [result.names] if result.is_named or (is_misread and result.kind == "frame") else []
    for cells in head + (encoding_lines(result.encoding) if result.encoding else []):
        out.writelines(ended(joined(quoted(buffers.texts(cells), pattern), len(cells), separator)))
    if is_misread and (band := first[0][1]) is not None:  # 0.0,1.0 is always data
        out.writelines(ended(joined(spell(band[0], points=True), band.shape[1], separator)))
        first = [([], band[1:])]
    for columns, band in chain(first, pieces):
        texts = [spell_column(column) for column in columns]
        texts = [
            t if types.is_floating(c.type) else quoted(t, pattern)
            for c, t in zip(columns, texts, strict=True)
        ]
        if band is None:  # a line of bare delimiters would be no row
            lines = side_by_side(texts, separator)
            out.writelines(ended(pc.replace_substring_regex(lines, f"^({separator}*)$", r'""\1')))
            continue
        top = 0
        for lines in matrix_lines(band, separator):
            keys = [text.slice(top, len(lines)) for text in texts]
            out.writelines(ended(side_by_side([*keys, lines], separator) if keys else lines))
            top += len(lines)


def _may_be_taken_for_names(columns: list[Any], band: Doubles | None) -> bool:
    """Whether the first row is all text, or years, or counts from 0 as pandas names columns."""
    if band is None and not all(types.is_integer(each.type) for each in columns):
        return all(types.is_string(each.type) for each in columns)
    row = np.array([buffers.doubles(each[:1])[0] for each in columns]) if band is None else band[0]
    known = row[~np.isnan(row)]
    are_years = (
        len(known) > 0 and ((known >= 1900) & (known < 2100) & (known == np.floor(known))).all()
    )
    return bool(are_years or (row == np.arange(len(row))).all())


def write_tsv(result: "Result", out: BinaryIO) -> None:
    write_csv(result, out, "\t")
