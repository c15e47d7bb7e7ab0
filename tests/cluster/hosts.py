"""A cluster on four hosts, each a network namespace with a name and a disk of its own.

A switch, in a namespace too, joins them, and nothing leads outside. They last as long as their
processes. The edge host is like a laptop: no other host knows its name. All this needs root.
"""

import json
import shlex
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from mlsubmit.host.folders import cache_folder
from tests.cluster import standalone, yarn
from tests.cluster.daemons import ClusterError, Daemons, write_spark_conf

ADDRESSES = {
    "edge": "10.77.0.1",
    "master": "10.77.0.2",
    "worker1": "10.77.0.3",
    "worker2": "10.77.0.4",
}
WORKERS = ("worker1", "worker2")
MASTER_PORT, UI_PORT = 7077, 8080
_HADOOP_PORTS = [8020, 9870, 8032, 8030, 8031, 8040, 8088]
_GET = (
    "import sys, urllib.request as r;"
    "request = r.Request(sys.argv[1], headers={'Accept': 'application/json'});"
    "sys.stdout.buffer.write(r.build_opener(r.ProxyHandler({})).open(request, timeout=20).read())"
)


class Hosts:
    def __init__(self, daemons: Daemons) -> None:
        self.daemons = daemons
        # On each host, this path leads to its own disk.
        self.disk = daemons.folder / "disk"

    def disk_of(self, host: str) -> Path:
        """As this machine sees it."""
        return self.daemons.folder / "disks" / host

    def on(self, host: str) -> list[str]:
        """What to put before a command to run it there."""
        enter = ["nsenter", "--target", str(self.daemons.pid(host)), "--net", "--mount", "--uts"]
        return [*enter, "env", f"--chdir={self.disk}", f"TMPDIR={self.disk}"]

    def run(self, host: str, *argv: str) -> str:
        done = subprocess.run([*self.on(host), *argv], capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"{argv[0]} failed on {host}: {done.stderr}")
        return done.stdout

    def get(self, url: str) -> str:
        """A web page, as the master host sees it."""
        return self.run("master", sys.executable, "-ISc", _GET, url)

    def unplug(self, host: str) -> None:
        """Cuts a host from all others, in silence."""
        self.run("switch", "ip", "link", "set", "dev", host, "nomaster")

    def block(self, host: str, port: int) -> None:
        """Cuts a host from one port."""
        self.run(host, "ip", "rule", "add", "ipproto", "tcp", "dport", str(port), "blackhole")

    def mend(self) -> None:
        for host in ADDRESSES:
            self.run("switch", "ip", "link", "set", "dev", host, "master", "bridge0")
            for _ in range(self.run(host, "ip", "rule").count("blackhole")):
                self.run(host, "ip", "rule", "del", "blackhole")

    def create(self) -> None:
        self.disk.mkdir()
        self._hold("switch", [])
        self.run("switch", "ip", "link", "add", "name", "bridge0", "up", "type", "bridge")
        for host, address in ADDRESSES.items():
            self._hold(host, self._mounts(host))
            peer = ["peer", "eth0", "netns", str(self.daemons.pid(host))]
            self.run("switch", "ip", "link", "add", "name", host, "type", "veth", *peer)
            self.run("switch", "ip", "link", "set", "dev", host, "master", "bridge0", "up")
            self.run(host, "ip", "address", "add", f"{address}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                self.run(host, "ip", "link", "set", device, "up")
            self.run(host, "hostname", host)

    def _mounts(self, host: str) -> list[list[str]]:
        self.disk_of(host).mkdir(parents=True)
        names = {"localhost": "127.0.0.1", **ADDRESSES, "edge": "127.0.1.1"}
        if host != "edge":
            del names["edge"]
        known = self.daemons.folder / f"{host}.hosts"
        known.write_text("".join(f"{address} {name}\n" for name, address in names.items()))
        mounts = [
            ["mount", "--bind", str(known), "/etc/hosts"],
            ["mount", "--bind", str(self.disk_of(host)), str(self.disk)],
        ]
        # A node must get our JARs from the job.
        return (
            mounts
            if host == "edge"
            else [*mounts, ["mount", "-t", "tmpfs", "none", str(cache_folder())]]
        )

    def _hold(self, host: str, mounts: list[list[str]]) -> None:
        """Starts the process that keeps a host's namespaces alive."""
        ready = self.daemons.folder / f"{host}.ready"
        steps = [*mounts, ["touch", str(ready)], ["exec", "sleep", "infinity"]]
        script = " && ".join(map(shlex.join, steps))
        self.daemons.start(host, ["unshare", "--net", "--mount", "--uts", "sh", "-c", script])
        self.daemons.wait_until(ready.exists)


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    """HDFS runs beside either manager, but is the default file system for YARN only."""
    if options.kind not in ("standalone", "yarn") or options.secure or options.resource:
        raise ClusterError("--hosts is for a plain standalone or yarn")
    hosts, folder = Hosts(daemons), daemons.folder
    hosts.create()
    sites = yarn.sites(hosts.disk, _HADOOP_PORTS, "master", "0.0.0.0")
    java, env = yarn.prepare(folder, sites), yarn.environment()
    del env["SPARK_LOCAL_IP"]
    daemons.start("masters", [*hosts.on("master"), *java, "HadoopDaemons"], env)
    nodes = f"http://master:{_HADOOP_PORTS[-1]}/ws/v1/cluster/nodes"
    variables = {"MLSUBMIT_TEST_HDFS": f"hdfs://master:{_HADOOP_PORTS[0]}"}
    if options.kind == "yarn":
        for host in WORKERS:
            daemons.start(f"{host}-node", [*hosts.on(host), *java, yarn.NODE_MANAGER], env)
        daemons.wait_until(lambda: hosts.get(nodes).count("RUNNING") == len(WORKERS))
        defaults = yarn.SPARK_DEFAULTS
        variables |= {
            "MLSUBMIT_TEST_MASTER": "yarn",
            "MLSUBMIT_TEST_UI": f"http://master:{_HADOOP_PORTS[-1]}",
            "HADOOP_CONF_DIR": str(folder / "hadoop-conf"),
        }
    else:
        defaults, variables = {"spark.cores.max": "1"}, variables | _start_standalone(hosts)
        daemons.wait_until(lambda: hosts.get(nodes))
    conf = write_spark_conf(folder, defaults, on_loopback=False)
    return variables | {
        "SPARK_CONF_DIR": str(conf),
        "MLSUBMIT_TEST_EDGE": shlex.join(hosts.on("edge")),
    }


def _start_standalone(hosts: Hosts) -> dict[str, str]:
    daemons, url, ui = hosts.daemons, f"spark://master:{MASTER_PORT}", f"http://master:{UI_PORT}"
    env = standalone.environment(daemons.folder, hosts.disk)
    settings = standalone.write_settings(daemons.folder, {})
    master = standalone.master_command("master", MASTER_PORT, UI_PORT, settings)
    daemons.start("spark-master", [*hosts.on("master"), *master], env)
    for host in WORKERS:
        worker = standalone.worker_command(host, UI_PORT + 1, settings, hosts.disk, url)
        daemons.start(f"{host}-node", [*hosts.on(host), *worker], env)
    daemons.wait_until(lambda: json.loads(hosts.get(f"{ui}/json/"))["aliveworkers"] == len(WORKERS))
    return {"MLSUBMIT_TEST_MASTER": url, "MLSUBMIT_TEST_UI": ui}
