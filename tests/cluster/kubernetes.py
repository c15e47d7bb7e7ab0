"""A real kube-apiserver and etcd, with conf/rbac.yaml applied, and kubelet.py as the only node."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import sys
import urllib.request
from argparse import Namespace
from pathlib import Path

import yaml

from tests.cluster import image, s3
from tests.cluster.daemons import (
    LOOPBACK,
    ClusterError,
    Daemons,
    free_ports,
    java_home,
    spark_home,
    write_spark_conf,
)
from tests.cluster.downloads import cache_folder

PACKAGES = ["kubernetes-server=1.34", "etcd"]
NAMESPACE = "research"
_ROOT = Path(__file__).parents[2]
# The submitter has only what the manifest grants, and the stranger nothing.
_GROUPS = {"admin": "system:masters", "submitter": "mlsubmit-users", "stranger": "others"}


def _program(name: str) -> str:
    prefix = cache_folder() / "kubernetes"
    found = shutil.which(name) or shutil.which(name, path=prefix / "bin")
    if found:
        return found
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise ClusterError(f"put {name} on PATH, or install micromamba so that it can be fetched")
    create = [conda, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *PACKAGES]
    if subprocess.run(create, stdout=2).returncode:
        raise ClusterError(f"{conda} could not install {' and '.join(PACKAGES)}")
    return str(prefix / "bin" / name)


def api(kubeconfig: str | os.PathLike, method: str, path: str, body: dict | None = None) -> dict:
    """Calls the API server as the user of that file."""
    config = json.loads(Path(kubeconfig).read_text())
    cluster = config["clusters"][0]["cluster"]
    request = urllib.request.Request(
        cluster["server"] + path,
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={
            "Authorization": f"Bearer {config['users'][0]['user']['token']}",
            "Content-Type": f"application/{'merge-patch+json' if method == 'PATCH' else 'json'}",
        },
    )
    trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
    )
    with opener.open(request, timeout=20) as reply:
        return json.load(reply)


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    folder = daemons.folder
    etcd_port, peer_port, port = free_ports(3)
    etcd, peer = f"http://{LOOPBACK}:{etcd_port}", f"http://{LOOPBACK}:{peer_port}"
    server = f"https://{LOOPBACK}:{port}"

    key, certificate = folder / "server.key", folder / "server.crt"
    make_certificate = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30"]
    make_certificate += ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    make_certificate += ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run(make_certificate, check=True, capture_output=True)
    _write_users(folder, {"server": server, "certificate-authority": str(certificate)})

    etcd_flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": etcd,
        "advertise-client-urls": etcd,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    server_flags = {
        "etcd-servers": etcd,
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "endpoint-reconciler-type": "none",  # it refuses a loopback address
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": server,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "127.1.0.0/24",
        "disable-admission-plugins": "ServiceAccount",  # no controller runs to create accounts
        "kubelet-preferred-address-types": "InternalIP",
    }
    for name, flags in (("etcd", etcd_flags), ("kube-apiserver", server_flags)):
        daemons.start(name, [_program(name), *(f"--{k}={v}" for k, v in flags.items())])
    admin = folder / "admin"
    daemons.wait_until(lambda: api(admin, "GET", "/api/v1/namespaces/default"))
    api(admin, "POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    default = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
    for each in (default, *yaml.safe_load_all((_ROOT / "conf/rbac.yaml").read_text())):
        group = f"/{'api' if each['apiVersion'] == 'v1' else 'apis'}/{each['apiVersion']}"
        api(admin, "POST", f"{group}/namespaces/{NAMESPACE}/{each['kind'].lower()}s", each)

    (folder / "uploads").mkdir()
    site = {
        "file.upload.path": (folder / "uploads").as_uri(),
        "container.image": "example.invalid/spark:3.5",
        "namespace": NAMESPACE,
        "driver.master": server,
        "authenticate.driver.serviceAccountName": "mlsubmit",
    }
    site = {f"spark.kubernetes.{key}": value for key, value in site.items()}
    site["spark.executor.instances"] = "1"
    variables, connector = {}, {}
    if options.s3 or options.runc:
        variables = s3.serve(daemons)
        site |= s3.settings(variables["MLSUBMIT_TEST_S3_ENDPOINT"]) | s3.KEYS
        site["spark.kubernetes.file.upload.path"] = f"s3a://{s3.BUCKET}/uploads"
        connector = {"AWS_EC2_METADATA_DISABLED": "true"}
        variables["SPARK_DIST_CLASSPATH"] = variables["MLSUBMIT_TEST_S3_JARS"].replace(",", ":")
    if options.runc:
        (folder / "image").symlink_to(image.build())
        env = {}
    else:
        env = _copy_spark(folder / "image", variables.get("SPARK_DIST_CLASSPATH", ""))
    _start_node(daemons, env | connector)
    return variables | {
        "MLSUBMIT_TEST_MASTER": f"k8s://{server}",
        "KUBECONFIG": str(folder / "submitter"),
        "SPARK_CONF_DIR": str(write_spark_conf(folder, site)),
    }


def _write_users(folder: Path, cluster: dict[str, str]) -> None:
    """A kubeconfig for each, by the user's name."""
    tokens = {user: secrets.token_hex(16) for user in _GROUPS}
    files = {"tokens.csv": "".join(f"{t},{u},{u},{_GROUPS[u]}\n" for u, t in tokens.items())}
    for user, token in tokens.items():
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        files[user] = json.dumps(config)
    for name, text in files.items():
        (folder / name).touch(0o600)
        (folder / name).write_text(text)


def _copy_spark(copy: Path, jars: str) -> dict[str, str]:
    """In place of an image: a Spark that any user may read, with `jars`. Gives its variables."""
    for part in ("bin", "jars"):
        shutil.copytree(spark_home() / part, copy / part)
    for jar in filter(None, jars.split(":")):
        shutil.copy(jar, copy / "jars")
    subprocess.run(["chmod", "-R", "a+rX", copy], check=True)
    homes = {"JAVA_HOME": str(java_home()), "SPARK_HOME": str(copy)}
    return homes | {"PATH": os.defpath, "LANG": "C.UTF-8"}


def _start_node(daemons: Daemons, env: dict[str, str]) -> None:
    (daemons.folder / "node.json").write_text(json.dumps(env))
    kubelet = [sys.executable, "-m", "tests.cluster.kubelet"]
    daemons.start("node", kubelet, {"PYTHONPATH": f"{_ROOT}:{_ROOT / 'src'}"})
    daemons.wait_until(lambda: api(daemons.folder / "admin", "GET", "/api/v1/nodes")["items"])
