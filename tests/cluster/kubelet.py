"""A Kubernetes node. Each Spark pod has its own address, and is a container or a plain process.

It is also the scheduler, the garbage collector and the name service. A pod with a node selector is
left to the test. Run it in the cluster's folder, which holds `image` and `node.json`.
"""

import contextlib
import datetime
import http.server
import itertools
import json
import os
import pwd
import re
import signal
import socket
import ssl
import subprocess
import threading
import time
import urllib.error
import urllib.parse
from pathlib import Path

from tests.cluster import image
from tests.cluster.daemons import LOOPBACK
from tests.cluster.kubernetes import NAMESPACE, api

NODE = "node"
FOLDER = Path.cwd()
HOSTS, IMAGE, PODS = FOLDER / "hosts", FOLDER / "image", FOLDER / "pods"
HAS_CONTAINERS = (IMAGE / "rootfs").exists()
RUNC = ["runc", "--root", str(FOLDER / "runc")]
_EXECUTOR_FLAGS = {
    "driver-url": "SPARK_DRIVER_URL",
    "executor-id": "SPARK_EXECUTOR_ID",
    "cores": "SPARK_EXECUTOR_CORES",
    "app-id": "SPARK_APPLICATION_ID",
    "hostname": "SPARK_EXECUTOR_POD_IP",
    "resourceProfileId": "SPARK_RESOURCE_PROFILE_ID",
    "podName": "SPARK_EXECUTOR_POD_NAME",
}


def call(method: str, path: str, body: dict | None = None) -> dict:
    """An object that is not there is {}."""
    try:
        return api(FOLDER / "admin", method, f"/api/v1/namespaces/{NAMESPACE}/{path}", body)
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        return {}


def _now() -> str:
    return f"{datetime.datetime.now(datetime.timezone.utc):%Y-%m-%dT%H:%M:%S.%f}000Z"


