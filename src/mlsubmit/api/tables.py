"""`peek`: how `--in` would read a table, without a job."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsubmit.api.connection import connect, connection_layers
from mlsubmit.data.choices import Choices
from mlsubmit.host import folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.options import kinds
from mlsubmit.options.keywords import Scalar
from mlsubmit.options.spec import OPTIONS
from mlsubmit.planning.plan import Input
from mlsubmit.run import staging


def peek(
    source: object,
    *,
    columns: str | int | Sequence[str | int] | None = None,
    drop: str | int | Sequence[str | int] | None = None,
    sheet: str | int | None = None,
    csv: Mapping[str, Scalar] | Sequence[str] | None = None,
    profile: str | None = None,
    **connection: Any,
) -> dict[str, Any]:
    """A table's `format`, `rows`, `columns` (each a `name` and a `type`) and `guesses`.

    It reads only the start of a large file. The types are then those of the first rows, and
    `rows` is None unless the format states it. For a URI, a table or a query it starts a JVM, and
    takes a job's `profile`, `conf`, `properties_file`, `packages`, `jars` and `spark_home`.
    """
    from mlsubmit.data import peeking

    cwd = folders.working_folder()
    given = Input("", kinds.Source().parse(source, cwd), {}, is_encoded=False)
    layers = connection_layers(profile, connection) if given.is_remote or connection else []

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
        if not given.is_remote:
            return peeking.peek(readable, given.origin, choices, Path(folder))
        from mlsubmit.data.remote.survey import open_table

        with connect(layers) as ask:
            opener = functools.partial(open_table, ask=ask)
            return peeking.peek(readable, given.origin, choices, Path(folder), opener)
