"""What only YARN and HDFS have."""

import getpass
import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster
LIBRARY = b"twice = function(matrix[double] X) return (matrix[double] Y) { Y = 2 * X }"


def on_yarn(*options: str):
    return pytest.mark.parametrize("kind", [" ".join(["yarn", *options])], indirect=True)


@on_yarn()
@pytest.mark.extended
def test_first_uses_race_safely_and_a_repeat_uploads_nothing(site):
    """A proxy user has a cache of their own, so this is a first use whatever ran before."""
    script = site.write("s.dml", "print(sum(seq(1, 4) * 2))")
    words = ["-f", script, "--proxy-user", "bob", "--queue", "nightly"]
    rivals = [site.start(*words, *site.on("client")) for _ in range(2)]
    for rival in rivals:
        assert (*rival.communicate(), rival.returncode) == ("20.0\n", "", 0)
    first = site.hdfs_files("/user/bob")
    names = [path.rpartition("/")[2] for path in first]
    assert "spark.zip" in names and len(names) == len(set(names))
    assert any(name.startswith("runtime-") for name in names)
    assert not any(name.startswith("partial") for name in names)
    folder = json.loads(site.hdfs("GETFILESTATUS", "/user/bob/.mlsubmit"))["FileStatus"]
    assert (folder["owner"], folder["permission"]) == ("bob", "700")

    keep = "spark.yarn.preserve.staging.files=true"
    repeat = site.run(*words, *site.on("cluster"), "-exec", "spark", "--conf", keep)
    assert (repeat.stdout, repeat.stderr, repeat.returncode) == ("20.0\n", "", 0)
    app = site.applications()[site.status()["app_id"]]
    assert (app["user"], app["queue"]) == ("bob", "nightly")
    now = site.hdfs_files("/user/bob")
    assert {path: now[path]["fileId"] for path in first} == {
        path: first[path]["fileId"] for path in first
    }
    assert sum(now[path]["length"] for path in now.keys() - first.keys()) < 1_000_000
    assert not [path for path in now if "/runs/" in path]


@on_yarn()
@pytest.mark.parametrize("mode", ["client", "cluster"])
@pytest.mark.extended
def test_script_input_and_output_on_hdfs(site, mode):
    folder = f"/user/{getpass.getuser()}/{mode}"
    uri = site.env["MLSUBMIT_TEST_HDFS"] + folder
    script = 'source("lib.dml") as lib\nY = lib::twice(read($X, format="csv"))\n'
    script += 'write(Y, $Y, format="csv")'
    site.hdfs("CREATE", f"{folder}/main.dml", script.encode())
    site.hdfs(
        "CREATE",
        f"{folder}/lib.dml",
        LIBRARY,
    )
    site.hdfs("CREATE", f"{folder}/x.csv", b"1,2\n3,4\n")
    done = site.run(
        "-f",
        f"{uri}/main.dml",
        *site.on(mode),
        "-nvargs",
        f"X={uri}/x.csv",
        f"Y=hdfs://{folder}/y.csv",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert site.hdfs("OPEN", f"{folder}/y.csv") == b"2.0,4.0\n6.0,8.0\n"


@on_yarn()
def test_an_unknown_queue_is_refused(site):
    done = site.run("-f", site.write("s.dml", "print(1)"), "--master", "yarn", "--queue", "nighty")
    assert done.returncode == 3
    assert "no queue nighty" in done.stderr and "did you mean nightly" in done.stderr


@on_yarn("--secure")
@pytest.mark.extended
def test_kerberos(site):
    words = [
        "-f",
        site.write("s.dml", "print(sum(seq(1, 4) * 2))"),
        *site.on("cluster"),
        "-exec",
        "spark",
    ]
    anonymous = site.run(*words)
    assert anonymous.returncode == 3 and "kinit" in anonymous.stderr

    principal, keytab = site.env["MLSUBMIT_TEST_PRINCIPAL"], site.env["MLSUBMIT_TEST_KEYTAB"]
    done = site.run(*words, "--principal", principal, "--keytab", keytab, "-v")
    assert (done.returncode, done.stdout) == (0, "20.0\n"), done.stderr
    status = site.status()
    assert site.applications()[status["app_id"]]["user"] == "alice"
    kept = [path for path in Path(status["log"]).parent.iterdir() if path.is_file()]
    assert kept
    for text in (done.stderr, *(path.read_text(errors="replace") for path in kept)):
        assert principal not in text and keytab not in text
