"""conf/Dockerfile, built with buildah, and what runc needs to start a pod from it. Needs root."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from mlsubmit.host.spark import find_spark
from tests.cluster import s3
from tests.cluster.daemons import ClusterError
from tests.cluster.downloads import cache_folder

_CONTEXT = Path(__file__).parents[2] / "conf"
# What a site's own base image would have, so that it reaches the site's mirrors.
_SITE_FILES = ("/usr/local/share/ca-certificates", "/etc/pip.conf")


def build() -> Path:
    """A folder with the image's `rootfs` and `config.json`. It is kept for the next time."""
    for program in ("buildah", "debootstrap", "runc"):
        if not shutil.which(program):
            raise ClusterError(f"--runc needs {program}")
    spark = find_spark(None).version
    recipe = b"".join((_CONTEXT / name).read_bytes() for name in ("Dockerfile", "entrypoint.sh"))
    image = cache_folder() / f"image-{spark}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if not image.exists():
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            _build(Path(scratch), spark).rename(image)
    return image


def _build(scratch: Path, spark: str) -> Path:
    def buildah(*words: object) -> str:
        store = ["--root", scratch / "store", "--runroot", scratch / "run"]
        argv = ["buildah", *store, "--storage-driver", "vfs", *words]
        done = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise ClusterError(f"buildah {words[0]} failed:\n{done.stdout[-3000:]}")
        return done.stdout.strip()

    base = buildah("from", "scratch")
    root = Path(buildah("mount", base))
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True, stdout=2)
    site_files = [path for path in _SITE_FILES if Path(path).exists()]
    subprocess.run(["cp", "-r", "--parents", *site_files, root], check=True)
    buildah("commit", "--quiet", base, "base")
    how = ["--pull-never", "--runtime", "runc", "--network", "host"]
    arguments = ["--build-arg", "BASE=localhost/base", "--build-arg", f"SPARK={spark}"]
    if not spark.startswith("3."):
        arguments += ["--build-arg", f"JARS={' '.join(map(_url, s3.connector()))}"]
    buildah("bud", *how, *arguments, "--tag", "spark", _CONTEXT)
    built = scratch / "built"
    built.mkdir()
    config = json.loads(buildah("inspect", "--type", "image", "spark"))["OCIv1"]["config"]
    (built / "config.json").write_text(json.dumps(config))
    Path(buildah("mount", buildah("from", "--pull-never", "spark"))).rename(built / "rootfs")
    return built


def _url(coordinates: str) -> str:
    group, artifact, version = coordinates.split(":")
    folder = f"{group.replace('.', '/')}/{artifact}/{version}"
    return f"https://repo1.maven.org/maven2/{folder}/{artifact}-{version}.jar"


def write_bundle(
    folder: Path, image: Path, args: list[str], env: dict[str, str], mounts: dict[str, object]
) -> None:
    """A container with its own processes and files, on this machine's loopback network."""
    config = json.loads((image / "config.json").read_text())
    subprocess.run(["runc", "spec"], cwd=folder, check=True)
    spec = json.loads((folder / "config.json").read_text())
    spec["root"] = {"path": str(image / "rootfs"), "readonly": True}
    spec["hostname"] = folder.name[-60:].lstrip("-")
    spec["process"] |= {
        "terminal": False,
        "user": {"uid": int(config["User"]), "gid": 0},
        "cwd": config["WorkingDir"],
        "args": [*config["Entrypoint"], *args],
        "env": [*config["Env"], *(f"{name}={value}" for name, value in env.items())],
        "rlimits": [],
    }
    spec["mounts"] += [
        {"destination": path, "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777"]}
        for path in ("/tmp", "/run", "/var/data", config["WorkingDir"])
    ]
    spec["mounts"] += [
        {"destination": path, "type": "bind", "source": str(source), "options": ["rbind"]}
        for path, source in mounts.items()
    ]
    spec["linux"]["namespaces"] = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")]
    (folder / "config.json").write_text(json.dumps(spec))
