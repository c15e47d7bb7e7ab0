"""A real Airflow on SQLite, in a folder of its own."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.cluster.daemons import LOOPBACK, Daemons, free_ports
from tests.support import write


class Airflow:
    def __init__(self, home: Path, dags: str, env=os.environ) -> None:
        write(home / "dags/dags.py", dags)
        self.home, self.daemons = home, Daemons(home)
        [self._port] = free_ports(1)
        self._url = f"http://{LOOPBACK}:{self._port}"
        settings = {
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__PARALLELISM": "2",
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
            "CORE__EXECUTION_API_SERVER_URL": f"{self._url}/execution/",
            "API__BASE_URL": self._url,
        }
        self.env = {**env, **{f"AIRFLOW__{key}": value for key, value in settings.items()}}
        self.env |= {"AIRFLOW_HOME": str(home), "NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}
        self.run("db", "migrate")

    def run(self, *words: str) -> str:
        argv = [sys.executable, "-m", "airflow", *words]
        done = subprocess.run(argv, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
        return done.stdout

    def serve(self) -> None:
        self.run("dags", "reserialize")
        server = ["api-server", "-H", LOOPBACK, "-p", str(self._port)]
        for words in (server, ["scheduler", "--skip-serve-logs"]):
            self.daemons.start(words[0], [sys.executable, "-m", "airflow", *words], self.env)
        self.daemons.wait_until(lambda: self.api("GET", "dags"))

    def stop(self) -> None:
        for name in self.daemons.names():
            self.daemons.kill(name)

    def api(self, method: str, path: str, body: dict | None = None) -> dict:
        token = self._ask("GET", "auth/token", None, {})["access_token"]
        return self._ask(method, f"api/v2/{path}", body, {"Authorization": f"Bearer {token}"})

    def log_of(self, dag: str) -> str:
        return "".join(path.read_text() for path in self.home.glob(f"logs/dag_id={dag}/**/*.log"))

    def _ask(self, method: str, path: str, body: dict | None, headers: dict) -> dict:
        headers = {**headers, "Content-Type": "application/json"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(f"{self._url}/{path}", data, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=60) as reply:
            return json.load(reply)
