"""The cluster's cache of JARs: which jobs use an entry, and removing those that none does.

Beside the entries, which are folders named by a hash, each attempt leaves `in-use-TAG` until its
end, and each set of entries has a `last-used-KEY`. Both list the hashes.
"""

import base64
import contextlib
import hashlib
import json
import re
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.host import folders
from mlsubmit.host.files import cache_key, identity, write_atomically

Ask = Callable[..., Any]

_MARKER_BYTES = 1 << 20
# A job has no application while it uploads, or before its first Spark instruction.
_SECONDS_WITHOUT_APPLICATION = 7 * 24 * 3600


class Entry(NamedTuple):
    path: str
    files: list[str]
    bytes: int
    # In seconds since the epoch.
    last_used: float
    # The tags of the attempts that may be using it.
    used_by: list[str]


def claim(ask: Ask, folder: str, tag: str, master: str, hashes: Collection[str]) -> None:
    text = json.dumps({"master": master, "hashes": sorted(hashes)})
    for marker in (claim_path(folder, tag), f"{folder}/last-used-{cache_key(sorted(hashes))}"):
        ask("note", path=marker, text=text)


def claim_path(folder: str, tag: str) -> str:
    return f"{folder}/in-use-{tag}"


def entries(ask: Ask, folder: str, is_running: Callable[[str, str], bool | None]) -> list[Entry]:
    """Lists the cache. `is_running` takes a tag and a master, and gives None if unknown."""
    found = {
        name: Entry(f"{folder}/{name}", files, size, changed, [])
        for name, files, size, changed in ask("children", path=folder)
    }
    cached = {name: entry for name, entry in found.items() if re.fullmatch("[0-9a-f]{32}", name)}
    for name, marker in found.items():
        if not name.startswith(("in-use-", "last-used-")):
            continue
        text = base64.b64decode(ask("read", path=marker.path, offset=0, limit=_MARKER_BYTES))
        # One that is being written may be for any entry.
        told: dict[str, Any] = {"master": "", "hashes": list(cached)}
        told |= json.loads(text) if text.endswith(b"}") else {}
        tag, users = name.removeprefix("in-use-"), []
        if name.startswith("in-use-"):
            is_recent = time.time() - marker.last_used < _SECONDS_WITHOUT_APPLICATION
            running = is_running(tag, told["master"])
            users = [tag] if running or (running is None and is_recent) else []
        for key in cached.keys() & told["hashes"]:
            latest = max(cached[key].last_used, marker.last_used)
            cached[key] = cached[key]._replace(
                last_used=latest, used_by=cached[key].used_by + users
            )
    return sorted(cached.values(), key=lambda entry: entry.last_used)


def digest(files: Sequence[Path]) -> str:
    """A hash of names and contents. It is remembered, since Spark's JARs are 300 MB."""
    memo = folders.cache_folder() / f"digest-{cache_key([*map(identity, files)])}"
    with contextlib.suppress(OSError, UnicodeError):
        if re.fullmatch("[0-9a-f]{32}", remembered := memo.read_text()):
            return remembered
    hashed = hashlib.sha256()
    for file in files:
        hashed.update(repr((file.name, file.stat().st_size)).encode())
        with file.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                hashed.update(chunk)
    with contextlib.suppress(OSError):
        write_atomically(memo, hashed.hexdigest()[:32].encode())
    return hashed.hexdigest()[:32]
