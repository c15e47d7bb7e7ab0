"""A cluster in memory, whose driver is the stand-in. It notes what is done to it."""

import json

from mlsubmit.backends.base import Handle
from mlsubmit.backends.events import AppState, Exited, FrameReader, Outcome, Started
from mlsubmit.errors import SetupError
from mlsubmit.jvm.protocol import encode
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import OUTPUTS
from tests import standin


class FakeBackend:
    name = "fake"

    def __init__(self, folder):
        self.folder = folder
        self.calls = []
        self.applications = {}
        # What the next attempts do in place of running: an error to raise, or a final AppState.
        self.faults = []
        self.confirms_kills = True
        self.on_kill = lambda: None

    def launch(self, plan, bindings):
        (self.folder / OUTPUTS).mkdir(parents=True, exist_ok=True)
        return Launch(plan, bindings, str(self.folder))

    def largest_heaps(self, plan, context):
        return {}

    def start(self, plan, bindings, context, survey):
        handle = Handle("fake", "cluster", bindings.tag, "", None, {}, {}, None, None, None)
        return FakeRun(self, handle, context, self.launch(plan, bindings))

    def attach(self, handle, context):
        if handle.tag not in self.applications:
            raise SetupError("no such application", "look elsewhere")
        return FakeRun(self, handle, context, None)

    def active(self):
        return [tag for tag, (driver, _) in self.applications.items() if driver.gi_frame]


class FakeRun:
    def __init__(self, backend, handle, context, launch):
        self.handle = handle
        self._backend, self._context, self._launch = backend, context, launch

    def start_early(self):
        self._backend.calls.append("start early")

    def events(self):
        backend, tag = self._backend, self.handle.tag
        if self._launch:
            backend.calls.append("submit")
            yield Started()
            if backend.faults:
                if isinstance(fault := backend.faults.pop(0), Exception):
                    raise fault
                yield fault
                yield Exited(None, is_over=True)
                return
            request = encode(self._launch.request, self._launch.installation.runtime)
            backend.applications[tag] = standin.run(json.loads(request)), bytearray()
        driver, stream = backend.applications[tag]
        frames = FrameReader(self._context.workspace.folder)
        yield from (event for event in frames.feed(bytes(stream)) if isinstance(event, Outcome))
        yield AppState("RUNNING", tag)
        for data in driver:
            stream += data
            yield from frames.feed(data)
            self._context.cancel.check()
        yield AppState("SUCCEEDED" if frames.outcome.ok else "FAILED", tag)
        yield Exited(None, is_over=True)

    def kill(self):
        backend = self._backend
        backend.calls.append("kill")
        backend.on_kill()
        if backend.confirms_kills and self.handle.tag in backend.applications:
            backend.applications[self.handle.tag][0].close()
        return backend.confirms_kills

    def last_events(self):
        return []

    def collect(self, folder):
        self._backend.calls.append("collect")
        for file in (self._backend.folder / OUTPUTS).iterdir():
            (folder / file.name).write_bytes(file.read_bytes())

    def release(self):
        self._backend.calls.append("release")

    def close(self):
        pass
