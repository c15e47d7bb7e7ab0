"""The token through which signals, a timeout, `kill` and `Session.close` all end a job."""

import time
from collections.abc import Callable

EXIT_TIMEOUT = 124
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
        """Safe in a signal handler and from any thread. The first reason stands."""
        self._reason = self._reason or reason

    def watch(self, look: Callable[[], Cancelled | None]) -> None:
        """Adds a reason that has to be looked for, such as a deadline."""
        self._watches.append(look)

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
