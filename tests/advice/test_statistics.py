import json
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from mlsubmit.run.statistics import parse
from tests.advice.events import SAMPLES

BLOCK = (SAMPLES / "systemds-3.4.txt").read_text()


def test_a_real_block():
    stats = parse(BLOCK)
    assert (stats["total_seconds"], stats["compile_seconds"]) == (14.94, 9.561)
    assert stats["spark_instructions"] == 6
    assert stats["cache_hits"] == {"memory": 3, "lineage": 0, "buffer": 0, "disk": 0, "hdfs": 0}
    assert stats["spark_transfers"] == {"parallelize": 1, "broadcast": 0, "collect": 1}
    assert stats["spark_transfer_seconds"]["collect"] == 0.344
    assert stats["spark_context_seconds"] == 7.168
    assert "other" not in stats
    assert len(stats["heavy_hitters"]) == 10
    assert stats["heavy_hitters"][1] == {"instruction": "sp_tsmm", "seconds": 2.441, "count": 1}


def test_a_wrapped_name_is_joined():
    name = parse(BLOCK)["heavy_hitters"][0]["instruction"]
    assert name == "a_function_with_a_really_long_name_that_wraps_over_lines"


def test_the_short_block_and_only_the_last_one():
    short = "SystemDS Statistics:\nTotal execution time:\t\t0.012 sec.\n"
    assert parse(BLOCK + short) == {"execution_seconds": 0.012}
    assert parse("Total execution time: 5 sec.") == {}


def test_systemml_thousands_and_unknown_lines():
    stats = parse(
        "SystemML Statistics:\n"
        "Cache writes (WB, FS, HDFS):\t7/2/1.\n"
        "Codegen compile (DAG,CP,JC):\t1/2/3.\n"
        "Heavy hitter instructions:\n"
        " #  Instruction    Time(s)  Count  Misc Timers\n"
        " 1  ba+*         1,234.500     12  aqrs[0.1s,2]\n"
        "Heavy hitter objects:\n"
    )
    assert stats == {
        "cache_writes": {"buffer": 7, "disk": 2, "hdfs": 1},
        "other": {"Codegen compile (DAG,CP,JC)": "1/2/3."},
        "heavy_hitters": [{"instruction": "ba+*", "seconds": 1234.5, "count": 12}],
    }


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.integers(0, len(BLOCK)), st.integers(0, 40), st.text() | st.just("9" * 5000))
def test_any_damage_still_gives_json(at, cut, insert):
    stats = parse(BLOCK[:at] + insert + BLOCK[at + cut :])
    assert json.loads(json.dumps(stats, allow_nan=False)) == stats


def test_it_imports_nothing_of_the_advice():
    code = "import sys, mlsubmit.run.statistics; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "mlsubmit.run.statistics" in loaded
    assert not {"yaml", "dataclasses", "mlsubmit.advice"} & set(loaded.split())
