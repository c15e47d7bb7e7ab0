"""The back end for a local master: one process for one job. The clusters' build on it."""

import contextlib
import os
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlsubmit.backends import command, devices
from mlsubmit.backends.base import Handle, Owner, Run
from mlsubmit.backends.channel import Channel
from mlsubmit.backends.events import Event, Exited, Started
from mlsubmit.backends.pool import PATIENCE_SECONDS
from mlsubmit.errors import MlsubmitError, SetupError, UsageError
from mlsubmit.host import descriptors, javaopts, processes
from mlsubmit.host.blas import automatic_blas, require_blas
from mlsubmit.host.cancel import TICK_SECONDS
from mlsubmit.host.files import make_private
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.site import may_configure_hadoop
from mlsubmit.jvm import archive, probe, protocol
from mlsubmit.jvm.classpath import runtime_jar
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_uri, local_path
from mlsubmit.planning.plan import ROOT, TAG, JvmSpec, LaunchPlan

if TYPE_CHECKING:
    from mlsubmit.backends.application import Application

# Nothing outside the JVM needs its ports, and a laptop's host name often does not resolve.
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "localhost",
    "spark.driver.bindAddress": "127.0.0.1",
}
_SIZING_PROPERTIES = ("spark.executor.", "spark.memory.", "spark.default.parallelism")


class Process:
    name = "process"

    def __init__(self, master: str, deploy_mode: str) -> None:
        self.master = master
        self.deploy_mode = deploy_mode

    def adapt(self, plan: LaunchPlan) -> LaunchPlan:
        if self.deploy_mode == "cluster":
            raise UsageError(
                f"the master {self.master} has no cluster deploy mode",
                "drop --deploy-mode cluster, or name a cluster with --master",
            )
        # A profile made for a cluster is often tried out on this machine first.
        unused = [f"{flag} has no effect on a local master" for flag in self.foreign_flags(plan)]
        plan = plan._replace(warnings=(*plan.warnings, *unused))
        spec, jvm, runtime = plan.spec, plan.jvm, plan.jvm.installation.runtime
        defaults = dict(LOCAL_DEFAULTS)
        if spec.warm:
            # A SparkContext that is kept also keeps its loopback ports, so they get a secret.
            defaults["spark.authenticate"] = "true"
        plan = with_local_driver(plan, gpu_jars=spec.uses_gpu or runtime.is_systemml)
        plan = plan.with_jvm(
            conf={**{k: v for k, v in defaults.items() if k not in jvm.site}, **plan.jvm.conf}
        )
        plan = _with_automatic_blas(plan).filled({ROOT: local_root(plan)})
        plan = plan.with_request(
            settings={
                f"{runtime.prefix}.localtmpdir": f"{jvm.temp}/runtime",
                **plan.request.settings,
            },
            local_threads=_local_threads(plan),
        )
        if not command.can_be_direct(plan):
            return command.as_spark_submit(plan, takes_aliases=False)
        return command.as_direct(plan).with_request(quick_exit=not plan.event_log_dir)

    def largest_heaps(self, plan: LaunchPlan, owner: Owner) -> Mapping[str, int]:
        application = self.application(plan, owner)
        if application is None:
            return {}
        with contextlib.closing(application):
            return application.largest_heaps(plan)

    def start(self, plan: LaunchPlan, owner: Owner) -> Run:
        return ProcessRun(plan, owner, self.application(plan, owner))

    def attach(self, handle: Handle, owner: Owner) -> Run:
        raise SetupError(f"a job on {handle.master} ends with its launcher", "run it again")

    def application(self, plan: LaunchPlan, owner: Owner) -> "Application | None":
        """The cluster's side of an attempt, before anything of it exists."""
        return None

    def connect(self, handle: Handle, owner: Owner) -> "Application | None":
        return None

    def foreign_flags(self, plan: LaunchPlan) -> list[str]:
        """The options that were given and that belong to other back ends."""
        others = [o for o in OPTIONS.values() if o.backends and self.name not in o.backends]
        return [option.flag for option in others if getattr(plan.spec, option.name)]


