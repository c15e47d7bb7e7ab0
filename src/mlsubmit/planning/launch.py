"""`Launch`: the JVM and the driver's request for one attempt, made from a plan and its bindings."""

from collections.abc import Mapping
from typing import NamedTuple

from mlsubmit.host.blas import Blas
from mlsubmit.host.machine import utf8_locale
from mlsubmit.jvm.build import DRIVER, WARM_DRIVER, driver_jar
from mlsubmit.jvm.protocol import DriverRequest, ShippedFile
from mlsubmit.options.values import AUTO, Argument, is_uri
from mlsubmit.planning import checks, sizing
from mlsubmit.planning.facts import Sizing
from mlsubmit.planning.plan import (
    INPUTS,
    OUTPUTS,
    SCRATCH,
    SHIPPED,
    LaunchPlan,
    entries,
    plain_name,
    split_alias,
    staged_path,
)

_HEAVY_HITTERS_FOR_ADVICE = 25


class Bindings(NamedTuple):
    """What is known only when an attempt starts. A dry run shows the defaults."""

    tag: str
    # What `--driver-memory auto` has chosen.
    sizing: Sizing | None = None
    # What the names of drafts begin with whose drivers are known to be dead.
    stale_drafts: tuple[str, ...] = ()
    # The UUIDs of the GPUs that have failed under earlier attempts.
    failed_gpus: tuple[str, ...] = ()
    # CUDA_VISIBLE_DEVICES and LD_LIBRARY_PATH, once GPUs are leased.
    gpus: str = "<leased-gpus>"
    cuda_libraries: str = "<cuda-libraries>"
    # The folder of the warm JVM that serves the job.
    warm_folder: str | None = None


class Launch:
    """A spark-submit call as data. It starts with what every master needs, and a back end adds
    the rest. Files are local paths or URIs, with an optional #alias."""

    def __init__(self, plan: LaunchPlan, bindings: Bindings, root: str) -> None:
        """`root` is the folder for the script's inputs, outputs and scratch."""
        spec, properties = plan.spec, plan.properties
        self.plan, self.bindings, self.root = plan, bindings, root
        self.installation = plan.installation
        # The JVM's own folder, for its temporary files and for what its command needs.
        self.folder = bindings.warm_folder or str(plan.work)
        self.main_class = DRIVER
        self.app_jar = str(driver_jar(plan.installation).path)
        self.app_args = [self.folder]
        # Only what we or the user set: spark-submit reads the site's properties by itself.
        self.conf = dict(plan.conf)
        # Laid over the launcher's own environment.
        self.env = {"LC_ALL": utf8_locale(), **spec.env}
        # --jars would replace the property spark.jars, so its entries are carried along.
        self.jars = [*entries(properties, "spark.jars"), *spec.jars]
        self.files = [*entries(properties, "spark.files"), *spec.files]
        self.archives = [*entries(properties, "spark.archives"), *spec.archives]
        # Whether Spark takes a local FILE#NAME on this master.
        self.takes_aliases = False
        self.log_level = "INFO" if spec.verbose else "WARN"
        self.blas: Blas | None = None
        # Plain java, where spark-submit would only cost time.
        self.is_direct = False
        self.warnings = list(plan.warnings)
        self.request = _request(plan, bindings, root)
        if bindings.sizing:
            self.conf |= sizing.properties(bindings.sizing)
        elif spec.driver_memory == AUTO:
            self.conf["spark.driver.memory"] = f"<{AUTO}>"
        if bindings.warm_folder:
            # The JVM outlives the job, so its command holds nothing that is this job's alone.
            self.conf["spark.app.name"] = "mlsubmit (warm)"
            self.main_class, self.log_level = WARM_DRIVER, "WARN"
            self.app_args.append(f"{spec.warm_idle:g}")
        if plan.has_remote_tables:
            from mlsubmit.planning import remote_tables

            self.request = remote_tables.added(self.request, plan, root, bindings.tag)
            self.conf |= remote_tables.properties(plan)
            self.warnings += remote_tables.warnings(plan)

    @property
    def properties(self) -> dict[str, str]:
        """Every Spark property in force."""
        return {**self.plan.site, **self.conf}

    @property
    def temp(self) -> str:
        return f"{self.folder}/tmp"

    @property
    def event_log_dir(self) -> str | None:
        """Where Spark will write this job's event log, if it writes one."""
        properties = self.properties
        if properties.get("spark.eventLog.enabled", "").lower() != "true":
            return None
        folder = properties.get("spark.eventLog.dir", "/tmp/spark-events")
        return folder if is_uri(folder) else (self.plan.cwd / folder).as_uri()

    def set_privately(self, properties: Mapping[str, str]) -> None:
        """Has the driver set these system properties, which are too secret for a command line."""
        self.request = self.request._replace(properties={**self.request.properties, **properties})


