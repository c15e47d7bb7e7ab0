"""Hadoop YARN."""

import contextlib
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from mlsubmit.backends import jarcache, sizes
from mlsubmit.backends.agent_link import STAGING_DIR, needs_connector
from mlsubmit.backends.client import ClusterClient
from mlsubmit.backends.events import AppState
from mlsubmit.errors import SetupError, UsageError, did_you_mean
from mlsubmit.host import folders
from mlsubmit.host.files import cache_key, write_atomically
from mlsubmit.host.site import may_configure_hadoop
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import CATALOG, LaunchPlan, split_alias

_CONF_HINT = "set HADOOP_CONF_DIR to the folder with the cluster's yarn-site.xml and core-site.xml"
_NO_JVM = "the driver's JVM could not start"
_NODE_LOST = "node was lost"
_ARCHIVE = "spark.yarn.archive"
# HDFS would sleep 400 ms whenever a file is closed just before its block is reported. The pause
# doubles, so with more tries a busy NameNode still gets more time than by default.
_CLOSING = "spark.hadoop.dfs.client.block.write.locateFollowingBlock"
_DEFAULTS = {f"{_CLOSING}.initial.delay.ms": "20", f"{_CLOSING}.retries": "14"}
_CLIENT_MODE_DEFAULTS = {
    # Spark would ask once a second whether the application has started.
    "spark.yarn.clientLaunchMonitorInterval": "200ms",
    # This application master only asks for containers, and has nothing to optimise.
    "spark.yarn.am.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}
# Container exit codes of transient faults.
_TRANSIENT = {
    "-100": "the driver's node was lost",
    "-101": "the disks of the driver's node failed",
    "-102": "the driver was preempted",
    "-1000": "the driver's node could not fetch its files",
    "137": "the driver was killed by SIGKILL",
    "143": "the driver was killed by SIGTERM",
}


class Yarn(ClusterClient):
    manager = "yarn"
    title = "YARN"
    unreachable_hint = "check that the cluster is up, and that HADOOP_CONF_DIR describes it"
    staging_keys = (STAGING_DIR, "spark.yarn.stagingDir")
    kept_for_an_executor = 0

    @classmethod
    def user_folder(cls, plan: LaunchPlan) -> str:
        # Relative: in the user's home on the default file system, like Spark's own staging.
        return super().user_folder(plan) or ".mlsubmit"

    @classmethod
    def configure(cls, launch: Launch) -> None:
        spec, given, conf = launch.plan.spec, launch.plan.properties, launch.conf
        by_site = may_configure_hadoop(launch.installation.spark)
        if not by_site and not any(map(os.environ.get, ("HADOOP_CONF_DIR", "YARN_CONF_DIR"))):
            raise SetupError(
                "--master yarn needs a Hadoop configuration, and none is set", _CONF_HINT
            )
        _check_names([*spec.files, *spec.archives])
        launch.takes_aliases = True
        defaults = _DEFAULTS | ({} if spec.deploy_mode == "cluster" else _CLIENT_MODE_DEFAULTS)
        conf |= {key: value for key, value in defaults.items() if key not in given}
        tags = given.get("spark.yarn.tags"), launch.bindings.tag
        conf["spark.yarn.tags"] = ",".join(filter(None, tags))
        env = {name: quote_for_container(value) for name, value in spec.env.items()}
        if spec.image:
            docker = {
                "YARN_CONTAINER_RUNTIME_TYPE": "docker",
                "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE": quote_for_container(spec.image),
            }
            env = {**docker, **env}
        for name, value in env.items():
            conf[f"spark.yarn.appMasterEnv.{name}"] = conf[f"spark.executorEnv.{name}"] = value
        if spec.deploy_mode == "cluster":
            # YARN would run a failed script again; --retries does so only where it can help.
            conf["spark.yarn.maxAppAttempts"] = "1"
            # Spark allows 100 s until the context exists, and large inputs are unpacked first.
            if "spark.yarn.am.waitTime" not in given:
                conf["spark.yarn.am.waitTime"] = "1h"
            conf["spark.yarn.submit.waitAppCompletion"] = "false"
            # Without a UTF-8 locale, Java cannot name a file that is not ASCII.
            if "spark.yarn.appMasterEnv.LC_ALL" not in given:
                conf.setdefault("spark.yarn.appMasterEnv.LC_ALL", "C.UTF-8")
        if _needs_spark_jars(launch.plan):
            conf[_ARCHIVE] = "<uploaded-spark>"

    def is_running(self, tag: str) -> bool | None:
        report = self.ask("application", tag=tag.lower())
        return not status_of(report).is_final if report else None

    def foresee(self, launch: Launch) -> bool:
        if needs_connector(self.handle.user_folder):
            return False
        try:
            self._user_folder = self._remembered_folder.read_text("utf-8")
        except (OSError, UnicodeError):
            return False
        self._take_properties(launch.conf)
        self._upload(launch)
        self._uploads.clear()
        return True

    @property
    def _remembered_folder(self) -> Path:
        """Holds the URI that the user's folder had last time."""
        handle = self.handle
        key = cache_key(sorted(handle.env.items()), handle.user_folder, handle.proxy_user)
        return folders.cache_folder() / f"folder-{key}"

    def _make_user_folder(self) -> str:
        folder = super()._make_user_folder()
        with contextlib.suppress(OSError):
            write_atomically(self._remembered_folder, folder.encode(), durable=False)
        return folder

    def _upload(self, launch: Launch) -> None:
        """Spark itself uploads --files and --archives."""
        launch.jars = [*map(self._cached, launch.jars)]
        if _needs_spark_jars(launch.plan):
            launch.conf[_ARCHIVE] = self._cached_spark_jars()
        if self.is_remote_driver:
            launch.app_jar = self._cached(launch.app_jar)
            self._upload_bundle(launch)

    def _cached_spark_jars(self) -> str:
        spark = self.agent.spark
        listed = (self.conf.get(key) for key in ("spark.jars", "spark.jars.packages"))
        is_extended = any((self.handle.jars, self.handle.packages, *listed))
        used = spark.used_jars(on_yarn=True, with_hive=self.conf.get(CATALOG) == "hive")
        jars = spark.jars() if is_extended else used
        target = f"{self._cache_folder()}/{jarcache.digest([*map(Path, jars)])}/spark.zip"
        self._uploads[target] = {"members": jars}
        return target

    def _cache_folder(self) -> str:
        if self._brings_connector:
            return f"{self.ask('privateFolder', path='.mlsubmit')}/cache"
        return super()._cache_folder()

    def _check(self, launch: Launch) -> None:
        described = self.ask("configuration")
        if not described["has_site_file"] and described["address"].startswith("0.0.0.0"):
            raise SetupError("the Hadoop configuration has no yarn-site.xml", _CONF_HINT)
        self.agent.server = f"the YARN ResourceManager ({described['address']})"
        largest = self._nodes()
        for role in ("driver", "executor") if self.is_remote_driver else ("executor",):
            sizes.require_fit(role, sizes.requested(self.conf, role, overhead=True), largest)
        queue = self.conf.get("spark.yarn.queue")
        # The fair scheduler makes any queue on demand, and this one may below a parent.
        if queue and "." not in queue and described["scheduler"].endswith("CapacityScheduler"):
            known = sorted({name.rpartition(".")[2] for name in self.ask("queues")})
            if queue not in known:
                listed = f"its queues are {', '.join(known[:20])}"
                raise SetupError(f"YARN has no queue {queue}", did_you_mean(queue, known) or listed)
        self.agent.server = "YARN or its file system"

    def _nodes(self) -> list[sizes.Size]:
        return [sizes.Size(**self.ask("largestContainer"))]

    def _status(self) -> AppState:
        report = self.ask("application", tag=self.handle.tag.lower())
        return status_of(report) if report else AppState()

    def _leftovers(self) -> list[str]:
        """A killed driver leaves Spark's own staging folder, with its copy of the keytab."""
        app_id = self.state.app_id
        if not app_id or self.conf.get("spark.yarn.preserve.staging.files") == "true":
            return super()._leftovers()
        sparks = ".sparkStaging"
        if base := self.conf.get("spark.yarn.stagingDir"):
            user = str(self.handle.user_folder).split("/")[-2]
            sparks = f"{base.rstrip('/')}/{user}/{sparks}"
        return [*super()._leftovers(), f"{sparks}/{app_id}"]

    def _kill(self) -> None:
        self.ask("kill", tag=self.handle.tag.lower())


def _needs_spark_jars(plan: LaunchPlan) -> bool:
    """Whether we must upload Spark's JARs, since the site keeps none on the cluster."""
    return not plan.properties.keys() & {"spark.yarn.jars", _ARCHIVE}


def status_of(report: dict[str, Any]) -> AppState:
    state, diagnostics = report["state"], (report["diagnostics"] or "").strip()
    status = AppState("PENDING", report["id"], report["url"] if report["url"] != "N/A" else None)
    if state == "RUNNING":
        return status._replace(state="RUNNING")
    if state == "KILLED" or report["verdict"] == "KILLED":
        return status._replace(state="KILLED", reason=diagnostics.partition("\n")[0] or "killed")
    if state == "FINISHED" and report["verdict"] == "SUCCEEDED":
        return status._replace(state="SUCCEEDED")
    if state in ("FINISHED", "FAILED"):
        reason, transient = _diagnose(diagnostics)
        is_setup = reason.startswith(_NO_JVM)
        return status._replace(
            state="FAILED",
            reason=reason,
            transient=transient,
            is_setup_fault=is_setup,
            may_run_on=reason.endswith(_NODE_LOST),
        )
    return status


def _diagnose(diagnostics: str) -> tuple[str, bool]:
    code = re.search(r"exitCode: (-?[0-9]+)", diagnostics)
    if re.search(r"beyond (the )?'?(physical|virtual)'? memory", diagnostics, re.IGNORECASE):
        return (
            "YARN ended the driver for using too much memory: raise spark.driver.memoryOverhead",
            False,
        )
    if code and code[1] in _TRANSIENT:
        return _TRANSIENT[code[1]], True
    if re.search(r"the first driver was lost|Master for attempt .*timed out", diagnostics):
        return "the driver was preempted, or its node was lost", True
    if re.search("Max number of executor failures|all available nodes are", diagnostics):
        return "too many executors were lost", True
    if "Shutdown hook called before final status" in diagnostics:
        return _TRANSIENT["143"], True
    lines = [line.strip() for line in diagnostics.splitlines() if line.strip()]
    pattern = r"Caused by|Error(?! files)|Unrecognized|User class"
    telling = [line for line in lines if re.match(pattern, line)]
    first = (telling or lines or [""])[0]
    if code and code[1] == "1":
        # Java says why on stdout, which YARN leaves out of its diagnostics.
        said = first if first in telling else "check its options, and the nodes' Java version"
        return f"{_NO_JVM}: {said[:400]}", False
    return first[:400] or "YARN gave no reason", False


def quote_for_container(value: str) -> str:
    """Escapes a variable's value.

    YARN rewrites {{, }} and <CPS>, and then pastes the value into `export NAME="..."`.
    """
    escaped = re.sub(r'([\\$`"])', r"\\\1", value)
    # An empty pair of quotes splits such a marker, and keeps Spark from trimming white space.
    return re.sub(
        r"(?<=\{)(?=\{)|(?<=\})(?=\})|(?<=<)(?=CPS>)|\A(?=[\0- ])|(?<=[\0- ])\Z", '""', escaped
    )


def _check_names(entries: list[str]) -> None:
    seen = set()
    for entry in entries:
        path, alias = split_alias(entry)
        name = alias or PurePosixPath(path).name
        if not re.fullmatch(r"[\w.+@=~-]+", name):
            raise UsageError(
                f"YARN cannot ship a file under the name {name!r}: a shell reads it",
                "give it a plain one, as in FILE#NAME",
            )
        if name in seen:
            raise UsageError(f"two shipped files are called {name}", "rename one with FILE#NAME")
        seen.add(name)
