"""What launcher and driver say to each other: one request in, one stream of frames out."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mlsubmit.host.blas import Blas
from mlsubmit.host.runtime import Runtime
from mlsubmit.options import limits
from mlsubmit.options.values import Argument

# Of the request and of the frames; the start frame holds it. In version 1 that frame was empty.
VERSION = 3
_MARK = b"\x1emlsubmit "
_HEADER = re.compile(rb"\x1emlsubmit ([a-z]{1,16}) ([0-9]{1,10})\n")
_LONGEST_HEADER = len(_MARK) + 28
# These are passed on in pieces, so that one huge print() needs no memory here.
_STREAMED = ("out", "report", "data")
_SENT_AS_THEY_ARE = (
    *("flags", "config", "outputs", "uploads", "download", "remove", "overwrite", "own_folders"),
    *("read_only", "properties", "local_threads", "quick_exit", "separates_prints"),
    *("settings", "patches_blas", "traces_lines", "seed", "sources", "check_heap"),
    *("places_by_blocks", "is_own_script", "driver_disk", "tag", "spark_release"),
    *("likely_blocks", "staged_in"),
    *("needs_corrections", "stale_drafts", "secrets", "secret_pattern"),
)


class SourceFile(NamedTuple):
    # What the runtime calls this file, in lookups and in error messages.
    key: str
    # What the user calls it.
    shown: str
    text: str


class ShippedFile(NamedTuple):
    """One of --files, for a script that reads it by `name`."""

    name: str
    # Where the driver has it, and where to put a copy that executors can read; "" for no copy.
    source: str
    copy: str


class Export(NamedTuple):
    """An output that takes the place of its target, a URI or a table, only after success."""

    name: str
    target: str
    # table, one of Spark's formats, one of the runtime's, or any that the script writes.
    format: str
    # What the script gets as its $parameter; and for a URI, the folder for the draft.
    written: str
    draft: str | None
    overwrite: bool
    # The folder of the columns of --keep.
    keys: str | None
    table: tuple[str, ...] = ()
    compression: str = "none"
    # Whether it stays as the script wrote it, if that is this format; and if not, who converts it.
    takes_own_format: bool = False
    by_executors: bool = True


class DriverRequest(NamedTuple):
    """All that the user gave reaches the driver in this, and never as an argument."""

    # A path, or the URI of a script that only the driver can read: then `files` is empty.
    location: str
    # The script, then all that it sources.
    files: tuple[SourceFile, ...] = ()
    flags: tuple[str, ...] = ()
    arguments: Mapping[str, Argument] = {}
    # The runtime's XML at a Hadoop URI, and the settings that are laid over it.
    config: str | None = None
    settings: Mapping[str, str] = {}
    # A native library and its folder. Unless it is required, the first product loads it.
    blas: str | None = None
    blas_folder: str | None = None
    requires_blas: bool = False
    # For rand() and sample(), and whether the user has asked for it.
    seed: int = 0
    requires_seed: bool = False
    # The paths of --out, which are to be left in a form that the launcher reads.
    outputs: tuple[str, ...] = ()
    shipped: tuple[ShippedFile, ...] = ()
    exports: tuple[Export, ...] = ()
    # What the names of drafts begin with whose drivers are known to be dead.
    stale_drafts: tuple[str, ...] = ()
    # The remote inputs that await schema inference, and the outputs of --keep, each with the
    # place for what the executors may make for it. Inference gives the `sources`, for Imports.java.
    imports: Mapping[str, str] = {}
    key_folders: Mapping[str, str] = {}
    sources: tuple[Mapping[str, Any], ...] = ()
    # Local folders to copy to the shared file system first, each with its place there.
    uploads: Mapping[str, str] = {}
    # The folder that executors reach as driver:/TAG, where the job has no shared one.
    driver_disk: str | None = None
    tag: str | None = None
    # For a remote driver: the launcher's, such as "3.5".
    spark_release: str | None = None
    # A folder to send back in the stream after success, and one to remove in any case.
    download: str | None = None
    remove: str | None = None
    # The write guard: folders in which anything may be replaced, and paths that the script may
    # never write in or over, whatever `overwrite` says. A path without a scheme is a local one.
    overwrite: bool = False
    own_folders: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    # System properties that are too secret for a command line.
    properties: Mapping[str, str] = {}
    # What Spark is to hide in its own records, and the texts that a remote driver must not send.
    secret_pattern: str | None = None
    secrets: tuple[str, ...] = ()
    # The threads of a local master with Spark's default sizes, 0 for one to a core. With this the
    # optimiser needs no SparkContext to count them.
    local_threads: int | None = None
    # Skips Spark's shutdown, where the launcher removes all that it would.
    quick_exit: bool = False
    # The driver reads no input and starts no Spark until the launcher has sent it the `sources`.
    # Meanwhile it parses the script, or with `imports` it answers questions about them.
    is_held: bool = False
    # The folder of the staged inputs, whose dense matrices the driver reads without the runtime.
    staged_in: str | None = None
    # All inputs of a model's script, if all are matrices. A held driver then compiles it, and
    # again should one turn out not to be dense blocks.
    likely_blocks: tuple[str, ...] = ()
    # Whether the script is that of a command such as `fit`, whose prints may be warnings.
    is_own_script: bool = False
    # With -exec spark, it then keeps in the driver what fits one block. See Placement.java.
    places_by_blocks: bool = False
    # Makes it a check: the script is compiled as for a heap of so many bytes, and not run.
    check_heap: int | None = None
    # The driver refuses any runtime but our corrected copy. Only the probe tries the original.
    needs_corrections: bool = True
    # The probe clears these where they are unproven. Then the runtime's reports count as the
    # script's output, Java's kernels do all the work, and an error names a block of lines.
    separates_prints: bool = True
    patches_blas: bool = True
    traces_lines: bool = True

    @property
    def awaits_launcher(self) -> bool:
        return self.is_held or bool(self.imports)


def own_request(
    script: str, runtime: Runtime, *flags: str, blas: Blas | None = None
) -> DriverRequest:
    """The request for a script of ours, which writes only in its working directory."""
    return DriverRequest(
        "mlsubmit.dml",
        (SourceFile("mlsubmit.dml", "mlsubmit.dml", script),),
        ("-exec", "hybrid_spark" if runtime.is_systemml else "hybrid", *flags),
        settings={f"{runtime.prefix}.{key}": key for key in ("scratch", "localtmpdir")},
        blas=blas.name if blas else None,
        blas_folder=str(blas.ensure_link().parent) if blas else None,
    )


def encode(request: DriverRequest, runtime: Runtime) -> bytes:
    """The request as one JSON object, with the version first."""
    files, limit = request.files, limits.SCRIPT
    is_python = runtime.is_systemml and request.location.endswith(".pydml")
    blas = {"name": request.blas, "folder": request.blas_folder, "required": request.requires_blas}
    fields = {
        "version": VERSION,
        "name": files[0].key if files else request.location,
        "script": files[0].text if files else None,
        "script_limit": {"bytes": limit.most, "shown": limit.amount, "hint": limit.hint},
        "sourced": {file.key: file.text for file in files[1:]},
        "arguments": {name: _literal(each, is_python) for name, each in request.arguments.items()},
        "blas": blas if request.blas else None,
        "shipped": [file._asdict() for file in request.shipped],
        "exports": [export._asdict() for export in request.exports],
        "is_held": request.awaits_launcher,
        "parses_ahead": request.is_held and bool(files) and not request.imports,
        "schemes": _schemes(request),
        **{name: getattr(request, name) for name in _SENT_AS_THEY_ARE},
    }
    return as_json(fields)


def as_json(value: Mapping[str, Any]) -> bytes:
    """Compact JSON, in which Json.java reads no fractions or negative numbers."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=dict).encode()


