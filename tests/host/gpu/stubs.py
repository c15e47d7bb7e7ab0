"""Empty shared libraries under NVIDIA's names, for the real loader to find."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cluster.daemons import java_home

SYSTEMDS = Path(importlib.util.find_spec("systemds").origin).parent
(JCUDA_JAR,) = SYSTEMDS.glob("lib/*-extra.jar")

without_real_cuda = pytest.mark.skipif(
    Path("/dev/nvidiactl").exists() or Path("/usr/local/cuda").exists(),
    reason="the loader would find this machine's own libraries",
)

WHEELS = {
    "cublas": ["libcublas.so.12"],
    "cuda_nvrtc": ["libnvrtc.so.12"],
    "cudnn": ["libcudnn.so.9"],
    "cusolver": ["libcusolver.so.11", "libcusolverMg.so.11"],
    "cusparse": ["libcusparse.so.12"],
}


def library(path, *link_args):
    path.parent.mkdir(parents=True, exist_ok=True)
    script = path.with_name("versions")
    script.write_text(f"{path.name} {{ global: *; }};")
    flags = ["-shared", "-nostdlib", f"-Wl,-soname,{path.name}", f"-Wl,--version-script={script}"]
    subprocess.run(["gcc", *flags, "-o", path, "-Wl,--no-as-needed", *link_args, "-lc"], check=True)
    script.unlink()


def install_wheels(site):
    """Lay the libraries out as pip does, and return their folders."""
    for wheel, names in WHEELS.items():
        for name in names:
            library(site / "nvidia" / wheel / "lib" / name)
    return [site / "nvidia" / wheel / "lib" for wheel in WHEELS]


def runtime_with_fake_jcuda(home):
    """The real SystemDS, laid out as a source build, with a JCuda that needs no device."""
    libraries, classes = home / "target" / "lib", home / "classes"
    libraries.mkdir(parents=True)
    classes.mkdir()
    shutil.copy(SYSTEMDS / "SystemDS.jar", libraries.parent)
    # Class paths are in the order of names, so the fake classes hide their originals.
    (libraries / "jcuda-real.jar").symlink_to(JCUDA_JAR)
    compiler = ["-cp", f"{SYSTEMDS}/lib/*", "org.codehaus.commons.compiler.samples.CompilerDemo"]
    sources = Path(__file__).parent.glob("fake/jcuda/*.java")
    java = [java_home() / "bin" / "java", "-XX:TieredStopAtLevel=1"]
    subprocess.run([*java, *compiler, "-classpath", JCUDA_JAR, "-d", classes, *sources], check=True)
    Path(shutil.make_archive(home / "fake", "zip", classes)).replace(libraries / "jcuda-fake.jar")
    return home
