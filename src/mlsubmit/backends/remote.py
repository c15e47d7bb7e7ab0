"""A run whose driver is on a cluster: submitting it, and following its stream to the end."""

import functools
import os
import time
import zipfile
from collections.abc import Generator, Iterator
from pathlib import Path

from mlsubmit.backends.agent_link import Unreachable
from mlsubmit.backends.base import InferSchemas, RunContext
from mlsubmit.backends.client import BUNDLE_NAME, ClusterClient
from mlsubmit.backends.events import Event, Exited, Outcome, Started
from mlsubmit.backends.process import JvmRun
from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import INPUTS

# How long to wait for an application that the manager does not list, for a manager that does not
# answer (a failover can take minutes), for a log's last lines, and for a driver to exit.
_UNLISTED_SECONDS = 10
_SILENT_SECONDS = 900
_LAST_LINES_SECONDS = 2
_EXIT_SECONDS = 30


class RemoteRun(JvmRun):
    _client: ClusterClient

    def __init__(
        self,
        context: RunContext,
        client: ClusterClient,
        job: tuple[Launch, InferSchemas] | None = None,
    ) -> None:
        """Without a `job` to submit, it takes over an application that has been submitted."""
        super().__init__(context, client)
        self._job = job
        self._needs_kill = job is None
        # The only process here is spark-submit, which has nothing to put in order.
        self._patience = 1
        self._offset = 0
        self._keeps_files = False

    def events(self) -> Generator[Event, None, None]:
        client, frames = self._client, self._channel.frames
        yield client.state
        self._context.cancel.check()
        if self._job:
            yield Started()
            if returncode := (yield from self._submit(*self._job)):
                yield client.poll()
                yield Exited(returncode, is_over=client.state.is_final)
                return
        yield from self._follow()
        state = client.state
        if frames.outcome is None and state.state == "SUCCEEDED":
            # Our driver exits well only when its script has.
            self._keeps_files = True
            fault = f" ({client.read_fault})" if client.read_fault else ""
            place = client.where_output_is()
            self._context.warn(f"the driver's output could not be read in full{fault}; {place}")
            yield Outcome(ok=True)
        elif frames.outcome is None and state.state == "UNKNOWN":
            if state.reason and not self._job:
                raise Unreachable(state.reason, client.unreachable_hint)
            unknown = "the cluster manager does not know the application"
            yield state._replace(reason=state.reason or unknown)
        # A driver that has told its outcome does nothing more, wherever it is.
        self._needs_kill = frames.outcome is None or not state.is_final
        yield Exited(None, is_over=state.is_final and not (state.may_run_on and self._needs_kill))

    def collect(self, folder: Path) -> None:
        try:
            # The outcome is the stream's last frame.
            if self._client.fetch_outputs(folder) or self._channel.frames.outcome:
                return
            cause, hint = "the driver's stream was cut short", "write them to a Hadoop URI"
        except SetupError as error:
            cause, hint = error.message, str(error.hint)
        self._keeps_files = True
        raise MlsubmitError(f"the script's outputs did not come back: {cause}", hint)

    def release(self) -> None:
        if not self._keeps_files:
            super().release()

    def _submit(self, launch: Launch, infer_schemas: InferSchemas) -> Generator[Event, None, int]:
        """Returns spark-submit's exit code."""
        if launch.request.imports:
            # This driver cannot be talked to, so the agent looks at the remote inputs.
            sources = infer_schemas(
                launch, functools.partial(self._client.ask_about_inputs, launch)
            )
            launch.request = launch.request._replace(imports={}, sources=sources)
            if launch.plan.uses_catalog:
                # An embedded metastore takes one process at a time.
                self._client.agent.close()
        self._write_bundle(launch.plan.work, self._request(launch))
        self._prepare(launch)
        return (yield from self._follow_process(self._spawn(launch)))

    def _write_bundle(self, work: Path, request: bytes) -> None:
        with zipfile.ZipFile(work / BUNDLE_NAME, "w", strict_timestamps=False) as bundle:
            bundle.writestr("request", request)
            for folder, folders, files in os.walk(work / INPUTS, followlinks=True):
                for path in (Path(folder, name) for name in sorted([*folders, *files])):
                    self._context.cancel.check()
                    bundle.write(path, path.relative_to(work))

    def _follow(self) -> Iterator[Event]:
        """Reads the stream until the application has ended, or is not to be found."""
        client, phase, began = self._client, None, 0.0
        while True:
            yield client.poll()
            yield from self._read_stream()
            patience = self._time_allowed()
            if patience != phase:
                phase, began = patience, time.monotonic()
            if patience is not None and time.monotonic() - began >= patience:
                return
            self._context.cancel.sleep(0.1 if self._channel.frames.outcome else client.poll_seconds)

    def _read_stream(self) -> Iterator[Event]:
        client, channel = self._client, self._channel
        while data := client.read(self._offset):
            # What an earlier supervisor has logged is read again only for its files and outcome.
            known = max(0, client.handle.delivered - self._offset)
            repeated = channel.frames.feed(data[:known])
            channel.pending.extend(event for event in repeated if isinstance(event, Outcome))
            channel.pending.extend(channel.frames.feed(data[known:]))
            self._offset += len(data)
            yield from channel.take()
            delivered = max(self._offset, client.handle.delivered)
            client.handle = client.handle._replace(delivered=delivered)
            yield client.state
            self._context.cancel.check()

    def _time_allowed(self) -> float | None:
        """How long the present state of things may last. None: as long as it likes."""
        state, outcome = self._client.state, self._channel.frames.outcome
        if state.is_final:
            return 0 if outcome or state.state == "KILLED" else _LAST_LINES_SECONDS
        if outcome:
            return _EXIT_SECONDS
        if state.state == "UNKNOWN":
            return _SILENT_SECONDS if state.reason else _UNLISTED_SECONDS
        return None


class AbandonedRun(JvmRun):
    """In client mode the driver died with its launcher. All that is left is to free the cluster."""

    def __init__(self, context: RunContext, client: ClusterClient) -> None:
        super().__init__(context, client)
        self._needs_kill = True

    def events(self) -> Generator[Event, None, None]:
        self._context.cancel.check()
        yield Exited(None, is_over=False)
