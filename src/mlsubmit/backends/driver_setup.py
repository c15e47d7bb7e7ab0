"""What a driver needs in its `Launch`, on any master: JARs, Java options, an event log, GPUs."""

import os

from mlsubmit.errors import UsageError
from mlsubmit.host import javaopts
from mlsubmit.host.blas import automatic_blas, require_blas
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.site import may_configure_hadoop
from mlsubmit.jvm.build import CLUSTER_DRIVER
from mlsubmit.jvm.classpath import runtime_jar
from mlsubmit.options.redaction import searched
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import is_uri, local_path
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import LaunchPlan


def foreign_flags(spec: JobSpec, backend: str) -> list[str]:
    """The options that were given and that belong to other back ends."""
    others = [o for o in OPTIONS.values() if o.backends and backend not in o.backends]
    return [option.flag for option in others if getattr(spec, option.name)]


def local_root(plan: LaunchPlan) -> str:
    """The job's temporary folder. With a Hadoop configuration around, a bare path may mean HDFS."""
    spark, env = plan.installation.spark, {**os.environ, **plan.spec.env}
    is_configured = (
        any(map(env.get, ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH")))
        or any(key.startswith("spark.hadoop.fs.default") for key in plan.properties)
        or "spark.driver.extraClassPath" in plan.properties
        or os.access(spark.conf_folder / "core-site.xml", os.F_OK)
        or may_configure_hadoop(spark)
    )
    return f"file:{plan.work}" if is_configured else str(plan.work)


def for_this_machine(launch: Launch, *, gpu_jars: bool) -> None:
    """Sets up a driver for a local master, or for client deploy mode."""
    plan, temp = launch.plan, launch.temp
    own = ["-XX:-UsePerfData", f"-Djava.io.tmpdir={temp}", f"-XX:ErrorFile={temp}/crash.log"]
    if not plan.spec.warm:
        own += javaopts.for_one_job(launch.installation)
    _move_secret_options(launch)
    add_java_options(launch, DRIVER_OPTIONS, *own)
    _choose_blas(launch)
    _add_event_log(launch, plan.events_folder.as_uri())
    _add_runtime_jars(launch, gpu_jars=gpu_jars)
    if plan.policy.devices:
        launch.env["CUDA_VISIBLE_DEVICES"] = launch.bindings.gpus
        launch.env["LD_LIBRARY_PATH"] = launch.bindings.cuda_libraries


def for_a_node(launch: Launch, manager: str) -> None:
    """Sets up a driver for cluster deploy mode."""
    plan, request = launch.plan, launch.request
    # It has its own libraries, and says so if this one is not among them.
    blas = plan.spec.blas if plan.spec.blas in ("openblas", "mkl") else None
    launch.request = request._replace(
        blas=blas,
        requires_blas=bool(blas),
        spark_release="{}.{}".format(*plan.installation.spark.release),
        # Spark puts each of --files in the driver's working directory.
        shipped=tuple(f._replace(source=f.name) if f.copy else f for f in request.shipped),
        secrets=tuple(searched(plan.secrets.of(plan.spec))),
    )
    launch.main_class, launch.app_args = CLUSTER_DRIVER, [launch.bindings.tag]
    add_java_options(launch, DRIVER_OPTIONS)
    _add_runtime_jars(launch, gpu_jars=True)
    # It cannot reach the job's folder.
    _add_event_log(launch, None)
    _request_gpus(launch, manager)


def add_java_options(launch: Launch, key: str, *more: str) -> None:
    """Sets Java options: ours, then the site's, then the user's. The last one wins."""
    ours = javaopts.join([*javaopts.runtime_options(launch.installation), *more])
    given = launch.plan.site.get(key), launch.conf.get(key)
    launch.conf[key] = " ".join(filter(None, (ours, *given)))


def _choose_blas(launch: Launch) -> None:
    """The user's library, or else ours, unless the runtime's configuration names one or may."""
    request, runtime, named = launch.request, launch.installation.runtime, launch.plan.spec.blas
    is_required = named in ("openblas", "mkl")
    is_configured = f"{runtime.prefix}.native.blas" in request.settings or request.config
    if is_required:
        launch.blas = require_blas(str(named))
    elif not (is_configured or runtime.is_systemml):
        launch.blas, _ = automatic_blas()
    if blas := launch.blas:
        launch.request = request._replace(
            blas=blas.name, blas_folder=str(blas.link.parent), requires_blas=is_required
        )


def _move_secret_options(launch: Launch) -> None:
    """Moves secret -D options to the request, since Java options end up in argv."""
    hides, options = launch.plan.secrets.hides, launch.conf.get(DRIVER_OPTIONS, "")
    if not hides("", options):
        return
    own = javaopts.split(options)
    defined = {option: option[2:].partition("=")[::2] for option in own if option.startswith("-D")}
    secret = {option: pair for option, pair in defined.items() if hides(*pair)}
    launch.conf[DRIVER_OPTIONS] = javaopts.join(option for option in own if option not in secret)
    launch.set_privately(dict(secret.values()))


def _add_runtime_jars(launch: Launch, *, gpu_jars: bool) -> None:
    runtime = launch.installation.runtime
    libraries = [*runtime.executor_jars(), *(runtime.gpu_jars() if gpu_jars else ())]
    launch.jars[:0] = map(str, (runtime_jar(launch.installation), *libraries))


def _add_event_log(launch: Launch, own_folder: str | None) -> None:
    """Turns on Spark's event log for -stats and --advise, unless it is configured."""
    spec, properties = launch.plan.spec, launch.properties
    # A warm JVM's log would span many jobs.
    if not (spec.stats or spec.advise) or spec.warm or "spark.eventLog.enabled" in properties:
        return
    conf = {"spark.eventLog.enabled": "true"}
    if folder := properties.get("spark.eventLog.dir"):
        # Spark refuses to start without the folder, and asking for statistics must not fail a job.
        path = local_path(folder)
        is_missing = path and not os.access(launch.plan.cwd / path, os.W_OK)
        if is_missing or not (own_folder or is_uri(folder)):
            return
    elif own_folder:
        conf["spark.eventLog.dir"] = own_folder
    else:
        return
    launch.conf = conf | launch.conf


def _request_gpus(launch: Launch, manager: str) -> None:
    """Asks the cluster manager for the driver's GPUs."""
    devices = launch.plan.policy.devices
    if not devices:
        return
    if devices.ids or devices.min_free_bytes:
        raise UsageError(
            "--gpu-ids and --gpu-memory choose among this machine's GPUs, "
            "but in cluster mode the cluster manager chooses",
            "use --gpus N alone, or --deploy-mode client",
        )
    from mlsubmit.host.gpu.resources import driver_request

    conf, env, files = driver_request(manager, devices.number, launch.properties)
    launch.conf |= conf
    launch.env |= env
    launch.files += map(str, files)
