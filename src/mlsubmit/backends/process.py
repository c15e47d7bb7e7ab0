"""Runs a JVM on this machine and follows it: a driver, or spark-submit for a remote one."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlsubmit.backends import command, devices
from mlsubmit.backends.base import Backend, Handle, InferSchemas, RunContext
from mlsubmit.backends.channel import Channel
from mlsubmit.backends.events import Event, Exited, Started
from mlsubmit.backends.pool import PATIENCE_SECONDS
from mlsubmit.errors import MlsubmitError
from mlsubmit.host import descriptors, processes
from mlsubmit.host.cancel import TICK_SECONDS
from mlsubmit.host.files import make_private
from mlsubmit.jvm import archive, probe, protocol
from mlsubmit.planning.launch import Bindings, Launch
from mlsubmit.planning.plan import LaunchPlan

if TYPE_CHECKING:
    from mlsubmit.backends.client import ClusterClient


class _DriverGone(BaseException):
    """The driver has ended. No `Exception`, so that `ReadContext.decoding` lets it pass."""


class JvmRun:
    """What all runs share: a process or a warm JVM, its pipes, and on a cluster its client."""

    def __init__(self, context: RunContext, client: "ClusterClient | None") -> None:
        self._context = context
        self._client = client
        self._channel = Channel(context.workspace.folder)
        self._process: processes.Process | None = None
        self._patience = PATIENCE_SECONDS if client else 1
        # From the submission on, until the driver has ended its application itself.
        self._needs_kill = False

    @property
    def handle(self) -> Handle | None:
        return self._client.handle if self._client else None

    def start_early(self) -> None:
        """Does nothing, but on a local master."""

    def kill(self) -> bool:
        is_gone = self._end_process()
        if self._client and self._needs_kill:
            return self._client.kill() and is_gone
        return is_gone

    def last_events(self) -> Iterator[Event]:
        yield from self._channel.take()
        if self._client:
            yield self._client.state

    def collect(self, folder: Path) -> None:
        """A driver on this machine has written them there, or sent them before its outcome."""

    def release(self) -> None:
        if self._client:
            self._client.release()

    def close(self) -> None:
        self._channel.close()
        if self._client:
            self._client.close()

    def _request(self, launch: Launch) -> bytes:
        installation = launch.installation
        request, warnings = probe.restrict(launch.request, installation, self._context.cancel)
        for warning in warnings:
            self._context.warn(warning)
        if launch.blas:
            launch.blas.ensure_link()
        return protocol.encode(request, installation.runtime)

    def _build(self, launch: Launch) -> None:
        make_private(Path(launch.temp))
        probe.prepare(launch.installation, self._context.cancel)

    def _prepare(self, launch: Launch) -> None:
        """Builds and uploads what a new JVM needs."""
        self._build(launch)
        if self._client:
            self._client.prepare(launch)

    def _let_go(
        self, launch: Launch, infer_schemas: InferSchemas, is_alive: Callable[[], bool]
    ) -> None:
        """Lets a held driver go on, after it has served to look at the remote inputs."""
        channel, client = self._channel, self._client

        def check() -> None:
            self._context.cancel.check()
            if channel.frames.outcome or not is_alive():
                raise _DriverGone
            if client and client.is_poll_due():
                channel.pending.append(client.poll())

        # Its own words, or its exit code, then say why.
        with contextlib.suppress(_DriverGone):
            try:
                sources = infer_schemas(launch, lambda question: channel.ask(question, check))
            except MlsubmitError as error:
                # It ends as after any failed job, so that a warm JVM lives on.
                channel.tell({"refusal": [error.exit_code, error.message, error.hint]}, check)
            else:
                channel.tell({"sources": sources}, check)

    def _follow_process(self, process: processes.Process) -> Generator[Event, None, int]:
        """Yields its events until the process ends, and returns its exit code."""
        while process.poll() is None:
            if self._channel.is_log_open:
                self._channel.receive()
            elif not self._channel.receive(0):
                processes.exit_code(process, TICK_SECONDS)
            yield from self._tick()
        self._end_process()
        yield from self._channel.take()
        return process.returncode

    def _spawn(self, launch: Launch, fds: Sequence[int] = ()) -> processes.Process:
        self._context.cancel.check()
        self._needs_kill = True
        log = self._channel.open_log()
        try:
            process = self._process = command.spawn(launch, log, fds)
        finally:
            descriptors.close(log)
        self._context.workspace.guard(process.pid)
        return process

    def _tick(self) -> Iterator[Event]:
        yield from self._channel.take()
        self._context.cancel.check()
        if self._client and self._client.is_poll_due():
            yield self._client.poll()

    def _end_process(self) -> bool:
        """Ends the process, and keeps reading, since a JVM that cannot write cannot exit."""
        process = self._process
        if process is None:
            return True

        def is_gone() -> bool:
            self._channel.receive(0)
            return process.poll() is not None

        if not processes.end_group(process.pid, is_gone, self._patience):
            return False
        self._process = None
        self._context.workspace.guard(0)
        self._channel.drain()
        return True


class ProcessRun(JvmRun):
    """A new driver on this machine, with a local master or in client deploy mode."""

    def __init__(
        self,
        backend: Backend,
        plan: LaunchPlan,
        bindings: Bindings,
        context: RunContext,
        infer_schemas: InferSchemas,
        client: "ClusterClient | None",
    ) -> None:
        super().__init__(context, client)
        self._backend, self._plan, self._bindings, self._infer_schemas = (
            backend,
            plan,
            bindings,
            infer_schemas,
        )
        self._held: Launch | None = None

    def start_early(self) -> None:
        self._start_held(self._backend.launch(self._plan, self._bindings))

    def events(self) -> Generator[Event, None, None]:
        with devices.lease(self._plan, self._bindings, self._context) as lease:
            yield Started(lease.uuids)
            launch = self._held or self._start(lease)
            process = self._process
            assert process
            if launch.request.awaits_launcher:
                self._let_go(launch, self._infer_schemas, lambda: process.poll() is None)
            returncode = yield from self._follow_process(process)
        frames = self._channel.frames
        if launch.is_direct:
            archive.look_after(launch.installation, has_run=frames.has_started)
        if self._client:
            yield self._client.poll()
        self._needs_kill = frames.outcome is None
        yield Exited(returncode, is_over=not self._needs_kill)

    def _start(self, lease: devices.Lease) -> Launch:
        """Starts the JVM. If the client can foresee its uploads, it does so while they are made."""
        launch = self._backend.launch(self._plan, lease.bindings)
        try:
            if self._client:
                foreseen = self._backend.launch(self._plan, lease.bindings)
                if self._client.foresee(foreseen):
                    self._start_held(foreseen, lease.fds)
            self._prepare(launch)
            if self._held and self._comes_up_as(self._held, launch):
                return self._held
        except BaseException:
            self._drop_held()
            raise
        self._drop_held()
        self._channel.send(self._request(launch))
        self._spawn(launch, lease.fds)
        return launch

    def _start_held(self, launch: Launch, fds: Sequence[int] = ()) -> None:
        launch.request = launch.request._replace(is_held=True)
        self._build(launch)
        self._channel.send(self._request(launch))
        self._held = launch
        self._spawn(launch, fds)

    def _comes_up_as(self, held: Launch, wanted: Launch) -> bool:
        """Whether the held JVM has the right command, and has found its JARs in time."""
        process, frames = self._process, self._channel.frames
        if command.render(held) != command.render(wanted):
            return False
        while process and not frames.has_started and process.poll() is None:
            if not self._channel.receive(0):
                processes.exit_code(process, TICK_SECONDS / 5)
            self._context.cancel.check()
        return frames.has_started

    def _drop_held(self) -> None:
        """Ends a held JVM, and forgets its log. It has submitted nothing."""
        if self._held:
            self._held, self._needs_kill = None, False
            self._end_process()
            self._channel.close()
            self._channel = Channel(self._context.workspace.folder)
