"""The real loader, asked about the real JCuda natives; only NVIDIA's libraries are stand-ins."""

import os
import shutil
import sys
import tempfile
import zipfile
from itertools import chain

import pytest

from mlsubmit.errors import SetupError
from mlsubmit.host.gpu import preflight
from tests.host.gpu import stubs

pytestmark = [pytest.mark.slow, pytest.mark.needs("gcc"), stubs.without_real_cuda]


@pytest.fixture
def site(machine, tmp_path, monkeypatch):
    """An empty site-packages, in place of any that holds NVIDIA's real wheels."""
    folder = tmp_path / "site packages"
    others = [entry for entry in sys.path if "site-packages" not in entry]
    monkeypatch.setattr(sys, "path", [str(folder), *others])
    return folder


@pytest.fixture
def env(tmp_path):
    stubs.library(tmp_path / "driver" / "libcuda.so.1")
    return {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(tmp_path / "driver")}


def refusal(env, jars=(stubs.JCUDA_JAR,)):
    with pytest.raises(SetupError) as caught:
        preflight.check(jars, env)
    return caught.value


def test_a_bare_machine_hears_of_everything_at_once(machine, site, env, tmp_path, monkeypatch):
    machine.configure(errors={"nvmlInit": "LIBRARY_NOT_FOUND"})
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    error = refusal({"PATH": env["PATH"]})
    for missing in ["no NVIDIA driver", "libcuda.so.1", *chain(*stubs.WHEELS.values())]:
        assert missing in error.message
    assert "pip install 'mlsubmit[gpu]'" in error.hint
    assert not any(scratch.iterdir())


def test_wheels_are_found_and_those_of_cuda_13_left_out(site, env):
    folders = stubs.install_wheels(site)
    stubs.library(site / "nvidia/cu13/lib/libcusparse.so.12")
    assert preflight.check([stubs.JCUDA_JAR], env) == folders


def test_a_complete_environment_is_left_alone(site, env):
    env["LD_LIBRARY_PATH"] += "".join(f":{folder}" for folder in stubs.install_wheels(site))
    assert preflight.check([stubs.JCUDA_JAR], env) == []


def test_a_toolkit_is_found_by_cuda_home(site, env, tmp_path):
    for folder in stubs.install_wheels(tmp_path / "elsewhere"):
        shutil.copytree(folder, tmp_path / "cuda/lib64", dirs_exist_ok=True)
    env["CUDA_HOME"] = str(tmp_path / "cuda")
    assert preflight.check([stubs.JCUDA_JAR], env) == [tmp_path / "cuda/lib64"]


def test_a_librarys_own_dependency_is_checked(site, env, tmp_path):
    stubs.install_wheels(site)
    stubs.library(linker := tmp_path / "gone/libnvJitLink.so.12")
    stubs.library(site / "nvidia/cusparse/lib/libcusparse.so.12", linker)
    assert refusal(env).message.endswith("missing: libnvJitLink.so.12")


def test_a_library_of_the_wrong_version_or_damaged_is_named(site, env):
    stubs.install_wheels(site)
    stubs.library(older := site / "nvidia/cudnn/lib/libcudnn.so.8")
    cudnn = older.replace(older.with_suffix(".9"))
    assert "libcudnn.so.9 with version libcudnn.so.9" in refusal(env).message
    cudnn.write_bytes(b"")
    assert "libcudnn.so.9: file too short" in refusal(env).message


def test_driver_too_old_or_without_its_compute_library(machine, site, env):
    stubs.install_wheels(site)
    assert "driver's libcuda.so.1 is missing" in refusal({"PATH": env["PATH"]}).message
    machine.configure(driver="470.82", cuda=11040)
    assert "470.82 serves CUDA 11, but this runtime needs CUDA 12" in refusal(env).message


@pytest.mark.slow
def test_a_loader_that_hangs_is_given_up(site, env, tmp_path, monkeypatch):
    ldd = tmp_path / "ldd"
    ldd.write_text("#!/bin/sh\nexec sleep 600\n")
    ldd.chmod(0o755)
    monkeypatch.setattr(preflight, "_LDD_SECONDS", 0.1)
    assert "ldd did not finish" in refusal({**env, "PATH": f"{tmp_path}:{env['PATH']}"}).message


def test_jars_without_natives(site, env, tmp_path):
    zipfile.ZipFile(empty := tmp_path / "jcuda.jar", "w").close()
    assert "this runtime has none" in refusal(env, [empty]).message
    assert "this runtime has none" in refusal(env, []).message
    empty.write_text("not a JAR")
    assert f"cannot unpack JCuda from {empty}" in refusal(env, [empty]).message
