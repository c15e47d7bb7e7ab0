"""`peek`: how `--in` would read a table, without a job."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsubmit.data.choices import Choices
from mlsubmit.errors import UsageError
from mlsubmit.host import folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.options import kinds
from mlsubmit.options.keywords import Scalar
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_uri
from mlsubmit.planning.plan import Input
from mlsubmit.run import staging


def peek(
    source: object,
    *,
    columns: str | int | Sequence[str | int] | None = None,
    drop: str | int | Sequence[str | int] | None = None,
    sheet: str | int | None = None,
    csv: Mapping[str, Scalar] | Sequence[str] | None = None,
) -> dict[str, Any]:
    """A table's `format`, `rows`, `columns` (each a `name` and a `type`) and `guesses`.

    It reads only the start of a large file. The types are then those of the first rows, and
    `rows` is None unless the format states it.
    """
    from mlsubmit.data import peeking

    cwd = folders.working_folder()
    given = Input("", kinds.Source().parse(source, cwd), {}, is_encoded=False)
    if isinstance(given.source, str) and is_uri(given.source):
        raise UsageError(f"{given.source} is not on this machine", "peek at a local copy or part")

    def own(kind: kinds.Kind, value: object) -> dict[str, str]:
        return {} if value is None else {"": kind.parse(value, cwd)}

    # A setting may keep the NAME. that it has in a job.
    told = OPTIONS["csv"].kind.parse(csv or {}, cwd)
    choices = Choices(
        csv={f".{key.rpartition('.')[2]}": value for key, value in told.items()},
        columns=own(kinds.Columns(), columns),
        drop=own(kinds.Columns(), drop),
        sheet=own(kinds.Kind(), sheet),
    )
    with (
        tempfile.TemporaryDirectory(prefix="mlsubmit-peek-") as folder,
        staging.readable(given, Path(folder), Cancel(), lambda _: None) as readable,
    ):
        return peeking.peek(readable, staging.origin(given), choices, Path(folder))
