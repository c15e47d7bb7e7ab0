import getpass
import multiprocessing
import os
import subprocess
from contextlib import ExitStack, closing

import pytest

from mlsubmit.errors import SetupError
from mlsubmit.host.cancel import Cancel, Cancelled
from mlsubmit.host.gpu import leases
from tests.host.gpu.machine import acquire, chosen, python


def test_a_held_device_names_its_holder_until_it_is_closed(machine):
    (card,) = machine.add()
    lease = acquire(holder="job 1f3a")
    assert lease.env == {"CUDA_VISIBLE_DEVICES": card}
    with pytest.raises(SetupError, match=rf"GPU 0: held by job 1f3a \({getpass.getuser()}\)"):
        chosen()
    lease.close()
    lease.close()
    assert chosen() == [card]


def test_any_holder_text_is_safe(machine):
    (card,) = machine.add()
    with closing(acquire(holder="é\n\0/\x1b" + "x" * 200)):
        assert leases.holders()[card].startswith("???/?xxx")


def test_a_request_that_cannot_be_met_keeps_nothing(machine):
    cards = machine.add(3)
    with closing(acquire(ids=["2"])):
        # The exception keeps the frames alive, so garbage collection cannot do the closing.
        with pytest.raises(SetupError) as shortage:
            acquire(count=3)
        assert chosen(count=2) == cards[:2]
        assert "3 needed, 2 idle" in shortage.value.message


def test_the_lease_lives_as_long_as_a_child_that_inherited_it(machine):
    cards = machine.add()
    with closing(acquire()) as lease:
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=lease.fds)
    with child:
        with pytest.raises(SetupError, match="held by job test"):
            chosen()
        child.kill()
    assert chosen() == cards


def test_a_forked_child_does_not_keep_the_lease(machine):
    cards = machine.add()
    fork = multiprocessing.get_context("fork")
    started, done = fork.Event(), fork.Event()
    with closing(acquire()):
        child = fork.Process(target=lambda: (started.set(), done.wait()))
        child.start()
        started.wait()
        with pytest.raises(leases.Busy):
            chosen()
    try:
        assert chosen() == cards
    finally:
        done.set()
        child.join()


class OnWait(Cancel):
    """Acts when the request has found the devices busy and waits."""

    def __init__(self, act):
        super().__init__()
        self.act = act

    def sleep(self, seconds):
        self.act(self)
        super().sleep(seconds)


def test_queueing_ends_when_a_device_comes_free(machine):
    cards = machine.add(pids=[7])
    with pytest.raises(leases.Busy) as busy:
        acquire()
    assert (
        busy.value.message == "too few GPUs are idle (1 needed, 0 idle)\n  GPU 0: in use by pid 7"
    )
    assert chosen(wait_seconds=30, cancel=OnWait(lambda _: machine.change(0, pids=[]))) == cards


def test_queueing_can_run_out_or_be_cancelled(machine):
    machine.add(pids=[7])
    with pytest.raises(leases.Busy, match=r"after 0\.01 s, too few"):
        acquire(wait_seconds=0.01)
    with pytest.raises(Cancelled, match="killed"):
        acquire(wait_seconds=600, cancel=OnWait(lambda token: token.set(Cancelled(143, "killed"))))


def test_a_launcher_suspended_at_the_gate_does_not_block_the_rest(machine, monkeypatch):
    cards = machine.add()
    with leases.one_at_a_time(Cancel()):
        monkeypatch.setattr(leases, "_GATE_SECONDS", 0.01)
        assert chosen() == cards


@pytest.mark.slow
def test_kill_9_releases_another_users_lease(machine):
    """Without root there is no second user, and this shows the release alone."""
    (card,) = machine.add()
    code = """
from mlsubmit.host.gpu import leases
import socket  # the other user may not be able to read Python's own files
if os.getuid() == 0:
    os.setuid(54321)
leases.Lease().add(sys.argv[1], "job theirs")
print(os.getuid())
input()
"""
    with python(code, card) as other:
        user = "uid 54321" if other.stdout.readline() == "54321\n" else getpass.getuser()
        with pytest.raises(SetupError, match=rf"held by job theirs \({user}\)"):
            chosen()
    assert chosen() == [card]


@pytest.mark.slow
def test_sixteen_processes_share_four_devices(machine, tmp_path):
    """Each user of a device creates its file exclusively, so any overlap is a crash."""
    cards = machine.add(4)
    code = """
print("ready")
input()
for _ in range(3):
    lease = acquire(count=int(sys.argv[2]), wait_seconds=120)
    marks = [os.path.join(sys.argv[1], uuid) for uuid in lease.uuids]
    for mark in marks:
        open(mark, "x").close()
    time.sleep(0.03)
    for mark in marks:
        os.remove(mark)
    print(*lease.uuids)
    lease.close()
"""
    counts = [1 + number % 3 for number in range(16)]
    with ExitStack() as stack:
        rivals = [stack.enter_context(python(code, tmp_path, str(count))) for count in counts]
        assert all(rival.stdout.readline() == "ready\n" for rival in rivals)
        for rival in rivals:
            os.write(rival.stdin.fileno(), b"\n")
        leased = [[line.split() for line in rival.stdout] for rival in rivals]
        assert [rival.wait() for rival in rivals] == [0] * 16
    assert [[len(set(uuids)) for uuids in turns] for turns in leased] == [[n] * 3 for n in counts]
    assert chosen(count=4) == cards
