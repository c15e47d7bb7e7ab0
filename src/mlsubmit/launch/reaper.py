"""Run as a script beside a launcher, to clean up if that is killed without warning.

Its argument is a folder to remove. Each line on stdin is the process group that the launcher is
responsible for from then on, or 0. The end of stdin means that the launcher is gone.
"""

import os
import sys
import time

_TERM, _KILL = 15, 9
_PATIENCE_SECONDS = 3


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def main() -> None:
    group = 0
    for line in sys.stdin.buffer:
        group = int(line)
    if group and _signal_group(group, _TERM):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _signal_group(group, 0) and time.monotonic() < deadline:
            time.sleep(0.05)
        _signal_group(group, _KILL)
    import shutil

    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
