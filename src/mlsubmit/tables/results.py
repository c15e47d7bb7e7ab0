"""An output as the writers of each format see it: what the script wrote, after any keys."""

import errno
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mlsubmit.errors import MlsubmitError
from mlsubmit.tables import sidecar
from mlsubmit.tables.context import Progress
from mlsubmit.tables.output_reader import Saved
from mlsubmit.tables.table import ENCODING_KEY, Doubles, Entries


class Retyped(Exception):
    """A column has turned out wider in type than what was written of it: start again."""


class Result:
    def __init__(self, written: Path, target: Path, keys: Path | None, progress: Progress) -> None:
        self._saved = saved = Saved(written)
        self._target, self._warn, self._cancel = target, progress.warn, progress.cancel
        self.scratch = written.parent
        self.kind, self.rows, self.width = saved.kind, saved.rows, saved.cols
        self._own_names = saved.text.names if saved.kind == "frame" else None
        self.encoding = saved.text.encoding if saved.kind == "frame" and not keys else None
        self.is_named = bool(self._own_names or keys or self.encoding)
        self._keys = self._load(keys) if keys else None

    def _load(self, folder: Path) -> Any:
        from mlsubmit.tables import keys

        found = keys.load(folder, self.scratch / f"{folder.name}.keys")
        if len(found) != self.rows:
            message = (
                f"--keep {folder.name}: the input has {len(found)} rows, but the output {self.rows}"
            )
            raise MlsubmitError(
                message, "keys are matched by position, so the script must keep every row"
            )
        self.width += found.num_columns
        return found

    @property
    def names(self) -> list[str]:
        self._check_space()
        names = self._own_names or sidecar.default_names(self._saved.cols)
        if self._keys is None:
            return names
        distinct: dict[str, None] = {}
        for name in self._keys.column_names + names:
            spellings = (f"{name}_{n}" if n > 1 else name for n in range(1, self.width + 2))
            free = next(each for each in spellings if each not in distinct)
            if free != name:
                self._warn(f"{self._target} would have two columns {name!r}, so one is {free!r}")
            distinct[free] = None
        return list(distinct)

    def refusal(self, fault: str) -> MlsubmitError:
        return MlsubmitError(f"cannot write {self._target}: {fault}", "use .parquet or .csv")

    def warn_of_lost_encoding(self) -> None:
        if self.encoding:
            self._warn(
                f"{self._target} cannot hold all of this frame's encoding; to give it back to "
                "transformapply, save it as .csv, .parquet or .arrow"
            )

    def scalar(self) -> object:
        return self._saved.scalar()

    def entries(self) -> Entries:
        return self._saved.entries()

    def _check_space(self) -> None:
        size, folder = 8 * self.rows * self._saved.cols, self._target.absolute().parent
        if size > max(
            shutil.disk_usage(each).free for each in (self.scratch, folder) if each.is_dir()
        ):
            fault = f"no space for a dense {self.rows} x {self._saved.cols} matrix"
            raise OSError(errno.ENOSPC, f"{fault}; .npz and .mtx keep it sparse")

    def bands(self) -> Iterator[Doubles]:
        self._check_space()
        for band in self._saved.bands() if self.rows and self._saved.cols else ():
            self._cancel.check()
            yield band

    def pieces(self) -> Iterator[tuple[list[Any], Doubles | None]]:
        """Arrow arrays for the keys and a frame's columns, and after them a matrix's rows."""
        if self.kind == "matrix":
            bodies: Any = (([], band) for band in self.bands())
        else:
            bodies = ((columns, None) for columns in self._columns())
        top = 0
        for columns, band in bodies:
            rows = len(columns[0] if band is None else band)
            yield self._key_arrays(top, rows) + columns, band
            top += rows

    def _key_arrays(self, top: int, rows: int) -> list[Any]:
        keys = [] if self._keys is None else self._keys.slice(top, rows).columns
        return [column.combine_chunks() for column in keys]

    def _columns(self) -> Iterator[list[Any]]:
        from mlsubmit.tables import buffers

        if self.kind == "scalar":
            value = self._saved.scalar()
            yield [
                buffers.texts([value])
                if isinstance(value, str)
                else buffers.from_numpy(np.array([value]))
            ]
            return
        first = None
        for columns in self._saved.text.columns() if self._saved.cols else ():
            self._cancel.check()
            types = [column.type for column in columns]
            if types != (first := first or types):
                raise Retyped
            yield columns

    def batches(self) -> Iterator[Any]:
        """Record batches of one schema, and at least one."""
        import pyarrow as pa

        from mlsubmit.tables import buffers

        names, is_empty = self.names, True
        notes = self.encoding and {
            ENCODING_KEY: json.dumps(dict(zip(names, self.encoding, strict=True)))
        }
        for columns, band in self.pieces():
            if band is not None:
                columns += map(buffers.from_numpy, _by_column(band))
            else:
                columns[-self._saved.cols :] = map(_with_nulls, columns[-self._saved.cols :])
            yield pa.record_batch(columns, names, metadata=notes or None)
            is_empty = False
        if is_empty:
            is_frame, nothing = self.kind == "frame", buffers.from_numpy(np.empty(0))
            own = self._saved.text.empty_columns() if is_frame else [nothing] * self._saved.cols
            yield pa.record_batch(self._key_arrays(0, 0) + own, names)


def _with_nulls(column: Any) -> Any:
    """Turns NaN in a frame's column back into null."""
    from mlsubmit.tables import buffers

    if column.type != "double":
        return column
    values = buffers.doubles(column)
    return buffers.from_numpy(values, ~np.isnan(values))


def _by_column(band: Doubles) -> Doubles:
    turned = np.empty(band.shape[::-1])
    step = max(16, (1 << 14) // band.shape[1])  # within the cache
    for top in range(0, len(band), step):
        turned[:, top : top + step] = band[top : top + step].T
    return turned
