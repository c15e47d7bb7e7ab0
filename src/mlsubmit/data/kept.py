"""Outputs that are kept in a job's folder, for `Job.outputs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlsubmit.data import sidecar
from mlsubmit.data.outputs import explained, write_npy
from mlsubmit.data.written import Written
from mlsubmit.errors import MlsubmitError

FORMAT_VERSION = 1


def keep(written: Path, stem: Path) -> Path:
    """Saves an output for `load`: a matrix as .npy, a frame or a scalar as JSON lines."""
    with explained(written, stem):
        data = Written(written)
        kept = stem.with_name(stem.name + (".npy" if data.kind == "matrix" else ".jsonl"))
        with kept.open("wb") as out:
            if data.kind == "matrix":
                write_npy(data, out)
            else:
                out.writelines(json.dumps(item).encode() + b"\n" for item in _items(data))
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
    with kept.open("rb") as stream:
        head, *rows = map(json.loads, stream)
    if head["version"] != FORMAT_VERSION:
        raise MlsubmitError(f"{kept} was saved by a newer mlsubmit", "upgrade mlsubmit")
    if head["kind"] == "scalar":
        return head["value"]
    import pandas as pd

    return pd.DataFrame(rows, columns=head["names"])


def _items(data: Written) -> Iterator[Any]:
    head = {"version": FORMAT_VERSION, "kind": data.kind}
    if data.kind == "scalar":
        yield head | {"value": data.scalar()}
    else:
        yield head | {"names": data.frame_names() or sidecar.default_names(data.cols)}
        yield from data.frame_rows()
