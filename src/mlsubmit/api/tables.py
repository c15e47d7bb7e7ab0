"""`peek`: how `--in` would read a table, without a job."""

import base64
import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsubmit.api.connection import connect, connection_layers
from mlsubmit.errors import UsageError
from mlsubmit.host import folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.workspace import temporary_folder
from mlsubmit.options import kinds
from mlsubmit.options.keywords import Scalar
from mlsubmit.options.layers import Layer
from mlsubmit.options.limits import Limit
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_remote, needs_metastore
from mlsubmit.planning.plan import Input
from mlsubmit.run import staging
from mlsubmit.tables.options import Choices


def peek(
    source: object,
    *,
    columns: str | int | Sequence[str | int] | None = None,
    drop: str | int | Sequence[str | int] | None = None,
    sheet: str | int | None = None,
    csv: Mapping[str, Scalar] | Sequence[str] | None = None,
    stats: bool = False,
    profile: str | None = None,
    **connection: Any,
) -> dict[str, Any]:
    """A table's `format`, `rows`, `dialect`, `columns` (each a `name` and a `type`) and `guesses`.

    It reads only the start of a large file. The types are then those of the first rows, and
    `rows` is None unless the format states it. For a URI, a table or a query it starts a JVM, and
    takes a job's `profile`, `conf`, `properties_file`, `packages`, `jars` and `spark_home`.

    `stats` reads all of a local table, for each column's `nulls`, `distinct`, `min` and `max`.
    """
    cwd = folders.working_folder()
    with rereadable(source, cwd) as (readable, origin):
        layers = connection_layers(profile, connection) if is_remote(readable) or connection else []
        if stats and is_remote(readable):
            message = "--stats reads every row on this machine, and that table is remote"
            raise UsageError(message, "`mlsubmit -f summary --in X=...` reads it with Spark")
        told = OPTIONS["csv"].kind.parse(csv or {}, cwd)
        return _peek(
            readable, origin, _choices(told, columns, drop, sheet), layers, with_stats=stats
        )


def peek_for_job(
    source: object,
    origin: str | None,
    sheet: object,
    csv: Mapping[str, str],
    layers: Sequence[Layer],
) -> dict[str, Any]:
    """`peek` at every column, with the settings that a job has for all its inputs."""
    choices = _choices({}, "1-", None, sheet)
    return _peek(source, origin, choices._replace(csv=csv), layers, only_types=True)


@contextlib.contextmanager
def rereadable(source: object, cwd: Path) -> Iterator[tuple[object, str | None]]:
    """The source, or a copy of what it can give only once; and what messages call it."""
    given = Input("", kinds.Source().parse(source, cwd), {}, is_encoded=False)
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "shape"):
        import pyarrow as pa

        given = given._replace(source=pa.table(source))
    place = temporary_folder("piped") if staging.is_piped(given) else contextlib.nullcontext(cwd)
    with (
        place as folder,
        staging.readable(given, folder, Cancel(), lambda _: None) as readable,
    ):
        yield readable, given.origin


def read_remote(uri: str, limit: Limit, layers: Sequence[Layer]) -> bytes:
    with connect(layers) as ask:
        [content] = ask({"ask": "sample", "pieces": [[uri, 0, limit.most + 1]]})
    limit.check(len(content) * 3 // 4, uri)
    return base64.b64decode(content)


def _choices(csv: Mapping[str, str], columns: object, drop: object, sheet: object) -> Choices:
    def own(kind: kinds.Kind, value: object) -> dict[str, str]:
        return {} if value is None else {"": kind.parse(value, Path())}

    # A setting may keep the NAME. that it has in a job.
    return Choices(
        csv={f".{key.rpartition('.')[2]}": value for key, value in csv.items()},
        columns=own(kinds.Columns(), columns),
        drop=own(kinds.Columns(), drop),
        sheet=own(kinds.Kind(), sheet),
    )


def _peek(
    source: object,
    origin: str | None,
    choices: Choices,
    layers: Sequence[Layer],
    only_types: bool = False,
    with_stats: bool = False,
) -> dict[str, Any]:
    from mlsubmit.tables import peek

    with temporary_folder("peek") as folder:
        if not is_remote(source):
            return peek.peek(
                source, origin, choices, folder, only_types=only_types, with_stats=with_stats
            )
        from mlsubmit.tables.remote.schema_inference import open_table

        with connect(layers, with_metastore=needs_metastore(source)) as ask:
            opener = functools.partial(open_table, ask=ask)
            return peek.peek(source, origin, choices, folder, opener, only_types=only_types)
