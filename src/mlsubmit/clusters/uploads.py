"""JARs cached by content on the cluster's file system, so that each is uploaded only once."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from mlsubmit.clusters.link import UPLOAD_SECONDS, RemoteLink
from mlsubmit.clusters.names import plain_name
from mlsubmit.host import folders
from mlsubmit.host.files import (
    cache_key,
    identity,
    write_atomically,
)
from mlsubmit.options.values import local_path


def cached_file(link: RemoteLink, folder: str, entry: str, name: str = "") -> str:
    """The URI of a local file's copy under `folder`. An entry that is remote already is kept."""
    path = local_path(entry)
    if path is None or not path.is_file():
        return entry
    target = f"{folder}/cache/{digest([path])}/{quote(name) or plain_name(path.name)}"
    link.ask("store", UPLOAD_SECONDS, source=str(path), target=target)
    return target


def cached_archive(link: RemoteLink, folder: str, name: str, members: Sequence[str]) -> str:
    target = f"{folder}/cache/{digest([*map(Path, members)])}/{name}"
    link.ask("store", UPLOAD_SECONDS, members=members, target=target)
    return target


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
