"""Takes what a successful script wrote to where `--out` wants it: all of it, or nothing."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.host import descriptors
from mlsubmit.host.cancel import TICK_SECONDS, Cancel
from mlsubmit.host.files import SHARED, Draft, make_private
from mlsubmit.host.streams import Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.planning.plan import INPUTS, OUTPUTS, Output
from mlsubmit.run.record import Record
from mlsubmit.run.recorder import Recorder

_STDOUT = "-"


def check_targets(outputs: Sequence[Output], streams: Streams) -> None:
    """Refuses, before any work is done, what could not be delivered."""
    for name, target, _ in (each for each in outputs if each.is_local):
        if target == _STDOUT and not streams.has_stdout:
            raise UsageError(f"output {name} cannot go to stdout: it is closed", "name a file")
        if target:
            from mlsubmit.tables.export import check_target

            check_target(name, target)


def check_node_files(files: Sequence[tuple[str, int, int]]) -> None:
    """Raises unless this machine sees what a remote driver has written to a local path."""
    for path, size, seconds in files:
        # Opening a file has NFS ask its server again.
        with contextlib.suppress(OSError), Path(path).open("rb") as file:
            found = os.fstat(file.fileno())
            if (found.st_size, int(found.st_mtime)) == (size, seconds):
                continue
        raise MlsubmitError(
            f"the script wrote {path.removesuffix('.mtd')} on the disk of the driver's node, "
            "which this machine does not share",
            "bind it with --out NAME=PATH, or write to a Hadoop URI; if it is meant to stay there, "
            "name its folder in spark.mlsubmit.sharedFolders",
        )


def local_outputs(record: Record) -> list[Output]:
    """The outputs that end on this machine: at a path, on stdout, or in the job's folder."""
    wanted = [Output(*pair) for pair in record.options.get("outputs", {}).items()]
    return [output for output in wanted if output.is_local]


def deliver(
    outputs: Sequence[Output], recorder: Recorder, workspace: Workspace, cancel: Cancel
) -> None:
    """Converts the outputs and puts them in place. What cannot be is kept with the job."""
    written = workspace.folder / OUTPUTS
    names = [each.name for each in outputs]
    for name in names:
        if not os.path.lexists(written / name):
            raise MlsubmitError(
                f"the script ended without writing ${name}", f"it needs a write(..., ${name})"
            )
    if outputs and (inputs := [*workspace.folder.glob(f"{INPUTS}/*/data")]):
        from mlsubmit.tables.sidecar import pass_on_names

        for name in names:
            pass_on_names(inputs, written / name)
    targets = {name: target for name, target, _ in outputs if target}
    try:
        for name in (name for name, target, _ in outputs if target is None):
            _keep(written / name, recorder, _keys(name, recorder), cancel)
        if targets:
            _write_targets(targets, recorder, workspace, cancel)
    except MlsubmitError as error:
        places = [_rescue(written / name, recorder) for name in names]
        if not (all(places) and recorder.is_lasting):
            raise
        in_python = (
            " (in Python, job.outputs)" if len(recorder.record.outputs) == len(outputs) else ""
        )
        kept = f"the result is kept in {', '.join(map(str, places))}{in_python}"
        raise MlsubmitError(error.message, f"{error.hint}; {kept}") from None


def _keys(name: str, recorder: Recorder) -> Path | None:
    return recorder.folder.keys / name if name in recorder.record.options.get("keep", {}) else None


def _keep(written: Path, recorder: Recorder, keys: Path | None, cancel: Cancel) -> None:
    from mlsubmit.tables.context import Progress
    from mlsubmit.tables.kept import keep

    stem = make_private(recorder.folder.outputs) / written.name
    file = keep(written, stem, keys, Progress(cancel, recorder.warn))
    recorder.note(outputs={**recorder.record.outputs, written.name: file.name})


