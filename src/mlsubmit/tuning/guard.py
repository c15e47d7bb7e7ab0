"""Run as a program beside the tuner: ends its trials when it dies, even by kill -9.

Each line of stdin is a process group's id, negative once that group is gone. Only the tuner holds
the pipe's other end, so the end of input is the end of the tuner.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        (groups.add if group > 0 else groups.discard)(abs(group))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
