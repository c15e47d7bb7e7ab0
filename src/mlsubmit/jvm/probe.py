"""Tries, once for each installation, the corrections and the driver's tricks.

Both depend on the runtime's insides, which no compiler checks.
"""

import contextlib
import json
import re
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import artifacts, folders
from mlsubmit.host.blas import Blas, automatic_blas
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, identity, make_private, write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.host.runtime import Runtime
from mlsubmit.jvm import hadoop_defaults
from mlsubmit.jvm.build import driver_jar
from mlsubmit.jvm.classpath import runtime_jar
from mlsubmit.jvm.protocol import DriverRequest, own_request

if TYPE_CHECKING:
    from mlsubmit.jvm.batch import Results
    from mlsubmit.jvm.defects import Defect

_KERNELS = Path(__file__).with_name("probe.dml")
_DRAWS = "print(sum(rand(rows=2, cols=2)))\nprint(sum(sample(1000000, 3)))"
# One tree, which must cut where its target jumps.
_TREE = """grow_in_java = function(Matrix[Double] X, Matrix[Double] cuts, Matrix[Double] y,
    Matrix[Double] w, Int classes, Int count, Double rate, Int tried, Int max_depth,
    Double min_leaf, Int threads, Int seed) return (Matrix[Double] nodes) {
  while (FALSE) {}
  nodes = table(y, w)
}
X = seq(1, 100)
nodes = grow_in_java(X, t(seq(1, 127)), X > 50, X > 0, 2, 1, 20.0, 1, 5, 1.0, 1, 1)
print(nrow(nodes))
print(sum(nodes[, 3]))
"""
# A 3 x 2 block as it is staged, but without the file's head, so that the runtime cannot read it.
_BLOCK = bytes(28) + struct.pack(">qqiib6d", 1, 1, 3, 2, 3, 1, 2, 0, 4, 5, 6)
_READS_BLOCK = """X = read("{}", format="binary", rows=3, cols=2,
  rows_in_block=1000, cols_in_block=1000)
print(sum(X * matrix(seq(1, 6), rows=3, cols=2)) + sum(X != 0))
"""
_ONE_BLOCK_AND_TWO = """print(max(rand(rows=1000, cols=1)) < 2)
print(min(rand(rows=1001, cols=1)) < 2)
"""
# A full disk or a busy machine can fail a trick too, so only a proof is kept for good.
_SECONDS_TO_KEEP_A_FAILURE = 3600
_KNOWN_RUNTIMES = "use SystemDS 3.2 to 3.4"
# What each trick is, and what happens without it.
_TRICKS = {
    "print": ("telling print() from the runtime's reports", "stdout holds both"),
    "guard": ("the write guard", "write() may delete whatever is at its path"),
    "size": ("the preset cluster size", "a local job may start Spark to count its cores"),
    "line": ("tracing lines", "an error may name only a block, and -stats times no lines"),
    "seed": ("seeding rand() and sample()", "a job's random numbers cannot be repeated"),
    "trees": ("the kernel for trees", "`fit forest` fails"),
    "placement": ("keeping a model's coefficients off Spark", "`fit -exec spark` is slow"),
    "blocks": ("reading staged blocks in place", "the runtime's slower reader reads them"),
    "blas": ("the BLAS patch", "Java's kernels do all products"),
}


class Finding(NamedTuple):
    # One of _TRICKS. SystemML has only the first three.
    trick: str
    proven: bool
    # A sentence for `doctor`.
    detail: str


class Correction(NamedTuple):
    """What came of a defect's script."""

    defect: str
    # not needed, corrected, fails (with the remedy too, but with an error) or wrong
    state: str
    problem: str
    remedy: str
    script: str


class Findings(NamedTuple):
    tricks: list[Finding]
    corrections: list[Correction]

    @property
    def are_good(self) -> bool:
        is_mended = all(each.state not in ("fails", "wrong") for each in self.corrections)
        return is_mended and all(each.proven for each in self.tricks)


def prepare(installation: Installation, cancel: Cancel | None = None) -> None:
    """Builds the driver and the corrected runtime, unless they are there. Raises `SetupError`."""

    def correct(folder: Path) -> Path:
        from mlsubmit.jvm import corrections

        return corrections.build(installation, folder, cancel)

    driver_jar(installation).ensure(cancel)
    with _trying(installation):
        hadoop_defaults.ensure(installation.spark)
        artifacts.build_once(runtime_jar(installation), correct, cancel=cancel)


def findings(installation: Installation, cancel: Cancel | None = None) -> Findings:
    """What the probe has proven. The first call starts a JVM. Raises `SetupError`."""
    _, runtime, java = installation
    blas = None if runtime.is_systemml else automatic_blas()[0]
    inputs = [Path(__file__), _KERNELS, *([blas.library] if blas else [])]
    key = cache_key(runtime_jar(installation).name, java.version, [*map(identity, inputs)])
    cached = folders.cache_folder() / f"probe-{key}.json"
    with contextlib.suppress(OSError):
        if artifacts.is_sound(cached):
            found = _read(cached)
            is_recent = time.time() - cached.stat().st_mtime < _SECONDS_TO_KEEP_A_FAILURE
            if is_recent or found.are_good:
                return found
            artifacts.discard(cached)
    prepare(installation, cancel)
    with _trying(installation):
        artifacts.build_once(
            cached, lambda folder: _probe(installation, blas, folder, cancel), cancel=cancel
        )
        return _read(cached)


