"""The one back end for clusters. A `ClusterClient` has what is particular to each manager."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from mlsubmit.backends import command, driver_setup
from mlsubmit.backends.agent_link import REMEMBERED_ENV
from mlsubmit.backends.base import Handle, InferSchemas, Run, RunContext
from mlsubmit.backends.client import BUNDLE, BUNDLE_NAME, STREAM, ClusterClient, run_folder
from mlsubmit.backends.process import ProcessRun
from mlsubmit.backends.remote import AbandonedRun, RemoteRun
from mlsubmit.errors import UsageError, without_passwords
from mlsubmit.host.javaopts import EXECUTOR_OPTIONS
from mlsubmit.jvm.build import DRIVER_DISK, DRIVER_DISK_CLASS, EXECUTOR_PLUGIN, has_tables
from mlsubmit.options.values import local_path
from mlsubmit.planning.launch import Bindings, Launch
from mlsubmit.planning.plan import INPUTS, OUTPUTS, LaunchPlan

_TOKENS = "spark.kerberos.access.hadoopFileSystems"
_WITH_TOKENS = r"(hdfs|s?webhdfs)://[^/]+"


class Cluster:
    """In client mode the driver is a process on this machine, as with a local master."""

    def __init__(self, client: type[ClusterClient]) -> None:
        self.client = client
        self.name = client.manager

    def launch(self, plan: LaunchPlan, bindings: Bindings) -> Launch:
        spec = plan.spec
        if flags := driver_setup.foreign_flags(spec, self.name):
            message = f"{flags[0]} has no meaning on {self.client.title}"
            raise UsageError(message, "drop it, or change --master")
        launch = self._with_staging(plan, bindings)
        if _has_remote_driver(plan):
            driver_setup.for_a_node(launch, self.name)
            launch.takes_aliases = True  # the upload sees to them
            launch.conf[BUNDLE] = str(plan.work / BUNDLE_NAME)
            if self.client.has_stream_file and self.client.user_folder(plan):
                launch.conf[STREAM] = "<stream-file>"
        else:
            driver_setup.for_this_machine(launch, gpu_jars=True)
        driver_setup.add_java_options(launch, EXECUTOR_OPTIONS)
        launch.conf |= {f"spark.executorEnv.{name}": value for name, value in spec.env.items()}
        if has_tables(plan.installation):
            plugins = EXECUTOR_PLUGIN, plan.properties.get("spark.plugins")
            launch.conf["spark.plugins"] = ",".join(filter(None, plugins))
        _ask_for_tokens(launch)
        self.client.configure(launch)
        command.use_spark_submit(launch)
        if _has_remote_driver(plan):
            command.make_short_lived(launch, "SPARK_SUBMIT_OPTS", f"-Djava.io.tmpdir={launch.temp}")
        return launch

    def largest_heaps(self, plan: LaunchPlan, context: RunContext) -> Mapping[str, int]:
        with contextlib.closing(self.client(self.handle(plan, plan.tag(1)), context)) as client:
            return client.largest_heaps(plan)

    def start(
        self, plan: LaunchPlan, bindings: Bindings, context: RunContext, infer_schemas: InferSchemas
    ) -> Run:
        client = self.client(self.handle(plan, bindings.tag), context)
        if _has_remote_driver(plan):
            return RemoteRun(context, client, (self.launch(plan, bindings), infer_schemas))
        return ProcessRun(self, plan, bindings, context, infer_schemas, client)

    def attach(self, handle: Handle, context: RunContext) -> Run:
        client = self.client(handle, context)
        if not client.is_remote_driver:
            return AbandonedRun(context, client)
        try:
            client.reach()
        except BaseException:
            client.close()
            raise
        return RemoteRun(context, client)

    def handle(self, plan: LaunchPlan, tag: str) -> Handle:
        spec, (spark, _, java) = plan.spec, plan.installation
        conf = {k: v for k, v in spec.conf.items() if not plan.secrets.hides(k, v)}
        env = {name: os.environ[name] for name in REMEMBERED_ENV if os.environ.get(name)}
        return Handle(
            master=str(spec.master),
            deploy_mode=str(spec.deploy_mode),
            tag=tag,
            spark_home=str(spark.home),
            runtime_home=spec.runtime_home,
            env={k: v if k == "HADOOP_USER_NAME" else _absolute(v) for k, v in env.items()},
            conf=conf | ({"spark.kubernetes.namespace": spec.namespace} if spec.namespace else {}),
            properties_file=spec.properties_file,
            proxy_user=spec.proxy_user,
            user_folder=self.client.user_folder(plan),
            jars=tuple(jar for jar in spec.jars if without_passwords(jar) == jar),
            packages=spec.packages,
            host=os.uname().nodename,
            java_home=str(java.home),
        )

    def _with_staging(self, plan: LaunchPlan, bindings: Bindings) -> Launch:
        """A launch whose scratch, inputs and outputs are where executors can reach them."""
        folder, tag = self.client.user_folder(plan), bindings.tag
        is_remote = _has_remote_driver(plan)
        # Without a shared folder, the job's files lie beside its driver.
        own = run_folder(folder, tag) if folder else tag if is_remote else str(plan.work)
        # A folder on this machine may or may not be mounted on the nodes too.
        disk = own if not folder else None if is_remote else _as_path(own)
        if disk and has_tables(plan.installation):
            launch = Launch(plan, bindings, f"{DRIVER_DISK}:/{tag}")
            launch.request = launch.request._replace(driver_disk=disk, tag=tag)
            launch.conf[f"spark.hadoop.fs.{DRIVER_DISK}.impl"] = DRIVER_DISK_CLASS
        else:
            root = own if folder or is_remote else driver_setup.local_root(plan)
            launch = Launch(plan, bindings, root)
        staging, request = launch.root, launch.request
        launch.request = request = request._replace(own_folders=(*request.own_folders, staging))
        if not (folder or is_remote):
            return launch
        # A remote driver finds the inputs in its bundle, which it unpacks where it runs.
        inputs = INPUTS if is_remote else str(plan.work / INPUTS)
        # Otherwise it leaves them in the staging folder, for `fetch_outputs`.
        sends_outputs = self.client.has_stream_file or not is_remote
        launch.request = request._replace(
            uploads={inputs: f"{staging}/{INPUTS}"} if plan.staged_inputs else {},
            download=f"{staging}/{OUTPUTS}" if sends_outputs and request.outputs else None,
            remove=staging if sends_outputs else None,
        )
        return launch


def _ask_for_tokens(launch: Launch) -> None:
    """With Kerberos, Spark gets tokens only for the default file system and those named here."""
    plan = launch.plan
    places = [launch.root, *(e.source for e in plan.inputs), *(e.target for e in plan.outputs)]
    texts = (place for place in places if isinstance(place, str))
    found = [system[0] for text in texts if (system := re.match(_WITH_TOKENS, text))]
    if found:
        given = (plan.properties.get(key) for key in (_TOKENS, _TOKENS.replace("kerberos", "yarn")))
        launch.conf[_TOKENS] = ",".join(dict.fromkeys([*filter(None, given), *found]))


def _has_remote_driver(plan: LaunchPlan) -> bool:
    return plan.spec.deploy_mode == "cluster"


def _as_path(uri: str) -> str | None:
    return str(local_path(uri)) if uri.startswith("file:") else None


def _absolute(paths: str) -> str:
    return os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
