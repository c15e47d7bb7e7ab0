"""The driver's rules at their shipped thresholds. test_real_jobs.py provokes them for real."""

import pytest

from mlsubmit.advice import eventlog, rulebook
from mlsubmit.advice.advise import Advice
from mlsubmit.advice.evidence import Evidence
from mlsubmit.advice.findings import find
from mlsubmit.run.statistics import parse
from tests.advice.events import SAMPLES, Log, even, rules_of

GB = 2**30
BOOK = rulebook.load()
HEALTHY = {
    "script_seconds": 20.0,
    "spark_instructions": 0,
    "gpu_instructions": 0,
    "gc_seconds": 0.5,
    "peak_heap_bytes": GB,
    "blas": "java",
}
EVICTING = {"cache_writes": {"disk": 30}, "cache_seconds": {"release": 8.0}}
BOUNCING = {
    "spark_instructions": 90,
    "spark_transfers": {"parallelize": 30, "broadcast": 0, "collect": 30},
    "spark_transfer_seconds": {"parallelize": 1.0, "broadcast": 0.0, "collect": 9.0},
}


def products(count=4):
    return {"heavy_hitters": [{"instruction": "ba+*", "seconds": 15.0, "count": count}]}


def judge(stats, seconds=21.0, **more):
    given = {"job_id": "j1", "driver_heap": GB, "installed_blas": "openblas", **more}
    evidence = Evidence("job", seconds, stats={**HEALTHY, **stats}, **given)
    return Advice(find(evidence, BOOK), evidence, BOOK)


@pytest.mark.parametrize(
    ("rule", "stats", "more", "rerun"),
    [
        ("startup", {"script_seconds": 2.0}, {"seconds": 8}, "--warm"),
        ("startup", {"spark_context_seconds": 15.0}, {}, "--warm"),
        ("unused-executors", {}, {"master": "yarn"}, "--master 'local[*]'"),
        (
            "unused-executors",
            {},
            {"master": "yarn", "options": {"deploy_mode": "cluster"}},
            "--num-executors 1",
        ),
        ("evictions", EVICTING, {}, "--driver-memory 4g"),
        ("evictions", EVICTING, {"largest_heap": 2.5 * GB}, "--driver-memory 2g"),
        ("evictions", EVICTING, {"largest_heap": 1.1 * GB}, None),
        ("gc", {"gc_seconds": 8.0}, {}, "--driver-memory 4g"),
        ("driver-transfers", BOUNCING, {}, "--driver-memory 4g"),
        ("driver-transfers", BOUNCING, {"options": {"exec": "spark"}}, "-exec hybrid"),
        ("java-blas", products(), {}, "--blas openblas"),
        ("java-blas", products(), {"installed_blas": None}, None),
        ("recompilation", {"recompiles": {"blocks": 900}, "recompile_seconds": 6.0}, {}, None),
        ("unused-gpu", {}, {"options": {"gpu": "auto"}}, "--no-gpu"),
        ("unused-gpu", {}, {"options": {"gpus": 1}}, "--no-gpu"),
    ],
)
def test_a_fault_gives_its_finding_and_its_flag(rule, stats, more, rerun):
    advice = judge(stats, **more)
    assert rules_of(advice) == [rule]
    assert advice.rerun == (rerun and f"mlsubmit rerun j1 {rerun}")


@pytest.mark.parametrize(
    ("stats", "more"),
    [
        ({}, {}),
        ({"script_seconds": 0.3}, {"seconds": 2.9, "master": "yarn", "options": {"gpu": "auto"}}),
        ({"script_seconds": 2.0}, {"seconds": 8, "options": {"warm": True}}),
        ({"script_seconds": 1.0}, {"master": "yarn", "succeeded": False}),
        ({"spark_instructions": 3}, {"master": "yarn"}),
        ({"gc_seconds": 8.0}, {"driver_heap": 8 * GB}),  # more heap cannot be the cure
        ({"cache_hits": {"hdfs": 2}, "cache_seconds": {"read": 15.0}}, {}),  # reading the input
        ({**products(), "blas": "openblas"}, {}),
        (products(count=10_000), {}),
        ({**products(), "cache_seconds": {"read": 14.0}}, {}),  # waiting, not multiplying
    ],
)
def test_look_alikes_give_none(stats, more):
    assert judge(stats, **more).findings == []


@pytest.mark.parametrize(
    ("sample", "rules"),
    [("transfers", ["gpu-transfers"]), ("unused", ["unused-gpu"]), ("busy", [])],
)
def test_statistics_recorded_on_a_real_gpu(sample, rules):
    stats = parse((SAMPLES / f"h200-{sample}.txt").read_text())
    stats["script_seconds"] = stats["total_seconds"]
    assert "gpu_start_seconds" in stats and "gpu_transfers" in stats
    assert rules_of(judge(stats, stats["total_seconds"] + 1.7, options={"gpu": "auto"})) == rules


def test_results_that_come_back_through_files_count_as_transfers():
    stack = "Context.writeMatrixRDDtoHDFS(C.java:1)\nMatrixObject.readBlobFromRDD(M.java:2)"
    log = Log()
    for _ in range(6):
        log.stage(even(4), name="runJob at SparkHadoopWriter.scala:83", details=stack)
    stats = {"spark_instructions": 6, "spark_transfers": {"broadcast": 6}}
    assert judge(stats).findings == []
    advice = judge(stats, app=eventlog.read(log.content().splitlines()))
    assert [(one.rule, round(one.seconds)) for one in advice.findings] == [("driver-transfers", 12)]


def test_the_report_ends_with_one_command_for_all_findings():
    advice = judge({**EVICTING, **products(), "gc_seconds": 9.0, "script_seconds": 16.0}, 16.5)
    assert rules_of(advice) == ["gc", "evictions", "java-blas"]
    last = advice.to_text().splitlines()[-1]
    assert last.strip() == "mlsubmit rerun j1 --driver-memory 4g --blas openblas"