def _request(plan: LaunchPlan, bindings: Bindings, root: str) -> DriverRequest:
    spec, config_file = plan.spec, plan.config_file
    collected = {o.parameter: f"{root}/{OUTPUTS}/{o.name}" for o in plan.outputs if o.is_local}
    paths = {
        **{
            i.name: str(i.source) if i.is_remote else staged_path(root, i.name) for i in plan.inputs
        },
        **{each.parameter: str(each.target) for each in plan.outputs if not each.is_local},
        **collected,
    }
    return DriverRequest(
        location=plan.location,
        files=plan.files,
        flags=_runtime_flags(plan),
        arguments={**plan.arguments, **{n: Argument("string", to) for n, to in paths.items()}},
        config=config_file if config_file and is_uri(config_file) else None,
        settings={
            f"{plan.installation.runtime.prefix}.scratch": f"{root}/{SCRATCH}",
            **plan.settings,
            **(sizing.settings(bindings.sizing, plan) if bindings.sizing else {}),
        },
        seed=plan.seed or 0,
        requires_seed=spec.seed is not None,
        outputs=tuple(collected.values()),
        shipped=tuple(_shipped(entry, root) for entry in spec.files),
        stale_drafts=bindings.stale_drafts,
        overwrite=spec.overwrite,
        own_folders=(str(plan.work),),
        read_only=(f"{root}/{INPUTS}", *checks.protected_inputs(spec)) if spec.inputs else (),
        secret_pattern=plan.secrets.spark_pattern(spec),
        staged_in=f"{root}/{INPUTS}" if spec.inputs else None,
        likely_blocks=tuple(paths[i.name] for i in plan.inputs) if _reads_matrices(plan) else (),
        check_heap=plan.check_heap,
        is_own_script=plan.wording.is_own_script,
        places_by_blocks=plan.wording.is_own_script and spec.exec == "spark",
    )


def _reads_matrices(plan: LaunchPlan) -> bool:
    """Whether it is a model's script, on this machine, that reads no input as a frame."""
    is_plain = plan.wording.is_own_script and plan.spec.exec == "hybrid" and plan.is_local
    return is_plain and all("data_type" not in (each.read or {}) for each in plan.inputs)


def _runtime_flags(plan: LaunchPlan) -> tuple[str, ...]:
    spec, is_systemml = plan.spec, plan.installation.runtime.is_systemml
    flags = ["-exec", "hybrid_spark" if is_systemml and spec.exec == "hybrid" else spec.exec]
    if spec.explain:
        flags += ["-explain", spec.explain]
    if spec.stats or spec.advise:
        flags += ["-stats", str(spec.stats or _HEAVY_HITTERS_FOR_ADVICE)]
    if spec.uses_gpu:
        flags += ["-gpu", "force"] if spec.gpu == "force" else ["-gpu"]
    if spec.lineage:
        flags += ["-lineage", *(mode for mode in spec.lineage.split(",") if mode != "trace")]
    # SystemML's -debug is an interactive debugger, which would wait for a terminal.
    if spec.debug and not is_systemml:
        flags.append("-debug")
    if plan.location.endswith(".pydml"):
        flags.append("-python")
    return (*flags, *spec.runtime_arg)


def _shipped(entry: str, root: str) -> ShippedFile:
    source, alias = split_alias(entry)
    name = alias or source.rpartition("/")[2]
    # Hadoop cuts a path at commas and globs it, so the script reads a plain-named copy.
    copy = "" if is_uri(source) else f"{root}/{SHIPPED}/{plain_name(name)}"
    return ShippedFile(name, source, copy)
