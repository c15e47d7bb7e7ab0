"""Has a driver on this machine compile a job's script, whatever the job's master."""

import contextlib
from typing import NamedTuple

from mlsubmit.backends.base import Owner
from mlsubmit.backends.choose import backend_for
from mlsubmit.backends.events import AppState, Exited, Outcome, Output
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.machine import default_driver_memory
from mlsubmit.host.streams import Streams
from mlsubmit.options.redaction import Scrubber
from mlsubmit.options.spec import GPU_OPTIONS, OPTIONS, JobSpec
from mlsubmit.options.values import AUTO, size_bytes
from mlsubmit.planning.operations import Operation, operations_of
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run.classify import Evidence, classify
from mlsubmit.run.record import Ending

_OWN_HEAP, _QUICK_START = "1g", "-XX:TieredStopAtLevel=1"
_LOG_BYTES = 65536
# With these the compiler would start Spark to learn the executors' size.
_OF_A_CLUSTER = ("spark.executor.", "spark.memory.", "spark.default.parallelism")


class Compiled(NamedTuple):
    ending: Ending
    operations: list[Operation]


def as_check(plan: LaunchPlan, heap: int | None = None) -> LaunchPlan:
    """`plan` is as no back end has adapted it. The default `heap` is the one that it asks for.

    A job on a local master keeps its JVM's settings, so that it shares a warm one with its checks.
    """
    spec = plan.spec
    is_sized = spec.driver_memory not in (None, AUTO)
    heap = heap or size_bytes(str(spec.driver_memory) if is_sized else default_driver_memory())
    unused = [*GPU_OPTIONS, "stats", "advise", "detach"]
    unused += (name for name, option in OPTIONS.items() if option.backends)
    spec = spec._replace(**{name: JobSpec._field_defaults[name] for name in unused})
    flags = tuple(word for word in plan.request.flags if word not in ("-gpu", "force"))
    plan = plan._replace(spec=spec, policy=plan.policy._replace(devices=None))
    plan = plan.with_request(check_heap=heap, flags=flags)
    if not is_sized or not plan.is_local:
        plan = plan._replace(spec=spec._replace(driver_memory=_OWN_HEAP))
        quick = " ".join(filter(None, (_QUICK_START, plan.jvm.conf.get(DRIVER_OPTIONS))))
        plan = plan.with_conf({"spark.driver.memory": _OWN_HEAP, DRIVER_OPTIONS: quick})
    if plan.is_local:
        return plan
    conf = {key: value for key, value in plan.jvm.conf.items() if not key.startswith(_OF_A_CLUSTER)}
    site = {key: value for key, value in plan.jvm.site.items() if not key.startswith(_OF_A_CLUSTER)}
    conf |= {"spark.master": "local[*]", "spark.submit.deployMode": "client"}
    spec = plan.spec._replace(master="local[*]", deploy_mode="client")
    return plan._replace(spec=spec).with_jvm(conf=conf, site=site)


def compile_script(check: LaunchPlan, owner: Owner, streams: Streams) -> Compiled:
    """The inputs, or their sidecars, are staged by now. `streams` get what the options ask for."""
    backend, scrubber = backend_for(check.spec), Scrubber(check.secrets.of(check.spec))
    plan, log = backend.adapt(check), b""
    outcome, exited = None, Exited(None, is_over=False)
    shown = ("log", "report") if check.spec.verbose else ("report",) * bool(check.spec.explain)
    with contextlib.closing(backend.start(plan, owner)) as run:
        try:
            with contextlib.closing(run.events()) as events:
                for event in events:
                    match event:
                        case Output(kind, data):
                            log = (log + data)[-_LOG_BYTES:] if kind == "log" else log
                            if kind in shown:
                                streams.err(scrubber.feed(data), owner.cancel)
                        case Outcome():
                            outcome = event
                        case Exited():
                            exited = event
        finally:
            if not exited.is_over:
                run.kill()
    evidence = Evidence(outcome, exited.returncode, log.decode(errors="replace"), AppState())
    ending = classify(evidence, plan, {"master": plan.spec.master})
    if ending.returncode and check.spec.debug and not check.spec.verbose:
        streams.err(scrubber.text(evidence.log).encode(), owner.cancel)
    cause, hint = (text and scrubber.text(text) for text in (ending.cause, ending.hint))
    told = outcome.operations if outcome else ()
    return Compiled(ending._replace(cause=cause, hint=hint), operations_of(told, plan.request))
