"""GPUs for a driver: leased on this machine, or asked of the cluster manager."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from mlsubmit.backends.base import Owner
from mlsubmit.errors import UsageError
from mlsubmit.planning.plan import LaunchPlan, placeholder

_LEASE, _LIBRARIES = "leased-gpus", "cuda-libraries"


class Grant(NamedTuple):
    plan: LaunchPlan
    uuids: tuple[str, ...] = ()
    # A JVM that inherits these keeps the lease for as long as it lives.
    fds: tuple[int, ...] = ()


def with_lease(plan: LaunchPlan) -> LaunchPlan:
    if not plan.policy.devices:
        return plan
    late = {"CUDA_VISIBLE_DEVICES": placeholder(_LEASE), "LD_LIBRARY_PATH": placeholder(_LIBRARIES)}
    return plan.with_jvm(env={**plan.jvm.env, **late})


@contextlib.contextmanager
def lease(plan: LaunchPlan, owner: Owner) -> Iterator[Grant]:
    devices = plan.policy.devices
    if not devices:
        yield Grant(plan)
        return
    from mlsubmit.host.gpu import leases, preflight

    env = {**os.environ, **plan.spec.env}
    folders = preflight.check(plan.jvm.installation.runtime.gpu_jars(), env, owner.cancel)
    holder = f"{leases.WARM_JVM} of job {plan.id}" if plan.spec.warm else f"job {plan.id}"
    acquire = functools.partial(
        leases.acquire,
        count=devices.number,
        min_free_bytes=devices.min_free_bytes,
        ids=devices.ids,
        avoid=devices.avoid,
        holder=holder,
        env=env,
        cancel=owner.cancel,
    )
    try:
        held = acquire(wait_seconds=0)
    except leases.Busy as busy:
        if not devices.wait_seconds:
            raise
        owner.warn(f"waiting up to {devices.wait_seconds:g} s: {busy.message}")
        held = acquire(wait_seconds=devices.wait_seconds)
    with contextlib.closing(held):
        path = os.pathsep.join(filter(None, [*map(str, folders), env.get("LD_LIBRARY_PATH")]))
        values = {_LEASE: ",".join(held.uuids), _LIBRARIES: path}
        yield Grant(plan.filled(values), held.uuids, held.fds)


def with_gpu_request(plan: LaunchPlan, manager: str) -> LaunchPlan:
    """In cluster mode the cluster manager hands out the devices."""
    devices, jvm = plan.policy.devices, plan.jvm
    if not devices:
        return plan
    if devices.ids or devices.min_free_bytes:
        raise UsageError(
            "--gpu-ids and --gpu-memory choose among this machine's GPUs, "
            "but in cluster mode the cluster manager chooses",
            "use --gpus N alone, or --deploy-mode client",
        )
    from mlsubmit.host.gpu.resources import driver_request

    conf, env, files = driver_request(manager, devices.number, jvm.said)
    return plan.with_conf(conf).with_jvm(
        env={**jvm.env, **env}, files=(*jvm.files, *map(str, files))
    )
