"""Ask a cluster manager for the GPUs of a driver that it starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

DISCOVERY_SCRIPT = Path(__file__).with_name("mlsubmit-find-gpus.sh")

_GPU = "spark.driver.resource.gpu."
_DRIVER_ENV = {"yarn": "spark.yarn.appMasterEnv.", "kubernetes": "spark.kubernetes.driverEnv."}


class Request(NamedTuple):
    conf: dict[str, str]
    env: dict[str, str]  # spark-submit's, which a standalone driver inherits
    files: list[Path]  # for the driver's working directory


def driver_request(manager: str, count: int, said: Mapping[str, str]) -> Request:
    """What to add to a submission. A script or vendor among the properties `said` is kept."""
    # Our own key tells the driver (Gpus.java) to keep the runtime to the devices it is given.
    conf = {_GPU + "amount": str(count), "spark.mlsubmit.gpus": str(count)}
    # Addresses count devices along the PCI bus, as nvidia-smi does, so CUDA must too.
    if manager == "standalone":
        return Request(conf, {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [])
    conf[_DRIVER_ENV[manager] + "CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    if manager == "kubernetes":
        conf[_GPU + "vendor"] = said.get(_GPU + "vendor", "nvidia.com")
    if _GPU + "discoveryScript" in said:
        return Request(conf, {}, [])
    conf[_GPU + "discoveryScript"] = f"./{DISCOVERY_SCRIPT.name}"
    return Request(conf, {}, [DISCOVERY_SCRIPT])
