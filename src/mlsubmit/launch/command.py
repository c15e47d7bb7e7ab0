"""A submission as a process to start: through spark-submit, or where that is safe, plain java."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.clusters.base import Submission
from mlsubmit.clusters.names import plain_name, split_alias
from mlsubmit.host import javaopts
from mlsubmit.host.files import (
    cache_key,
    make_private,
    write_atomically,
)
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.site import format_properties
from mlsubmit.jvm.build import CompiledJar, driver_jar
from mlsubmit.launch import direct
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.workfolder import jvm_temp
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import is_uri

# spark-submit spells these as we do. It has no flag for the namespace.
_FLAGS = {
    **{o.spark_key: o.long for o in OPTIONS.values() if o.spark_key and o.name != "namespace"},
    "spark.jars.packages": "--packages",
}
_QUICK_JVM = javaopts.join([*javaopts.SHORT_LIVED])


class Command(NamedTuple):
    argv: list[str]
    # Laid over the launcher's own environment.
    env: dict[str, str]
    # System properties that are too secret for argv; the request carries them.
    properties: dict[str, str]
    # What must exist before the start: file contents, or the targets of symlinks.
    files: dict[Path, bytes | Path]
    jar: CompiledJar
    is_direct: bool

    def materialise(self) -> None:
        self.jar.ensure()
        if self.jar.runtime and (self.is_direct or self.jar.spark.release >= (4, 0)):
            self.jar.runtime.ensure_bare_jar()
        for path, content in self.files.items():
            make_private(path.parent)
            if isinstance(content, bytes):
                write_atomically(path, content)
            elif not path.is_symlink():
                path.symlink_to(content)


def render(job: Prepared, submission: Submission, folder: Path) -> Command:
    """Pure. `folder` is where the files that the command needs will be."""
    conf = dict(submission.conf)
    properties = {} if job.is_remote_driver else _take_secret_options(job, conf)
    if not direct.applies(job, submission):
        return _through_spark_submit(job, submission._replace(conf=conf), folder, properties)
    jar = driver_jar(job.installation)
    conf = {**{key: value for key, value in job.site.items() if key.startswith("spark.")}, **conf}
    for key in [key for key in conf if _is_private(job, key, conf[key]) and key != DRIVER_OPTIONS]:
        properties[key] = conf.pop(key)
    argv = direct.java_command(job, submission._replace(conf=conf))
    return Command(argv, submission.env, properties, {}, jar, is_direct=True)


def _through_spark_submit(
    job: Prepared, submission: Submission, folder: Path, properties: dict[str, str]
) -> Command:
    spark, files = job.installation.spark, dict[Path, bytes | Path]()
    conf = {
        k: v
        for k, v in submission.conf.items()
        if k not in ("spark.jars", "spark.files", "spark.archives")
    }
    argv = [str(spark.submit), "--class", submission.main_class]
    if spark.release >= (4, 0):
        _put_runtime_first(job, conf)
    private = {key: conf.pop(key) for key in list(conf) if _is_private(job, key, conf[key])}
    for key, flag in _FLAGS.items():
        if key in conf:
            argv += [flag, conf.pop(key)]
    for key, value in conf.items():
        argv += ["--conf", f"{key}={value}"]
    if private or job.spec.properties_file:
        # This file replaces spark-defaults.conf, so it repeats it.
        files[folder / "spark.properties"] = format_properties({**job.site, **private})
        argv += ["--properties-file", str(folder / "spark.properties")]
    lists = {
        "--jars": submission.jars,
        "--files": [_unaliased(job, entry, folder, files) for entry in submission.files],
        "--archives": submission.archives,
    }
    for flag, entries in lists.items():
        if entries:
            argv += [flag, ",".join(_listable(entry, folder, files) for entry in entries)]
    argv += [*submission.args, _listable(submission.app_jar, folder, files), *submission.app_args]
    temp = javaopts.join([f"-Djava.io.tmpdir={jvm_temp(folder)}"])
    env = {
        "SPARK_HOME": str(spark.home),
        "JAVA_HOME": str(job.installation.java.home),
        **submission.env,
    }
    env["SPARK_LAUNCHER_OPTS"] = _before_inherited(_QUICK_JVM, "SPARK_LAUNCHER_OPTS", env)
    if job.is_remote_driver:
        env["SPARK_SUBMIT_OPTS"] = _before_inherited(
            f"{_QUICK_JVM} {temp}", "SPARK_SUBMIT_OPTS", env
        )
    return Command(argv, env, properties, files, driver_jar(job.installation), is_direct=False)


def _is_private(job: Prepared, key: str, value: str) -> bool:
    """Secrets, and what spark-class would change: it strips carriage returns from arguments."""
    if key.endswith((".principal", ".keytab")) or "\r" in value:
        return True
    # A cluster manager may have had a variable quoted, after which its value is not recognised.
    value = job.spec.env.get(key.partition("Env.")[2], value)
    if key == DRIVER_OPTIONS or key in _FLAGS:
        # Our own paths may be spelt like a secret; only the site's and the user's part counts.
        value = (
            f"{job.site.get(key, '')} {job.spec.conf.get(key, '')}" if key == DRIVER_OPTIONS else ""
        )
    return job.secrets.hides(key, value)


def _take_secret_options(job: Prepared, conf: dict[str, str]) -> dict[str, str]:
    """Java options end up in the driver's argv even from a file, so secret -D ones go apart."""
    if not job.secrets.hides("", job.spec.conf.get(DRIVER_OPTIONS, "")):
        return {}
    own = javaopts.split(job.spec.conf[DRIVER_OPTIONS])
    defined = {option: option[2:].partition("=")[::2] for option in own if option.startswith("-D")}
    secret = {option: pair for option, pair in defined.items() if job.secrets.hides(*pair)}
    kept = (option for option in javaopts.split(conf[DRIVER_OPTIONS]) if option not in secret)
    conf[DRIVER_OPTIONS] = javaopts.join(kept)
    return dict(secret.values())


