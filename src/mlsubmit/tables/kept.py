"""Outputs that are kept in a job's folder, for `Job.outputs`."""

import json
from pathlib import Path
from typing import Any

from mlsubmit.errors import MlsubmitError
from mlsubmit.tables import sidecar
from mlsubmit.tables.context import Progress
from mlsubmit.tables.export import explained, fill
from mlsubmit.tables.formats import arrays
from mlsubmit.tables.output_reader import Saved
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import ENCODING_KEY

FORMAT_VERSION = 1  # of the JSON lines, which in the first release held frames too


def keep(written: Path, stem: Path, keys: Path | None, progress: Progress) -> Path:
    """Saves an output for `load`: a matrix as .npy, a table as Arrow, a scalar as JSON."""
    with explained(written, stem):
        result = Result(written, stem, keys, progress)
        suffix = {"matrix": ".npy", "scalar": ".jsonl"}.get("" if keys else result.kind, ".arrow")
        kept = stem.with_name(stem.name + suffix)
        with kept.open("wb") as out:
            if suffix == ".jsonl":
                head = {"version": FORMAT_VERSION, "kind": "scalar"}
                out.write(json.dumps(head | {"value": Saved(written).scalar()}).encode() + b"\n")
            elif suffix == ".npy":
                arrays.write_npy(result, out)
            else:
                from mlsubmit.tables.formats import columnar

                fill(out, result, columnar.write_arrow)
    return kept


def load(kept: Path) -> object:
    """A matrix as a 2-D array, a frame as a DataFrame, a scalar as a number, bool or string."""
    try:
        return _load(kept)
    except (MlsubmitError, MemoryError):
        raise
    except Exception as error:  # numpy and pandas each have several ways to refuse a file
        raise MlsubmitError(f"{kept} cannot be read: {error}", "run the job again") from None


def _load(kept: Path) -> object:
    if kept.suffix == ".npy":
        import numpy as np

        return np.load(kept, allow_pickle=False)
    if kept.suffix == ".arrow":
        return _frame(kept)
    with kept.open("rb") as stream:
        head, *rows = map(json.loads, stream)
    if head["version"] != FORMAT_VERSION:
        raise MlsubmitError(f"{kept} was saved by a newer mlsubmit", "upgrade mlsubmit")
    if head["kind"] == "scalar":
        return head["value"]
    import pandas as pd

    return pd.DataFrame(rows, columns=head["names"])


def _frame(kept: Path) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_file(pa.OSFile(str(kept))).read_all()
    table.validate(full=True)
    for index, column in enumerate(table.columns):
        if column.null_count == len(column) and column.type != pa.float64():  # None, not NaN
            table = table.set_column(index, table.field(index).name, pa.nulls(len(column)))
    frame = table.to_pandas()
    if saved := (table.schema.metadata or {}).get(ENCODING_KEY.encode()):
        frame.attrs[ENCODING_KEY] = json.loads(saved)
    return frame


def as_dataframe(value: Any) -> Any:
    """Turns what `load` gave into a DataFrame. Nameless columns are C1, C2 and so on."""
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return value
    rows = value if hasattr(value, "shape") else [[value]]
    width = value.shape[1] if hasattr(value, "shape") else 1
    return pd.DataFrame(rows, columns=sidecar.default_names(width))