class _DriverGone(BaseException):
    """It passes the handlers around a library that reads the user's bytes."""


class JvmRun:
    """What all runs share: a process or a warm JVM, its pipes, and on a cluster an application."""

    def __init__(self, owner: Owner, application: "Application | None") -> None:
        self._owner = owner
        self._application = application
        self._channel = Channel(owner.workspace.folder)
        self._process: processes.Process | None = None
        self._patience = PATIENCE_SECONDS if application else 1
        # From the submission on, until the driver has ended its application itself.
        self._needs_kill = False

    @property
    def handle(self) -> Handle | None:
        return self._application.handle if self._application else None

    def start_early(self) -> None:
        """Only a cold JVM for a local master does."""

    def kill(self) -> bool:
        is_gone = self._end_process()
        if self._application and self._needs_kill:
            return self._application.kill() and is_gone
        return is_gone

    def last_events(self) -> Iterator[Event]:
        yield from self._channel.take()
        if self._application:
            yield self._application.state

    def collect(self, folder: Path) -> None:
        """A driver on this machine has written them there, or sent them before its outcome."""

    def release(self) -> None:
        if self._application:
            self._application.release()

    def close(self) -> None:
        self._channel.close()
        if self._application:
            self._application.close()

    def _request(self, plan: LaunchPlan) -> bytes:
        installation = plan.jvm.installation
        request, warnings = probe.restrict(plan.request, installation, self._owner.cancel)
        for warning in warnings:
            self._owner.warn(warning)
        if plan.jvm.blas:
            plan.jvm.blas.ensure_link()
        return protocol.encode(request, installation.runtime)

    def _build(self, jvm: JvmSpec) -> None:
        make_private(Path(jvm.temp))
        probe.prepare(jvm.installation, self._owner.cancel)

    def _prepare(self, plan: LaunchPlan) -> JvmSpec:
        """Builds and uploads what a new JVM needs, which fills the last placeholders."""
        self._build(plan.jvm)
        return (self._application.prepare(plan) if self._application else plan).jvm

    def _survey(self, plan: LaunchPlan, is_alive: Callable[[], bool]) -> None:
        """Through a driver on this machine, which waits to be told how to read remote inputs."""
        if not plan.request.imports:
            return
        from mlsubmit.backends.surveying import survey

        channel, application = self._channel, self._application

        def check() -> None:
            self._owner.cancel.check()
            if channel.frames.outcome or not is_alive():
                raise _DriverGone
            if application and application.is_poll_due():
                channel.pending.append(application.poll())

        # Its own words, or its exit code, then say why.
        with contextlib.suppress(_DriverGone):
            try:
                sources = survey(plan, lambda question: channel.ask(question, check), self._owner)
            except MlsubmitError as error:
                # It ends as after any failed job, so that a warm JVM lives on.
                channel.tell({"refusal": [error.exit_code, error.message, error.hint]}, check)
            else:
                channel.tell({"sources": sources}, check)

    def _run_process(
        self, jvm: JvmSpec, fds: Sequence[int] = (), driver_of: LaunchPlan | None = None
    ) -> Generator[Event, None, int]:
        """Returns its exit code, which is negative for a signal."""
        process = self._process or self._spawn(jvm, fds)
        if driver_of:
            self._survey(driver_of, lambda: process.poll() is None)
        while process.poll() is None:
            if self._channel.is_log_open:
                self._channel.receive()
            elif not self._channel.receive(0):
                processes.exit_code(process, TICK_SECONDS)
            yield from self._tick()
        self._end_process()
        yield from self._channel.take()
        return process.returncode

    def _spawn(self, jvm: JvmSpec, fds: Sequence[int] = ()) -> processes.Process:
        self._owner.cancel.check()
        self._needs_kill = True
        log = self._channel.open_log()
        try:
            process = self._process = command.spawn(jvm, log, fds)
        finally:
            descriptors.close(log)
        self._owner.workspace.guard(process.pid)
        return process

    def _tick(self) -> Iterator[Event]:
        yield from self._channel.take()
        self._owner.cancel.check()
        if self._application and self._application.is_poll_due():
            yield self._application.poll()

    def _end_process(self) -> bool:
        """Keeps reading, since a JVM that cannot write its last output cannot exit."""
        process = self._process
        if process is None:
            return True

        def is_gone() -> bool:
            self._channel.receive(0)
            return process.poll() is not None

        if not processes.end_group(process.pid, is_gone, self._patience):
            return False
        self._process = None
        self._owner.workspace.guard(0)
        self._channel.drain()
        return True


