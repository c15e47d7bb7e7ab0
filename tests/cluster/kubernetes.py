"""A real kube-apiserver and etcd, with no nodes: pods are accepted and never run."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import urllib.request
from argparse import Namespace
from pathlib import Path

from tests.cluster.daemons import LOOPBACK, ClusterError, Daemons, free_ports, write_spark_conf
from tests.cluster.downloads import cache_folder

PACKAGES = ["kubernetes-server=1.34", "etcd"]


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
    """Call the API server as its administrator."""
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
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    kubeconfig = folder / "kubeconfig"
    cluster = {"server": server, "certificate-authority": str(certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    kubeconfig.write_text(json.dumps(config))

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
    daemons.wait_until(lambda: api(kubeconfig, "GET", "/api/v1/namespaces/default"))
    api(kubeconfig, "POST", "/api/v1/namespaces", {"metadata": {"name": "research"}})

    uploads = folder / "uploads"
    uploads.mkdir()
    site = {"spark.kubernetes.file.upload.path": uploads.as_uri()}
    return {
        "MLSUBMIT_TEST_MASTER": f"k8s://{server}",
        "KUBECONFIG": str(kubeconfig),
        "SPARK_CONF_DIR": str(write_spark_conf(folder, site)),
    }
