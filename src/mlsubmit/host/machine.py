"""What this machine or container offers a JVM."""

import contextlib
import os
import sys
from pathlib import Path

from mlsubmit.options.values import MIB, format_size

_DEFAULT_HEAP = 8 * 1024 * MIB
_SMALLEST_HEAP = 512 * MIB


def default_driver_memory() -> str:
    return format_size(min(_DEFAULT_HEAP, largest_heap()))


def largest_heap() -> int:
    """Three quarters of the memory there is: a JVM needs room beside its heap."""
    return max(_SMALLEST_HEAP, memory_bytes() * 3 // 4)


def memory_bytes(root: Path = Path("/")) -> int:
    """Physical memory, or the tightest limit among this process's control groups."""
    limits = [_DEFAULT_HEAP * 2]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(file.read_bytes()))
    return min(limits)


def _limit_files(root: Path) -> list[Path]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    layouts = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
    files = []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller in layouts:
            mount, name = layouts[controller]
            own = Path(group.lstrip("/"))
            files += [root / "sys/fs/cgroup" / mount / up / name for up in (own, *own.parents)]
    return files


def utf8_locale() -> str:
    """A UTF-8 locale for JVMs, which in any other turn file names into question marks."""
    if sys.platform != "darwin" and any(
        Path("/usr/lib/locale", name).exists() for name in ("C.utf8", "C.UTF-8")
    ):
        return "C.UTF-8"
    return "en_US.UTF-8"


def is_this_machine(host: str) -> bool:
    """Whether the host is this machine, by binding its address. Nothing is sent."""
    import socket

    try:
        family, kind, _, _, address = socket.getaddrinfo(
            host.strip("[]"), 0, type=socket.SOCK_DGRAM
        )[0]
        with socket.socket(family, kind) as trial:
            trial.bind(address)
    except OSError:
        return False
    return True
