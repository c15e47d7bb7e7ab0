"""A `JvmSpec` as a process: through spark-submit, or where that is safe, plain java."""

import errno
import os
import re
from collections.abc import Sequence
from pathlib import Path

from mlsubmit.errors import SetupError, UsageError, log, without_passwords
from mlsubmit.host import artifacts, javaopts, processes
from mlsubmit.host.files import cache_key, make_private, write_atomically
from mlsubmit.host.javaopts import DRIVER_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.site import format_properties
from mlsubmit.host.spark import EMBEDDED
from mlsubmit.jvm.archive import class_archive
from mlsubmit.jvm.classpath import class_path, own_options, runtime_jar
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_uri
from mlsubmit.planning.plan import (
    CATALOG,
    JvmSpec,
    LaunchPlan,
    is_placeholder,
    plain_name,
    split_alias,
)

# spark-submit spells these as we do. It has no flags for Kubernetes.
_FLAGS = {
    **{
        o.spark_key: o.long
        for o in OPTIONS.values()
        if o.spark_key and ".kubernetes." not in o.spark_key
    },
    "spark.jars.packages": "--packages",
}
_LISTS = {"spark.jars": "--jars", "spark.files": "--files", "spark.archives": "--archives"}
# Properties and variables that only spark-submit acts on.
_SUBMIT_PROPERTIES = (
    *(*_LISTS, "spark.kerberos.", "spark.submit.pyFiles", "spark.driver.userClassPathFirst"),
    *("spark.driver.extraClassPath", "spark.driver.extraLibraryPath"),
)
_SUBMIT_VARIABLES = ("SPARK_SUBMIT_OPTS", "SPARK_DIST_CLASSPATH", "SPARK_PREPEND_CLASSES")


def command(jvm: JvmSpec) -> list[str]:
    """For the dry run and the start alike."""
    conf = {key: value for key, value in properties(jvm).items() if key not in jvm.private}
    return _java(jvm, conf) if jvm.is_direct else _spark_submit(jvm, conf)


def properties(jvm: JvmSpec) -> dict[str, str]:
    """All that we set, the private ones too."""
    conf = {key: value for key, value in jvm.conf.items() if key not in _LISTS}
    lists = () if jvm.is_direct else zip(_LISTS, (jvm.jars, jvm.files, jvm.archives), strict=True)
    return conf | {key: ",".join(entries) for key, entries in lists if entries}


def spawn(jvm: JvmSpec, output: processes.Stream, fds: Sequence[int] = ()) -> processes.Process:
    """Makes the files that the command names, and starts it."""
    if jvm.has_properties_file:
        # This file replaces spark-defaults.conf, so it repeats it.
        private = {key: value for key, value in properties(jvm).items() if key in jvm.private}
        write_atomically(_properties_file(jvm), format_properties({**jvm.site, **private}))
    for name, target in jvm.links.items():
        if not (link := Path(jvm.folder, name)).is_symlink():
            make_private(link.parent)
            link.symlink_to(target)
    argv = command(jvm)
    # A variable that was to list CUDA's libraries stays unset if there are none.
    env = {name: value for name, value in jvm.env.items() if value or name != "LD_LIBRARY_PATH"}
    try:
        process = processes.spawn(argv, env=env, cwd=jvm.cwd, stdout=output, stderr=output, fds=fds)
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise UsageError(
                "the command and its environment are longer than this system allows",
                "move Spark properties to --properties-file, and ship data with --files",
            ) from None
        raise SetupError(
            f"cannot start {argv[0]}: {error.strerror} ({error.filename})",
            "run `mlsubmit doctor`; spark-submit also needs bash",
        ) from None
    log("started %s as process %d", argv[0], process.pid)
    return process


def can_be_direct(plan: LaunchPlan) -> bool:
    spec, jvm, spark = plan.spec, plan.jvm, plan.jvm.installation.spark
    if spec.launcher != "auto" or spark.found_by != EMBEDDED or spark.release != (3, 5):
        return False
    # Anything in Spark's conf folder but its defaults is for spark-submit or log4j to read.
    site_files = [path.name for path in spark.conf_folder.glob("*") if path.suffix != ".template"]
    return not (
        any((spec.jars, spec.files, spec.archives, spec.spark_arg, jvm.args))
        or any(key.startswith(_SUBMIT_PROPERTIES) for key in jvm.said)
        or any(name in os.environ or name in spec.env for name in _SUBMIT_VARIABLES)
        or plan.uses_catalog
        or any(name != "spark-defaults.conf" for name in site_files)
        or "log4j" in jvm.conf[DRIVER_OPTIONS] + jvm.said.get(SITE_DRIVER_OPTIONS, "")
    )


def as_direct(plan: LaunchPlan) -> LaunchPlan:
    """There is no file of properties then, so the request carries the private ones."""
    site = {key: value for key, value in plan.jvm.site.items() if key.startswith("spark.")}
    conf = {**site, **plan.jvm.conf}
    conf.pop(CATALOG, None)  # Hive's JARs are left out
    plan = plan.with_jvm(conf=conf, is_direct=True)
    private = {k: v for k, v in _private(plan).items() if k != DRIVER_OPTIONS}
    plan = plan.with_request(properties={**plan.request.properties, **private})
    return plan.with_jvm(private=tuple(private))


