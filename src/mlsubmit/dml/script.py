"""Loads a script with all that it source()s, so that it runs from any folder and on any node."""

import codecs
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.dml import catalog
from mlsubmit.dml.scan import Scan, Token, scanned
from mlsubmit.errors import UsageError
from mlsubmit.host.runtime import Runtime
from mlsubmit.options import limits
from mlsubmit.options.values import Argument, is_uri

STDIN_NAME, INLINE_NAME = "stdin.dml", "inline.dml"


class Inline(NamedTuple):
    text: str


class File(NamedTuple):
    # What the runtime calls this file, in lookups and in error messages.
    key: str
    # What the user calls it.
    shown: str
    scan: Scan
    # The text for the runtime: the same lines, with source() paths that name keys.
    text: str


class Script(NamedTuple):
    location: str
    # The bytes as found. A script on HDFS has none, and no files: only the driver can read it.
    content: bytes | None
    files: list[File]

    @property
    def name(self) -> str:
        return Path(self.location).stem.removeprefix("builtin:")

    @property
    def key(self) -> str:
        return self.files[0].key if self.files else self.location


def load_script(
    location: str | Inline,
    runtime: Runtime,
    cwd: Path,
    bound: Mapping[str, Argument | None] = {},
    outputs: Collection[str] = (),
) -> Script:
    """`location` is an absolute path, a URI, "-", or the name of a ready script or a builtin.

    The script around a builtin is made to fit what is `bound`, of which some are `outputs`.
    """
    if isinstance(location, str) and is_uri(location):
        return Script(location, None, [])
    folder = cwd
    if isinstance(location, Inline):
        content, location = location.text.encode(errors="surrogateescape"), INLINE_NAME
    elif location == "-":
        location, content = STDIN_NAME, _read_stdin()
    elif Path(location).is_absolute():
        content, folder = limits.SCRIPT.read(Path(location)), Path(location).resolve().parent
    elif entry := catalog.look_up(location, runtime, cwd):
        location, content = entry.address, entry.read()
        folder = cwd if entry.in_jar else entry.file.parent
    else:
        from mlsubmit.dml import builtins, functions

        builtin = builtins.find(location, runtime)
        functions.check_call(builtin, bound, outputs)
        location = builtins.PREFIX + builtin.name
        content = functions.caller(builtin, bound).encode()
    if Path(location).suffix == ".pydml" and not runtime.is_systemml:
        raise UsageError(
            f"{location} is PyDML, which {runtime.product} {runtime.version} does not have",
            "port it to DML, or set SYSTEMML_HOME to run it on SystemML",
        )
    # The last is for a copy of one of our scripts.
    loader = _Loader([folder, cwd, cwd / "scripts", runtime.home / "scripts", catalog.own_folder()])
    return Script(location, content, loader.load(location, content, folder))


class _Loader:
    """Loads sources: from beside the file that asks, then from `folders`, then from the JAR."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.paths: dict[str, Path] = {}
        self.pending: list[str] = []

    def load(self, location: str, content: bytes, folder: Path) -> list[File]:
        files = [self._file(_safe_name(Path(location).name), location, content, folder)]
        size = len(content)
        while self.pending:
            key = self.pending.pop()
            path = self.paths[key]
            content = limits.SCRIPT.read(path)
            size += len(content)
            limits.SOURCED_FILES.check(1 + len(self.paths), f"{location} with its sources")
            limits.SOURCED_BYTES.check(size, f"{location} with its sources")
            files.append(self._file(key, str(path), content, path.parent))
        return files

    def _file(self, key: str, shown: str, content: bytes, folder: Path) -> File:
        scan = scanned(_decode(content, shown))
        edits = []
        prefix = ""
        for call in scan.calls("source", "setwd"):
            literal = call.literal()
            if literal is None:
                continue
            if scan.text.startswith("setwd", call.start):
                prefix = literal.value
                # Left in, a local one would send the runtime looking for nn/ in that folder too.
                edits += [] if is_uri(prefix) else [(literal, '"."')]
            elif is_uri(prefix):
                continue
            elif target := self._register(literal.value, prefix, folder):
                edits.append((literal, f'"{target}"'))
            elif prefix and not literal.value.startswith(("/", "nn/", "scripts/")):
                # Not on this machine, so it is in the runtime's JAR if anywhere.
                edits.append((literal, f'"{_safe_name(prefix)}/{_safe_name(literal.value)}"'))
        return File(key, shown, scan, _edited(scan.text, edits))

    def _register(self, written: str, prefix: str, folder: Path) -> str | None:
        """The key of the file that `written` means here; None leaves it to the runtime."""
        places = (base / sub / written for sub in (prefix, "") for base in (folder, *self.folders))
        path = next((place.resolve() for place in places if os.path.isfile(place)), None)  # noqa: PTH113
        if path is None:
            return None
        # The runtime's own spelling, which eval() may rely on, unless another file has it.
        key = _safe_name(written if written.startswith(("/", "./")) else f"./{written}")
        # Under a second name, the runtime would compile a file of ours twice.
        is_ours_again = path in self.paths.values() and catalog.is_own(path)
        if self.paths.get(key, path) != path or is_ours_again:
            earlier = (known for known, at in self.paths.items() if at == path)
            key = next(earlier, f"./{len(self.paths)}/{_safe_name(path.name)}")
        if key not in self.paths:
            self.paths[key] = path
            self.pending.append(key)
        return key


def _safe_name(name: str) -> str:
    """The name in ASCII, as it becomes part of instructions whose separators are not ASCII."""
    return "".join(char if char.isascii() and char not in '"\\' else "_" for char in name)


def _edited(text: str, edits: list[tuple[Token, str]]) -> str:
    pieces, done = [], 0
    for token, replacement in edits:
        pieces += [text[done : token.start], replacement]
        done = token.end
    return "".join([*pieces, text[done:]])


def _read_stdin() -> bytes:
    content = sys.stdin.buffer.read(limits.SCRIPT.most + 1) if hasattr(sys.stdin, "buffer") else b""
    if not content.strip():
        raise UsageError("-f - found no script on stdin", "pipe one in, or give -f a path")
    return content


def _decode(content: bytes, shown: str) -> str:
    limits.SCRIPT.check(len(content), shown)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Stray bytes in a comment do no harm; anywhere else they would change what the script means.
    if "\ufffd" in text and "\ufffd".encode() not in content:
        scan = Scan(text)
        for token in scan.tokens:
            if "\ufffd" in token.text:
                raise UsageError(f"{shown}:{scan.line(token.start)}: not UTF-8", "save it as UTF-8")
    return text + "\n"
