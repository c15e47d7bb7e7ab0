"""A check: a run whose driver, on this machine, only compiles the script."""

from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.machine import default_driver_memory
from mlsubmit.options.spec import GPU_OPTIONS, OPTIONS, JobSpec
from mlsubmit.options.values import AUTO, size_bytes
from mlsubmit.planning.plan import LaunchPlan, Policy

_OWN_HEAP, _QUICK_START = "1g", "-XX:TieredStopAtLevel=1"
# With these the compiler would start Spark to learn the executors' size.
_OF_A_CLUSTER = ("spark.executor.", "spark.memory.", "spark.default.parallelism")


def as_check(plan: LaunchPlan, heap: int | None = None, *, may_be_warm: bool = True) -> LaunchPlan:
    """The plan of a job's check. By default it compiles for the heap that the job asks for.

    A job on a local master keeps its JVM's settings, so that it shares a warm one with its checks.
    """
    spec, conf, site = plan.spec, dict(plan.conf), plan.site
    is_sized = spec.driver_memory not in (None, AUTO)
    heap = heap or size_bytes(str(spec.driver_memory) if is_sized else default_driver_memory())
    unused = [*GPU_OPTIONS, "stats", "advise", "detach", "orphan"]
    unused += (name for name, option in OPTIONS.items() if option.backends)
    spec = spec._replace(**{name: JobSpec._field_defaults[name] for name in unused})
    if not is_sized or not plan.is_local:
        spec = spec._replace(driver_memory=_OWN_HEAP)
        conf["spark.driver.memory"] = _OWN_HEAP
        conf[DRIVER_OPTIONS] = " ".join(filter(None, (_QUICK_START, conf.get(DRIVER_OPTIONS))))
    if not plan.is_local:
        spec = spec._replace(master="local[*]", deploy_mode="client")
        conf = {key: value for key, value in conf.items() if not key.startswith(_OF_A_CLUSTER)}
        site = {key: value for key, value in site.items() if not key.startswith(_OF_A_CLUSTER)}
        conf |= {"spark.master": "local[*]", "spark.submit.deployMode": "client"}
    return plan._replace(
        spec=spec._replace(warm=spec.warm and may_be_warm),
        # Its record goes with the temporary folder.
        folder=plan.work / "check" / plan.id,
        conf=conf,
        site=site,
        policy=Policy(plan.policy.timeout, retries=0, retry_delay=0, devices=None),
        warnings=(),
        repeats=None,
        check_heap=heap,
    )
