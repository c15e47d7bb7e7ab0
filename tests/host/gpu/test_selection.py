import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.gpu import nvml, selection
from tests.host.gpu.fake.nvml_fake import MPS_SERVER
from tests.host.gpu.machine import GIB, chosen


def test_most_free_memory_comes_first(machine):
    machine.add(used=3 * GIB)
    emptiest = machine.add()
    second = machine.add(used=GIB)
    assert chosen(count=2) == emptiest + second


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"pids": [41, 42]}, "in use by pid 41, 42"),
        ({"pids": [MPS_SERVER], "mps_clients": [43]}, "in use by pid 43"),
        ({"used": 30 * GIB}, "30.0 GiB in use"),
        ({"used": GIB, "load": 90}, "under 90% load"),
        ({"ecc": 2}, "uncorrected ECC errors since the last reset: 2"),
        ({"remapped": [0, 1, 1, 0]}, "needs a reset"),
        ({"remapped": [0, 1, 0, 1]}, "bad memory rows"),
        ({"retiring": 1}, "needs a reset"),
        ({"compute_mode": 2}, "compute mode is Prohibited"),
        ({"mig": 1}, "split into MIG"),
        ({"errors": {"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"}}, "cannot be read: GPU is lost"),
        ({"errors": {"nvmlDeviceGetMemoryInfo": "NOT_SUPPORTED"}}, "cannot be read"),
        ({"errors": {"nvmlDeviceGetUtilizationRates": "UNKNOWN"}}, "cannot be read"),
    ],
)
def test_a_busy_or_sick_device_is_passed_over_and_explained(machine, state, reason):
    machine.add(total=80 * GIB, **state)
    good = machine.add()
    assert chosen() == good
    with pytest.raises(SetupError, match=f"2 needed, 1 .*\n  GPU 0: {reason}"):
        chosen(count=2)


def test_a_device_with_an_idle_mps_server_can_be_leased(machine):
    card = machine.add(pids=[MPS_SERVER])
    assert chosen() == card


def test_a_desktop_card_without_ecc_or_mig_is_idle(machine):
    lacking = ["MigMode", "TotalEccErrors", "RemappedRows", "RetiredPagesPendingStatus"]
    errors = {f"nvmlDeviceGet{name}": "NOT_SUPPORTED" for name in lacking}
    card = machine.add(total=8 * GIB, used=GIB, load=12, errors=errors)
    assert chosen() == card


def test_load_left_over_from_a_job_that_ended_does_not_count(machine):
    card = machine.add(load=100)
    assert chosen() == card


def test_memory_minimum(machine):
    machine.add(total=8 * GIB)
    large = machine.add(used=5 * GIB)
    assert chosen(min_free_bytes=35 * GIB) == large
    with pytest.raises(SetupError, match=r"GPU 1: only 35\.0 GiB free"):
        chosen(min_free_bytes=36 * GIB)
    with pytest.raises(SetupError, match=r"41\.0 GiB free, but 0 of 2 have that much"):
        chosen(min_free_bytes=41 * GIB, wait_seconds=600)


def test_counts(machine):
    machine.add(2)
    with pytest.raises(SetupError, match="asks for 3 GPUs, but this machine has 2"):
        chosen(count=3, wait_seconds=600)


def test_ids_are_numbers_or_uuids(machine):
    cards = machine.add(4)
    assert chosen(count=2, ids=["3", cards[1][:13]]) == [cards[1], cards[3]]
    with pytest.raises(UsageError, match="2 GPUs, but --gpu-ids names 1"):
        chosen(count=2, ids=["1", cards[1]])
    for wrong in ["4", "-1", "GPU-", "first"]:
        with pytest.raises(SetupError, match=f"'{wrong}' is not the number or UUID"):
            chosen(ids=[wrong])


def test_inherited_visible_devices_bound_the_choice(machine):
    machine.add(2)
    cards = machine.add(2, used=GIB)
    env = {"CUDA_VISIBLE_DEVICES": f"2, {cards[1]}"}
    assert chosen(count=2, env=env) == cards
    with pytest.raises(SetupError, match="allows 2 of 4"):
        chosen(count=3, env=env)
    with pytest.raises(SetupError, match="GPU 0 is outside CUDA_VISIBLE_DEVICES"):
        chosen(ids=["0"], env=env)


@pytest.mark.parametrize("value", ["", "-1", "NoDevFiles", "7,0", "MIG-1234"])
def test_visible_devices_that_allow_nothing(machine, value):
    machine.add()
    with pytest.raises(SetupError, match="allows 0 of 1"):
        chosen(env={"CUDA_VISIBLE_DEVICES": value})


def test_a_lost_device_does_not_hide_the_visible_ones_after_it(machine):
    lost = machine.add(errors={"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"})
    good = machine.add()
    assert chosen(env={"CUDA_VISIBLE_DEVICES": ",".join(lost + good)}) == good


def test_numbers_are_not_guessed_on_a_machine_of_mixed_models(machine):
    slow = machine.add(name="Fake T4")
    machine.add()
    with pytest.raises(SetupError, match="ambiguous"):
        chosen(env={"CUDA_VISIBLE_DEVICES": "0"})
    assert chosen(env={"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}) == slow
    assert chosen(env={"CUDA_VISIBLE_DEVICES": slow[0]}) == slow


def test_a_device_that_failed_is_not_taken_again(machine):
    cards = machine.add(2)
    assert chosen(avoid=cards[:1]) == cards[1:]
    with pytest.raises(SetupError, match="GPU 1: failed earlier in this job"):
        chosen(avoid=cards, wait_seconds=600)


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from(["0", "1", "2", "GPU-a", "GPU-b1"]) | st.text("01 ,-²G", max_size=4))
)
def test_only_devices_that_are_named_are_visible(entries):
    devices = [nvml.Device(0, "GPU-a0"), nvml.Device(1, "GPU-b1"), nvml.Device(2, "GPU-b2")]
    value = ",".join(entries)
    visible = selection.visible(devices, {"CUDA_VISIBLE_DEVICES": value})
    assert len(set(visible)) == len(visible)
    names = [{"0", "GPU-a"}, {"1", "GPU-b1"}, {"2"}]
    listed = {entry.strip() for entry in value.split(",")}
    assert all(names[device.number] & listed for device in visible)
