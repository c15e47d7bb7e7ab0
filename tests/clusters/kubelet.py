"""Plays the kubelet for a real API server: no container runs, but the driver's command does."""

import datetime
import http.server
import re
import shutil
import ssl
import subprocess
import threading
import urllib.parse

import javaproperties

from tests.cluster import kubernetes
from tests.cluster.daemons import LOOPBACK, spark_home
from tests.clusters.site import Site
from tests.support import eventually


class Kubelet(http.server.ThreadingHTTPServer):
    def __init__(self, site: Site, namespace: str) -> None:
        super().__init__((LOOPBACK, 0), _Logs)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(site.daemons.folder / "server.crt", site.daemons.folder / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.site = site
        self.namespace = f"/api/v1/namespaces/{namespace}"
        self.node = f"node-{self.server_port}"
        self.log: list[str] = []
        self.keeps_logs = True
        self._drivers: dict[str, subprocess.Popen] = {}
        self._seen = {pod["metadata"]["name"] for pod in self.pods()}
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.server_port}},
        }
        self.api("POST", "/api/v1/nodes", {"metadata": {"name": self.node}, "status": status})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def api(self, method: str, path: str, body: dict | None = None) -> dict:
        return kubernetes.api(self.site.env["KUBECONFIG"], method, path, body)

    def pods(self) -> list[dict]:
        return self.api("GET", f"{self.namespace}/pods")["items"]

    def next_pod(self) -> dict:
        [pod] = eventually(
            lambda: [p for p in self.pods() if p["metadata"]["name"] not in self._seen]
        )
        self._seen.add(pod["metadata"]["name"])
        return pod

    def play(self, done: threading.Event) -> None:
        """Runs each new driver pod, and ends its process when the pod is deleted."""
        while not done.wait(0.1):
            for pod in self.pods():
                name, role = pod["metadata"]["name"], pod["metadata"]["labels"].get("spark-role")
                if role == "driver" and name not in self._seen:
                    self._seen.add(name)
                    threading.Thread(target=self.run, args=[pod], daemon=True).start()
                elif pod["metadata"].get("deletionTimestamp") and name in self._drivers:
                    self._drivers[name].kill()
                    self._drivers[name].wait()
                    self.api("DELETE", f"{self.namespace}/pods/{name}?gracePeriodSeconds=0")

    def live_pods(self) -> list[str]:
        return [name for name, driver in self._drivers.items() if driver.poll() is None]

    def admit(self, pod: dict) -> None:
        name = pod["metadata"]["name"]
        self.log = []
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": self.node}}
        self.api("POST", f"{self.namespace}/pods/{name}/binding", binding)
        self.report(pod, "Running", {"running": {}})

    def report(self, pod: dict, phase: str, state: dict, **more: str) -> None:
        container = {"name": pod["spec"]["containers"][0]["name"], "state": state}
        status = {"phase": phase, "containerStatuses": [container], **more}
        self.api(
            "PATCH", f"{self.namespace}/pods/{pod['metadata']['name']}/status", {"status": status}
        )

    def run(self, pod: dict) -> None:
        """Does what the entry point of Spark's image does, with a local master for executors."""
        self.admit(pod)
        [container] = pod["spec"]["containers"]
        [volume] = [
            each for each in pod["spec"]["volumes"] if each["name"] == "spark-conf-volume-driver"
        ]

        def mounted() -> list[dict]:
            maps = self.api("GET", f"{self.namespace}/configmaps")["items"]
            return [
                each for each in maps if each["metadata"]["name"] == volume["configMap"]["name"]
            ]

        folder = self.site.folder / pod["metadata"]["name"]
        folder.mkdir()
        for name, text in eventually(mounted)[0]["data"].items():
            (folder / name).write_text(text)
        # spark-submit fetches --files into a driver pod, but not for the local master used here.
        properties = javaproperties.loads((folder / "spark.properties").read_text())
        for uri in filter(None, properties.get("spark.files", "").split(",")):
            shutil.copy(urllib.parse.urlsplit(uri).path, folder)
        env = {
            each["name"]: re.sub(r"\$\$", "$", each["value"])
            for each in container["env"]
            if "value" in each
        }
        env |= {
            "PATH": self.site.env["PATH"],
            "SPARK_HOME": str(spark_home()),
            "SPARK_LOCAL_IP": LOOPBACK,
        }
        env |= {"SPARK_CONF_DIR": str(folder), "SPARK_LOCAL_DIRS": str(folder)}
        words = [word.replace("/opt/spark/conf", str(folder)) for word in container["args"][1:]]
        submit = [
            spark_home() / "bin" / "spark-submit",
            "--master",
            "local",
            "--deploy-mode",
            "client",
        ]
        # No service leads to this pod, and its fixed ports are not its own.
        for setting in (f"host={LOOPBACK}", "port=0", "blockManager.port=0"):
            submit += ["--conf", f"spark.driver.{setting}"]
        with subprocess.Popen(
            [*submit, *words],
            cwd=folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as driver:
            self._drivers[pod["metadata"]["name"]] = driver
            for line in driver.stdout:
                now = datetime.datetime.now(datetime.timezone.utc)
                self.log.append(f"{now:%Y-%m-%dT%H:%M:%S.%f}000Z {line}")
        code = driver.returncode
        # A pod whose process we have killed is gone.
        if code >= 0:
            self.report(pod, "Failed" if code else "Succeeded", {"terminated": {"exitCode": code}})


class _Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        since = query.get("sinceTime", "")[:19]
        body = "".join(line for line in self.server.log if line >= since).encode()
        body = body[: int(query["limitBytes"]) if self.server.keeps_logs else 0]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
