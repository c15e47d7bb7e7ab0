"""A `Launch` as a process: through spark-submit, or where that is safe, plain java."""

import errno
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError, UsageError, log, without_passwords
from mlsubmit.host import artifacts, javaopts, processes
from mlsubmit.host.files import cache_key, make_private, write_atomically
from mlsubmit.host.javaopts import DRIVER_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.site import format_properties
from mlsubmit.host.spark import EMBEDDED
from mlsubmit.jvm.archive import class_archive
from mlsubmit.jvm.classpath import class_path, own_options
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_uri
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import CATALOG, plain_name, split_alias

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


class Command(NamedTuple):
    argv: list[str]
    # The Spark properties that stay off the command line.
    private: dict[str, str]
    # Symlinks to make in the JVM's folder, for files whose own names Spark would misread.
    links: dict[str, str]


def render(launch: Launch) -> Command:
    """The command of a launch, for the dry run and the start alike."""
    conf, links = {k: v for k, v in launch.conf.items() if k not in _LISTS}, dict[str, str]()
    if launch.is_direct:
        private = {k: v for k, v in conf.items() if k in launch.request.properties}
        public = {key: value for key, value in conf.items() if key not in private}
        return Command(_java(launch, public), private, links)
    app_jar = _listable(launch.app_jar, launch, links)
    for key, entries in zip(_LISTS, (launch.jars, launch.files, launch.archives), strict=True):
        renames = key == "spark.files" and not launch.takes_aliases
        if entries:
            conf[key] = ",".join(_listable(entry, launch, links, renames) for entry in entries)
    private = _private(launch, conf)
    public = {key: value for key, value in conf.items() if key not in private}
    return Command(_spark_submit(launch, public, app_jar, bool(private)), private, links)


def spawn(launch: Launch, output: processes.Stream, fds: Sequence[int] = ()) -> processes.Process:
    """Makes the files that the command names, and starts it."""
    argv, private, links = render(launch)
    if str(_properties_file(launch)) in argv:
        # This file replaces spark-defaults.conf, so it repeats it.
        content = format_properties({**launch.plan.site, **private})
        write_atomically(_properties_file(launch), content)
    for name, target in links.items():
        if not (link := Path(launch.folder, name)).is_symlink():
            make_private(link.parent)
            link.symlink_to(target)
    # A variable that was to list CUDA's libraries stays unset if there are none.
    env = {name: value for name, value in launch.env.items() if value or name != "LD_LIBRARY_PATH"}
    cwd = launch.plan.cwd
    try:
        process = processes.spawn(argv, env=env, cwd=cwd, stdout=output, stderr=output, fds=fds)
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


def can_be_direct(launch: Launch) -> bool:
    """Whether plain java would start a local driver just as spark-submit does."""
    plan, properties = launch.plan, launch.properties
    spec, spark = plan.spec, plan.installation.spark
    if spec.launcher != "auto" or spark.found_by != EMBEDDED or spark.release < (3, 5):
        return False
    # Anything in Spark's conf folder but its defaults is for spark-submit or log4j to read.
    site_files = [path.name for path in spark.conf_folder.glob("*") if path.suffix != ".template"]
    return not (
        any((spec.jars, spec.files, spec.archives, spec.spark_arg, plan.submit_args))
        or any(key.startswith(_SUBMIT_PROPERTIES) for key in properties)
        or any(name in os.environ or name in spec.env for name in _SUBMIT_VARIABLES)
        or plan.uses_catalog
        or any(name != "spark-defaults.conf" for name in site_files)
        or "log4j" in launch.conf[DRIVER_OPTIONS] + properties.get(SITE_DRIVER_OPTIONS, "")
    )


def use_java(launch: Launch) -> None:
    """Starts the driver with plain java. The request then carries the private properties."""
    site = {key: value for key, value in launch.plan.site.items() if key.startswith("spark.")}
    launch.conf, launch.is_direct = site | launch.conf, True
    launch.conf.pop(CATALOG, None)  # Hive's JARs are left out
    private = _private(launch, launch.conf)
    launch.set_privately({k: v for k, v in private.items() if k not in (DRIVER_OPTIONS, *_LISTS)})


