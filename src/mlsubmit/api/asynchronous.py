"""`submit_async`. The job has a supervisor process of its own, so waiting takes no thread."""

import asyncio
import codecs
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, Submission, keywords
from mlsubmit.host import descriptors
from mlsubmit.host.cancel import Cancel, killed_on_request
from mlsubmit.host.streams import Capture, warn_caller
from mlsubmit.options.keywords import Options, StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack

_POLL_SECONDS = 0.1


async def submit_async(
    script: StrPath | None = None,
    *,
    check: bool = True,
    job: JobFiles = None,
    profile: str | None = None,
    on_output: Callable[[str], object] | None = None,
    **options: "Unpack[Options]",
) -> Job:
    """As `submit`. Cancelling it ends the job, and so does the end of this process."""
    top, cancel = keywords({"script": script, **options}, wait=False), Cancel()
    # The supervisor reads the end of this pipe as the end of its launcher.
    lifeline, ours = descriptors.pipe()

    def start() -> Job:
        return Submission.of(top, job, profile).run(Capture(), cancel, lifeline=lifeline)

    starting = asyncio.ensure_future(asyncio.to_thread(start))
    try:
        started = await asyncio.shield(starting)
        await _follow(started, on_output)
    except BaseException:
        cancel.set(killed_on_request())
        await _uninterrupted(asyncio.ensure_future(_kill(starting)))
        raise
    finally:
        descriptors.close(lifeline, ours)
    return started.wait(check=check)


async def _follow(job: Job, on_output: Callable[[str], object] | None) -> None:
    warned, offset = len(job._known.warnings), 0
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    while True:
        has_ended = await _has_ended(job)
        for warning in job._known.warnings[warned:]:
            warn_caller(warning)
        warned = len(job._known.warnings)
        if on_output:
            with job._folder.stdout.open("rb") as stdout:
                stdout.seek(offset)
                printed = stdout.read()
            offset += len(printed)
            if text := decoder.decode(printed, has_ended):
                on_output(text)
        if has_ended:
            return
        await asyncio.sleep(_POLL_SECONDS)


async def _has_ended(job: Job) -> bool:
    if job._folder.is_supervised():
        job._known = job._folder.read()
        return job._known.state.is_final
    # Recovery may have to ask a cluster.
    return await asyncio.to_thread(job._has_ended)


async def _kill(starting: "asyncio.Future[Job]") -> None:
    with contextlib.suppress(Exception):
        job = await starting
        if not await _has_ended(job):
            job._folder.kill_request.touch(0o600)
        while not await _has_ended(job):
            await asyncio.sleep(_POLL_SECONDS)


async def _uninterrupted(clean_up: "asyncio.Future[None]") -> None:
    while not clean_up.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(clean_up)
