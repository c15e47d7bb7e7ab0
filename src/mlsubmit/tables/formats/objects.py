"""Python objects as tables. pandas and scipy are touched only if the caller has loaded them."""

import sys
from typing import Any

import numpy as np

from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats.arrays import Dense, check_size
from mlsubmit.tables.table import ENCODING_KEY, Table

_ACCEPTED = (
    "give a path, a numpy array, a sparse matrix, a nested list, or a table of pandas, polars or "
    "another library with the Arrow stream interface"
)


def read(source: Any, context: ReadContext) -> Table:
    scipy, pandas = sys.modules.get("scipy.sparse"), sys.modules.get("pandas")
    if scipy and scipy.issparse(source):
        from mlsubmit.tables.formats.sparse import Sparse

        return Sparse(source, context)
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        is_frame = isinstance(source, pandas.DataFrame)  # a copy would lose its attrs
        return _of_pandas(source if is_frame else source.to_frame(), context)
    if hasattr(source, "__arrow_c_stream__"):
        return _of_stream(source, context)
    if not (isinstance(source, list | tuple | range | int | float) or hasattr(source, "__array__")):
        collect = "call its collect() first" if hasattr(source, "collect") else _ACCEPTED
        raise context.error("this type cannot be an input", collect)
    try:
        array = np.asanyarray(source)
    except ValueError:
        raise context.error("the rows differ in length", "give rows of one length") from None
    if array.ndim in (1, 2) and (array.dtype.kind in "OU" or array.dtype.names):
        import pandas as pd

        rows = source if isinstance(source, list | tuple) else array
        return _of_pandas(pd.DataFrame(rows).infer_objects(), context)
    return Dense(array, context)


def _of_stream(source: Any, context: ReadContext) -> Table:
    """Reads an Arrow stream whole, since it runs only once and a frame may need two passes."""
    import pyarrow as pa

    with context.decoding("an Arrow stream", "check the object"):
        stream = pa.chunked_array(source)
        if pa.types.is_struct(stream.type):
            table = pa.Table.from_struct_array(stream)
            notes = getattr(getattr(source, "schema", None), "metadata", None)
            return _of_arrow(table.replace_schema_metadata(notes), context)
    name = getattr(source, "name", "")  # of a series
    return _of_arrow(pa.table([stream], names=[name if isinstance(name, str) else ""]), context)


def _of_arrow(table: Any, context: ReadContext) -> Table:
    from mlsubmit.tables.formats.columnar import Stream

    check_size(table.shape, context)
    found = Stream(table.to_reader, context, "table", "a table")
    found.rows = len(table)
    return found


def _of_pandas(frame: Any, context: ReadContext) -> Table:
    import pyarrow as pa

    check_size(frame.shape, context)
    if all(
        type(dtype).__name__ == "SparseDtype" and not dtype.fill_value for dtype in frame.dtypes
    ):
        from mlsubmit.tables.formats.sparse import Sparse

        table: Table = Sparse(frame.sparse.to_coo(), context)
        table.names = [str(name) for name in frame.columns]
    else:
        arrays = [_array(column, context) for _, column in frame.items()]
        table = _of_arrow(pa.table(arrays, names=[str(name) for name in frame.columns]), context)
        for index, array in enumerate(arrays) if context.kind == "frame" else ():
            if frame.dtypes.iloc[index].kind not in "biuf" and not _is_spelled_alike(array.type):
                table.in_frames[index] = _as_text(frame.iloc[:, index])
    if list(frame.columns) == list(range(frame.shape[1])):
        table.names = None
    if saved := frame.attrs.get(ENCODING_KEY):
        table.take_encoding(saved)
    return table


def _array(column: Any, context: ReadContext) -> Any:
    import pyarrow as pa

    if type(column.dtype).__name__ == "SparseDtype":
        column = column.sparse.to_dense()
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    # Arrow has no type for it: mixed objects, periods, intervals, complex numbers.
    from numbers import Real

    if context.kind != "frame" and all(isinstance(value, Real) for value in column.dropna()):
        return pa.array(column.to_numpy(np.float64, na_value=np.nan))
    return _as_text(column)


def _is_spelled_alike(kind: Any) -> bool:
    """Whether a frame gets from Arrow what pandas shows. Otherwise it gets pandas' own text."""
    from pyarrow import types

    from mlsubmit.tables.arrow import describe

    is_naive = types.is_timestamp(kind) and not kind.tz
    return is_naive or describe(kind) in ("text", "decimal", "date")


def _as_text(column: Any) -> Any:
    import pyarrow as pa

    texts = column.astype(object).map(lambda value: str(value).encode(errors="backslashreplace"))
    return pa.array(texts.to_numpy(), pa.string(), mask=column.isna().to_numpy())
