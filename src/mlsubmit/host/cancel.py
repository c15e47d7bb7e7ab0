"""The token through which signals, a timeout, `kill` and `Session.close` all end a job."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

EXIT_TIMEOUT, EXIT_INTERRUPTED, EXIT_CLOSED_PIPE, EXIT_KILLED = 124, 130, 141, 143
# How often anything that waits looks at the token.
TICK_SECONDS = 0.05


class Cancelled(BaseException):
    """The job is to end now. Like KeyboardInterrupt, it passes every `except Exception`."""

    def __init__(self, returncode: int, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.returncode = returncode
        self.cause = cause
        self.hint = hint


class Cancel:
    """Setting it interrupts nothing: work calls `check` wherever it waits, and clean-up never does.

    A new token that nobody sets serves work that must run to its end.
    """

    def __init__(self) -> None:
        self._reason: Cancelled | None = None
        self._watches: list[Callable[[], Cancelled | None]] = []
        self._next_look = 0.0

    def set(self, reason: Cancelled) -> None:
        """Cancels. Safe in a signal handler and from any thread. The first reason stands."""
        self._reason = self._reason or reason

    def watch(self, look: Callable[[], Cancelled | None]) -> None:
        """Adds a reason that has to be looked for, such as a deadline."""
        self._watches.append(look)

    def time_out(self, seconds: float | None, elapsed: float = 0) -> None:
        """Sets the job's deadline, if it has one."""
        if seconds:
            deadline = time.monotonic() + seconds - elapsed
            late = Cancelled(
                EXIT_TIMEOUT, f"the timeout of {seconds:g} s ran out", "raise --timeout"
            )
            self.watch(lambda: late if time.monotonic() > deadline else None)

    def check(self) -> None:
        if not self._reason and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + TICK_SECONDS / 2
            for look in self._watches:
                if reason := look():
                    self.set(reason)
        if self._reason:
            raise self._reason

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        self.check()
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, TICK_SECONDS))
            self.check()


def killed_on_request() -> Cancelled:
    return Cancelled(EXIT_KILLED, "killed on request")


_signalled: list[Cancel] = []


def handle_signals() -> None:
    """Makes stopping signals cancel, from the main thread. Under nohup, SIGHUP does not."""
    for number in _stopping_signals():
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)


def handles_signals() -> bool:
    return signal.getsignal(signal.SIGTERM) is _on_signal


@contextlib.contextmanager
def signals_set(cancel: Cancel) -> Iterator[None]:
    """In this block a handled signal sets the token. Outside it, one raises `Cancelled`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _signalled.append(cancel)
    try:
        yield
    finally:
        _signalled.pop()


def _on_signal(number: int, frame: object) -> None:
    reason = Cancelled(128 + number, f"stopped by {signal.Signals(number).name}")
    if _signalled:
        _signalled[-1].set(reason)
        return
    # A second Ctrl-C must not cut short the clean-up, which is bounded anyway.
    for each in _stopping_signals():
        signal.signal(each, lambda number, frame: None)
    raise reason


def _stopping_signals() -> list[signal.Signals]:
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    return [getattr(signal, name) for name in names if hasattr(signal, name)]
