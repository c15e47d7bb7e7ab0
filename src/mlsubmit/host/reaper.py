"""Run as a script beside a launcher, to clean up if that is killed without warning.

Its argument is a folder to remove. Each line on stdin is the process group that the launcher is
responsible for from then on, or 0, or "file" and a path in hex, to remove too, or "run" and, in
hex, a PYTHONPATH and a command to run last. The end of stdin means that the launcher is gone.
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
    group, files, last = 0, [], []
    for line in sys.stdin.buffer:
        if line.startswith(b"file "):
            files.append(bytes.fromhex(line[5:].decode()))
        elif line.startswith(b"run "):
            last = bytes.fromhex(line[4:].decode()).split(b"\0")
        else:
            group = int(line)
    for file in files:
        try:  # noqa: SIM105 (this script starts with every job, so it imports little)
            os.unlink(file)  # noqa: PTH108
        except OSError:
            pass
    if group and _signal_group(group, _TERM):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _signal_group(group, 0) and time.monotonic() < deadline:
            time.sleep(0.05)
        _signal_group(group, _KILL)
    import shutil

    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if last:
        os.execve(last[1], last[1:], {**os.environb, b"PYTHONPATH": last[0]})


if __name__ == "__main__":
    main()
