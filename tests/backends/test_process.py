"""Starting plain java must not change what a job does."""

import re

import pytest

from mlsubmit import plan, submit
from tests.support import cli, cli_json, write

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize(
    "options",
    [
        {"launcher": "spark-submit"},
        {"packages": ["g:a:1"]},
        {"spark_arg": ["--verbose"]},
        {"conf": {"spark.driver.extraClassPath": "/x"}},
    ],
)
def test_what_only_spark_submit_can_do_goes_through_it(options):
    assert plan("demo").argv[0].endswith("/java")
    assert plan("demo", **options).argv[0].endswith("/spark-submit")


@pytest.mark.jvm
def test_a_sites_environment_script_keeps_its_effect(workdir, monkeypatch):
    write(
        "site/spark-env.sh", "echo 'noise \xff'; printf '\\377\\n' >&2\nSPARK_DRIVER_MEMORY=700m\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(workdir / "site"))
    done = cli("-v", "-f", write("s.dml", "print(1)"), text=False)
    assert (done.stdout, b"\xff\n" in done.stderr) == (b"1\n", True)
    assert 600e6 < cli_json("status", "last")["stats"]["max_heap_bytes"] < 750e6


@pytest.mark.jvm
@pytest.mark.extended
def test_the_optimiser_sees_the_same_cluster_without_a_spark_context(capfd):
    script = write("s.dml", "R = matrix(0, 4, 1)\nparfor (i in 1:4) R[i, 1] = i\nprint(sum(R))")
    quick = submit(script, master="local[3]", explain=True)
    plain = submit(script, master="local[3]", explain=True, conf={"spark.memory.fraction": "0.6"})
    assert (quick.stats["spark_context"], plain.stats["spark_context"]) == (False, True)
    assert quick.stdout == plain.stdout == "10.0\n"
    script = write("s.dml", "print(sum(rand(rows=9, cols=9)) > 0)")
    capfd.readouterr()
    for conf in ({}, {"spark.memory.fraction": "0.6"}):
        submit(script, master="local[3]", explain=True, exec="spark", conf=conf)
    budgets = re.findall(r"# (?:Memory Budget|Degree of Parallelism).*", capfd.readouterr().err)
    assert len(budgets) == 4
    assert budgets[:2] == budgets[2:]
