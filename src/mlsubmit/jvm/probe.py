"""Tries, once for each installation, the driver's tricks that depend on the runtime's insides."""

import contextlib
import json
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import artifacts, folders, javaopts, processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, identity, make_private, write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.jvm.build import PROBE, driver_jar
from mlsubmit.jvm.classpath import helper_command
from mlsubmit.jvm.protocol import Decoder, DriverRequest, encode, own_request

_SECONDS_TO_PROBE = 300
# A full disk or a busy machine can fail a probe too, so only a proof is kept for good.
_SECONDS_TO_KEEP_A_FAILURE = 600
_KNOWN_RUNTIMES = "use SystemDS 3.2 to 3.4"


class Finding(NamedTuple):
    # print, guard, size or blas
    trick: str
    proven: bool
    # A sentence for `doctor`: what works, or else why not and what follows from that.
    detail: str


_TRICKS = {
    "print": ("telling print() from the runtime's reports", "stdout will hold both"),
    "guard": ("the write guard", "a script that writes needs --overwrite"),
}


def findings(installation: Installation, cancel: Cancel | None = None) -> list[Finding]:
    """The first call builds the driver and starts a JVM. Raises `SetupError`."""
    jar = driver_jar(installation)
    key = cache_key(jar.path.name, installation.java.version, identity(Path(__file__)))
    cached = folders.cache_folder() / f"probe-{key}.json"
    with contextlib.suppress(OSError, ValueError):
        is_recent = time.time() - cached.stat().st_mtime < _SECONDS_TO_KEEP_A_FAILURE
        if artifacts.is_sound(cached):
            found = _read(cached)
            if is_recent or all(finding.proven for finding in found):
                return found
            artifacts.discard(cached)
    jar.ensure(cancel)
    try:
        installation.runtime.ensure_bare_jar()
        artifacts.build_once(cached, lambda to: _probe(installation, to, cancel), cancel=cancel)
        return _read(cached)
    except OSError as error:
        raise SetupError(
            f"cannot probe the runtime: {error.strerror or error}",
            f"check JAVA_TOOL_OPTIONS and its like, and that {cached.parent} has room",
        ) from None


def restrict(
    request: DriverRequest, installation: Installation, cancel: Cancel | None
) -> tuple[DriverRequest, list[str]]:
    """The request without what is unproven here, and warnings. Raises `SetupError`."""
    unproven = {f.trick: f.detail for f in findings(installation, cancel) if not f.proven}
    warnings = []
    if "print" in unproven:
        request = request._replace(separates_prints=False)
        warnings.append(unproven["print"])
    if "guard" in unproven and _may_write(request):
        if not request.overwrite:
            raise SetupError(unproven["guard"], f"add --overwrite, or {_KNOWN_RUNTIMES}")
        warnings.append("the write guard is unproven here, so write() could replace an input")
    return request, warnings


def _may_write(request: DriverRequest) -> bool:
    """What only the driver can read, a remote script or a file in the runtime's JAR, counts."""
    return not request.files or any(
        re.search(r"\b(write|save|source)\b", f.text) for f in request.files
    )


def _read(cached: Path) -> list[Finding]:
    return [Finding(*fields) for fields in json.loads(cached.read_bytes())]


def _probe(installation: Installation, folder: Path, cancel: Cancel | None) -> Path:
    runtime = installation.runtime
    kept = [make_private(folder / "full") / "kept", folder / "input"]
    write = 'X = matrix(1, rows=2, cols=2)\nwrite(X, "{}", format="csv")'.format
    requests = {
        "print": own_request('print("a")\nprint(1 + 1)', runtime, "-stats", "1", "-explain"),
        "folder": own_request(write("full"), runtime),
        "input": own_request(write('in" + "put'), runtime)._replace(read_only=(str(kept[1]),)),
    }
    for path in kept:
        write_atomically(path, b"kept")
    for name, request in requests.items():
        write_atomically(folder / f"{name}.request", encode(request, runtime))
    argv = [*helper_command(installation), *javaopts.SHORT_LIVED, PROBE, *requests]
    done = processes.run(argv, timeout=_SECONDS_TO_PROBE, cwd=folder, cancel=cancel)
    ran = {name: _frames(folder / f"{name}.frames") for name in requests}
    if not ran["print"]:
        raise ChildProcessError(javaopts.first_complaint(os.fsdecode(done.stdout + done.stderr)))
    proven = {
        "print": ran["print"].get("out") == b"a\n2\n" and {"stats", "report"} <= set(ran["print"]),
        "guard": all(b"write() would" in ran[n].get("outcome", b"") for n in ("folder", "input"))
        and all(path.is_file() and path.read_bytes() == b"kept" for path in kept),
    }
    on = f"{runtime.product} {runtime.version}"
    found = [
        Finding(trick, True, f"{what} works")
        if proven[trick]
        else Finding(trick, False, f"{what} does not work on {on}, so {otherwise}")
        for trick, (what, otherwise) in _TRICKS.items()
    ]
    write_atomically(folder / "findings", json.dumps(found).encode())
    return folder / "findings"


def _frames(file: Path) -> dict[str, bytes]:
    frames: dict[str, bytes] = {}
    for kind, payload in Decoder().feed(file.read_bytes() if file.exists() else b""):
        frames[kind] = frames.get(kind, b"") + payload
    return frames
