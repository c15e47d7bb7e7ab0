"""Takes in one attempt's frames and log, and passes each kind to where it belongs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.jobs import statistics
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jvm.protocol import Decoder


class Receiver:
    """Needs only the record, so that a supervisor which takes over a job can use it too."""

    def __init__(self, recorder: Recorder, downloads: Path) -> None:
        self.started = False
        self.outcome: dict[str, Any] | None = None
        # Called, from the reading thread, once the driver has the request.
        self.on_start: Callable[[], None] = lambda: None
        self._recorder = recorder
        self.downloads = downloads
        self._download: Path | None = None
        self._decoder = Decoder()
        self._statistics = ""
        self._log_bytes = 0
        options, streams = recorder.record["options"], recorder.streams
        self._prints = streams.err if "-" in options.get("outputs", {}).values() else streams.out
        self._is_verbose = options.get("verbose", False)
        self._shows_reports = any(map(options.get, ("explain", "stats", "runtime_arg", "lineage")))
        self._shows_statistics = any(map(options.get, ("stats", "runtime_arg")))

    def frames(self, chunk: bytes) -> None:
        for kind, payload in self._decoder.feed(chunk):
            if handler := getattr(self, f"_on_{kind}", None):
                handler(payload)

    def log(self, chunk: bytes, *, shown: bool = False) -> None:
        clean = self._recorder.log.write(chunk)
        self._log_bytes += len(clean)
        if shown or self._is_verbose:
            self._recorder.streams.err(clean)

    def log_tail(self) -> str:
        """The end of this attempt's log, with nothing from earlier ones."""
        return self._recorder.log.tail(min(self._log_bytes, 65536)) if self._log_bytes else ""

    def stats(self) -> dict[str, Any]:
        return {**statistics.parse(self._statistics), **(self.outcome or {}).get("stats", {})}

    def _on_start(self, payload: bytes) -> None:
        self.started = True
        self.on_start()

    def _on_out(self, payload: bytes) -> None:
        self._recorder.stdout.write(payload)
        self._prints(payload)

    def _on_log(self, payload: bytes) -> None:
        self.log(payload)

    def _on_report(self, payload: bytes) -> None:
        self.log(payload, shown=self._shows_reports)

    def _on_stats(self, payload: bytes) -> None:
        self._statistics += payload.decode(errors="replace")
        self.log(payload.rstrip() + b"\n", shown=self._shows_statistics)

    def _on_script(self, payload: bytes) -> None:
        self._recorder.keep_script(payload)

    def _on_file(self, payload: bytes) -> None:
        parts = [part for part in payload.decode().split("/") if part not in ("", ".", "..")]
        self._download = self.downloads.joinpath(*parts)
        make_private(self._download.parent)
        self._download.write_bytes(b"")

    def _on_data(self, payload: bytes) -> None:
        if self._download:
            with self._download.open("ab") as file:
                file.write(payload)

    def _on_outcome(self, payload: bytes) -> None:
        self.outcome = json.loads(payload)
