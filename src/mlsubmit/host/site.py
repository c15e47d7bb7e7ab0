"""The site's Spark properties. We read them to rank below the user's and above our defaults."""

import re
from pathlib import Path

from mlsubmit.errors import MlsubmitError, SetupError, UsageError
from mlsubmit.host.spark import Spark
from mlsubmit.options import limits
from mlsubmit.options.spec import is_java_options


def site_properties(spark: Spark, properties_file: str | None) -> dict[str, str]:
    """spark-defaults.conf, with --properties-file laid over it instead of replacing it."""
    defaults = spark.conf_folder / "spark-defaults.conf"
    properties = read_properties(defaults, SetupError) if defaults.is_file() else {}
    if properties_file:
        for key, value in read_properties(Path(properties_file), UsageError).items():
            joined = is_java_options(key) and key in properties
            properties[key] = f"{properties[key]} {value}" if joined else value
    return properties


def site_script(spark: Spark) -> str:
    """The text of spark-env.sh, which only spark-submit can evaluate."""
    try:
        return (spark.conf_folder / "spark-env.sh").read_text(errors="replace")
    except OSError:
        return ""


def may_configure_hadoop(spark: Spark) -> bool:
    """Whether spark-env.sh names a Hadoop configuration, or reads another script that may."""
    script = site_script(spark)
    words = r"HADOOP_CONF_DIR|YARN_CONF_DIR|SPARK_DIST_CLASSPATH|\bsource |(^|\s)\. "
    return bool(script and re.search(rf"^[^#\n]*({words})", script, re.MULTILINE))


def format_properties(properties: dict[str, str]) -> bytes:
    import javaproperties

    return str(javaproperties.dumps(properties, timestamp=False)).encode()


def read_properties(path: Path, error_class: type[MlsubmitError]) -> dict[str, str]:
    import javaproperties

    content = limits.PROPERTIES.read(path, error_class)
    try:
        loaded = javaproperties.loads(content.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise error_class(f"cannot read {path}: {error}", "double each backslash") from None
    for key, value in loaded.items():
        if re.search("[\0\ud800-\udfff]", key + value):
            raise error_class(f"{path}: {key!a} holds a NUL or half a character", "remove it")
    return {key: value.strip() for key, value in loaded.items()}
