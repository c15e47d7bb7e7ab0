"""From a master URL to its cluster manager."""

import re

from mlsubmit.clusters.base import Cluster
from mlsubmit.clusters.local import Local
from mlsubmit.errors import UsageError


def cluster_for(master: str, deploy_mode: str) -> Cluster:
    if re.fullmatch(r"local(\[(\*|[1-9][0-9]*)(\s*,\s*[0-9]+)?\])?", master):
        return Local(master, deploy_mode)
    # Imported late, since a local run needs none of them.
    if master == "yarn":
        from mlsubmit.clusters.yarn import Yarn

        return Yarn(master, deploy_mode)
    if master.startswith("spark://"):
        from mlsubmit.clusters.standalone import Standalone

        return Standalone(master, deploy_mode)
    if master.startswith("k8s://"):
        from mlsubmit.clusters.kubernetes import Kubernetes

        return Kubernetes(master, deploy_mode)
    raise UsageError(
        f"{master!r} is not a master URL", "use local[N], yarn, spark://HOST:PORT or k8s://URL"
    )
