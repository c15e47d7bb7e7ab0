"""What the back ends for YARN, standalone and Kubernetes have in common."""

import getpass
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from mlsubmit.backends import command, devices
from mlsubmit.backends.application import (
    ARCHIVE,
    BUNDLE,
    BUNDLE_NAME,
    FILE,
    JAR,
    REMEMBERED_ENV,
    STAGING_DIR,
    STREAM,
    Application,
    run_folder,
)
from mlsubmit.backends.base import Handle, Owner, Run
from mlsubmit.backends.process import (
    Process,
    local_root,
    with_event_log,
    with_java_options,
    with_local_driver,
    with_runtime_jars,
)
from mlsubmit.backends.remote import AbandonedRun, RemoteRun
from mlsubmit.errors import SetupError, UsageError, without_passwords
from mlsubmit.host.javaopts import DRIVER_OPTIONS, EXECUTOR_OPTIONS
from mlsubmit.jvm.build import CLUSTER_DRIVER, EXECUTOR_PLUGIN, has_tables
from mlsubmit.options.redaction import searched
from mlsubmit.options.values import local_path
from mlsubmit.planning.plan import (
    INPUTS,
    OUTPUTS,
    ROOT,
    TAG,
    LaunchPlan,
    placeholder,
    split_alias,
)


class Cluster(Process, ABC):
    """In client mode the driver is a process on this machine, as with a local master."""

    # As in "... has no meaning on".
    title: str
    application_class: Callable[[Handle, Owner], Application]
    # Spark properties that name a shared folder, in order of preference.
    staging_keys: tuple[str, ...] = (STAGING_DIR,)
    # Whether Spark takes a local FILE#NAME here.
    takes_aliases = False
    # Whether a remote driver writes its stream to the shared folder, where there is one.
    has_stream_file = True

    @property
    def is_remote_driver(self) -> bool:
        return self.deploy_mode == "cluster"

    @property
    def streams_outputs(self) -> bool:
        """Whether the driver sends staged outputs itself, or leaves them for `fetch_outputs`."""
        return True

    def adapt(self, plan: LaunchPlan) -> LaunchPlan:
        spark = plan.jvm.installation.spark
        if spark.release >= (4, 0):
            raise SetupError(
                f"on Spark {spark.version} the runtime works with a local master only",
                "set SPARK_HOME to a Spark 3.5, or unset it to use the embedded one",
            )
        for flag in self.foreign_flags(plan):
            raise UsageError(
                f"{flag} has no meaning on {self.title}", "drop it, or change --master"
            )
        self.check(plan)
        if self.is_remote_driver:
            plan = self._with_remote_driver(plan)
        else:
            plan = with_local_driver(plan, gpu_jars=True)
        plan = with_java_options(plan, EXECUTOR_OPTIONS)
        plan = plan.with_conf({f"spark.executorEnv.{k}": v for k, v in plan.spec.env.items()})
        if has_tables(plan.jvm.installation):
            plugins = EXECUTOR_PLUGIN, plan.jvm.said.get("spark.plugins")
            plan = plan.with_conf({"spark.plugins": ",".join(filter(None, plugins))})
        plan = self.configure(self._with_staging(plan))
        plan = command.as_spark_submit(plan, takes_aliases=self.takes_aliases)
        if not self.is_remote_driver:
            return plan
        temp = f"-Djava.io.tmpdir={plan.jvm.temp}"
        return command.with_short_lived_jvm(plan, "SPARK_SUBMIT_OPTS", temp)

    @abstractmethod
    def check(self, plan: LaunchPlan) -> None:
        """Checks that need no network and no JVM, since a dry run makes them too."""

    @abstractmethod
    def configure(self, plan: LaunchPlan) -> LaunchPlan:
        """Adds what this manager needs."""

    def start(self, plan: LaunchPlan, owner: Owner) -> Run:
        if not self.is_remote_driver:
            return super().start(plan, owner)
        return RemoteRun(plan, owner, self.application(plan, owner))

    def attach(self, handle: Handle, owner: Owner) -> Run:
        application = self.connect(handle, owner)
        if not self.is_remote_driver:
            return AbandonedRun(owner, application)
        try:
            application.reach()
        except BaseException:
            application.close()
            raise
        return RemoteRun(None, owner, application)

    def application(self, plan: LaunchPlan, owner: Owner) -> Application:
        spec, (spark, _, java) = plan.spec, plan.jvm.installation
        conf = {
            key: value for key, value in spec.conf.items() if not plan.secrets.hides(key, value)
        }
        env = {name: os.environ[name] for name in REMEMBERED_ENV if os.environ.get(name)}
        handle = Handle(
            master=self.master,
            deploy_mode=self.deploy_mode,
            tag=plan.tag,
            spark_home=str(spark.home),
            runtime_home=spec.runtime_home,
            env={k: v if k == "HADOOP_USER_NAME" else _absolute(v) for k, v in env.items()},
            conf=conf | ({"spark.kubernetes.namespace": spec.namespace} if spec.namespace else {}),
            properties_file=spec.properties_file,
            proxy_user=spec.proxy_user,
            user_folder=self.user_folder(plan),
            jars=tuple(jar for jar in spec.jars if without_passwords(jar) == jar),
            packages=spec.packages,
            host=os.uname().nodename,
            java_home=str(java.home),
        )
        return self.connect(handle, owner)

    def connect(self, handle: Handle, owner: Owner) -> Application:
        return type(self).application_class(handle, owner)

    def user_folder(self, plan: LaunchPlan) -> str | None:
        """This user's folder on a file system that the whole cluster shares, if there is one."""
        base = next(filter(None, map(plan.jvm.said.get, self.staging_keys)), None)
        if not base:
            return None
        spec = plan.spec
        name = spec.proxy_user or spec.principal or os.environ.get("HADOOP_USER_NAME")
        user = re.split("[/@]", name or getpass.getuser())[0]
        return "/".join((base.rstrip("/"), re.sub(r"[^\w.-]", "_", user, flags=re.A), ".mlsubmit"))

    def _with_remote_driver(self, plan: LaunchPlan) -> LaunchPlan:
        request, blas = plan.request, plan.spec.blas
        # It has its own libraries, and says so if this one is not among them.
        if blas in ("openblas", "mkl"):
            plan = plan.with_request(blas=blas, requires_blas=True)
        # Spark puts each of --files in the driver's working directory.
        shipped = (
            each._replace(source=each.name) if each.copy else each for each in request.shipped
        )
        secrets = tuple(searched(plan.secrets.of(plan.spec)))
        plan = plan.with_request(shipped=tuple(shipped), secrets=secrets)
        plan = plan.with_jvm(main_class=CLUSTER_DRIVER, app_args=(placeholder(TAG),))
        plan = with_runtime_jars(with_java_options(plan, DRIVER_OPTIONS), gpu_jars=True)
        conf = {"spark.mlsubmit.bundle": placeholder(BUNDLE, str(plan.work / BUNDLE_NAME))}
        if self.has_stream_file and self.user_folder(plan):
            conf["spark.mlsubmit.stream"] = placeholder(STREAM)
        # It cannot reach the job's folder.
        return devices.with_gpu_request(with_event_log(plan, None).with_conf(conf), self.name)

    def _with_staging(self, plan: LaunchPlan) -> LaunchPlan:
        """Scratch, inputs and outputs go where executors can reach them."""
        request, folder = plan.request, self.user_folder(plan)
        if not (folder or self.is_remote_driver):
            return plan.filled({ROOT: local_root(plan)})
        # Beside a remote driver is enough for all that its executors do not read or write.
        staging = run_folder(folder, placeholder(TAG)) if folder else placeholder(TAG)
        # A remote driver finds the inputs in its bundle, which it unpacks where it runs.
        inputs = INPUTS if self.is_remote_driver else str(plan.work / INPUTS)
        return plan.with_request(
            uploads={inputs: f"{staging}/{INPUTS}"} if plan.staged_inputs else {},
            download=f"{staging}/{OUTPUTS}" if self.streams_outputs and request.outputs else None,
            remove=staging if self.streams_outputs else None,
            own_folders=(*request.own_folders, staging),
        ).filled({ROOT: staging})