class ProcessRun(JvmRun):
    def __init__(self, plan: LaunchPlan, owner: Owner, application: "Application | None") -> None:
        super().__init__(owner, application)
        self._plan = plan.filled({TAG: plan.tag})

    def start_early(self) -> None:
        self._spawn(self._send(self._plan.with_request(awaits_inputs=True)))

    def _send(self, plan: LaunchPlan) -> JvmSpec:
        jvm = self._prepare(plan)
        self._channel.send(self._request(plan))
        return jvm

    def _start_beside_checks(
        self, plan: LaunchPlan, foreseen: JvmSpec, fds: Sequence[int]
    ) -> JvmSpec:
        """The driver's JVM starts while the agent checks and uploads, and is held until then."""
        cancel, channel, is_kept = self._owner.cancel, self._channel, False
        self._build(foreseen)
        channel.send(self._request(plan.with_request(awaits_checks=True)))
        try:
            process = self._spawn(foreseen, fds)
            jvm = self._prepare(plan)
            # spark-submit fails if it has looked for a JAR before the agent had uploaded it.
            while jvm == foreseen and not channel.frames.has_started and process.poll() is None:
                if not channel.receive(0):
                    processes.exit_code(process, TICK_SECONDS / 5)
                cancel.check()
            is_kept = jvm == foreseen and channel.frames.has_started
        finally:
            if not is_kept:
                # It has submitted nothing, and its log would only mislead.
                self._needs_kill = False
                self._end_process()
                channel.close()
                self._channel = Channel(self._owner.workspace.folder)
        if is_kept:
            channel.tell({"checked": True}, cancel.check)
        else:
            self._channel.send(self._request(plan))
        return jvm

    def events(self) -> Generator[Event, None, None]:
        with devices.lease(self._plan, self._owner) as grant:
            yield Started(grant.uuids)
            if self._process:
                jvm = grant.plan.jvm
                self._channel.tell({"staged": True}, self._owner.cancel.check)
            elif foreseen := self._application and self._application.foresee(grant.plan):
                jvm = self._start_beside_checks(grant.plan, foreseen.jvm, grant.fds)
            else:
                jvm = self._send(grant.plan)
            returncode = yield from self._run_process(jvm, grant.fds, grant.plan)
        frames = self._channel.frames
        if jvm.is_direct:
            archive.look_after(jvm.installation, has_run=frames.has_started)
        if self._application:
            yield self._application.poll()
        self._needs_kill = frames.outcome is None
        yield Exited(returncode, is_over=not self._needs_kill)


