"""Empty shared libraries under NVIDIA's names, for the real loader to find."""

import importlib.util
import subprocess
from pathlib import Path

SYSTEMDS = Path(importlib.util.find_spec("systemds").origin).parent
(JCUDA_JAR,) = SYSTEMDS.glob("lib/*-extra.jar")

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
