"""Turns the signals that end a launcher into an orderly stop of its job."""

import signal
from types import FrameType

from mlsubmit.jobs.record import State, Stopped

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


def stop_on_signals() -> None:
    """For the main thread of a process of ours. Under nohup, SIGHUP stays ignored."""
    for number in _numbers():
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    # A second Ctrl-C must not cut short the clean-up, which is bounded anyway.
    for each in _numbers():
        signal.signal(each, lambda number, frame: None)
    raise Stopped(State.KILLED, 128 + number, f"stopped by {signal.Signals(number).name}")


def _numbers() -> list[signal.Signals]:
    return [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
