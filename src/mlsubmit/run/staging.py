"""Puts a job's inputs in its temporary folder, so that every attempt reads them as submitted."""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path

from mlsubmit.backends.base import Owner
from mlsubmit.errors import MlsubmitError, SetupError, UsageError
from mlsubmit.host import descriptors
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, files_of, fingerprint, is_glob, make_private
from mlsubmit.host.streams import Streams
from mlsubmit.planning.facts import ESTIMATED
from mlsubmit.planning.plan import INPUTS, Input, LaunchPlan, keys_folder
from mlsubmit.run import provenance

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


def stage_inputs(plan: LaunchPlan, owner: Owner, streams: Streams, keys: Path) -> Linked:
    """Returns what had no room for a copy. The columns for `--keep` go to the folder `keys`.

    For a check, only each table's head is read, and only its sidecar is made.
    """
    if not plan.staged_inputs:
        return {}
    from mlsubmit.tables import inputs, sidecar, stage
    from mlsubmit.tables.context import Progress
    from mlsubmit.tables.options import Choices

    runtime, folder = plan.jvm.installation.runtime, make_private(plan.work / INPUTS)
    reader = inputs.Reader(runtime.package, runtime.version)
    watcher = Progress(owner.cancel, owner.warn, streams.progress)
    linked, is_check = dict[str, str](), plan.request.check_heap is not None
    with contextlib.ExitStack() as stack:
        stack.callback(streams.progress, "")
        given, infos = {}, {}
        for each in plan.inputs:
            source = stack.enter_context(readable(each, plan.work, owner.cancel, streams.progress))
            given[each.name] = inputs.Input(source, each.read, each.origin, each.is_encoded)
            if not each.is_remote:
                with _explained(each, plan.work):
                    infos[each.name] = provenance.describe(source, each.origin)
                owner.note_input(each.name, infos[each.name])
        stage.stage(given, folder, keys, Choices.of(plan.spec), reader, watcher, is_check)
        for name, info in infos.items():
            rows, columns, is_estimate = sidecar.shape(folder / name / "data")
            info = info._replace(fingerprint=ESTIMATED) if is_estimate else info
            owner.note_input(name, info._replace(rows=rows, columns=columns))
        if is_check:
            return {}
        for each in (each for each in plan.inputs if (folder / each.name).exists()):
            with _explained(each, plan.work):
                linked |= _copy_links(each, folder / each.name, plan.work, owner)
    for name in (each.name for each in plan.request.exports if (keys / each.name).is_dir()):
        from mlsubmit.tables.keys import share

        share(keys / name, folder / keys_folder(name))
    return linked


def check_unchanged(linked: Linked) -> None:
    for path, version in linked.items():
        if _version(Path(path)) != version:
            raise MlsubmitError(f"{path} changed while the job was reading it", _CHANGED_HINT)


def is_piped(given: Input) -> bool:
    """So it is for a path that does not exist, too, until it is opened."""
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
    source, subject = given.source, _subject(given)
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
        message = f"{_subject(given)}: {error.strerror or error}"
        raise UsageError(message, "check the path") from None


def _subject(given: Input) -> str:
    return f"input {given.name} ({given.origin})" if given.name else str(given.origin)


def is_plain_file(path: Path) -> bool:
    """/dev/stdin may lead to a file that has no name any more."""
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
    """Before a named pipe has had a writer, a read would take that for its end."""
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


def _copy_links(given: Input, folder: Path, work: Path, owner: Owner) -> Linked:
    """A file that needed no conversion is staged as a symlink, which its owner could rewrite."""
    linked = {}
    for link in [path for path in folder.iterdir() if path.is_symlink()]:
        source = link.resolve()
        if source.is_relative_to(work.resolve()):
            source.replace(link)
            continue
        files = files_of(source)
        # The job needs room for its scratch and its outputs too.
        if sum(file.stat().st_size for file in files) > shutil.disk_usage(folder).free / 2:
            owner.warn(
                f"{folder.parents[2]} has no room for a copy of input {given.name}, so the job "
                f"reads {source} in place, and fails if that changes"
            )
            linked[str(source)] = _version(source)
            continue
        link.unlink()
        if source.is_dir():
            link.mkdir()
        for file in files:
            _copy(file, link / file.relative_to(source), owner.cancel)
    return linked


def _copy(source: Path, target: Path, cancel: Cancel) -> None:
    make_private(target.parent)
    with source.open("rb") as original, target.open("wb") as copy:
        while chunk := original.read(_COPY_BYTES):
            cancel.check()
            copy.write(chunk)


def _version(path: Path) -> str:
    return cache_key([(str(file), fingerprint(file)) for file in files_of(path)])
