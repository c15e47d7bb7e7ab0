"""The cluster's side of an attempt: its id and state, a remote driver's stream, and killing it."""

import time
from pathlib import Path

from mlsubmit.clusters.base import Link, Status
from mlsubmit.jobs.receiver import Receiver
from mlsubmit.jobs.recorder import Recorder

_POLL_SECONDS = 0.5


class Application:
    def __init__(self, link: Link, recorder: Recorder) -> None:
        self.link = link
        self.status = Status()
        self._recorder = recorder
        self._asked = 0.0

    def poll(self, *, now: bool = False) -> None:
        """Records and shows the id, the URL and each change of state."""
        if not now and time.monotonic() - self._asked < _POLL_SECONDS:
            return
        before, self.status = self.status, self.link.status()
        self._asked = time.monotonic()
        app_id, url = self.status.app_id, self.status.url
        if app_id and (app_id, url) != (before.app_id, before.url):
            self._recorder.attempt["app_id"] = app_id
            self._recorder.update(app_id=app_id, tracking_url=url)
            self._recorder.streams.note(f"{app_id} {url or ''}".strip())
        if app_id and self.status.state != before.state:
            self._recorder.streams.note(f"{app_id} is {self.status.state}")

    def follow(self, receiver: Receiver) -> None:
        """Reads a remote driver's stream until its application has ended."""
        offset = 0
        while True:
            self.poll(now=True)
            data, offset = self.link.read(offset)
            while data:
                receiver.frames(data)
                self._recorder.checkpoint()
                data, offset = self.link.read(offset)
            if self.status.is_final:
                return
            self._recorder.pause(_POLL_SECONDS)

    def kill(self) -> bool:
        if self.status.is_final or self.link.kill():
            return True
        self._recorder.warn(f"{self.status.app_id or 'the application'} may still be running")
        return False


def write_bundle(work: Path, request: bytes) -> Path:
    """All that a remote driver needs, as one file to ship."""
    import zipfile

    bundle = work / "mlsubmit-bundle.zip"
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("request", request)
        for path in sorted((work / "inputs").rglob("*")):
            archive.write(path, path.relative_to(work))
    return bundle
