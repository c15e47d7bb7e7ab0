"""For a check: each input's sidecar, from what its table states and from its first rows."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from mlsubmit.data import opening, picking, sidecar
from mlsubmit.data.choices import Choices
from mlsubmit.data.inputs import Reader, Wanted, write_sidecar
from mlsubmit.data.passes import form_of
from mlsubmit.data.reading import Reading, joint
from mlsubmit.data.sinks import pick_of
from mlsubmit.data.table import Table

_CELLS = 1 << 18  # that are read at most, to the end of a batch


def stage(group: list[Wanted], choices: Choices, reader: Reader) -> Table:
    """As `passes.stage`, but each data file stays empty."""
    table = opening.open_table(group[0].source, joint([each.reading for each in group]))
    for wanted in group:
        reading = opening.check_settings(table, choices, wanted.reading)
        form, columns = form_of(table, wanted, reader), picking.chosen(table, reading)
        table.infer(columns)
        picking.find(table, [item for item, _ in wanted.keys], reading)
        entries = table.entries(columns) if reading.kind == "matrix" else None
        if entries is None:
            rows, density, is_exact = _from_first_rows(table, columns, reading)
        else:
            rows, is_exact = table.estimated_rows() or entries.rows, not table.is_cut
            density = len(entries.values) / table.share / max(1, rows * len(columns))
        fields = sidecar.of_shape(reading.kind, form.format, rows, len(columns), density)
        wanted.path.touch()
        # An estimate gives way to the count in the script's read().
        if not is_exact and reading.read.get("rows", "").isdigit():
            fields["rows"] = int(reading.read["rows"])
        write_sidecar(wanted.path, fields | ({} if is_exact else sidecar.ESTIMATED), reading)
    return table


def _from_first_rows(
    table: Table, columns: Sequence[int], reading: Reading
) -> tuple[int, float, bool]:
    """The rows, the share of cells that are not 0, and whether the rows were counted."""
    pick, rows, nonzeros, is_whole = pick_of(table, columns, reading), 0, 0, not table.is_cut
    batches = (batch for batch in table.batches(sorted(set(columns))))
    with closing(batches):
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            nonzeros += int(np.count_nonzero(batch.cells(pick).numbers))
            rows += len(batch)
    if not rows:
        raise reading.no_rows()
    counted = rows if is_whole else table.stated_rows()
    estimate = counted or max(rows, table.estimated_rows() or 0)
    return estimate, nonzeros / (rows * len(columns)), counted is not None
