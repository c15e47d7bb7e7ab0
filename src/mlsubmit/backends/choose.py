"""From a master URL to its back end."""

import re
from importlib import import_module

from mlsubmit.backends.base import Backend
from mlsubmit.backends.pool import Pool
from mlsubmit.backends.process import Process
from mlsubmit.backends.warm import Warm
from mlsubmit.errors import UsageError
from mlsubmit.options.spec import JobSpec

_LOCAL = r"local(\[(\*|[1-9][0-9]*)(\s*,\s*[0-9]+)?\])?"
_CLUSTERS = {"yarn": "Yarn", "spark://.*": "Standalone", "k8s://.*": "Kubernetes"}


def backend_for(spec: JobSpec, pool: Pool | None = None) -> Backend:
    """A warm job uses `pool`, or else the one that this user's launchers share."""
    backend = backend_at(str(spec.master), str(spec.deploy_mode))
    return Warm(backend, pool) if spec.warm else backend


def backend_at(master: str, deploy_mode: str) -> Process:
    if re.fullmatch(_LOCAL, master):
        return Process(master, deploy_mode)
    for pattern, name in _CLUSTERS.items():
        if re.fullmatch(pattern, master, re.DOTALL):
            # Imported late, since a local run needs none of them.
            cluster: type[Process] = getattr(import_module(f"{__package__}.{name.lower()}"), name)
            return cluster(master, deploy_mode)
    raise UsageError(
        f"{master!r} is not a master URL", "use local[N], yarn, spark://HOST:PORT or k8s://URL"
    )