def _rescue(written: Path, recorder: Recorder) -> Path | None:
    folder, name = recorder.folder.outputs, written.name
    # The keys may be what went wrong.
    for keys in dict.fromkeys((_keys(name, recorder), None)):
        with contextlib.suppress(MlsubmitError, OSError):
            if name not in recorder.record.outputs:
                _keep(written, recorder, keys, Cancel())
            return folder / recorder.record.outputs[name]
    # What we cannot convert stays as the runtime wrote it.
    with contextlib.suppress(OSError):
        for path in (written, *written.parent.glob(f"{name}.mtd")):
            shutil.move(path, make_private(folder) / path.name)
        return folder / name
    return None


def _write_targets(
    targets: dict[str, str], recorder: Recorder, workspace: Workspace, cancel: Cancel
) -> None:
    """Writes streams first and files last, since a stream cannot be taken back."""
    from mlsubmit.tables.context import Progress
    from mlsubmit.tables.export import convert, explained, is_stream

    progress = Progress(cancel, recorder.warn)
    drafts, poured = [], []
    with contextlib.ExitStack() as cleanup:
        for name, target in targets.items():
            cancel.check()
            written = workspace.folder / OUTPUTS / name
            named = Path("standard output" if target == _STDOUT else target)
            with explained(written, named):
                if target == _STDOUT or is_stream(named):
                    ready = written.with_name(f"{name}.out")
                    poured.append((ready, target, named))
                    with ready.open("wb") as file:
                        convert(written, file, named, _keys(name, recorder), progress)
                    continue
                # A link stays a link.
                draft = _guarded_draft(Path(os.path.realpath(target)), workspace, cleanup)
                drafts.append(draft)
                with draft.writing(SHARED) as file:
                    if draft.target.exists():
                        draft.path.chmod(stat.S_IMODE(draft.target.stat().st_mode))
                    convert(written, file, named, _keys(name, recorder), progress)
        for ready, target, named in poured:
            with explained(ready, named):
                _pour(ready, target, recorder.streams, cancel)
        cancel.check()
        _commit(drafts, workspace, cleanup)


def _guarded_draft(target: Path, workspace: Workspace, cleanup: contextlib.ExitStack) -> Draft:
    draft = Draft(target)
    workspace.guard_file(draft.path)
    cleanup.callback(draft.discard)
    return draft


def _commit(drafts: list[Draft], workspace: Workspace, cleanup: contextlib.ExitStack) -> None:
    """Replaces the files. If one cannot be, the earlier ones get their old content back."""
    with contextlib.ExitStack() as undo:
        for draft in drafts:
            target, is_new = draft.target, not draft.target.exists()
            backup = _guarded_draft(target, workspace, cleanup)
            # Not every file system has hard links.
            with contextlib.suppress(OSError):
                os.link(target, backup.path)
            try:
                draft.commit()
            except OSError as error:
                message = f"cannot write {target}: {error.strerror}"
                raise MlsubmitError(message, "choose another place") from None
            undo.callback(_if_possible, target.unlink if is_new else backup.commit)
        undo.pop_all()
    # Left by an earlier write(), these would now make the new file unreadable.
    for target in (draft.target for draft in drafts):
        for stale in (f"{target.name}.mtd", f".{target.name}.crc"):
            _if_possible(target.with_name(stale).unlink)


def _if_possible(step: Callable[[], object]) -> None:
    with contextlib.suppress(OSError):
        step()


def _pour(ready: Path, target: str, streams: Streams, cancel: Cancel) -> None:
    if target == _STDOUT and not streams.has_stdout:
        raise MlsubmitError(
            "an output was to go to the stdout of a launcher that has died",
            "run the job again, or give --out a file",
        )
    descriptor = None if target == _STDOUT else _open_stream(target, cancel)
    try:
        with ready.open("rb") as source:
            while chunk := source.read(1 << 20):
                cancel.check()
                if descriptor is None:
                    streams.out(chunk, cancel)
                else:
                    descriptors.write_all(descriptor, chunk, cancel)
    finally:
        if descriptor is not None:
            descriptors.close(descriptor)


def _open_stream(path: str, cancel: Cancel) -> int:
    """Waits for a named pipe's reader, but not beyond a kill or the timeout."""
    while True:
        try:
            return descriptors.open_owned(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO or not Path(path).is_fifo():
                raise
        cancel.sleep(TICK_SECONDS)
