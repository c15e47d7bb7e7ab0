"""From a master URL to its back end."""

import re
from importlib import import_module
from typing import TYPE_CHECKING

from mlsubmit.backends.base import Backend
from mlsubmit.backends.local import Local
from mlsubmit.backends.pool import Pool
from mlsubmit.backends.warm import Warm
from mlsubmit.errors import UsageError
from mlsubmit.options.spec import JobSpec

if TYPE_CHECKING:
    from mlsubmit.backends.cluster import Cluster

_LOCAL = r"local(\[(\*|[1-9][0-9]*)(\s*,\s*[0-9]+)?\])?"
_CLIENTS = {"yarn": "Yarn", "spark://.*": "Standalone", "k8s://.*": "Kubernetes"}


def backend_for(spec: JobSpec, pool: Pool | None = None) -> Backend:
    """The back end for a job. A warm one uses `pool`, or else this user's shared pool."""
    backend = backend_at(str(spec.master))
    return Warm(backend, pool) if spec.warm else backend


def backend_at(master: str) -> "Local | Cluster":
    if re.fullmatch(_LOCAL, master):
        return Local()
    for pattern, name in _CLIENTS.items():
        if re.fullmatch(pattern, master, re.DOTALL):
            # Imported late, since a local run needs none of them.
            from mlsubmit.backends.cluster import Cluster

            return Cluster(getattr(import_module(f"{__package__}.{name.lower()}"), name))
    raise UsageError(
        f"{master!r} is not a master URL", "use local[N], yarn, spark://HOST:PORT or k8s://URL"
    )
