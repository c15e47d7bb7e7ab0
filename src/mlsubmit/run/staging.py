"""Gets a job's inputs ready for its driver.

Local ones are put in its temporary folder, so that every attempt reads them as submitted. Remote
ones are sampled through a JVM, which tells how the executors are to read them.
"""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from mlsubmit.backends.base import Ask
from mlsubmit.errors import MlsubmitError, SetupError, UsageError
from mlsubmit.host import descriptors
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, files_of, fingerprint, is_glob, make_private
from mlsubmit.planning.facts import ESTIMATED, NOT_CHECKED, InputInfo
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import INPUTS, Input, LaunchPlan, keys_folder
from mlsubmit.run import provenance
from mlsubmit.run.recorder import Recorder

# Files and folders that the script reads in place, each with its `_version` at submission.
Linked = Mapping[str, str]

_COPY_BYTES = 1 << 22
_SLOW_BYTES = 5 * 10**6
_CHANGED_HINT = "submit again when nothing is writing to it"


def is_slow(plan: LaunchPlan) -> bool:
    """Whether it pays to start the JVM meanwhile, at the risk that an input is refused."""
    paths = [each.source for each in plan.staged_inputs if isinstance(each.source, str)]
    try:
        sizes = (file.stat().st_size for path in paths for file in files_of(Path(path)))
        return any(total >= _SLOW_BYTES for total in accumulate(sizes))
    except OSError:
        return False


class Staging:
    """Stages one job's inputs, and notes in its record what it learns about each."""

    def __init__(self, plan: LaunchPlan, recorder: Recorder, cancel: Cancel) -> None:
        self._plan, self._recorder, self._cancel = plan, recorder, cancel
        # For `rerun`: the earlier job's inputs, until each has been compared with this job's.
        earlier = plan.repeats.inputs if plan.repeats else {}
        self._earlier = {n: info for n, info in earlier.items() if n not in recorder.record.inputs}
        # Every attempt reads the same version of a Delta or Iceberg table.
        self._versions: dict[str, str] = {}

    def local_inputs(self) -> Linked:
        """Converts or copies them, and returns the files that were too large for a copy.

        For a check, only each table's head is read, and only its sidecar is made.
        """
        plan, keys = self._plan, self._recorder.folder.keys
        if not plan.staged_inputs:
            return {}
        folder, linked = make_private(plan.work / INPUTS), dict[str, str]()
        with contextlib.ExitStack() as open_sources:
            self._convert(folder, open_sources)
            if plan.is_check:
                return {}
            for each in plan.staged_inputs:
                with _explained(each, plan.work):
                    linked |= self._copy_links(each, folder / each.name)
        for output in plan.outputs:
            if not output.is_local and (keys / output.name).is_dir():
                from mlsubmit.tables.keys import share

                share(keys / output.name, folder / keys_folder(output.name))
        return linked

    def infer_schemas(self, launch: Launch, ask: Ask) -> tuple[Mapping[str, Any], ...]:
        """The `sources` for the driver: how to read each remote input that needs converting."""
        if not launch.request.imports:
            return ()
        from mlsubmit.run.remote_inputs import infer_schemas
        from mlsubmit.tables.context import Progress

        progress = Progress(self._cancel, self._recorder.warn)
        sources, infos = infer_schemas(launch, ask, progress, self._versions)
        for name, info in infos.items():
            self._note(name, info)
        return sources

    def _convert(self, folder: Path, open_sources: contextlib.ExitStack) -> None:
        from mlsubmit.tables import inputs, sidecar, stage
        from mlsubmit.tables.context import Progress
        from mlsubmit.tables.options import Choices

        plan, recorder, show = self._plan, self._recorder, self._recorder.streams.progress
        open_sources.callback(show, "")
        given, infos = {}, {}
        for each in plan.inputs:
            source = open_sources.enter_context(readable(each, plan.work, self._cancel, show))
            given[each.name] = inputs.Input(
                source, each.read, each.origin, each.is_encoded, each.wording
            )
            if not each.is_remote:
                with _explained(each, plan.work):
                    infos[each.name] = provenance.describe(source, each.origin)
                self._note(each.name, infos[each.name])
        runtime, choices = plan.installation.runtime, Choices.of(plan.spec)
        reader = inputs.Reader(runtime.package, runtime.version)
        progress = Progress(self._cancel, recorder.warn, show)
        stage.stage(given, folder, recorder.folder.keys, choices, reader, progress, plan.is_check)
        for name, info in infos.items():
            rows, columns, is_estimate = sidecar.shape(folder / name / "data")
            info = info._replace(fingerprint=ESTIMATED) if is_estimate else info
            self._note(name, info._replace(rows=rows, columns=columns))

    def _note(self, name: str, info: InputInfo) -> None:
        self._recorder.note_input(name, info)
        before, repeats = self._earlier.pop(name, None), self._plan.repeats
        if not (before and repeats):
            return
        subject = f"input {name} ({info.place})"
        if how := provenance.change(before, info, repeats.job_id):
            self._recorder.warn(f"{subject} {how}")
        elif before.fingerprint == NOT_CHECKED and before.place == info.place:
            self._recorder.warn(f"{subject} was not checked, and may have changed")

    def _copy_links(self, given: Input, folder: Path) -> Linked:
        """Replaces staged symlinks by copies, and returns those for which there is no room."""
        linked = {}
        for link in [path for path in folder.iterdir() if path.is_symlink()]:
            source = link.resolve()
            if source.is_relative_to(self._plan.work.resolve()):
                source.replace(link)
                continue
            files = files_of(source)
            # The job needs room for its scratch and its outputs too.
            if sum(file.stat().st_size for file in files) > shutil.disk_usage(folder).free / 2:
                self._recorder.warn(
                    f"{folder.parents[2]} has no room for a copy of input {given.name}, so the job "
                    f"reads {source} in place, and fails if that changes"
                )
                linked[str(source)] = _version(source)
                continue
            link.unlink()
            if source.is_dir():
                link.mkdir()
            for file in files:
                _copy(file, link / file.relative_to(source), self._cancel)
        return linked


