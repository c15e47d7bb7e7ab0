"""Hadoop's NameNode, DataNode, ResourceManager and NodeManager, with Kerberos on request."""

import getpass
import json
import os
import re
import subprocess
import sysconfig
import urllib.request
from argparse import Namespace
from pathlib import Path
from xml.etree import ElementTree

from tests.cluster.daemons import (
    LIGHT_JVM,
    LOOPBACK,
    Daemons,
    free_ports,
    java_home,
    write_spark_conf,
)
from tests.cluster.downloads import maven_jar

# The server half of the Hadoop release whose client half is inside Spark 3.5.
SERVER_JARS = {
    "org.apache.hadoop:hadoop-client-minicluster:3.3.4": (
        "cd8a1703393946c302bb3a52d0fcd23f6f8ded4554bc0dac5d2ee673dbe2b40e"
    ),
    "org.bouncycastle:bcprov-jdk15on:1.70": (
        "8f3c20e3e2d565d26f33e8d4857a37d0d7f8ac39b62a7026496fcab1bdac30d4"
    ),
    "org.bouncycastle:bcutil-jdk15on:1.70": (
        "52dc5551b0257666526c5095424567fed7dc7b00d2b1ba7bd52298411112b1d0"
    ),
    "org.bouncycastle:bcpkix-jdk15on:1.70": (
        "e5b9cb821df57f70b0593358e89c0e8d7266515da9d088af6c646f63d433c07c"
    ),
}
SPARK_JARS = ("hadoop-client-", "log4j-", "slf4j-", "commons-logging-", "snappy-", "leveldbjni-")
SPARK_JARS += ("jakarta.xml.bind-", "jaxb-", "istack-", "activation-")
NODE_MANAGER = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"
SPARK_DEFAULTS = {
    "spark.executor.instances": "1",
    "spark.yarn.am.memory": "256m",
    "spark.yarn.am.extraJavaOptions": " ".join(LIGHT_JVM),
    "spark.yarn.report.interval": "200ms",
    "spark.yarn.scheduler.heartbeat.interval-ms": "300ms",
}
REALM = "TEST.INVALID"
NODE_MEMORY_MB = 6144


def write_site(path: Path, properties: dict[str, object]) -> None:
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def rest(ui: str, path: str) -> dict:
    """Ask the ResourceManager's web service, such as for `nodes`."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    accept = {"Accept": "application/json"}
    request = urllib.request.Request(f"{ui}/ws/v1/cluster/{path}", headers=accept)
    with direct.open(request, timeout=20) as reply:
        return json.load(reply)


def applications(ui: str) -> list[dict[str, str]]:
    """The table on the web page. This repackaged Hadoop's web service cannot write that list."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{ui}/cluster/apps", timeout=20) as reply:
        rows = re.findall(r'^\["<a href=.*', reply.read().decode(), re.MULTILINE)
    columns = {"user": 1, "queue": 5, "started": 7, "finished": 9, "state": 10, "finalStatus": 11}
    return [
        {"id": re.findall(r"application_[0-9_]+", row)[0]}
        | {name: row.split('","')[place] for name, place in columns.items()}
        for row in rows
    ]


def sites(folder: Path, ports: list[int], master: str, bound: str) -> dict[str, dict[str, object]]:
    """The site files for a `master` host. The nodes' own servers listen on `bound`."""
    names, names_web, manager, scheduler, tracker, _, web = (f"{master}:{port}" for port in ports)
    any_port, localizer = f"{bound}:0", f"{bound}:{ports[5]}"
    user = getpass.getuser()
    core = {
        "fs.defaultFS": f"hdfs://{names}",
        "hadoop.tmp.dir": folder / "data",
        f"hadoop.proxyuser.{user}.hosts": "*",
        f"hadoop.proxyuser.{user}.users": "*",
    }
    hdfs = {
        "dfs.replication": 1,
        "dfs.namenode.http-address": names_web,
        "dfs.datanode.address": any_port,
        "dfs.datanode.ipc.address": any_port,
        "dfs.datanode.http.address": any_port,
        "dfs.datanode.hostname": "localhost" if master == LOOPBACK else master,
    }
    yarn = {
        "yarn.resourcemanager.address": manager,
        "yarn.resourcemanager.scheduler.address": scheduler,
        "yarn.resourcemanager.resource-tracker.address": tracker,
        "yarn.resourcemanager.admin.address": any_port,
        "yarn.resourcemanager.webapp.address": web,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        "yarn.nodemanager.resourcemanager.connect.retry-interval.ms": 500,
        "yarn.nm.liveness-monitor.expiry-interval-ms": 15000,
        "yarn.nodemanager.address": any_port,
        "yarn.nodemanager.localizer.address": localizer,
        "yarn.nodemanager.webapp.address": any_port,
        "yarn.nodemanager.log-dirs": folder / "container-logs",
        "yarn.nodemanager.resource.memory-mb": NODE_MEMORY_MB,
        "yarn.nodemanager.resource.cpu-vcores": 4,
        "yarn.nodemanager.container-monitor.enabled": "false",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "yarn.nodemanager.env-whitelist": "JAVA_HOME,PATH,SPARK_LOCAL_IP,JAVA_TOOL_OPTIONS",
        "yarn.scheduler.minimum-allocation-mb": 128,
        "yarn.scheduler.maximum-allocation-mb": NODE_MEMORY_MB,
        "yarn.application.classpath": folder / "nothing",
    }
    queues = {
        "yarn.scheduler.capacity.root.queues": "default,nightly",
        "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
    }
    for queue in ("default", "nightly"):
        queues[f"yarn.scheduler.capacity.root.{queue}.capacity"] = 50
        queues[f"yarn.scheduler.capacity.root.{queue}.user-limit-factor"] = 2
    return {"core-site": core, "hdfs-site": hdfs, "yarn-site": yarn, "capacity-scheduler": queues}


