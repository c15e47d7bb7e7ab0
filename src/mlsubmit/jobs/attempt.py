"""One attempt: get a JVM, cold, warm or remote, give it the request, and see how it ends."""

import contextlib
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlsubmit.clusters.base import BUNDLE_NAME, Context, Handle
from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.host.workspace import Workspace
from mlsubmit.jobs.devices import Devices
from mlsubmit.jobs.receiver import Receiver
from mlsubmit.jobs.record import Ending, State
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.remote import Application, write_bundle
from mlsubmit.jvm import archive, probe, protocol
from mlsubmit.jvm.build import driver_jar
from mlsubmit.launch import request, warm
from mlsubmit.launch.cold import PATIENCE_SECONDS, Channel, run_cold, start_process
from mlsubmit.launch.command import Command, render
from mlsubmit.launch.evidence import event_log_dir
from mlsubmit.launch.pool import Pool, Slot
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.submission import build_submission
from mlsubmit.launch.workfolder import jvm_temp

_KILLED = -9


class Attempt:
    def __init__(
        self,
        job: Prepared,
        staged: Mapping[str, str],
        recorder: Recorder,
        workspace: Workspace,
        devices: Devices,
    ) -> None:
        self._job = job
        self._staged = staged
        self._recorder = recorder
        self._workspace = workspace
        self._devices = devices
        self._context = job.context(recorder.begin_attempt())
        self._receiver = Receiver(recorder, job.work.outputs)
        self._cleanup = contextlib.ExitStack()
        self._application: Application | None = None
        self._command: Command | None = None

    def run(self, pool: Pool | None) -> Ending:
        """When this returns or raises, nothing of the attempt is running, or a warning says so."""
        job = self._job
        for folder in (job.work.outputs, job.work.scratch):
            shutil.rmtree(folder, ignore_errors=True)
        make_private(job.work.outputs)
        if job.settings.blas:
            job.settings.blas.ensure_link()
        with self._cleanup:
            key = warm.jvm_key(job) if pool else ""
            slot = pool.claim(key) if pool else None
            if pool and slot:
                self._cleanup.callback(slot.release)
                return self._run_warm(pool, slot, key)
            # With every warm JVM busy, a cold one is quicker than waiting.
            self._job = job._replace(spec=job.spec._replace(warm=False))
            self._context = self._context._replace(spec=self._job.spec)
            return self._run_cold()

    def _run_cold(self) -> Ending:
        job, receiver = self._job, self._receiver
        application = self._connect(self._handle(self._context))
        with application.ending():
            with self._devices.grant() as grant:
                self._begin(grant.uuids)
                command = self._prepare_command(self._context)
                channel = None if job.is_remote_driver else self._channel(self._context, command)
                application.is_submitted = True
                returncode: int | None = run_cold(
                    lambda output: start_process(command, job.cwd, output, grant.env, grant.fds),
                    self._workspace,
                    channel,
                    receiver.log,
                    self._checkpoint,
                    patience=1 if job.is_local or job.is_remote_driver else PATIENCE_SECONDS,
                )
            if job.is_remote_driver and returncode == 0:
                application.follow(receiver)
                returncode = None
            application.poll(now=True)
            application.has_said_goodbye = receiver.outcome is not None and channel is not None
            ending, _ = self._conclude(returncode)
        # Two copies of a job must never run at once.
        return ending._replace(transient=False) if application.may_still_run else ending

    def _run_warm(self, pool: Pool, slot: Slot, key: str) -> Ending:
        receiver, process = self._receiver, None
        try:
            if slot.serves(key):
                # Asking the manager would start a JVM, which is what a warm run is there to save.
                self._connect(slot.info()["cluster"]).is_watched = False
                self._recorder.record["tracking_url"] = slot.info().get("tracking_url")
                self._begin(slot.info()["gpus"])
                self._send_to(slot)
            # It may have left, idle or broken, just as the request came.
            if not receiver.started:
                slot.stop()
                process = self._start_warm(pool, slot, key)
                self._send_to(slot)
            returncode = 0 if receiver.outcome else _exit_status(process, receiver.log_tail())
            ending, is_spoilt = self._conclude(returncode)
        except BaseException:
            self._discard(pool, slot)
            raise
        finally:
            self._workspace.guard(0)
        if is_spoilt or receiver.outcome is None or ending.transient:
            self._discard(pool, slot)
        else:
            url = self._recorder.record["tracking_url"]
            slot.note(last_used=time.time(), jobs=slot.info().get("jobs", 0) + 1, tracking_url=url)
        return ending

    def _start_warm(self, pool: Pool, slot: Slot, key: str) -> "subprocess.Popen[bytes]":
        job, temp = self._job, pool.new_temp()
        context = self._context._replace(folder=temp)
        handle = self._handle(context)
        self._connect(handle)
        slot.note(temp=str(temp), cwd=str(job.cwd), master=job.spec.master, cluster=handle)
        temp.mkdir(mode=0o700)
        with self._devices.grant() as grant:
            self._begin(grant.uuids)
            command = self._prepare_command(context)
            process = warm.start_jvm(slot, command, temp, job.cwd, grant.env, grant.fds)
            # The key comes last: a slot without one is cleared, never used.
            slot.note(key=key, gpus=grant.uuids, driver_memory=job.spec.driver_memory)
        if pool.owner:
            pool.owner.guard(process.pid)
        return process

    def _send_to(self, slot: Slot) -> None:
        receiver, info = self._receiver, slot.info()
        assert self._application
        self._application.is_submitted = True
        self._workspace.guard(info["pid"])
        channel = self._channel(self._context._replace(folder=Path(info["temp"])), self._command)
        receiver.on_start = channel.release
        warm.run_warm(slot, self._job.work.path, channel, receiver.log, self._checkpoint)

    def _discard(self, pool: Pool, slot: Slot) -> None:
        slot.stop()
        if pool.owner:
            pool.owner.guard(0)
        if self._application:
            self._application.kill()

    def _handle(self, context: Context) -> Handle:
        spec, hides = context.spec, self._job.secrets.hides
        public = {key: value for key, value in spec.conf.items() if not hides(key, value)}
        return self._job.cluster.handle(context._replace(spec=spec._replace(conf=public)))

    def _connect(self, handle: Handle) -> Application:
        link = self._job.cluster.connect(handle, self._recorder.checkpoint)
        self._cleanup.callback(link.close)
        self._recorder.record["cluster"] = None if self._job.is_local else dict(handle)
        self._application = Application(link, self._recorder)
        return self._application

    def _begin(self, gpus: tuple[str, ...]) -> None:
        self._recorder.attempt["gpus"] = list(gpus)
        self._recorder.update(state=State.RUNNING.value)

    def _prepare_command(self, context: Context) -> Command:
        job = self._job
        assert self._application
        make_private(jvm_temp(context.folder))
        submission = self._devices.request(build_submission(job, context))
        if job.is_remote_driver:
            write_bundle(context.folder / BUNDLE_NAME, self._request(context), job.work.inputs)
        if not job.is_local:
            # The cluster may want to upload it, so it has to exist by now.
            driver_jar(job.installation).ensure()
        submission = self._application.link.prepare(submission, self._recorder.warn)
        self._command = render(job, submission, context.folder)
        self._command.materialise()
        return self._command

    def _channel(self, context: Context, command: Command | None) -> Channel:
        job = self._job
        encoded = self._request(
            context,
            local_threads=request.local_threads(job) if job.spec.launcher == "auto" else None,
            properties=command.properties if command else {},
            quick_exit=bool(command and command.is_direct and not event_log_dir(job)),
        )
        channel = Channel(job.work.path, encoded, self._receiver.frames)
        self._cleanup.callback(channel.release)
        return channel

    def _request(self, context: Context, **more: Any) -> bytes:
        job = self._job
        wanted = request.build_request(job, context, self._staged)._replace(**more)
        allowed, warnings = probe.restrict(wanted, job.installation, None)
        for warning in warnings:
            self._recorder.warn(warning)
        return protocol.encode(allowed, job.installation.runtime)

    def _checkpoint(self) -> None:
        self._recorder.checkpoint()
        if self._application:
            self._application.poll()

    def _conclude(self, returncode: int | None) -> tuple[Ending, bool]:
        """The ending, and whether the JVM is spoilt for further jobs."""
        job, receiver = self._job, self._receiver
        assert self._application
        outcome, log = receiver.outcome, receiver.log_tail()
        ending = self._application.conclude(receiver, returncode, job.script)
        if self._command and self._command.is_direct:
            archive.look_after(job.installation, has_run=receiver.started)
        return self._devices.review(ending, f"{outcome and outcome['causes']}\n{log}")


def _exit_status(process: "subprocess.Popen[bytes] | None", log: str) -> int:
    """Only its parent learns how a process ended. For the others, the log has to tell."""
    if process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(PATIENCE_SECONDS)
    return 52 if "OutOfMemoryError" in log else _KILLED