@contextlib.contextmanager
def _trying(installation: Installation) -> Iterator[None]:
    runtime = installation.runtime
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"cannot try out {runtime.product} {runtime.version}: {error.strerror or error}",
            f"check JAVA_TOOL_OPTIONS and its like, and that {folders.cache_folder()} has room",
        ) from None


def check_corrections(found: Findings, runtime: Runtime) -> None:
    """Refuses a runtime on which a defect's script still gives a wrong answer."""
    for each in found.corrections:
        if each.state == "wrong":
            raise SetupError(
                f"{runtime.product} {runtime.version} has the defect {each.defect}, and our "
                f"correction does not take: {each.problem}",
                f"{_KNOWN_RUNTIMES}, or upgrade mlsubmit",
            )


def restrict(
    request: DriverRequest, installation: Installation, cancel: Cancel | None
) -> tuple[DriverRequest, list[str]]:
    """The request without what is unproven here, and warnings. Raises `SetupError`."""
    found = findings(installation, cancel)
    check_corrections(found, installation.runtime)
    unproven = {each.trick: each.detail for each in found.tricks if not each.proven}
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
        request = request._replace(traces_lines=False)
    if "blocks" in unproven:
        request = request._replace(staged_in=None)
    if "placement" in unproven:
        request = request._replace(places_by_blocks=False)
    if "seed" in unproven and request.requires_seed:
        raise SetupError(unproven["seed"], f"give each call a seed=, or {_KNOWN_RUNTIMES}")
    if "blas" in unproven:
        if request.requires_blas:
            raise SetupError(unproven["blas"], f"use --blas java, or {_KNOWN_RUNTIMES}")
        if request.blas or request.settings.get("sysds.native.blas", "none") != "none":
            warnings.append(unproven["blas"])
        request = request._replace(blas=None, patches_blas=False)
    return request, warnings


def _may_write(request: DriverRequest) -> bool:
    """Whether the script may call write(). One that only the driver can read may."""
    texts = [file.text for file in request.files]
    return not texts or any(re.search(r"\b(write|save|source)\b", text) for text in texts)


def _read(cached: Path) -> Findings:
    tricks, corrections = json.loads(cached.read_bytes())
    return Findings([*map(Finding._make, tricks)], [*map(Correction._make, corrections)])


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
        draws = own_request(_DRAWS, runtime)
        requests |= {"seed": draws, "same": draws, "other": draws._replace(seed=1)}
        requests["trees"] = own_request(_TREE, runtime)._replace(is_own_script=True)
        placed = own_request(_ONE_BLOCK_AND_TWO, runtime, "-explain")
        requests["placement"] = placed._replace(places_by_blocks=True)
        reads = own_request(_READS_BLOCK.format("./block"), runtime)
        requests["blocks"] = reads._replace(staged_in=".")
        # These come last, since a wrong patch or library may end the JVM.
        requests["java"] = own_request(_KERNELS.read_text(), runtime)
        requests["native"] = own_request(_KERNELS.read_text(), runtime, blas=blas)
    return requests


def _probe(
    installation: Installation, blas: Blas | None, folder: Path, cancel: Cancel | None
) -> Path:
    from mlsubmit.jvm import batch, corrections

    runtime = installation.runtime
    present, hooks = corrections.report(runtime_jar(installation))
    defects = corrections.applicable(runtime)
    kept = [make_private(folder / "folder2") / "kept", folder / "file2"]
    for path in kept:
        write_atomically(path, b"kept")
    write_atomically(folder / "block", _BLOCK)
    requests = batch.defect_requests(defects, runtime) | _requests(runtime, blas, folder)
    tried = batch.run(installation, requests, folder, cancel)
    ran = tried.frames
    # Without the first trick, prints arrive as reports.
    said = defaultdict(list, {n: (ran[n, "out"] or ran[n, "report"]).split() for n in requests})
    proven = {
        "print": ran["print", "out"] == b"a\n2\n" and b"EXPLAIN" in ran["print", "report"],
        "guard": all(b"write() would" in ran[name, "outcome"] for name in ("folder", "file"))
        and all(path.is_file() and path.read_bytes() == b"kept" for path in kept),
        "size": b"mlsubmit-probe size" in tried.stdout,
        "line": b'"places":[["mlsubmit.dml",2,' in ran["line", "outcome"],
        "seed": said["seed"] == said["same"] and len({*said["seed"], *said["other"]}) == 4,
        "trees": said["trees"] == [b"3", b"50.0"],
        "placement": all(
            each in ran["placement", "report"] for each in (b"CP uamax", b"SPARK uamin")
        ),
        "blocks": said["blocks"] == [b"87.0"],
        "blas": "blas" in hooks
        and all(b'"ok":true' in ran[name, "outcome"] for name in ("java", "native"))
        and all(ran["java", kind] == ran["native", kind] for kind in ("out", "report")),
    }
    on = f"{runtime.product} {runtime.version}"
    found = [
        Finding(trick, True, f"{what} works")
        if proven[trick]
        else Finding(trick, False, f"{what} does not work with {on}, so {otherwise}")
        for trick, (what, otherwise) in _TRICKS.items()
        if trick in ("print", "guard", "size") or not runtime.is_systemml
    ]
    states = [_correction(defect, defect.name in present, tried) for defect in defects]
    write_atomically(folder / "findings", json.dumps(Findings(found, states)).encode())
    return folder / "findings"


def _correction(defect: "Defect", was_present: bool, tried: "Results") -> Correction:
    if tried.is_right(defect):
        state = "corrected" if was_present else "not needed"
    else:
        state = "wrong" if tried.failure(defect.name) is None else "fails"
    return Correction(defect.name, state, defect.problem, defect.remedy, defect.script)
