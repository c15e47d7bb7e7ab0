"""CSV and TSV for `--out`, in a form that `--in` reads back with no setting."""

from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow.compute as pc
from pyarrow import types

from mlsubmit.tables import buffers, printing
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import Doubles


def write_csv(result: Result, out: BinaryIO, separator: str = ",") -> None:
    if result.kind == "scalar" and not result.is_named:
        out.writelines(printing.ended(printing.spell_column(next(result.batches()).column(0))))
        return
    pattern, pieces = rf"^\s|\s$|{printing.special(separator)}", result.pieces()
    first = [*islice(pieces, 1)]
    is_misread = bool(first) and not result.is_named and _may_be_taken_for_names(*first[0])
    head = [result.names] if result.is_named or (is_misread and result.kind == "frame") else []
    for cells in head + (printing.encoding_lines(result.encoding) if result.encoding else []):
        out.writelines(
            printing.ended(
                printing.joined(
                    printing.quoted(buffers.texts(cells), pattern), len(cells), separator
                )
            )
        )
    if is_misread and (band := first[0][1]) is not None:  # 0.0,1.0 is always data
        out.writelines(
            printing.ended(
                printing.joined(printing.spell(band[0], points=True), band.shape[1], separator)
            )
        )
        first = [([], band[1:])]
    for columns, band in chain(first, pieces):
        texts = [printing.spell_column(column) for column in columns]
        texts = [
            t if types.is_floating(c.type) else printing.quoted(t, pattern)
            for c, t in zip(columns, texts, strict=True)
        ]
        if band is None:  # a line of bare delimiters would be no row
            lines = printing.side_by_side(texts, separator)
            out.writelines(
                printing.ended(pc.replace_substring_regex(lines, f"^({separator}*)$", r'""\1'))
            )
            continue
        top = 0
        for lines in printing.matrix_lines(band, separator):
            keys = [text.slice(top, len(lines)) for text in texts]
            out.writelines(
                printing.ended(printing.side_by_side([*keys, lines], separator) if keys else lines)
            )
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


def write_tsv(result: Result, out: BinaryIO) -> None:
    write_csv(result, out, "\t")
