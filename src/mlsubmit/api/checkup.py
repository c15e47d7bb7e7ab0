"""`doctor --master`: a job that starts one executor, and has Checkup.java look at it."""

import json
from typing import Any

from mlsubmit.api.submission import Submission, keywords
from mlsubmit.errors import MlsubmitError
from mlsubmit.host.streams import Capture
from mlsubmit.jvm.build import DRIVER_DISK
from mlsubmit.options.spec import OPTIONS

_DEFAULTS = {"spark.mlsubmit.checkupSeconds": "90", "spark.dynamicAllocation.enabled": "false"}


def check_cluster(master: str, profile: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Entries for the doctor's `checks`. The driver runs on this machine."""
    top = keywords(options)
    conf = _DEFAULTS | OPTIONS["conf"].kind.parse(top.values.get("conf", {}), top.base)
    own: dict[str, Any] = {
        "dml": "x = 1",
        "name": "doctor",
        "master": master,
        "deploy_mode": "client",
    }
    own |= {"num_executors": 1, "conf": conf, "warm": False, "detach": False}
    try:
        submission = Submission.of(keywords({**options, **own}), profile=profile)
        scratch = submission.dry_run(Capture()).details["runtime_settings"]["sysds.scratch"]
        job = submission.run(Capture())
    except MlsubmitError as error:
        return [_check("executor", error.message, error.hint or "")]
    if job.returncode:
        return [_check("executor", str(job.cause), job.status()["hint"] or f"see {job.log_path}")]
    driver, (host, java, spark, sees_staging) = json.loads(job.stdout)
    ours, folder = job.status()["versions"]["spark"], scratch.partition("/runs/")[0]
    if scratch.startswith(f"{DRIVER_DISK}:"):
        staging = _check("staging", "on this machine; executors reach it through the driver")
    elif sees_staging:
        staging = _check("staging", f"{folder}, which the executor sees too")
    else:
        fix = "set spark.mlsubmit.stagingDir to a URI that every node reaches, or unset it"
        staging = _check("staging", f"the executor does not see {folder}", fix)
    match = (
        None if spark == ours else f"run `pip install pyspark=={spark}`; this machine has {ours}"
    )
    return [
        _check("executor", f"on {host}, with Java {java} and Spark {spark}", match),
        _check("network", f"the executor reaches the driver at {driver}"),
        staging,
    ]


def _check(name: str, detail: str, fix: str | None = None) -> dict[str, Any]:
    return {"name": name, "ok": fix is None, "detail": detail, "fix": fix or None}
