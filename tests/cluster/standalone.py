"""Spark's own master and one worker."""

import json
import urllib.request
from argparse import Namespace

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


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    folder = daemons.folder
    port, ui_port, worker_ui_port = free_ports(3)
    master, ui = f"spark://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{ui_port}"

    settings = {"spark.worker.timeout": "20"}
    if options.resource:
        declared = []
        for resource in options.resource:
            name, _, addresses = resource.partition("=")
            settings[f"spark.worker.resource.{name}.amount"] = str(len(addresses.split(",")))
            identity = {"componentName": "spark.worker", "resourceName": name}
            declared.append({"id": identity, "addresses": addresses.split(",")})
        (folder / "resources.json").write_text(json.dumps(declared))
        settings["spark.worker.resourcesFile"] = str(folder / "resources.json")
    properties = folder / "daemon.properties"
    properties.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))

    env = {
        "JAVA_HOME": str(java_home()),
        "SPARK_HOME": str(spark_home()),
        "SPARK_CONF_DIR": str(folder),  # holds no site files, so a job must bring its own settings
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": " ".join(LIGHT_JVM),
    }
    spark_class = str(spark_home() / "bin" / "spark-class")
    common = ["--host", LOOPBACK, "--properties-file", str(properties)]
    master_args = ["--port", str(port), "--webui-port", str(ui_port)]
    worker_args = ["--cores", "4", "--memory", "4g", "--webui-port", str(worker_ui_port)]
    worker_args += ["--work-dir", str(folder / "work"), master]

    package = "org.apache.spark.deploy"
    daemons.start("master", [spark_class, f"{package}.master.Master", *common, *master_args], env)
    daemons.wait_until(lambda: master_state(ui)["status"] == "ALIVE")
    daemons.start("worker", [spark_class, f"{package}.worker.Worker", *common, *worker_args], env)
    daemons.wait_until(lambda: master_state(ui)["aliveworkers"])
    return {
        "MLSUBMIT_TEST_MASTER": master,
        "MLSUBMIT_TEST_UI": ui,
        "SPARK_CONF_DIR": str(write_spark_conf(folder, {"spark.cores.max": "1"})),
    }