def _put_runtime_first(job: Prepared, conf: dict[str, str]) -> None:
    """Spark 4's ANTLR cannot read the runtime's grammar, so the runtime's own copy must win."""
    key, runtime = "spark.driver.extraClassPath", job.installation.runtime
    jars = map(str, (runtime.bare_jar(), *runtime.executor_jars(), *runtime.gpu_jars()))
    conf[key] = os.pathsep.join(filter(None, (*jars, conf.get(key, job.site.get(key)))))


def _unaliased(job: Prepared, entry: str, folder: Path, files: dict[Path, bytes | Path]) -> str:
    """Except on YARN, a SparkContext fails on a local FILE#NAME: link the file under its name."""
    path, alias = split_alias(entry)
    if not alias or is_uri(entry) or job.cluster.manager == "yarn":
        return entry
    link = folder / "links" / cache_key(path) / plain_name(alias)
    files[link] = Path(path)
    return link.as_uri()


def _listable(entry: str, folder: Path, files: dict[Path, bytes | Path]) -> str:
    """Spark cuts its lists at commas, globs them and reads # as an alias: link such paths."""
    path, alias = split_alias(entry)
    if is_uri(entry) or not Path(path).exists() or re.fullmatch(r"[\w/.+@=~-]+", path, re.ASCII):
        return entry
    name = plain_name(Path(path).name)
    link = folder / "links" / cache_key(path) / name
    files[link] = Path(path)
    return link.as_uri() + (f"#{alias}" if alias else "")


def _before_inherited(options: str, variable: str, env: Mapping[str, str]) -> str:
    inherited = env.get(variable, os.environ.get(variable, ""))
    # Two collectors at once would stop the JVM from starting.
    return inherited if "GC" in inherited else f"{options} {inherited}".strip()
