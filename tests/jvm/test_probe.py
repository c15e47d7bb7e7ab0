"""A trick that is not proven for an installation is switched off or refused."""

import re
import zipfile

import pytest

from mlsubmit import MlsubmitWarning, SetupError, submit
from mlsubmit.host import processes
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import probe
from mlsubmit.jvm.protocol import own_request
from tests.support import write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]

# Insides that no compiler looks at, each renamed throughout the runtime.
RENAMED = {
    b"UnaryScalarCPInstruction": b"UnaryScalarCPInstructiom",
    b"_memBroadcastFrac": b"_memBroadcastPart",
    b"conv2dBackwardData": b"conv2dBackwardDatb",
}


def test_every_trick_is_proven_here_and_only_once(monkeypatch):
    installation = find_installation(None, None)
    found = probe.findings(installation)
    assert [finding.detail for finding in found.tricks if not finding.proven] == []
    monkeypatch.delattr(processes, "spawn")
    request = own_request("write(1)", installation.runtime)._replace(local_threads=2)
    assert probe.restrict(request, installation, None) == (request, [])


@pytest.mark.systemds
@pytest.mark.integration
def test_a_runtime_with_other_insides_runs_without_the_tricks(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    runtime = find_installation(None, None).runtime
    (workdir / "home").mkdir()
    (workdir / "home/lib").symlink_to(runtime.libraries()[0].parent)
    with (
        zipfile.ZipFile(runtime.jar) as old,
        zipfile.ZipFile(workdir / "home/SystemDS.jar", "w") as new,
    ):
        for name in old.namelist():
            path, content = name.encode(), old.read(name)
            for before, after in RENAMED.items():
                # The bindings keep their names, which the library knows.
                pattern = re.compile(before + b"(?!Dense)")
                path, content = pattern.sub(after, path), pattern.sub(after, content)
            new.writestr(path.decode(), content)
    installation = find_installation(None, str(workdir / "home"))
    tricks = probe.findings(installation).tricks
    assert [each.trick for each in tricks if each.proven] == [
        "guard",
        "line",
        "seed",
        "trees",
        "placement",
        "blocks",
    ]

    request = own_request("print(1)", runtime)._replace(local_threads=2, blas="openblas")
    allowed, warnings = probe.restrict(request, installation, None)
    off = {"local_threads": None, "blas": None, "patches_blas": False, "separates_prints": False}
    assert (allowed, len(warnings)) == (request._replace(**off), 2)
    with pytest.raises(SetupError, match=r"(?s)BLAS patch does not work.*--blas java"):
        probe.restrict(request._replace(requires_blas=True), installation, None)

    script = "X = matrix(seq(1, 6), rows=3, cols=2)\nprint(sum((t(X) %*% X) ^ 2))"
    with pytest.warns(MlsubmitWarning):
        job = submit(write("s.dml", script), runtime_home=workdir / "home", launcher="spark-submit")
    assert (job.stdout, job.stats["blas"]) == ("8233.0\n", "java")


def test_without_the_guard_a_script_that_writes_needs_overwrite(monkeypatch):
    installation = find_installation(None, None)
    found = probe.Findings([probe.Finding("guard", False, "no guard")], [])
    monkeypatch.setattr(probe, "findings", lambda *_: found)
    quiet, writing = (own_request(text, installation.runtime) for text in ("x = 1", "write(x, $y)"))
    assert probe.restrict(quiet, installation, None) == (quiet, [])
    for request in (writing, quiet._replace(files=())):
        with pytest.raises(SetupError, match=r"(?s)no guard.*--overwrite"):
            probe.restrict(request, installation, None)
    assert probe.restrict(writing._replace(overwrite=True), installation, None)[1] == ["no guard"]
