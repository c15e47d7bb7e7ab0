"""Spark's own master and one worker."""

import json
import urllib.request
from argparse import Namespace
from pathlib import Path

from tests.cluster.daemons import (
    LIGHT_JVM,
    LOOPBACK,
    Daemons,
    free_ports,
    java_home,
    spark_home,
    write_spark_conf,
)


def master_state(ui: str) -> dict:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{ui}/json/", timeout=20) as reply:
        return json.load(reply)


def write_settings(folder: Path, more: dict[str, str]) -> Path:
    # From Spark 4.1 on, the REST port is open by default.
    settings = {"spark.worker.timeout": "20", "spark.master.rest.enabled": "false", **more}
    file = folder / "daemon.properties"
    file.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return file


def environment(folder: Path, disk: Path) -> dict[str, str]:
    return {
        "JAVA_HOME": str(java_home()),
        "SPARK_HOME": str(spark_home()),
        "SPARK_CONF_DIR": str(folder),  # holds no site files, so a job must bring its own settings
        "SPARK_LOCAL_DIRS": str(disk / "local"),
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": " ".join(LIGHT_JVM),
    }


def _daemon(name: str, host: str, ui_port: int, settings: Path) -> list[str]:
    argv = [str(spark_home() / "bin" / "spark-class"), f"org.apache.spark.deploy.{name}"]
    return [*argv, "--host", host, "--webui-port", str(ui_port), "--properties-file", str(settings)]


def master_command(host: str, port: int, ui_port: int, settings: Path) -> list[str]:
    return [*_daemon("master.Master", host, ui_port, settings), "--port", str(port)]


def worker_command(host: str, ui_port: int, settings: Path, disk: Path, master: str) -> list[str]:
    size = ["--cores", "4", "--memory", "4g", "--work-dir", str(disk / "work")]
    return [*_daemon("worker.Worker", host, ui_port, settings), *size, master]


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    folder = daemons.folder
    port, ui_port, worker_ui_port = free_ports(3)
    master, ui = f"spark://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{ui_port}"

    settings = {}
    if options.resource:
        declared = []
        for resource in options.resource:
            name, _, addresses = resource.partition("=")
            settings[f"spark.worker.resource.{name}.amount"] = str(len(addresses.split(",")))
            identity = {"componentName": "spark.worker", "resourceName": name}
            declared.append({"id": identity, "addresses": addresses.split(",")})
        (folder / "resources.json").write_text(json.dumps(declared))
        settings["spark.worker.resourcesFile"] = str(folder / "resources.json")
    properties = write_settings(folder, settings)
    env = environment(folder, folder) | {"SPARK_LOCAL_IP": LOOPBACK}
    daemons.start("master", master_command(LOOPBACK, port, ui_port, properties), env)
    daemons.wait_until(lambda: master_state(ui)["status"] == "ALIVE")
    daemons.start(
        "worker", worker_command(LOOPBACK, worker_ui_port, properties, folder, master), env
    )
    daemons.wait_until(lambda: master_state(ui)["aliveworkers"])
    return {
        "MLSUBMIT_TEST_MASTER": master,
        "MLSUBMIT_TEST_UI": ui,
        "SPARK_CONF_DIR": str(write_spark_conf(folder, {"spark.cores.max": "1"})),
    }
