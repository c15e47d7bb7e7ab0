"""`Session`: a private warm JVM, and the jobs that wait for it."""

import contextlib
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, Started, Submission, keywords
from mlsubmit.backends.pool import Pool
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel, Cancelled, killed_on_request
from mlsubmit.host.folders import temp_folder
from mlsubmit.host.streams import Capture
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import gather

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Session:
    """A private warm JVM that ends with the `with` block, or with this process.

    Keywords given here are defaults for each `submit`. Jobs run one at a time, in order, and the
    JVM is replaced when a job needs other JVM-wide settings.
    """

    def __init__(self, *, profile: str | None = None, **options: "Unpack[Options]") -> None:
        self._defaults = keywords(options)
        self._profile = profile
        self._turn = threading.Lock()
        self._running = Cancel()
        self._is_closed = False
        # Jobs that nobody waits for. One thread runs them, and lives while there are any.
        self._queue: deque[Started] = deque()
        self._queue_lock = threading.Lock()
        self._worker: threading.Thread | None = None
        workspace = Workspace(temp_folder() / f"mlsubmit-session-{os.urandom(6).hex()}")
        self._pool = Pool(workspace.folder, 1, workspace)
        self._release = weakref.finalize(self, _release, self._pool, workspace, os.getpid())

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(
        self,
        script: StrPath | None = None,
        *,
        check: bool = True,
        job: JobFiles = None,
        profile: str | None = None,
        wait: bool = True,
        on_output: Callable[[str], object] | None = None,
        **options: "Unpack[Options]",
    ) -> Job:
        """As `mlsubmit.submit`. In cluster deploy mode each job runs cold.

        With `wait=False` it returns once the inputs are staged, and the job ends with the session.
        """
        top = keywords({"script": script, **options, "warm": True, "warm_idle": 0, "detach": False})
        *below, _ = gather(top, job, profile or self._profile)
        plan = build_plan([*below, self._defaults, top], top.base, new_id())
        submission = Submission(plan, self._pool)
        self._require_open()
        if not wait:
            return self._enqueue(submission.start(Capture(on_output), Cancel()))
        if worker := self._worker:
            worker.join()
        with self._turn:
            self._running = self._watching_the_queue(Cancel())
            self._require_open()
            return submission.run(Capture(on_output), self._running).wait(check=check)

    def call(
        self,
        script: StrPath,
        function: str,
        /,
        *,
        options: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> Any:
        """As `mlsubmit.call`, in this session's JVM."""
        from mlsubmit.api.calling import call_through

        home = {"runtime_home": self._defaults.values.get("runtime_home")}
        given = {name: value for name, value in home.items() if value} | {**(options or {})}
        return call_through(self.submit, script, function, given, arguments)

    def close(self) -> None:
        """Kills the running job and the waiting ones, and ends the JVM. Idempotent."""
        self._is_closed = True
        self._running.set(killed_on_request())
        if worker := self._worker:
            worker.join()
        with self._turn:
            self._release()

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("this Session is closed", "open a new one")

    def _enqueue(self, started: Started) -> Job:
        job = started.job()
        with self._queue_lock:
            self._queue.append(started)
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, name="mlsubmit", daemon=True)
                self._worker.start()
        return job

    def _work(self) -> None:
        while True:
            with self._turn:
                with self._queue_lock:
                    if not self._queue:
                        self._worker = None
                        return
                    started = self._queue.popleft()
                self._running = self._watching_the_queue(started.cancel)
                if self._is_closed:
                    started.cancel.set(killed_on_request())
                _finish(started)

    def _watching_the_queue(self, running: Cancel) -> Cancel:
        """Has the running job's token also end the waiting jobs that are killed or time out."""

        def end_the_cancelled() -> None:
            for started in list(self._queue):
                try:
                    started.cancel.check()
                except Cancelled:
                    with contextlib.suppress(ValueError):
                        self._queue.remove(started)
                        _finish(started)

        running.watch(end_the_cancelled)
        return running


def _finish(started: Started) -> None:
    """Runs a queued job. Any error is in its record, and must not stop the next job."""
    with contextlib.suppress(Exception):
        started.finish()


def _release(pool: Pool, workspace: Workspace, owner: int) -> None:
    # A forked child inherits this finaliser, but the JVM is still its parent's.
    if os.getpid() == owner:
        pool.slots[0].stop()
        workspace.close()
