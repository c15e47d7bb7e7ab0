"""A fake machine's description, and short ways to ask it for devices."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

from mlsubmit.host.cancel import Cancel
from mlsubmit.host.gpu import leases

GIB = 2**30
ROOT = Path(__file__).parents[3]


class Machine:
    def __init__(self, path):
        self.path = path
        self.state = {"driver": "560.35.03", "cuda": 12060, "errors": {}, "devices": []}
        self.configure()

    def add(self, count=1, **fields):
        """Locks are machine-wide, so fresh UUIDs keep tests that run at once apart."""
        defaults = {"name": "Fake A100", "total": 40 * GIB, "used": 0, "errors": {}}
        added = [{**defaults, "uuid": f"GPU-{uuid.uuid4()}", **fields} for _ in range(count)]
        self.configure(devices=self.state["devices"] + added)
        return [device["uuid"] for device in added]

    def change(self, number, **fields):
        self.state["devices"][number].update(fields)
        self.configure()

    def configure(self, **fields):
        self.state.update(fields)
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.state))
        draft.replace(self.path)


def acquire(**request):
    defaults = {
        "count": 1,
        "min_free_bytes": 0,
        "ids": (),
        "wait_seconds": 0,
        "holder": "job test",
        "avoid": (),
        "env": {},
        "cancel": Cancel(),
    }
    return leases.acquire(**{**defaults, **request})


def chosen(**request):
    lease = acquire(**request)
    lease.close()
    return list(lease.uuids)


@contextmanager
def python(code, *args, **options):
    """A process that runs `code` with `acquire` at hand, and is killed on the way out."""
    prelude = "import os, sys, time\nfrom tests.host.gpu.machine import acquire\n"
    with subprocess.Popen(
        [sys.executable, "-u", "-c", prelude + code, *map(os.fspath, args)],
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