def use_spark_submit(launch: Launch) -> None:
    spark, _, java = launch.installation
    launch.env = {"SPARK_HOME": str(spark.home), "JAVA_HOME": str(java.home), **launch.env}
    make_short_lived(launch, "SPARK_LAUNCHER_OPTS")


def make_short_lived(launch: Launch, variable: str, *more: str) -> None:
    """Sets options for one of spark-submit's own JVMs, before those that the user has set."""
    inherited = launch.env.get(variable, os.environ.get(variable, ""))
    launch.env[variable] = f"{javaopts.join([*javaopts.SHORT_LIVED, *more])} {inherited}".strip()


def _listable(entry: str, launch: Launch, links: dict[str, str], renames: bool = False) -> str:
    """Spark cuts its lists at commas, globs them and reads # as an alias, so such a path is linked.

    With `renames` the link takes the place of an alias, on which a SparkContext would fail.
    """
    if is_uri(entry):
        return entry
    path, alias = split_alias(entry)
    name, alias = (alias, "") if alias and renames else ("", alias)
    is_plain = not Path(path).exists() or re.fullmatch(r"[\w/.+@=~-]+", path, re.ASCII)
    if is_plain and not name:
        return entry
    link = f"links/{cache_key(path)}/{plain_name(name or Path(path).name)}"
    links[link] = path
    return f"file://{launch.folder.replace(' ', '%20')}/{link}" + (f"#{alias}" if alias else "")


def _private(launch: Launch, conf: dict[str, str]) -> dict[str, str]:
    """The properties to keep out of argv: secrets, and what spark-class would alter."""
    plan = launch.plan

    def is_private(key: str, value: str) -> bool:
        if key.endswith((".principal", ".keytab")) or "\r" in value:
            return True
        if key in _FLAGS or key in _LISTS:
            return without_passwords(value) != value
        if key == DRIVER_OPTIONS:
            # Our own paths may be spelt like a secret; only the site's and the user's part counts.
            value = value.replace(launch.folder, "")
        # A cluster manager may have had a variable quoted, after which its value is not recognised.
        given = plan.spec.env.get(key.partition("Env.")[2], plan.spec.conf.get(key, value))
        return plan.secrets.hides(key, value) or plan.secrets.hides(key, given)

    return {key: value for key, value in conf.items() if is_private(key, value)}


def _spark_submit(
    launch: Launch, conf: dict[str, str], app_jar: str, has_private: bool
) -> list[str]:
    def flagged(flags: dict[str, str]) -> list[str]:
        return [word for key in flags if key in conf for word in (flags[key], conf.pop(key))]

    first, lists = flagged(_FLAGS), flagged(_LISTS)
    has_file = has_private or launch.plan.spec.properties_file
    return [
        *(str(launch.installation.spark.submit), "--class", launch.main_class, *first),
        *(word for key, value in conf.items() for word in ("--conf", f"{key}={value}")),
        *(["--properties-file", str(_properties_file(launch))] if has_file else []),
        *(*lists, *launch.plan.submit_args, app_jar, *launch.app_args),
    ]


def _java(launch: Launch, conf: dict[str, str]) -> list[str]:
    options = f"{conf.pop(SITE_DRIVER_OPTIONS, '')} {conf.pop(DRIVER_OPTIONS)}"
    archive = class_archive(launch.installation)
    hadoop = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    return [
        str(launch.installation.java.executable),
        f"-Xmx{conf['spark.driver.memory']}",
        *([f"-XX:SharedArchiveFile={archive}"] if artifacts.is_sound(archive) else []),
        *own_options(launch.log_level),
        *javaopts.split(options),
        *(f"-D{key}={value}" for key, value in conf.items()),
        *("-cp", os.pathsep.join([*class_path(launch.installation), *filter(None, hadoop)])),
        *(launch.main_class, *launch.app_args),
    ]


def _properties_file(launch: Launch) -> Path:
    return Path(launch.folder, "spark.properties")
