"""`clean --cache`."""

import json

import pytest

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
    assert "SystemDS.jar" in [name for entry in used for name in entry["files"]]
    assert {id for entry in used for id in entry["used_by"]} == {site.status()["id"]}
    gate.open()
    assert (job.stdout.read(), job.wait()) == ("10.0\n", 0)

    assert [entry["removed"] for entry in clean()] == [False] * len(used)
    for more in (["--dry-run"], []):
        assert [entry["removed"] for entry in clean("--older-than", "0", *more)] == [True] * len(
            used
        )
    assert clean() == []