def as_spark_submit(plan: LaunchPlan, *, takes_aliases: bool) -> LaunchPlan:
    """Except where it `takes_aliases`, a SparkContext fails on a local FILE#NAME."""
    jvm, links = plan.jvm, dict[str, str]()
    spark, runtime, java = jvm.installation

    def listable(entry: str, *, renames: bool = False) -> str:
        """Spark cuts its lists at commas, globs them and reads # as an alias: link such paths."""
        if is_placeholder(entry) or is_uri(entry):
            return entry
        path, alias = split_alias(entry)
        name, alias = (alias, "") if alias and renames else ("", alias)
        is_plain = not Path(path).exists() or re.fullmatch(r"[\w/.+@=~-]+", path, re.ASCII)
        if is_plain and not name:
            return entry
        link = f"links/{cache_key(path)}/{plain_name(name or Path(path).name)}"
        links[link] = path
        return f"file://{jvm.folder.replace(' ', '%20')}/{link}" + (f"#{alias}" if alias else "")

    if spark.release >= (4, 0):
        # Spark 4's ANTLR cannot read the runtime's grammar, so the runtime's own copy must win.
        key = "spark.driver.extraClassPath"
        corrected = runtime_jar(jvm.installation)
        jars = map(str, (corrected, *runtime.executor_jars(), *runtime.gpu_jars()))
        plan = plan.with_conf({key: os.pathsep.join(filter(None, (*jars, jvm.said.get(key))))})
    env = {"SPARK_HOME": str(spark.home), "JAVA_HOME": str(java.home), **jvm.env}
    plan = plan.with_jvm(
        app_jar=listable(jvm.app_jar),
        jars=tuple(map(listable, jvm.jars)),
        files=tuple(listable(entry, renames=not takes_aliases) for entry in jvm.files),
        archives=tuple(map(listable, jvm.archives)),
        links=links,
        env=env,
    )
    private = tuple(_private(plan))
    has_file = bool(private or plan.spec.properties_file)
    plan = plan.with_jvm(private=private, has_properties_file=has_file)
    return with_short_lived_jvm(plan, "SPARK_LAUNCHER_OPTS")


def with_short_lived_jvm(plan: LaunchPlan, variable: str, *more: str) -> LaunchPlan:
    """Options for one of spark-submit's own JVMs, before those that the user has set."""
    inherited = plan.jvm.env.get(variable, os.environ.get(variable, ""))
    options = f"{javaopts.join([*javaopts.SHORT_LIVED, *more])} {inherited}".strip()
    return plan.with_jvm(env={**plan.jvm.env, variable: options})


def with_secret_options_apart(plan: LaunchPlan) -> LaunchPlan:
    """Java options end up in a local driver's argv even from a file, so secret -D ones go apart."""
    hides, options = plan.secrets.hides, plan.jvm.conf.get(DRIVER_OPTIONS, "")
    if not hides("", options):
        return plan
    own = javaopts.split(options)
    defined = {option: option[2:].partition("=")[::2] for option in own if option.startswith("-D")}
    secret = {option: pair for option, pair in defined.items() if hides(*pair)}
    kept = javaopts.join(option for option in own if option not in secret)
    return plan.with_conf({DRIVER_OPTIONS: kept}).with_request(properties=dict(secret.values()))


def _private(plan: LaunchPlan) -> dict[str, str]:
    """Secrets, and what spark-class would change: it strips carriage returns from arguments."""

    def is_private(key: str, value: str) -> bool:
        if key.endswith((".principal", ".keytab")) or "\r" in value:
            return True
        if key in _FLAGS or key in _LISTS:
            return without_passwords(value) != value
        if key == DRIVER_OPTIONS:
            # Our own paths may be spelt like a secret; only the site's and the user's part counts.
            value = value.replace(plan.jvm.folder, "")
        # A cluster manager may have had a variable quoted, after which its value is not recognised.
        given = plan.spec.env.get(key.partition("Env.")[2], plan.spec.conf.get(key, value))
        return plan.secrets.hides(key, value) or plan.secrets.hides(key, given)

    return {key: value for key, value in properties(plan.jvm).items() if is_private(key, value)}


def _spark_submit(jvm: JvmSpec, conf: dict[str, str]) -> list[str]:
    def flagged(flags: dict[str, str]) -> list[str]:
        return [word for key in flags if key in conf for word in (flags[key], conf.pop(key))]

    first, lists = flagged(_FLAGS), flagged(_LISTS)
    return [
        *(str(jvm.installation.spark.submit), "--class", jvm.main_class, *first),
        *(word for key, value in conf.items() for word in ("--conf", f"{key}={value}")),
        *(["--properties-file", str(_properties_file(jvm))] if jvm.has_properties_file else []),
        *(*lists, *jvm.args, jvm.app_jar, *jvm.app_args),
    ]


def _java(jvm: JvmSpec, conf: dict[str, str]) -> list[str]:
    options = f"{conf.pop(SITE_DRIVER_OPTIONS, '')} {conf.pop(DRIVER_OPTIONS)}"
    archive = class_archive(jvm.installation)
    hadoop = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    return [
        str(jvm.installation.java.executable),
        f"-Xmx{conf['spark.driver.memory']}",
        *([f"-XX:SharedArchiveFile={archive}"] if artifacts.is_sound(archive) else []),
        *own_options(jvm.log_level),
        *javaopts.split(options),
        *(f"-D{key}={value}" for key, value in conf.items()),
        *("-cp", os.pathsep.join([*class_path(jvm.installation), *filter(None, hadoop)])),
        *(jvm.main_class, *jvm.app_args),
    ]


def _properties_file(jvm: JvmSpec) -> Path:
    return Path(jvm.folder, "spark.properties")
