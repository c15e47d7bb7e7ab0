"""The rule behind `--driver-memory auto`."""

import pytest

from mlsubmit.backends.sizes import largest_heap, requested
from mlsubmit.options.layers import keyword_layer
from mlsubmit.options.values import size_bytes
from mlsubmit.planning.launch import Bindings, Launch
from mlsubmit.planning.operations import Operation
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.sizing import Peak, Room, choose
from tests.support import write

GIB = 1 << 30
LAPTOP, CLUSTER = Room(12 * GIB, None, 8 * GIB, 4), Room(12 * GIB, 6 * GIB, 8 * GIB, 4)


def operation(gibibytes, **fields):
    size = None if gibibytes is None else round(gibibytes * GIB)
    return Operation("s.dml", 1, "%*%", 1, 1, size, None, size, False, False)._replace(**fields)


@pytest.fixture
def planned(workdir):
    given = {"script": write("s.dml", "print(1)"), "driver_memory": "auto"}
    return lambda **more: build_plan([keyword_layer(given | more, workdir)], workdir, new_id())


@pytest.mark.parametrize(
    ("operations", "peak", "heap"),
    [
        ([], None, "512m"),
        ([operation(1), operation(0.1)], None, "2560m"),
        ([operation(1, in_parfor=True)], None, "9g"),
        ([operation(7)], None, "12g"),
        ([operation(1), *(operation(1, name=x, is_transfer=True) for x in "ABBC")], None, "5376m"),
        ([operation(40), operation(0.1)], None, "1g"),
        ([operation(None)], None, "8g"),
        ([operation(None)], Peak(GIB, ""), "1280m"),
        ([operation(None), operation(2)], Peak(GIB, ""), "4736m"),
        ([operation(None), operation(2)], Peak(GIB, "", is_alike=True), "1280m"),
    ],
)
def test_the_heap(planned, operations, peak, heap):
    assert choose(operations, planned(), LAPTOP, peak).driver_memory == heap


def test_the_buffer_pool_holds_the_variables_or_else_what_the_largest_operation_leaves(planned):
    plan = planned()
    for size in (1, 7):
        operations = [operation(size), *(operation(1, name=x, is_transfer=True) for x in "AB")]
        sizing = choose(operations, plan, LAPTOP, None)
        heap = size_bytes(sizing.driver_memory) / GIB
        assert 3 <= heap * sizing.buffer_pool_percent / 100 < min(3.2, heap - size)
    launch = Launch(plan, Bindings("tag", sizing), "root")
    assert launch.conf["spark.driver.memory"] == sizing.driver_memory
    key = "sysds.caching.bufferpoollimit"
    assert launch.request.settings[key] == str(sizing.buffer_pool_percent)
    assert choose([operation(1)], planned(set={key: 20}), LAPTOP, None).buffer_pool_percent is None


@pytest.mark.parametrize(("peak", "pool", "percent"), [(2, 1, 40), (2, 3, 80), (11, 6, None)])
def test_a_heap_from_history_keeps_that_runs_buffer_pool(planned, peak, pool, percent):
    earlier = Peak(peak * GIB, "", True, pool * GIB)
    sizing = choose([operation(None), operation(1)], planned(), LAPTOP, earlier)
    assert sizing.buffer_pool_percent == percent


@pytest.mark.parametrize(
    ("given", "memory", "count"),
    [
        ({}, "6g", 17),
        ({"executor_memory": "4g"}, None, 25),
        ({"num_executors": 50}, "2g", None),
        (
            {"conf": {"spark.executor.memory": "4g", "spark.dynamicAllocation.enabled": True}},
            None,
            None,
        ),
    ],
)
def test_executors_hold_what_is_too_large_unless_the_user_has_sized_them(
    planned, given, memory, count
):
    operations = [operation(40, is_transfer=True), operation(80)]
    sizing = choose(operations, planned(master="yarn", **given), CLUSTER, None)
    assert (sizing.executor_memory, sizing.num_executors) == (memory, count)
    assert "Spark runs it" in sizing.reason


@pytest.mark.parametrize("node", [1024, 4096, 65536])
def test_the_largest_heap_leaves_room_for_its_overhead(node):
    def total(mebibytes):
        return requested({"spark.driver.memory": f"{mebibytes}m"}, "driver", overhead=True).memory

    heap = largest_heap({}, "driver", node, True) >> 20
    assert total(heap) <= node < total(heap + 1)
