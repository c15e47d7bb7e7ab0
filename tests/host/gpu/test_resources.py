import json
import os
import subprocess

import pytest

from mlsubmit.host.gpu.resources import DISCOVERY_SCRIPT


def discover(folder, nvidia_smi):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
    (folder / "nvidia-smi").chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return subprocess.run([DISCOVERY_SCRIPT], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("addresses", [[], ["0"], ["0", "1", "10"]])
def test_discovery_prints_what_spark_reads(tmp_path, addresses):
    result = discover(tmp_path, "\n".join(f"echo {address}" for address in addresses))
    assert json.loads(result.stdout) == {"name": "gpu", "addresses": addresses}


def test_discovery_fails_with_the_drivers_own_words(tmp_path):
    result = discover(tmp_path, "echo Driver/library version mismatch; exit 18")
    assert (result.returncode, result.stdout) == (1, "")
    assert "version mismatch" in result.stderr
