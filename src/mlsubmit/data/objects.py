"""Staging Python objects. pandas and scipy are touched only if the caller has loaded them."""

import sys
from typing import Any

import numpy as np

from mlsubmit.data import arrays, frames, sidecar
from mlsubmit.data.request import Request

_ACCEPTED = "give a path, a numpy array, a pandas frame or series, a sparse matrix or a nested list"


def stage(source: Any, request: Request) -> sidecar.Sidecar:
    sparse, pandas = sys.modules.get("scipy.sparse"), sys.modules.get("pandas")
    if sparse and sparse.issparse(source):
        return arrays.stage_sparse(source, request)
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        return _stage_pandas(pandas.DataFrame(source), request)
    if not (isinstance(source, list | tuple | range | int | float) or hasattr(source, "__array__")):
        raise request.error("this type cannot be an input", _ACCEPTED)
    try:
        array = np.asanyarray(source)
    except ValueError:
        raise request.error("the rows differ in length", "give rows of one length") from None
    if array.ndim in (1, 2) and (array.dtype.kind in "OU" or array.dtype.names):
        import pandas as pd

        rows = source if isinstance(source, list | tuple) else array
        return _stage_pandas(pd.DataFrame(rows).infer_objects(), request)
    return arrays.stage_dense(array, request)


def _stage_pandas(frame: Any, request: Request) -> sidecar.Sidecar:
    if frame.empty:
        raise request.error(f"it is empty: its shape is {frame.shape}", "give at least one value")
    columns = [frame.iloc[:, i] for i in range(frame.shape[1])]
    missing = frame.isna().to_numpy()
    row, column = divmod(int(missing.argmax()), len(columns))
    if request.kind == "frame":
        fields = _stage_frame(frame, columns, request)
    else:
        matrix = np.empty(frame.shape, order="F")
        for i, values in enumerate(columns):
            matrix[:, i] = _numbers(values, request)
        fields = arrays.stage_dense(matrix, request)
    request.warn_missing(int(missing.sum()), f"row {row + 1}, column {frame.columns[column]!r}")
    return fields


def _numbers(column: Any, request: Request) -> Any:
    from numbers import Number

    if column.dtype.kind == "O":  # also text, categories and Decimal
        column = column.astype(object)
        usable = all(isinstance(value, Number | np.bool_) for value in column.dropna())
    else:
        usable = column.dtype.kind in "biuf"
    if not usable:
        hint = (
            f'drop or encode it; a script takes text with read(${request.name}, data_type="frame")'
        )
        raise request.error(f"column {column.name!r} does not hold real numbers", hint)
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype.kind in "iu" and (np.abs(values) > 2.0**53).any():
        request.warn(f"integers beyond 2**53 in column {column.name!r} are rounded to doubles")
    return values


def _stage_frame(frame: Any, columns: list[Any], request: Request) -> sidecar.Sidecar:
    schema, spelled = [], []
    for column in columns:
        kind, complete = column.dtype.kind, not column.isna().any()
        if kind in "iu" and (np.abs(column.to_numpy(np.float64, na_value=0)) >= 2.0**53).any():
            request.warn(f"column {column.name!r} is passed as text: the runtime would round it")
            kind = "O"
        if complete and kind in "biu":
            schema.append("BOOLEAN" if kind == "b" else "INT")
            spelled.append(map(str, column.tolist()))
        elif kind in "biuf":
            schema.append("DOUBLE")
            spelled.append(map(arrays.spell, _numbers(column, request).tolist()))
        else:
            schema.append("STRING")
            spelled.append(map(str, column.astype(object).where(column.notna(), "")))
    unnamed = list(frame.columns) == list(range(len(columns)))
    names = None if unnamed else [str(name) for name in frame.columns]
    return frames.write(request, names, schema, zip(*spelled, strict=True))
