"""Leases this machine's GPUs for a driver."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from mlsubmit.backends.base import RunContext
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.plan import LaunchPlan


class Lease(NamedTuple):
    # The attempt's, with the devices filled in.
    bindings: Bindings
    uuids: tuple[str, ...] = ()
    # A JVM that inherits these keeps the lease for as long as it lives.
    fds: tuple[int, ...] = ()


@contextlib.contextmanager
def lease(plan: LaunchPlan, bindings: Bindings, context: RunContext) -> Iterator[Lease]:
    devices = plan.policy.devices
    if not devices:
        yield Lease(bindings)
        return
    from mlsubmit.host.gpu import leases, preflight

    env = {**os.environ, **plan.spec.env}
    folders = preflight.check(plan.installation.runtime.gpu_jars(), env, context.cancel)
    holder = f"{leases.WARM_JVM} of job {plan.id}" if plan.spec.warm else f"job {plan.id}"
    acquire = functools.partial(
        leases.acquire,
        count=devices.number,
        min_free_bytes=devices.min_free_bytes,
        ids=devices.ids,
        avoid=bindings.failed_gpus,
        holder=holder,
        env=env,
        cancel=context.cancel,
    )
    try:
        held = acquire(wait_seconds=0)
    except leases.Busy as busy:
        if not devices.wait_seconds:
            raise
        context.warn(f"waiting up to {devices.wait_seconds:g} s: {busy.message}")
        held = acquire(wait_seconds=devices.wait_seconds)
    with contextlib.closing(held):
        path = os.pathsep.join(filter(None, [*map(str, folders), env.get("LD_LIBRARY_PATH")]))
        leased = bindings._replace(gpus=",".join(held.uuids), cuda_libraries=path)
        yield Lease(leased, held.uuids, held.fds)
