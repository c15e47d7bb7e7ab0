"""Each option's effective value and its origin, for `mlsubmit config`."""

from collections.abc import Sequence
from typing import Any

from mlsubmit.host.site import site_properties
from mlsubmit.host.spark import find_spark
from mlsubmit.launch.prepared import with_defaults
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.plain import to_json
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import OPTIONS, JobSpec


def effective_options(layers: Sequence[Layer]) -> dict[str, dict[str, Any]]:
    """Maps are listed entry by entry, as `conf.KEY`. Options without a value are left out."""
    given, origins, templates = resolve(layers, {"job.id": "${job.id}", "job.dir": "/${job.dir}"})
    spark, secrets = find_spark(given.spark_home), Secrets(templates)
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
        **to_json(with_defaults(given, site, spark), secrets),
    }
    named = {option.spark_key for option in OPTIONS.values()}
    inherited = {key: secrets.shown(key, value) for key, value in site.items() if key not in named}
    values["conf"] = {**inherited, **values.get("conf", {})}
    options = {}
    for name in (name for name in OPTIONS if name in values):
        entries = values[name] if isinstance(values[name], dict) else {None: values[name]}
        for key, value in entries.items():
            label = f"{name}.{key}" if key else name
            fallback = from_site if (key or OPTIONS[name].spark_key) in site else "default"
            shown = value.replace("/${job.dir}", "${job.dir}") if isinstance(value, str) else value
            options[label] = {"value": shown, "origin": origins.get(label, fallback)}
    return options
