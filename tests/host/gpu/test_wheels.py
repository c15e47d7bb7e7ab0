"""Needs the gpu extra (3 GB) but no GPU: `pytest -m hardware tests/host/gpu/test_wheels.py`."""

import os
import re
import subprocess

import pytest

from mlsubmit.host.gpu import preflight
from tests.host.gpu.stubs import JCUDA_JAR

pytestmark = pytest.mark.hardware


def test_with_the_extra_every_native_resolves_but_for_the_driver(tmp_path):
    env = {"PATH": os.environ["PATH"]}
    natives, _ = preflight.unpack_natives([JCUDA_JAR], tmp_path)
    found = preflight.resolve(natives, env)
    assert set(found.missing) <= {"libcuda.so.1"}

    # Every symbol, too; the driver's own are named cuXxx.
    env["LD_LIBRARY_PATH"] = ":".join(map(str, found.folders))
    bound = subprocess.run(["ldd", "-r", *natives], env=env, capture_output=True, text=True)
    assert "libcublas.so.12 => /" in bound.stdout
    assert re.findall(r"undefined symbol: (?!cu[A-Z])(\w+)", bound.stdout + bound.stderr) == []
