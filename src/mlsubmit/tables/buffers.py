"""Between numpy and Arrow, through their buffers.

pyarrow's own conversions, `pa.array`, `pa.scalar` and `to_numpy`, import pandas, which would
double the time that a small input takes. So does a Python value given to a compute function.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Flags = NDArray[np.bool_]

# A file of these needs no pyarrow.compute, whose import is a tenth of the time for a Parquet file.
_DTYPES = {pa.from_numpy_dtype(each): each for each in ("float64", "float32", "int64", "int32")}


def _bits(flags: Flags) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _unpacked(bits: Any, array: Any) -> Flags:
    packed = np.frombuffer(bits, np.uint8)
    count = array.offset + len(array)
    return np.unpackbits(packed, count=count, bitorder="little")[array.offset :].view(np.bool_)


def from_numpy(values: NDArray[Any], valid: Flags | None = None) -> Any:
    content = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), content]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def present(array: Any) -> Flags:
    if not array.null_count:
        return np.ones(len(array), bool)
    return _unpacked(array.buffers()[0], array)


def flags(array: Any) -> Flags:
    """A boolean array for numpy, with false for a null."""
    return _unpacked(array.buffers()[1], array) & present(array)


def view(array: Any, dtype: Any) -> NDArray[Any]:
    """The values of a numeric array, with anything in place of a null."""
    size = np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * size)


def doubles(array: Any) -> NDArray[np.float64]:
    """A numeric array as numpy's doubles, with NaN for a null."""
    if dtype := _DTYPES.get(array.type):
        values = view(array, dtype).astype(np.float64, copy=False)
    else:
        values = view(array.cast(pa.float64(), safe=False), np.float64)
    return np.where(present(array), values, np.nan) if array.null_count else values


def spans(strings: Any) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The offsets of the strings, with the end of the last, and the bytes that they point into."""
    _, offsets, content = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, strings.offset * 4)
    return bounds, np.frombuffer(content or b"", np.uint8)


def joined(strings: Any) -> memoryview:
    """The bytes of all the strings, one after the other."""
    offsets, content = spans(strings)
    return content[offsets[0] : offsets[-1]].data


def strings(offsets: NDArray[np.int32], content: Any, valid: Flags | None = None) -> Any:
    buffers = [None if valid is None else _bits(valid), *map(pa.py_buffer, (offsets, content))]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def only(array: Any, valid: Flags) -> Any:
    """These strings, with null where `valid` is false."""
    return strings(*spans(array), valid & present(array))


def texts(words: Sequence[str | bytes]) -> Any:
    encoded = [w.encode(errors="replace") if isinstance(w, str) else w for w in words]
    return strings(np.cumsum([0, *map(len, encoded)], dtype=np.int32), b"".join(encoded))


def text(word: str) -> Any:
    return texts([word])[0]


def take(array: Any, indices: NDArray[Any]) -> Any:
    return array.take(from_numpy(indices))


def matches(array: Any, pattern: str) -> Flags:
    import pyarrow.compute as pc

    return flags(pc.match_substring_regex(array, pattern))


def among(array: Any, words: Sequence[str]) -> Flags:
    import pyarrow.compute as pc

    return flags(pc.is_in(array, value_set=texts(words)))


def lines(chunk: bytes) -> Any:
    """The lines of a chunk that ends with a line feed."""
    import pyarrow.compute as pc

    return pc.split_pattern(texts([chunk[:-1]]), "\n").flatten()
