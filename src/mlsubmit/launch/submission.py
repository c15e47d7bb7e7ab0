"""A prepared job as the spark-submit call that it needs. Pure."""

from pathlib import Path

from mlsubmit.clusters.base import Context, Submission
from mlsubmit.host import javaopts
from mlsubmit.host.javaopts import DRIVER_OPTIONS, EXECUTOR_OPTIONS
from mlsubmit.host.machine import utf8_locale
from mlsubmit.jvm.build import DRIVER, WARM_DRIVER, driver_jar
from mlsubmit.launch import evidence
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.workfolder import jvm_temp
from mlsubmit.options.spec import OPTIONS


def build_submission(job: Prepared, context: Context) -> Submission:
    """A warm JVM outlives the job, so its call holds nothing that is this job's alone."""
    spec, runtime = job.spec, job.installation.runtime
    named = {o.spark_key: getattr(spec, o.name) for o in OPTIONS.values() if o.spark_key}
    if spec.warm:
        named["spark.app.name"] = "mlsubmit (warm)"
    conf = {
        **evidence.event_log_conf(job),
        **spec.conf,
        **{key: str(value) for key, value in named.items() if value is not None},
        DRIVER_OPTIONS: _java_options(job, DRIVER_OPTIONS, _driver_options(job, context.folder)),
    }
    if not job.is_local:
        ours = javaopts.runtime_options(job.installation)
        conf[EXECUTOR_OPTIONS] = _java_options(job, EXECUTOR_OPTIONS, ours)
        conf.update({f"spark.executorEnv.{name}": value for name, value in spec.env.items()})
    args = list(spec.spark_arg)
    if spec.proxy_user:
        args += ["--proxy-user", spec.proxy_user]
    if spec.principal and spec.keytab:
        family = "spark.kerberos" if job.installation.spark.release >= (3, 0) else "spark.yarn"
        conf.update({f"{family}.principal": spec.principal, f"{family}.keytab": spec.keytab})
    libraries = [runtime.jar, *runtime.executor_jars()]
    if spec.uses_gpu or not job.is_local or runtime.is_systemml:
        libraries += runtime.gpu_jars()
    submission = Submission(
        main_class=WARM_DRIVER if spec.warm else DRIVER,
        app_jar=str(driver_jar(job.installation).path),
        app_args=[str(context.folder), *([f"{spec.warm_idle:g}"] if spec.warm else [])],
        conf=_with_list(conf, job, "spark.jars.packages", spec.packages),
        args=args,
        env={"LC_ALL": utf8_locale(), **spec.env},
        jars=[*map(str, libraries), *_listed(job, "spark.jars"), *spec.jars],
        files=[*_listed(job, "spark.files"), *spec.files],
        archives=[*_listed(job, "spark.archives"), *spec.archives],
    )
    return job.cluster.adapt(submission, context)


def _driver_options(job: Prepared, folder: Path) -> list[str]:
    options = javaopts.runtime_options(job.installation)
    if job.is_remote_driver:
        return options
    return [
        *options,
        "-XX:-UsePerfData",
        f"-Djava.io.tmpdir={jvm_temp(folder)}",
        f"-XX:ErrorFile={jvm_temp(folder) / 'crash.log'}",
    ]


def _java_options(job: Prepared, key: str, ours: list[str]) -> str:
    """Spark lets --conf replace the site's options. All are kept here, and the last one wins."""
    return " ".join(filter(None, (javaopts.join(ours), job.site.get(key), job.spec.conf.get(key))))


def _listed(job: Prepared, key: str) -> list[str]:
    """--jars would replace the property spark.jars, so its entries are carried along."""
    entries = job.spec.conf.get(key, job.site.get(key, "")).split(",")
    return [entry.strip() for entry in entries if entry.strip()]


def _with_list(
    conf: dict[str, str], job: Prepared, key: str, more: tuple[str, ...]
) -> dict[str, str]:
    return {**conf, key: ",".join([*_listed(job, key), *more])} if more else conf