class Pod(threading.Thread):
    def __init__(self, pod: dict, address: str, image_env: dict[str, str]) -> None:
        super().__init__(name=pod["metadata"]["name"], daemon=True)
        self.pod, self.address, self.image_env = pod, address, image_env
        [self.container] = pod["spec"]["containers"]
        self.folder = PODS / self.name
        self.process: subprocess.Popen | None = None
        self.deleted_at: float | None = None

    def run(self) -> None:
        binding = {"metadata": {"name": self.name}, "target": {"kind": "Node", "name": NODE}}
        with contextlib.suppress(urllib.error.HTTPError):
            call("POST", f"pods/{self.name}/binding", binding)
        if not re.fullmatch(r"[a-z0-9./:-]+", self.container["image"]):
            self._report("Pending", {"waiting": {"reason": "InvalidImageName"}})
        elif (mounts := self._mount()) is not None:
            self._execute(mounts)

    def stop(self, grace: float) -> None:
        self.deleted_at = self.deleted_at or time.monotonic()
        is_overdue = time.monotonic() - self.deleted_at >= grace
        number = signal.SIGKILL if is_overdue else signal.SIGTERM
        if not self.process or self.process.returncode is not None:
            return
        if HAS_CONTAINERS:
            subprocess.run([*RUNC, "kill", self.name, number.name], capture_output=True)
        else:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def _mount(self) -> dict[str, str] | None:
        """Each mount path, and the folder that takes its place. A config map may come late."""
        volumes, mounts = {each["name"]: each for each in self.pod["spec"]["volumes"]}, {}
        (self.folder / "work").mkdir(parents=True)
        for mount in self.container["volumeMounts"]:
            folder = self.folder / mount["name"]
            folder.mkdir()
            mounts[mount["mountPath"]] = str(folder)
            if name := volumes[mount["name"]].get("configMap", {}).get("name"):
                while not (found := call("GET", f"configmaps/{name}")):
                    if self.deleted_at:
                        return None
                    time.sleep(0.1)
                for file, text in found.get("data", {}).items():
                    (folder / file).write_text(text)
        return mounts

    def _execute(self, mounts: dict[str, str]) -> None:
        fields = {"status.podIP": self.address, "metadata.name": self.name}
        env = {**self.image_env, "SPARK_LOCAL_IP": self.address, "HOME": str(self.folder)}
        for each in self.container["env"]:
            field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            value = fields[field] if field else each.get("value", "").replace("$$", "$")
            env[each["name"]] = value
        how = self._as_container(env, mounts) if HAS_CONTAINERS else self._as_process(env, mounts)
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        self.process = subprocess.Popen(start_new_session=True, **pipes, **how)
        with (self.folder / "log").open("wb", buffering=0) as log, self.process:
            self._report("Running", {"running": {}})
            for line in self.process.stdout:
                log.write(f"{_now()} ".encode() + line)
        code = self.process.returncode
        ended = {"terminated": {"exitCode": 128 - code if code < 0 else code}}
        self._report("Failed" if code else "Succeeded", ended)

    def _as_container(self, env: dict[str, str], mounts: dict[str, str]) -> dict:
        secrets = self.folder / "account"
        secrets.mkdir()
        (secrets / "token").write_text(self._token())
        (secrets / "ca.crt").write_bytes((FOLDER / "server.crt").read_bytes())
        (secrets / "namespace").write_text(NAMESPACE)
        subprocess.run(["chmod", "-R", "a+rwX", self.folder], check=True)
        more = {"/etc/hosts": HOSTS, "/var/run/secrets/kubernetes.io/serviceaccount": secrets}
        del env["HOME"]
        image.write_bundle(self.folder, IMAGE.resolve(), self.container["args"], env, mounts | more)
        return {"args": [*RUNC, "run", self.name], "cwd": self.folder}

    def _as_process(self, env: dict[str, str], mounts: dict[str, str]) -> dict:
        env = {name: mounts.get(value, value) for name, value in env.items()}
        role, *words = self.container["args"]
        for path, folder in mounts.items():
            words = [folder + w[len(path) :] if w.startswith(path) else w for w in words]
        argv = self._driver(env, words) if role == "driver" else self._executor(env)
        own = f"-Djdk.net.hosts.file={HOSTS} -Djava.io.tmpdir={self.folder}/work"
        env["JAVA_TOOL_OPTIONS"], user = own, {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        return {"args": argv, "cwd": self.folder / "work", "env": env, **user}

    def _token(self) -> str:
        account = self.pod["spec"].get("serviceAccountName") or "default"
        return call("POST", f"serviceaccounts/{account}/token", {"spec": {}})["status"]["token"]

    def _driver(self, env: dict[str, str], words: list[str]) -> list[str]:
        """As conf/entrypoint.sh does, with what a real pod finds at fixed places."""
        (self.folder / "token").write_text(self._token())
        mounted = "kubernetes.authenticate.driver.mounted"
        conf = {
            "driver.bindAddress": env["SPARK_DRIVER_BIND_ADDRESS"],
            f"{mounted}.oauthTokenFile": self.folder / "token",
            f"{mounted}.caCertFile": FOLDER / "server.crt",
        }
        flags = [word for k, v in conf.items() for word in ("--conf", f"spark.{k}={v}")]
        return [f"{IMAGE}/bin/spark-submit", *flags, "--deploy-mode", "client", *words]

    def _executor(self, env: dict[str, str]) -> list[str]:
        count = sum(name.startswith("SPARK_JAVA_OPT_") for name in env)
        named = ("SPARK_CLASSPATH", "HADOOP_CONF_DIR", "SPARK_DIST_CLASSPATH")
        path = [env["SPARK_CONF_DIR"], f"{IMAGE}/jars/*", *filter(None, map(env.get, named)), "."]
        return [
            f"{env['JAVA_HOME']}/bin/java",
            *(env[f"SPARK_JAVA_OPT_{number}"] for number in range(count)),
            *(f"-Xmx{env['SPARK_EXECUTOR_MEMORY']}", "-cp", ":".join(path)),
            "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend",
            *(word for flag, name in _EXECUTOR_FLAGS.items() for word in (f"--{flag}", env[name])),
        ]

    def _report(self, phase: str, state: dict) -> None:
        container = {"name": self.container["name"], "state": state}
        status = {"phase": phase, "podIP": self.address, "containerStatuses": [container]}
        call("PATCH", f"pods/{self.name}/status", {"status": status})


class _Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        query, log = dict(urllib.parse.parse_qsl(url.query)), PODS / url.path.split("/")[3] / "log"
        lines = log.read_bytes().splitlines(keepends=True) if log.exists() else []
        since = query.get("sinceTime", "")[:19].encode()
        body = b"".join(line for line in lines if line >= since)
        body = body[: int(query.get("limitBytes", len(body)))]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _register() -> None:
    server = http.server.ThreadingHTTPServer((LOOPBACK, 0), _Logs)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(FOLDER / "server.crt", FOLDER / "server.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = {
        "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        "allocatable": {"memory": "6Gi"},
    }
    api(FOLDER / "admin", "POST", "/api/v1/nodes", {"metadata": {"name": NODE}, "status": status})


def _publish_names(services: list[dict], running: dict[str, Pod]) -> None:
    lines = [f"{LOOPBACK} localhost {socket.gethostname()}\n"]
    for service, pod in itertools.product(services, running.values()):
        if service["spec"]["selector"].items() <= pod.pod["metadata"]["labels"].items():
            lines.append(f"{pod.address} {service['metadata']['name']}.{NAMESPACE}.svc\n")
    # Containers have this very file mounted, and may be reading it.
    HOSTS.touch()
    with HOSTS.open("r+") as hosts:
        hosts.write("".join(lines))
        hosts.truncate()


def _collect_garbage(listed: dict[str, list[dict]]) -> None:
    owners = {pod["metadata"]["uid"] for pod in listed["pods"]}
    for kind, objects in listed.items():
        for about in (each["metadata"] for each in objects):
            is_orphan = any(ref["uid"] not in owners for ref in about.get("ownerReferences", ()))
            if is_orphan and not about.get("deletionTimestamp"):
                call("DELETE", f"{kind}/{about['name']}")


def main() -> None:
    image_env, running = json.loads((FOLDER / "node.json").read_text()), {}
    addresses = (f"127.2.{number // 250}.{number % 250 + 1}" for number in itertools.count())
    _publish_names([], {})
    _register()
    for turn in itertools.count():
        # The pods come last, so that every owner that has been named is among them.
        kinds = ("configmaps",) * (turn % 10 == 0) + ("services", "pods")
        listed = {kind: call("GET", kind)["items"] for kind in kinds}
        present = {pod["metadata"]["uid"]: pod for pod in listed["pods"]}
        for uid, pod in present.items():
            if uid not in running and not pod["spec"].get("nodeSelector"):
                running[uid] = Pod(pod, next(addresses), image_env)
                running[uid].start()
        for uid, pod in list(running.items()):
            about = present.get(uid, {}).get("metadata", {"deletionGracePeriodSeconds": 0})
            if "deletionGracePeriodSeconds" in about:
                pod.stop(about["deletionGracePeriodSeconds"])
                if not pod.is_alive():
                    call("DELETE", f"pods/{running.pop(uid).name}?gracePeriodSeconds=0")
        _publish_names(listed["services"], running)
        _collect_garbage(listed)
        time.sleep(0.3)


if __name__ == "__main__":
    main()
