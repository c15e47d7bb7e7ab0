"""The cluster's cache of JARs."""

import json

import pytest

from mlsubmit.host import folders
from tests.backends.clusters.site import on_clusters

pytestmark = pytest.mark.cluster


@on_clusters("yarn", "kubernetes --s3")
def test_the_cache_is_listed_and_pruned_but_never_under_a_job(site):
    def clean(*more):
        done = site.run("clean", "--cache", *site.on("cluster"), "--json", *more)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["entries"]

    gate = site.gate()
    job = site.start(
        "--dml",
        f'print("a")\n{gate.dml}print(sum(seq(1, 4)))',
        *site.on("cluster"),
        "-exec",
        "spark",
    )
    assert job.stdout.readline() == "a\n"
    used = [entry for entry in clean("--older-than", "0") if not entry["removed"]]
    assert any(name.startswith("runtime-") for entry in used for name in entry["files"])
    assert {id for entry in used for id in entry["used_by"]} == {site.status()["id"]}
    gate.open()
    assert (job.stdout.read(), job.wait()) == ("10.0\n", 0)

    assert [entry["removed"] for entry in clean()] == [False] * len(used)
    for more in (["--dry-run"], []):
        assert [entry["removed"] for entry in clean("--older-than", "0", *more)] == [True] * len(
            used
        )
    assert clean() == []


@on_clusters("yarn")
def test_a_driver_that_starts_beside_the_checks(site, tmp_path):
    staging = ("--conf", f"spark.mlsubmit.stagingDir=beside/{tmp_path.name}")

    def run(*more):
        done = site.run("--dml", "print(6 * 7)", *site.on("client"), *staging, *more)
        return done.returncode, done.stdout, done.stderr

    assert run() == run() == (0, "42\n", "")
    code, printed, said = run("--queue", "absent")
    assert (code, printed) == (3, "")
    assert "YARN has no queue absent" in said

    # The JARs are no longer where they were.
    cleaned = site.run("clean", "--cache", *site.on("client"), *staging, "--older-than", "0")
    assert cleaned.returncode == 0
    assert run() == (0, "42\n", "")

    # Nor is the folder, as after a move of the file system.
    memos = folders.cache_folder().glob("folder-*")
    memo = max(memos, key=lambda file: file.stat().st_mtime)
    folder = memo.read_text()
    memo.write_text(folder.replace("beside/", "elsewhere/"))
    assert run() == (0, "42\n", "")
    assert memo.read_text() == folder