def check_unchanged(linked: Linked) -> None:
    for path, version in linked.items():
        if _version(Path(path)) != version:
            raise MlsubmitError(f"{path} changed while the job was reading it", _CHANGED_HINT)


def is_piped(given: Input) -> bool:
    """Whether the input can be read only once. A path that does not exist counts as such."""
    source = given.source
    if not isinstance(source, str) or given.is_remote:
        return False
    with _explained(given, Path()):
        path = Path(source)
        return source == "-" or not (path.is_dir() or is_plain_file(path) or is_glob(source))


@contextlib.contextmanager
def readable(
    given: Input, work: Path, cancel: Cancel, progress: Callable[[str], None]
) -> Iterator[object]:
    """The source itself, or a copy of what a pipe delivers, since a pipe can be read only once."""
    source, subject = given.source, given.subject
    if not isinstance(source, str) or given.is_remote:
        yield source
        return
    path = Path(source)
    with _explained(given, work):
        if not is_piped(given):
            before = _version(path)
            yield source
            if _version(path) != before:
                raise UsageError(f"{subject} changed while it was being read", _CHANGED_HINT)
            return
        if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise UsageError(f"{subject}: nothing is piped in", "pipe the data in, or name a file")
        copy = make_private(work / "piped") / (given.name or "data")
        with copy.open("wb") as out:
            for chunk in _read_stdin(cancel) if source == "-" else _read_pipe(path, cancel):
                out.write(chunk)
                if out.tell() % 10**7 < len(chunk):
                    progress(f"receiving input {given.name}: {out.tell() // 10**6} MB")
        yield str(copy)


@contextlib.contextmanager
def _explained(given: Input, work: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # of the terminal, not of the input
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            hint = "free some space, or point TMPDIR at a larger disk"
            raise SetupError(f"no space in {work} to copy input {given.name}", hint) from None
        message = f"{given.subject}: {error.strerror or error}"
        raise UsageError(message, "check the path") from None


def is_plain_file(path: Path) -> bool:
    """Whether it is a regular file, and not /dev/stdin, whose file may have no name."""
    return path.is_file() and path.parts[1] not in ("dev", "proc")


def _read_stdin(cancel: Cancel) -> Iterator[bytes]:
    stream, waits_on = sys.stdin.buffer, []
    # A caller may have put an object without a descriptor in its place.
    with contextlib.suppress(OSError):
        waits_on = [stream.fileno()]
    while True:
        cancel.check()
        if not waits_on or descriptors.readable(waits_on):
            if not (chunk := stream.read1(_COPY_BYTES)):  # type: ignore[union-attr]
                return
            yield chunk


def _read_pipe(path: Path, cancel: Cancel) -> Iterator[bytes]:
    """Reads a named pipe. Before it has had a writer, an empty read is not its end."""
    descriptor, has_begun = descriptors.open_owned(path, os.O_RDONLY | os.O_NONBLOCK), False
    try:
        while True:
            cancel.check()
            if descriptors.readable([descriptor]) or has_begun:
                has_begun = True
                with contextlib.suppress(BlockingIOError):
                    if not (chunk := os.read(descriptor, _COPY_BYTES)):
                        return
                    yield chunk
    finally:
        descriptors.close(descriptor)


def _copy(source: Path, target: Path, cancel: Cancel) -> None:
    make_private(target.parent)
    with source.open("rb") as original, target.open("wb") as copy:
        while chunk := original.read(_COPY_BYTES):
            cancel.check()
            copy.write(chunk)


def _version(path: Path) -> str:
    return cache_key([(str(file), fingerprint(file)) for file in files_of(path)])
