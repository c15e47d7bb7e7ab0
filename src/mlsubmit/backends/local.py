"""The back end for a local master: one process for one job."""

import re
from collections.abc import Mapping

from mlsubmit.backends import command, driver_setup
from mlsubmit.backends.base import Handle, InferSchemas, Run, RunContext
from mlsubmit.backends.process import ProcessRun
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.planning.launch import Bindings, Launch
from mlsubmit.planning.plan import LaunchPlan

# Nothing outside the JVM needs its ports, and a laptop's host name often does not resolve.
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "localhost",
    "spark.driver.bindAddress": "127.0.0.1",
}
_SIZING_PROPERTIES = ("spark.executor.", "spark.memory.", "spark.default.parallelism")


class Local:
    name = "process"

    def launch(self, plan: LaunchPlan, bindings: Bindings) -> Launch:
        spec, runtime = plan.spec, plan.installation.runtime
        if spec.deploy_mode == "cluster":
            raise UsageError(
                f"the master {spec.master} has no cluster deploy mode",
                "drop --deploy-mode cluster, or name a cluster with --master",
            )
        launch = Launch(plan, bindings, driver_setup.local_root(plan))
        # A profile made for a cluster is often tried out on this machine first.
        for flag in driver_setup.foreign_flags(spec, self.name):
            launch.warnings.append(f"{flag} has no effect on a local master")
        driver_setup.for_this_machine(launch, gpu_jars=spec.uses_gpu or runtime.is_systemml)
        defaults = dict(LOCAL_DEFAULTS)
        if spec.warm:
            # A SparkContext that is kept also keeps its loopback ports, so they get a secret.
            defaults["spark.authenticate"] = "true"
        launch.conf = {k: v for k, v in defaults.items() if k not in plan.site} | launch.conf
        is_direct, request = command.can_be_direct(launch), launch.request
        launch.request = request._replace(
            settings={
                f"{runtime.prefix}.localtmpdir": f"{launch.temp}/runtime",
                **request.settings,
            },
            local_threads=_local_threads(launch),
            quick_exit=is_direct and not (spec.warm or launch.event_log_dir),
        )
        if is_direct:
            command.use_java(launch)
        else:
            command.use_spark_submit(launch)
        return launch

    def largest_heaps(self, plan: LaunchPlan, context: RunContext) -> Mapping[str, int]:
        return {}

    def start(
        self, plan: LaunchPlan, bindings: Bindings, context: RunContext, infer_schemas: InferSchemas
    ) -> Run:
        return ProcessRun(self, plan, bindings, context, infer_schemas, None)

    def attach(self, handle: Handle, context: RunContext) -> Run:
        raise SetupError(f"a job on {handle.master} ends with its launcher", "run it again")


def _local_threads(launch: Launch) -> int | None:
    """The master's threads, 0 for all cores; None if Spark's sizes are not its defaults."""
    spec = launch.plan.spec
    is_resized = any(key.startswith(_SIZING_PROPERTIES) for key in launch.properties)
    if is_resized or spec.launcher != "auto":
        return None
    threads = re.search(r"\[(\*|\d+)", str(spec.master))
    return 1 if threads is None else 0 if threads[1] == "*" else int(threads[1])