def _schemes(request: DriverRequest) -> list[str]:
    """The scheme of all that looks like a URI in the request, for the write guard."""
    texts = [file.text for file in request.files] + [a.text for a in request.arguments.values()]
    found = (re.findall(r"\b([a-z][a-z0-9+-]{1,20}):/", text) for text in texts if ":/" in text)
    return sorted({scheme for schemes in found for scheme in schemes})


def _literal(argument: Argument, is_python: bool) -> str:
    if argument.type == "boolean" and is_python:
        return argument.text.capitalize()
    # Quotes keep text from being read as a number, but parfor takes its options as they are.
    reserved = argument.text.lower() in ("true", "false", "nan", "infinity")
    is_word = re.fullmatch(r"[A-Za-z_]+", argument.text) and not reserved
    return argument.text if argument.type != "string" or is_word else f'"{argument.text}"'


class Decoder:
    """Splits a stream into frames. Bytes outside any, such as a JVM's warnings, are "log"."""

    def __init__(self) -> None:
        self._buffer = b""
        self._kind = ""
        self._missing = 0

    def feed(self, chunk: bytes) -> Iterator[tuple[str, bytes]]:
        self._buffer += chunk
        while self._buffer or self._kind:
            piece = self._payload() if self._kind else self._header()
            if piece is None:
                return
            if piece[0]:
                yield piece

    def _payload(self) -> tuple[str, bytes] | None:
        kind, available = self._kind, len(self._buffer)
        if available < self._missing and (kind not in _STREAMED or not available):
            return None
        payload, self._buffer = self._buffer[: self._missing], self._buffer[self._missing :]
        self._missing -= len(payload)
        self._kind = kind if self._missing else ""
        return kind, payload

    def _header(self) -> tuple[str, bytes] | None:
        buffer = self._buffer
        if header := _HEADER.match(buffer):
            self._kind, self._missing = header[1].decode(), int(header[2])
            self._buffer = buffer[header.end() :]
            return "", b""
        unfinished = len(buffer) < _LONGEST_HEADER and b"\n" not in buffer
        if unfinished and _MARK.startswith(buffer[: len(_MARK)]):
            return None
        cut = buffer.find(b"\x1e", 1)
        stray, self._buffer = (buffer, b"") if cut < 0 else (buffer[:cut], buffer[cut:])
        return "log", stray