def _require_kerberos(sites: dict[str, dict[str, object]], folder: Path, kdc_port: int) -> str:
    """Add Kerberos to the site files. Returns the Java option that finds the KDC."""
    principal, keytab = f"hadoop/localhost@{REALM}", folder / "hadoop.keytab"
    sites["core-site"]["hadoop.security.authentication"] = "kerberos"
    sites["hdfs-site"] |= {
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
        "ignore.secure.ports.for.testing": "true",
        "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
    }
    for daemon in ("dfs.namenode", "dfs.datanode"):
        sites["hdfs-site"][f"{daemon}.kerberos.principal"] = principal
        sites["hdfs-site"][f"{daemon}.keytab.file"] = keytab
    for daemon in ("yarn.resourcemanager", "yarn.nodemanager"):
        sites["yarn-site"] |= {f"{daemon}.principal": principal, f"{daemon}.keytab": keytab}
    krb5 = folder / "client-krb5.conf"
    krb5.write_text(
        f"[libdefaults]\ndefault_realm = {REALM}\nudp_preference_limit = 1\n"
        "dns_lookup_kdc = false\n"
        f"[realms]\n{REALM} = {{\nkdc = {LOOPBACK}:{kdc_port}\n}}\n"
    )
    return f"-Djava.security.krb5.conf={krb5}"


def environment() -> dict[str, str]:
    return {"JAVA_HOME": str(java_home()), "SPARK_LOCAL_IP": LOOPBACK}


def prepare(folder: Path, sites: dict[str, dict[str, object]]) -> list[str]:
    """Writes the site files, and gives the command of a daemon up to its class."""
    conf = folder / "hadoop-conf"
    conf.mkdir()
    for name, properties in sites.items():
        write_site(conf / f"{name}.xml", properties)

    java = str(java_home() / "bin" / "java")
    # The venv's own, whichever Spark the jobs use.
    spark_jars = sorted(Path(sysconfig.get_path("purelib"), "pyspark/jars").glob("*.jar"))
    jars = [jar for jar in spark_jars if jar.name.startswith(SPARK_JARS)]
    jars += [maven_jar(*pinned) for pinned in SERVER_JARS.items()]
    janino = [jar for jar in spark_jars if jar.name.startswith(("janino-", "commons-compiler-"))]
    classes = folder / "classes"
    class_path = os.pathsep.join(map(str, [classes, conf, *jars]))
    compiler = [java, *LIGHT_JVM, "-cp", os.pathsep.join(map(str, janino))]
    compiler += ["org.codehaus.commons.compiler.samples.CompilerDemo", "-classpath", class_path]
    subprocess.run(
        [*compiler, "-d", classes, Path(__file__).with_name("HadoopDaemons.java")], check=True
    )
    (classes / "log4j2.properties").write_text(
        "rootLogger = warn, out\nappender.out.type = Console\nappender.out.name = out\n"
        "appender.out.layout.type = PatternLayout\nappender.out.layout.pattern = %d %p %c{1} %m%n\n"
    )

    argv = [java, *LIGHT_JVM, "-Xmx768m", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    return [*argv, f"-Djava.io.tmpdir={folder}", "-cp", class_path]


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    folder = daemons.folder
    kdc_port, *ports = free_ports(8)
    ui = f"http://{LOOPBACK}:{ports[-1]}"
    variables = {
        "MLSUBMIT_TEST_MASTER": "yarn",
        "MLSUBMIT_TEST_UI": ui,
        "MLSUBMIT_TEST_HDFS": f"hdfs://{LOOPBACK}:{ports[0]}",
        "MLSUBMIT_TEST_WEBHDFS": f"http://{LOOPBACK}:{ports[1]}/webhdfs/v1",
        "HADOOP_CONF_DIR": str(folder / "hadoop-conf"),
    }
    env, files = environment(), sites(folder, ports, LOOPBACK, LOOPBACK)
    if options.secure:
        env["JAVA_TOOL_OPTIONS"] = _require_kerberos(files, folder, kdc_port)
        variables["JAVA_TOOL_OPTIONS"] = env["JAVA_TOOL_OPTIONS"]
        variables["MLSUBMIT_TEST_PRINCIPAL"] = f"alice@{REALM}"
        variables["MLSUBMIT_TEST_KEYTAB"] = str(folder / "alice.keytab")
    argv = prepare(folder, files)
    kdc = [str(kdc_port)] if options.secure else []
    daemons.start("masters", [*argv, "HadoopDaemons", *kdc], env)
    daemons.wait_until(lambda: not kdc or (folder / "alice.keytab").exists())
    daemons.start("node", [*argv, NODE_MANAGER], env)
    daemons.wait_until(lambda: "RUNNING" in str(rest(ui, "nodes")))
    return {**variables, "SPARK_CONF_DIR": str(write_spark_conf(folder, SPARK_DEFAULTS))}