def needs_shared_disk(plan: LaunchPlan) -> bool:
    """Whether executors are sure to read or write the job's own files."""
    request = plan.request
    is_staged = bool(request.outputs or plan.staged_inputs)
    is_converted = any(each.by_executors and not each.takes_own_format for each in request.exports)
    return is_converted or plan.uses_catalog or (is_staged and plan.spec.exec == "spark")


def no_shared_disk() -> SetupError:
    return SetupError(
        "the executors must read or write this job's inputs and outputs, and share no disk with "
        "its driver",
        f"add --conf {STAGING_DIR}=URI, with a folder that every node reaches",
    )


def with_uploaded_jars(plan: LaunchPlan, *, with_driver: bool) -> LaunchPlan:
    jvm = plan.jvm
    app_jar = _uploaded(JAR, jvm.app_jar) if with_driver else jvm.app_jar
    return plan.with_jvm(app_jar=app_jar, jars=tuple(_uploaded(JAR, jar) for jar in jvm.jars))


def with_all_uploaded(plan: LaunchPlan) -> LaunchPlan:
    """For a manager to which Spark sends only the paths of local files."""
    return with_uploaded_jars(plan, with_driver=True).with_jvm(
        files=tuple(_uploaded(FILE, entry) for entry in plan.jvm.files),
        archives=tuple(_uploaded(ARCHIVE, entry) for entry in plan.jvm.archives),
    )


def _uploaded(name: str, entry: str) -> str:
    return placeholder(name, entry) if local_path(split_alias(entry)[0]) else entry


def _absolute(paths: str) -> str:
    return os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
