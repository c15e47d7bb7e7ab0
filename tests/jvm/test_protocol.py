"""The driver itself, given requests as a back end would give them."""

import json
import subprocess
from collections import defaultdict

import pytest

from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import build, probe, protocol
from mlsubmit.jvm.classpath import helper_command
from mlsubmit.jvm.protocol import Decoder, encode, own_request
from mlsubmit.options.values import Argument
from tests.support import write

# A path that is only known at run time, and one that is known before.
LATE = """
X = rand(rows=2, cols=2)
to = $to
if (sum(X) < 0) to = "-"
write(X, to, format="csv")
"""
EARLY = 'print("began")\nX = matrix(1, rows=2, cols=2)\nwrite(X, $to, format="csv")'
TARGETS = {
    "file": "data/x.csv",
    "sidecar": "data/x.csv.mtd",
    "link to it": "link.csv",
    "through a linked folder": "linked/x.csv",
    "roundabout": "parts/../data/x.csv",
    "folder above": "data",
    "inside a folder": "parts/new",
}
TEXT = 'a"b\\c\\n \x01\x1e\u2028é😀'


def test_frames_of_the_first_release_still_decode():
    stream = b'\x1emlsubmit start 0\n\x1emlsubmit out 2\n1\n\x1emlsubmit outcome 11\n{"ok":true}'
    expected = [("start", b""), ("out", b"1\n"), ("outcome", b'{"ok":true}')]
    assert list(Decoder().feed(stream)) == expected


def snapshot(folder):
    paths = [*folder.glob("data/**/*"), *folder.glob("parts/**/*"), folder / "link.csv"]
    return {path: (path.is_symlink(), path.is_file() and path.read_bytes()) for path in paths}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The frames of each request, from one JVM, and the read-only files before and after."""
    folder, installation = tmp_path_factory.mktemp("driver"), find_installation(None, None)
    runtime = installation.runtime
    (folder / "link.csv").symlink_to(write(folder / "data/x.csv", "1,2\n"))
    (folder / "linked").symlink_to("data")
    write(folder / "parts/part-00000", "1,2\n")
    kept = (f"{folder}/data/x.csv", f"file:{folder}/parts", "s3a://bucket/in")

    def writing(script, to, *flags):
        request = own_request(script, runtime)
        return request._replace(
            flags=flags or request.flags,
            arguments={"to": Argument("string", to)},
            overwrite=True,
            read_only=kept,
            properties={"spark.master": "local[1]", "spark.ui.enabled": "false"}
            | {"spark.app.name": "test", "spark.driver.host": "localhost"},
        )

    requests = {
        **{name: writing(LATE, to) for name, to in TARGETS.items()},
        **{f"spark {n}": writing(LATE, TARGETS[n], "-exec", "spark") for n in TARGETS},
        "early": writing(EARLY, "data/x.csv"),
        "object store": writing(EARLY, "s3a://bucket/in/part"),
        "neighbour": writing(LATE, "data2/x.csv"),
        "text": writing("print($to)", TEXT),
        "mixed": own_request("print(1)", runtime, "-explain")._replace(separates_prints=False),
    }
    encoded = {name: encode(request, runtime) for name, request in requests.items()}
    version = f'"version":{protocol.VERSION},'.encode()
    encoded["newer"] = encoded["text"].replace(version, b'"version":99,')
    encoded["older"] = b"\0\0\0\1\0\0\0\4name\0\0\0\1x"
    for name, content in encoded.items():
        (folder / f"{name}.request").write_bytes(content)
    probe.prepare(installation)
    before = snapshot(folder)
    argv = [*helper_command(installation), "-XX:TieredStopAtLevel=1", build.PROBE, *encoded]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    frames = {name: defaultdict(bytes) for name in encoded}
    for name, kinds in frames.items():
        for kind, payload in Decoder().feed((folder / f"{name}.frames").read_bytes()):
            kinds[kind] += payload
    return {**frames, "before": before, "after": snapshot(folder)}


@pytest.mark.jvm
class TestDriver:
    def test_text_arrives_whole_after_a_start_frame_with_the_version(self, ran):
        assert ran["text"]["start"] == str(protocol.VERSION).encode()
        assert ran["text"]["out"].decode() == f"{TEXT}\n"

    def test_another_version_is_refused(self, ran):
        for name, version in (("newer", "99"), ("older", "unknown")):
            outcome = json.loads(ran[name]["outcome"])
            assert (outcome["ok"], outcome["stage"]) == (False, "setup")
            assert f"protocol version {version}," in outcome["causes"][-1][1]

    def test_what_is_read_only_stays_in_spite_of_overwrite(self, ran):
        for name in (*TARGETS, *(f"spark {name}" for name in TARGETS), "early", "object store"):
            assert b"which this job reads" in ran[name]["outcome"], name
        assert ran["after"] == ran["before"]
        assert ran["early"]["out"] == b""
        assert json.loads(ran["neighbour"]["outcome"])["ok"]

    def test_unseparated_output_loses_nothing(self, ran):
        assert b"EXPLAIN" in ran["mixed"]["out"]
        assert b"\n1\n" in ran["mixed"]["out"]
