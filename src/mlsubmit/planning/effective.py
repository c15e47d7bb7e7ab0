"""Each option's effective value, with the site's settings and our defaults, and its origin."""

import os
from collections.abc import Sequence
from typing import Any

from mlsubmit.host.machine import default_driver_memory
from mlsubmit.host.site import site_properties, site_script
from mlsubmit.host.spark import Spark, find_spark
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import is_local_master
from mlsubmit.planning.checks import normal_driver_memory


def with_defaults(spec: JobSpec, site: dict[str, str], spark: Spark) -> JobSpec:
    """The last two layers of precedence: the site's settings, then our defaults."""
    master = spec.master or site.get("spark.master") or "local[*]"
    deploy_mode = spec.deploy_mode
    if master in ("yarn-client", "yarn-cluster"):
        master, deploy_mode = "yarn", deploy_mode or master.removeprefix("yarn-")
    # The site's cluster mode is meant for the site's cluster, not for a run on this machine.
    site_mode = None if is_local_master(master) else site.get("spark.submit.deployMode")
    memory = (
        spec.driver_memory
        or site.get("spark.driver.memory")
        or os.environ.get("SPARK_DRIVER_MEMORY")
    )
    if not memory and not _sets_driver_memory(site_script(spark)):
        memory = default_driver_memory()
    return spec._replace(
        master=master,
        deploy_mode=deploy_mode or site_mode or "client",
        # A remote driver is not ours to keep.
        warm=spec.warm and (deploy_mode or site_mode) != "cluster",
        driver_memory=memory and normal_driver_memory(memory),
    )


def _sets_driver_memory(shell_script: str) -> bool:
    return any(
        "SPARK_DRIVER_MEMORY=" in line.partition("#")[0] for line in shell_script.split("\n")
    )


def options_and_origins(layers: Sequence[Layer]) -> dict[str, dict[str, Any]]:
    """Each option's value and origin. Maps are listed by entry, as `conf.KEY`."""
    given, origins, templates = resolve(layers, {"job.id": "${job.id}", "job.dir": "/${job.dir}"})
    spark, secrets = find_spark(given.spark_home, given.master), Secrets(templates)
    site = site_properties(spark, given.properties_file)
    from_site = given.properties_file or str(spark.conf_folder / "spark-defaults.conf")
    values = {
        **{
            name: value
            for name, value in JobSpec._field_defaults.items()
            if value not in (None, (), {})
        },
        **{
            name: site[option.spark_key]
            for name, option in OPTIONS.items()
            if option.spark_key in site
        },
        **secrets.options(with_defaults(given, site, spark)),
    }
    named = {option.spark_key for option in OPTIONS.values()}
    inherited = {key: secrets.shown(key, value) for key, value in site.items() if key not in named}
    values["conf"] = {**inherited, **values.get("conf", {})}
    options = {}
    for name in OPTIONS:
        if name in values:
            entries = values[name] if isinstance(values[name], dict) else {None: values[name]}
            for key, value in entries.items():
                label = f"{name}.{key}" if key else name
                fallback = from_site if (key or OPTIONS[name].spark_key) in site else "default"
                shown = (
                    value.replace("/${job.dir}", "${job.dir}") if isinstance(value, str) else value
                )
                options[label] = {"value": shown, "origin": origins.get(label, fallback)}
    return options
