"""Ask a cluster manager for the GPUs of a driver that it starts."""

from pathlib import Path
from typing import Literal

DISCOVERY_SCRIPT = Path(__file__).with_name("mlsubmit-find-gpus.sh")

_GPU = "spark.driver.resource.gpu."


def driver_request(
    manager: Literal["yarn", "standalone", "kubernetes"], count: int
) -> tuple[dict[str, str], list[Path]]:
    """Spark settings, and files to ship to the driver's working directory, for cluster mode."""
    conf = {_GPU + "amount": str(count)}
    if manager == "standalone":
        # The worker knows its devices, and tells the driver which are its own.
        return conf, []
    conf[_GPU + "discoveryScript"] = f"./{DISCOVERY_SCRIPT.name}"
    # The script counts devices along the PCI bus, so CUDA must too.
    if manager == "yarn":
        conf["spark.yarn.appMasterEnv.CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    else:
        conf["spark.kubernetes.driverEnv.CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        conf[_GPU + "vendor"] = "nvidia.com"
    return conf, [DISCOVERY_SCRIPT]
