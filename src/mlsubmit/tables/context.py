"""What is known about one input while it is read, and the wording of its messages."""

import errno
import shlex
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlsubmit.errors import MlsubmitError, SetupError, UsageError
from mlsubmit.host.cancel import Cancel
from mlsubmit.options.wording import Wording
from mlsubmit.tables import scan_diagnostics
from mlsubmit.tables.options import Selection, Settings

_QUIET_SECONDS = 0.5


class NoRows(UsageError):
    """The file has no rows of data. In a folder, such a part is passed over."""


@dataclass
class Progress:
    """Where the work on a job's inputs or outputs reports, and what can end it."""

    cancel: Cancel
    on_warning: Callable[[str], None]
    on_progress: Callable[[str], None] | None = None
    _said: set[str] = field(default_factory=set)
    _waiting: deque[str] = field(default_factory=deque)
    _thread: int = field(default_factory=threading.get_ident)
    _reported: float = field(default_factory=time.monotonic)

    def warn(self, message: str, about: str | None = None) -> None:
        """Reports a warning once, though a second pass or another part may find the same."""
        if (about or message) not in self._said:
            self._said.add(about or message)
            self._waiting.append(message)
        self.flush()

    def flush(self) -> None:
        """Reports the warnings that the read-ahead thread has left for the caller's thread."""
        while self._waiting and threading.get_ident() == self._thread:
            self.on_warning(self._waiting.popleft())

    def tick(self, progress: str) -> None:
        """Checks for a cancel, and reports progress at most twice a second."""
        self.cancel.check()
        is_due = time.monotonic() >= self._reported + _QUIET_SECONDS
        if self.on_progress and is_due and threading.get_ident() == self._thread:
            self._reported = time.monotonic()
            self.on_progress(progress)


@dataclass(frozen=True)
class ReadContext:
    name: str  # "" for `peek`, whose options name no input
    origin: str  # the source as the user knows it
    kind: str  # matrix, frame or scalar
    scratch: Path  # for copies that are gone after staging
    progress: Progress
    settings: Settings = field(default_factory=Settings)
    selection: Selection = field(default_factory=Selection)
    sheet: str | None = None
    read: Mapping[str, str] = field(default_factory=dict)  # the arguments of the script's read()
    wording: Wording = field(default_factory=Wording)
    head_only: bool = False
    is_check: bool = False  # then even a sparse file, or one with a sidecar, is not read whole

    @property
    def format(self) -> str | None:
        """The format that the script insists on. "" is one that it computes: taken as CSV."""
        return self.read["format"].lower() or "csv" if "format" in self.read else None

    @property
    def wants_header(self) -> bool | None:
        return {"true": True, "false": False}.get(self.read.get("header", "").lower())

    def declared_types(self, width: int) -> list[str]:
        """The types that the script's schema= gives a frame's first columns; * is all text."""
        schema = self.read.get("schema", "")
        return ["string"] * width if schema == "*" else [*filter(None, schema.split(","))][:width]

    @property
    def label(self) -> str:
        """The name by which messages and options refer to the input, or "" if they need none."""
        return self.name if self.wording.names_inputs else ""

    @property
    def subject(self) -> str:
        return f"input {self.label} ({self.origin})" if self.label else self.origin

    @property
    def how_to_take_text(self) -> str:
        return self.wording.text_remedy.replace("{input}", self.name or "X")

    def of(self, part: Path | str) -> "ReadContext":
        return replace(self, origin=str(part))

    def option(self, setting: str) -> str:
        return f"--csv {self.label}.{setting}" if self.label else f"--csv {setting}"

    def flag(self, flag: str, value: object) -> str:
        return f"--{flag} {shlex.quote(f'{self.label}={value}' if self.label else str(value))}"

    def warn(self, message: str) -> None:
        if message and self.name not in self.wording.own_inputs:
            self.progress.warn(f"{self.subject}: {message}", f"{self.label} {message}")

    def tick(self, amount: str) -> None:
        self.progress.tick(
            f"reading {f'input {self.label}' if self.label else 'the table'}: {amount}"
        )

    def error(self, message: str, hint: str | None, line: int = 0, column: int = 0) -> UsageError:
        place = (f", line {line}" if line else "") + (f", column {column}" if column else "")
        return UsageError(f"{self.subject}{place}: {message}", hint)

    def template(self, code: str, **values: object) -> scan_diagnostics.Template:
        """A diagnostic in the command's words, with this input's options filled in."""
        template = scan_diagnostics.TEMPLATES[code]
        template = template._replace(message=self.wording.warnings.get(code, template.message))
        own = {
            "csv": self.option(""),
            "drop": self.flag("drop", "COLUMN"),
            "all_columns": self.flag("columns", "1-"),
            "some_columns": self.flag("columns", "LIST"),
            "as_text": self.how_to_take_text,
        }
        return scan_diagnostics.filled(template, own | values)

    def refusal(self, code: str, place: tuple[int, int] = (0, 0), **values: object) -> UsageError:
        """The error for a diagnostic's code. `place` is a line and a column."""
        return self.error(*self.template(code, **values), *place)

    def notice(self, code: str, **values: object) -> None:
        self.warn(self.template(code, **values).message)

    def no_rows(self) -> NoRows:
        hint = "check the step that made it, and any --csv settings"
        return NoRows(f"{self.subject}: there are no rows of data", hint)

    @contextmanager
    def decoding(self, what: str, hint: str = "copy or export the file again") -> Iterator[None]:
        """Turns whatever a library raises for the user's bytes into a `UsageError`."""
        try:
            yield
        except (MlsubmitError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            reason = " ".join(str(error).split())[:300] or type(error).__name__
            raise self.error(f"cannot be read as {what}: {reason}", hint) from None

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # of the terminal, not of the input
        except MemoryError:
            hint = "check that the file is sound; a CSV or Parquet file is read in batches"
            raise self.error("it does not fit in memory", hint) from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                hint = "free some space, or point TMPDIR at a larger disk"
                message = f"no space in {self.scratch.parent} to convert {self.subject}"
                raise SetupError(message, hint) from None
            raise self.error(error.strerror or str(error), "check the path") from None


def joint(contexts: Sequence[ReadContext]) -> ReadContext:
    """One context for the inputs that share a table, so that they line up row for row."""
    columns = [context.selection.columns for context in contexts]
    chosen = sum(columns, ()) if all(columns) else ()
    named = sum((context.selection.drop for context in contexts), sum(columns, ()))
    kind = "frame" if any(context.kind == "frame" for context in contexts) else "matrix"
    return replace(contexts[0], kind=kind, selection=Selection(chosen, named))
