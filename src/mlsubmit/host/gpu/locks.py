"""Machine-wide locks on devices, made of names in Linux's abstract socket namespace.

Only one socket can hold a name, whoever owns it, and the kernel frees the name when the last
descriptor closes. Unlike lock files there are no permissions to agree on between users and
nothing that a temp cleaner can delete. The sockets never listen, so nothing can connect.
"""

import errno
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Every installed version on a machine must agree on these names.
_PREFIX = "mlsubmit-gpu/1/"
_GATE = "gate"

_NAME_BYTES = 107
_GATE_SECONDS = 2.0
_LISTED_NAME = re.compile(rf" @{_PREFIX}([^/\s]+)(?:/(\d+)/(.*))?$", re.MULTILINE)


def lock(uuid: str, holder: str) -> list[socket.socket]:
    """The sockets that hold the device until they are closed; empty if it is taken."""
    held = _bind(uuid)
    if held is None:
        return []
    # A second name tells others who holds it, and vanishes together with the lock.
    label = _bind(f"{uuid}/{os.getuid()}/{re.sub('[^ -~]', '?', holder)}")
    return [held, label] if label else [held]


def holders() -> dict[str, str]:
    """Who holds each locked device, by UUID. Looking takes no lock."""
    try:
        listing = Path("/proc/net/unix").read_text(encoding="ascii", errors="replace")
    except OSError:
        return {}
    found: dict[str, str] = {}
    for uuid, uid, holder in _LISTED_NAME.findall(listing):
        if uid:
            found[uuid] = f"{re.sub('[^ -~]', '?', holder)} ({_user_name(int(uid))})"
        elif uuid != _GATE:
            found.setdefault(uuid, "another job")
    return found


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Keep launchers from each taking part of what they need, and then both giving up.

    Exclusion does not rest on this, so a launcher that was suspended in here is not waited for.
    """
    deadline = time.monotonic() + _GATE_SECONDS
    while (gate := _bind(_GATE)) is None and time.monotonic() < deadline:
        time.sleep(0.002)
    with gate or ExitStack():
        yield


def _bind(name: str) -> socket.socket | None:
    held = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        held.bind("\0" + (_PREFIX + name)[:_NAME_BYTES])
    except OSError as error:
        held.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return held


def _user_name(uid: int) -> str:
    import pwd

    try:
        return pwd.getpwuid(uid).pw_name
    except (KeyError, OverflowError):
        return f"uid {uid}"
