"""Tries, once for each installation, the driver's tricks that depend on the runtime's insides."""

import contextlib
import json
import os
import re
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import artifacts, folders, javaopts, processes
from mlsubmit.host.blas import Blas, automatic_blas
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, identity, make_private, write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.host.runtime import Runtime
from mlsubmit.jvm.build import PROBE, driver_jar
from mlsubmit.jvm.classpath import ensure_copies, helper_command
from mlsubmit.jvm.protocol import Decoder, DriverRequest, encode, own_request

_KERNELS = Path(__file__).with_name("probe.dml")
_SECONDS_TO_PROBE = 300
# A full disk or a busy machine can fail a trick too, so only a proof is kept for good.
_SECONDS_TO_KEEP_A_FAILURE = 3600
_KNOWN_RUNTIMES = "use SystemDS 3.2 to 3.4"
# What each trick is, and what happens without it.
_TRICKS = {
    "print": ("telling print() from the runtime's reports", "stdout holds both"),
    "guard": ("the write guard", "write() may delete whatever is at its path"),
    "size": ("the preset cluster size", "a local job may start Spark to count its cores"),
    "line": ("finding a run-time error's line", "such an error names a block of lines"),
    "blas": ("the BLAS patch", "Java's kernels do all products"),
}


class Finding(NamedTuple):
    # print, guard, size, line or blas. SystemML has neither of the last two.
    trick: str
    proven: bool
    # A sentence for `doctor`.
    detail: str


def findings(installation: Installation, cancel: Cancel | None = None) -> list[Finding]:
    """The first call builds the driver and starts a JVM. Raises `SetupError`."""
    _, runtime, java = installation
    jar = driver_jar(installation)
    blas = None if runtime.is_systemml else automatic_blas()[0]
    inputs = [Path(__file__), _KERNELS, *([blas.library] if blas else [])]
    key = cache_key(jar.path.name, java.version, [*map(identity, inputs)])
    cached = folders.cache_folder() / f"probe-{key}.json"
    with contextlib.suppress(OSError):
        if artifacts.is_sound(cached):
            found = _read(cached)
            is_recent = time.time() - cached.stat().st_mtime < _SECONDS_TO_KEEP_A_FAILURE
            if is_recent or all(finding.proven for finding in found):
                return found
            artifacts.discard(cached)
    jar.ensure(cancel)
    try:
        ensure_copies(installation)
        artifacts.build_once(
            cached, lambda folder: _probe(installation, blas, folder, cancel), cancel=cancel
        )
        return _read(cached)
    except OSError as error:
        raise SetupError(
            f"cannot try out {runtime.product} {runtime.version}: {error.strerror or error}",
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
            raise SetupError(
                unproven["guard"], f"allow that with --overwrite, or {_KNOWN_RUNTIMES}"
            )
        warnings.append(unproven["guard"])
    if "size" in unproven:
        request = request._replace(local_threads=None)
    if "line" in unproven:
        request = request._replace(locates_failures=False)
    if "blas" in unproven:
        if request.requires_blas:
            raise SetupError(unproven["blas"], f"use --blas java, or {_KNOWN_RUNTIMES}")
        if request.blas or request.settings.get("sysds.native.blas", "none") != "none":
            warnings.append(unproven["blas"])
        request = request._replace(blas=None, patches_blas=False)
    return request, warnings


def _may_write(request: DriverRequest) -> bool:
    """What only the driver can read, a remote script or a file in the runtime's JAR, may."""
    texts = [file.text for file in request.files]
    return not texts or any(re.search(r"\b(write|save|source)\b", text) for text in texts)


def _read(cached: Path) -> list[Finding]:
    return [Finding(*fields) for fields in json.loads(cached.read_bytes())]


def _requests(runtime: Runtime, blas: Blas | None, folder: Path) -> dict[str, DriverRequest]:
    # A path that is worked out at run time, which nothing but the guard can stop.
    write = 'X = matrix(1, rows=2, cols=2)\nwrite(X, "{}" + nrow(X), format="csv")'.format
    prints = 'print("a")\nprint(1 + 1)' if runtime.is_systemml else 'print("a")\nprint("%d", 2)'
    requests = {
        "print": own_request(prints, runtime, "-stats", "1", "-explain"),
        "folder": own_request(write("folder"), runtime),
        "file": own_request(write("file"), runtime)._replace(read_only=(f"{folder}/file2",)),
    }
    if not runtime.is_systemml:
        requests["line"] = own_request("X = rand(rows=2, cols=2)\nprint(sum(cholesky(X)))", runtime)
        # These come last, since a wrong patch or library may end the JVM.
        requests["java"] = own_request(_KERNELS.read_text(), runtime)
        requests["native"] = own_request(_KERNELS.read_text(), runtime, blas=blas)
    return requests


def _probe(
    installation: Installation, blas: Blas | None, folder: Path, cancel: Cancel | None
) -> Path:
    runtime = installation.runtime
    requests = _requests(runtime, blas, folder)
    for name, request in requests.items():
        write_atomically(folder / f"{name}.request", encode(request, runtime))
    kept = [make_private(folder / "folder2") / "kept", folder / "file2"]
    for path in kept:
        write_atomically(path, b"kept")
    argv = [*helper_command(installation), *javaopts.SHORT_LIVED, PROBE, *requests]
    done = processes.run(argv, timeout=_SECONDS_TO_PROBE, cwd=folder, cancel=cancel)
    ran = defaultdict[tuple[str, str], bytes](bytes)
    for file in folder.glob("*.frames"):
        for kind, payload in Decoder().feed(file.read_bytes()):
            ran[file.stem, kind] += payload
    if not ran["file", "outcome"]:
        raise ChildProcessError(javaopts.first_complaint(os.fsdecode(done.stderr + done.stdout)))
    proven = {
        "print": ran["print", "out"] == b"a\n2\n" and b"EXPLAIN" in ran["print", "report"],
        "guard": all(b"write() would" in ran[name, "outcome"] for name in ("folder", "file"))
        and all(path.is_file() and path.read_bytes() == b"kept" for path in kept),
        "size": b"mlsubmit-probe size" in done.stdout,
        "line": b'"places":[["mlsubmit.dml",2]]' in ran["line", "outcome"],
        "blas": b"mlsubmit-probe blas" in done.stdout
        and all(b'"ok":true' in ran[name, "outcome"] for name in ("java", "native"))
        and all(ran["java", kind] == ran["native", kind] for kind in ("out", "report")),
    }
    on = f"{runtime.product} {runtime.version}"
    found = [
        Finding(trick, True, f"{what} works")
        if proven[trick]
        else Finding(trick, False, f"{what} does not work with {on}, so {otherwise}")
        for trick, (what, otherwise) in _TRICKS.items()
        if trick not in ("line", "blas") or not runtime.is_systemml
    ]
    write_atomically(folder / "findings", json.dumps(found).encode())
    return folder / "findings"
