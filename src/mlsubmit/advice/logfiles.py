"""Finds the files of one application's event log, and streams their lines."""

import base64
import gzip
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from mlsubmit.api.connection import connect
from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.options.layers import Layer
from mlsubmit.options.values import local_path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE = 4 * 2**20  # a longer one, such as a query plan, is cut

_PART = re.compile(r"events_(\d+)_")
_JVM_CODECS = re.compile(r"\.(lz4|lzf|snappy)(\.inprogress|\.compact)?$")


def lines(
    location: str, app_id: str | None = None, layers: Sequence[Layer] = ()
) -> Iterator[bytes]:
    """The lines of the log at `location`: a file, a rolled log's folder or a folder that holds one.

    With `app_id`, `location` is a folder of many logs. `layers` say which Spark, connectors and
    keys to use where Python alone cannot read the log.
    """
    path = local_path(location)
    if path is None:
        pick = partial(choose, location=location, app_id=app_id)
        yield from _through_jvm(location, app_id, layers, pick)
        return
    try:
        names = choose(_list(path, app_id), location, app_id)
        if any(map(_JVM_CODECS.search, names)):
            files = [Path(name).absolute() for name in names]
            uris = [file.as_uri() for file in files]
            yield from _through_jvm(f"file:{files[0]}", None, layers, lambda _: uris)
            return
        for name in names:
            yield from _marks(name)
            with Path(name).open("rb") as file:
                yield from _unpack(file, location)
    except OSError as error:
        raise UsageError(f"cannot read {location}: {error.strerror}", "check the path") from None


def choose(files: Iterable[str], location: str, app_id: str | None = None) -> list[str]:
    """Out of a listing, one application's files in the order in which they were written."""
    logs: dict[str, list[tuple[int, bool, str]]] = {}
    for file in files:
        folder, _, name = file.rpartition("/")
        if part := _PART.match(name):
            logs.setdefault(folder, []).append((int(part[1]), name.endswith(".compact"), file))
        elif name and not name.startswith((".", "appstatus_")):
            logs[file] = [(0, False, file)]
    if app_id:
        own = re.compile(rf"(^|/|_){re.escape(app_id)}(_\d+)?(\.[^/]*)?$")
        attempts = sorted(filter(own.search, logs), key=lambda name: (len(name), name))
        logs = {name: logs[name] for name in attempts[-1:]}
    if not logs:
        of = f" of {app_id}" if app_id else ""
        raise UsageError(f"{location} holds no event log{of}", "check spark.eventLog.dir")
    if len(logs) > 1:
        raise UsageError(f"{location} holds {len(logs)} logs", f"name one, such as {max(logs)}")
    parts = sorted(*logs.values())
    # A compacted file stands for all the parts before it.
    first = max((index for index, (_, compact, _) in enumerate(parts) if compact), default=0)
    return [file for _, _, file in parts[first:]]


def split(stream: IO[bytes]) -> Iterator[bytes]:
    """Lines of at most `MAX_LINE` bytes."""
    while line := stream.readline(MAX_LINE):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(MAX_LINE)


def _marks(name: str) -> list[bytes]:
    """An event of our own, since nothing inside a compacted log says that its jobs are gone."""
    return [b'{"Event":"mlsubmit.Compacted"}\n'] * name.endswith(".compact")


def _list(path: Path, app_id: str | None) -> Iterator[str]:
    if not path.is_dir():
        yield path.as_posix()
        return
    for child in path.iterdir():
        if app_id and app_id not in child.name:
            continue
        if not child.is_dir():
            yield child.as_posix()
        elif child.name.startswith("eventlog_v2_"):
            yield from (part.as_posix() for part in child.iterdir())


def _unpack(file: io.BufferedReader, location: str) -> Iterator[bytes]:
    try:
        if file.peek(2).startswith(b"PK"):  # as the history server hands logs out
            with zipfile.ZipFile(file) as archive:
                for name in choose(archive.namelist(), location):
                    if _JVM_CODECS.search(name):
                        raise UsageError(f"{location} holds {name}", "unzip it first")
                    yield from _marks(name)
                    with archive.open(name) as member:
                        yield from split(_decompress(cast(io.BufferedReader, member)))
        else:
            yield from split(_decompress(file))
    except EOFError:
        return  # in progress or cut short, which shows as a missing last event
    except (zstd.ZstdError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile):
        yield b"damaged"


def _decompress(file: io.BufferedReader) -> IO[bytes]:
    magic = file.peek(4)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return cast(IO[bytes], zstd.ZstdFile(file))
    return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if magic.startswith(b"\x1f\x8b") else file


def _through_jvm(
    location: str,
    app_id: str | None,
    layers: Sequence[Layer],
    pick: Callable[[list[str]], list[str]],
) -> Iterator[bytes]:
    with connect(layers) as agent:

        def ask(method: str, **question: object) -> Any:
            try:
                return agent({"ask": method, **question})
            except MlsubmitError as error:
                raise type(error)(f"cannot read {location}: {error.message}", error.hint) from None

        for uri in pick(ask("listLogs", location=location, part=app_id or "")):
            yield from _marks(uri)
            rest = b""
            path: str | None = uri
            while piece := base64.b64decode(ask("readLog", path=path)):
                *whole, rest = (rest + piece).split(b"\n")
                yield from (line[:MAX_LINE] + b"\n" for line in whole)
                rest, path = rest[:MAX_LINE], None
            if rest:
                yield rest