def with_local_driver(plan: LaunchPlan, *, gpu_jars: bool) -> LaunchPlan:
    """What a driver on this machine needs, whatever the master."""
    temp = plan.jvm.temp
    own = ["-XX:-UsePerfData", f"-Djava.io.tmpdir={temp}", f"-XX:ErrorFile={temp}/crash.log"]
    own += [] if plan.spec.warm else javaopts.for_one_job(plan.jvm.installation)
    plan = with_java_options(command.with_secret_options_apart(plan), DRIVER_OPTIONS, *own)
    if plan.spec.blas in ("openblas", "mkl"):
        blas = require_blas(plan.spec.blas)
        plan = plan.with_jvm(blas=blas).with_request(
            blas=blas.name, blas_folder=str(blas.link.parent), requires_blas=True
        )
    plan = with_event_log(plan, plan.events_folder.as_uri())
    return devices.with_lease(with_runtime_jars(plan, gpu_jars=gpu_jars))


def with_runtime_jars(plan: LaunchPlan, *, gpu_jars: bool) -> LaunchPlan:
    runtime = plan.jvm.installation.runtime
    libraries = [*runtime.executor_jars(), *(runtime.gpu_jars() if gpu_jars else ())]
    own = runtime_jar(plan.jvm.installation), *libraries
    return plan.with_jvm(jars=(*map(str, own), *plan.jvm.jars))


def with_java_options(plan: LaunchPlan, key: str, *more: str) -> LaunchPlan:
    """Spark lets --conf replace the site's options. All are kept here, and the last one wins."""
    jvm = plan.jvm
    ours = javaopts.join([*javaopts.runtime_options(jvm.installation), *more])
    return plan.with_conf(
        {key: " ".join(filter(None, (ours, jvm.site.get(key), jvm.conf.get(key))))}
    )


def with_event_log(plan: LaunchPlan, own_folder: str | None) -> LaunchPlan:
    """Evidence for -stats and --advise. What the site or the user says about event logs stands."""
    spec, said = plan.spec, plan.jvm.said
    # A warm JVM's log would span many jobs.
    if not (spec.stats or spec.advise) or spec.warm or "spark.eventLog.enabled" in said:
        return plan
    conf = {"spark.eventLog.enabled": "true"}
    if folder := said.get("spark.eventLog.dir"):
        # Spark refuses to start without the folder, and asking for statistics must not fail a job.
        path = local_path(folder)
        is_missing = path and not os.access(plan.jvm.cwd / path, os.W_OK)
        if is_missing or not (own_folder or is_uri(folder)):
            return plan
    elif own_folder:
        conf["spark.eventLog.dir"] = own_folder
    else:
        return plan
    return plan.with_jvm(conf={**conf, **plan.jvm.conf})


def local_root(plan: LaunchPlan) -> str:
    """With a Hadoop configuration around, a bare path may mean HDFS."""
    spark, env = plan.jvm.installation.spark, {**os.environ, **plan.spec.env}
    is_configured = (
        any(map(env.get, ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH")))
        or any(key.startswith("spark.hadoop.fs.default") for key in plan.jvm.said)
        or "spark.driver.extraClassPath" in plan.jvm.said
        or os.access(spark.conf_folder / "core-site.xml", os.F_OK)
        or may_configure_hadoop(spark)
    )
    return f"file:{plan.work}" if is_configured else str(plan.work)


def _with_automatic_blas(plan: LaunchPlan) -> LaunchPlan:
    request, runtime = plan.request, plan.jvm.installation.runtime
    is_configured = f"{runtime.prefix}.native.blas" in request.settings or request.config
    if request.blas or is_configured or runtime.is_systemml:
        return plan
    blas, _ = automatic_blas()
    if blas is None:
        return plan
    return plan.with_jvm(blas=blas).with_request(blas=blas.name, blas_folder=str(blas.link.parent))


def _local_threads(plan: LaunchPlan) -> int | None:
    """None unless the sizes are Spark's defaults, which the driver knows without a context."""
    is_resized = any(key.startswith(_SIZING_PROPERTIES) for key in plan.jvm.said)
    if is_resized or plan.spec.launcher != "auto":
        return None
    threads = re.search(r"\[(\*|\d+)", str(plan.spec.master))
    return 1 if threads is None else 0 if threads[1] == "*" else int(threads[1])
