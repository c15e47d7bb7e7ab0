"""Makes the plan that every back end starts from, after each check that needs no JVM."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlsubmit.dml.parameters import check_parameters, read_arguments
from mlsubmit.dml.script import Inline, Script, load_script
from mlsubmit.errors import UsageError
from mlsubmit.host import folders
from mlsubmit.host.files import cache_key, could_write
from mlsubmit.host.installation import Installation, find_installation
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.machine import utf8_locale
from mlsubmit.host.runtime import Runtime
from mlsubmit.host.site import site_properties
from mlsubmit.jvm.build import DRIVER, driver_jar
from mlsubmit.jvm.protocol import DriverRequest, ShippedFile, SourceFile
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import AUTO, Argument, is_remote, is_uri, size_bytes
from mlsubmit.planning import checks
from mlsubmit.planning.effective import with_defaults
from mlsubmit.planning.plan import (
    INPUTS,
    OUTPUTS,
    ROOT,
    SCRATCH,
    SHIPPED,
    Devices,
    Input,
    JvmSpec,
    LaunchPlan,
    Output,
    Policy,
    placeholder,
    plain_name,
    split_alias,
    staged_path,
    work_folder,
)
from mlsubmit.planning.runtime_settings import runtime_settings

_HEAVY_HITTERS_FOR_ADVICE = 25
# spark-submit's flags that may carry a secret, with the property that each stands for.
_SUBMIT_FLAGS = {
    **dict.fromkeys(("--conf", "-c"), ""),
    "--driver-java-options": DRIVER_OPTIONS,
    "--repositories": "spark.jars.repositories",
}


def new_id() -> str:
    # A letter first, so that no YAML reader or spreadsheet takes an id for a number.
    return "abcdf"[os.urandom(1)[0] % 5] + os.urandom(6).hex()[1:]


def build_plan(layers: Sequence[Layer], cwd: Path, job_id: str) -> LaunchPlan:
    """Leaves nothing behind but caches. Raises `UsageError` or `SetupError`."""
    work, folder, warnings = work_folder(job_id), folders.jobs_folder() / job_id, []
    if not could_write(folder.parent):
        warnings.append(f"{folder.parent} cannot be written, so this job leaves no record")
        folder = work / job_id
    variables = {"job.id": job_id, "job.dir": str(folder / "data")}
    spec, origins, templates = resolve(layers, variables)
    if spec.script is None and spec.dml is None:
        raise UsageError("no script was given", "add -f SCRIPT, or `script:` in the job file")
    if spec.script and spec.dml:
        raise UsageError("both a script and --dml were given", "give one of them")
    checks.check_options(spec)
    installation = find_installation(spec.spark_home, spec.runtime_home, spec.master)
    spark, runtime, _ = installation
    site, secrets = site_properties(spark, spec.properties_file), Secrets(templates)
    arguments = {**{str(place): value for place, value in enumerate(spec.args, 1)}, **spec.nvargs}
    bound = {**arguments, **dict.fromkeys((*spec.inputs, *spec.outputs))}
    script = load_script(spec.script or Inline(str(spec.dml)), runtime, cwd, bound)
    asked, spec = spec, with_defaults(spec, site, spark)._replace(name=spec.name or script.name)
    if asked.driver_memory and (forced := checks.forced_heap(spec)):
        warnings.append(f"--driver-memory has no effect, since _JAVA_OPTIONS sets it to {forced}")
    checks.check_against_runtime(spec, runtime, arguments)
    checks.check_overwrites(spec, script, arguments, cwd)
    warnings += check_parameters(script, bound, _typed_names(layers[-1], origins))
    config_file, settings = runtime_settings(spec, runtime, cwd, warnings)
    outputs = tuple(Output(*pair) for pair in spec.outputs.items())
    request = _request(spec, runtime, script, arguments, outputs)._replace(
        config=config_file if config_file and is_uri(config_file) else None,
        settings={f"{runtime.prefix}.scratch": f"{placeholder(ROOT)}/{SCRATCH}", **settings},
        own_folders=(str(work),),
        secret_pattern=secrets.spark_pattern(spec),
    )
    jvm = _jvm(_with_secret_args_as_conf(spec, secrets), installation, site, cwd, work)
    plan = LaunchPlan(
        id=job_id,
        spec=spec,
        secrets=secrets,
        folder=folder,
        work=work,
        jvm=jvm._replace(state=cache_key(jvm.state, settings)),
        request=request,
        inputs=_inputs(spec, script, arguments),
        outputs=outputs,
        policy=Policy(spec.timeout, spec.retries, spec.retry_delay, _devices(spec)),
        script=script.content,
        config_file=config_file,
        warnings=tuple(warnings),
    )
    if not any(map(is_remote, (*spec.inputs.values(), *spec.outputs.values()))):
        return plan
    from mlsubmit.planning.remote_tables import with_remote_tables

    return with_remote_tables(plan)


def _typed_names(top: Layer, origins: Mapping[str, str]) -> dict[str, str]:
    """The parameters that a flag or a keyword gave a value, and not a file or an earlier job."""
    return {
        name: origin
        for key, origin in origins.items()
        for option, _, name in [key.partition(".")]
        if option in ("nvargs", "inputs", "outputs") and origin == top.place(option, name)
    }


def _jvm(
    spec: JobSpec, installation: Installation, site: Mapping[str, str], cwd: Path, work: Path
) -> JvmSpec:
    def listed(key: str) -> list[str]:
        """--jars would replace the property spark.jars, so its entries are carried along."""
        entries = spec.conf.get(key, site.get(key, "")).split(",")
        return [entry.strip() for entry in entries if entry.strip()]

    sticky = [getattr(spec, name) for name, option in OPTIONS.items() if option.scope == "jvm"]
    named = {o.spark_key: getattr(spec, o.name) for o in OPTIONS.values() if o.spark_key}
    conf = {**spec.conf, **{key: str(value) for key, value in named.items() if value is not None}}
    if spec.driver_memory == AUTO:
        conf["spark.driver.memory"] = placeholder(AUTO)
    if spec.principal and spec.keytab:
        family = "spark.kerberos" if installation.spark.release >= (3, 0) else "spark.yarn"
        conf.update({f"{family}.principal": spec.principal, f"{family}.keytab": spec.keytab})
    if spec.packages:
        conf["spark.jars.packages"] = ",".join([*listed("spark.jars.packages"), *spec.packages])
    return JvmSpec(
        installation=installation,
        cwd=cwd,
        folder=str(work),
        main_class=DRIVER,
        app_jar=str(driver_jar(installation).path),
        app_args=(str(work),),
        conf=conf,
        site=site,
        args=(*spec.spark_arg, *(("--proxy-user", spec.proxy_user) if spec.proxy_user else ())),
        env={"LC_ALL": utf8_locale(), **spec.env},
        jars=(*listed("spark.jars"), *spec.jars),
        files=(*listed("spark.files"), *spec.files),
        archives=(*listed("spark.archives"), *spec.archives),
        log_level="INFO" if spec.verbose else "WARN",
        state=cache_key(sticky, spec.uses_gpu),
    )


def _with_secret_args_as_conf(spec: JobSpec, secrets: Secrets) -> JobSpec:
    """A property can travel in a private file, and a word of --spark-arg cannot."""
    words, kept, lifted = list(spec.spark_arg), list[str](), {}
    while words:
        word = words.pop(0)
        flag, attached, value = word.partition("=")
        if flag in _SUBMIT_FLAGS and (attached or words):
            key, value = _SUBMIT_FLAGS[flag], value if attached else words[0]
            key, _, value = (key, "", value) if key else value.partition("=")
            if secrets.hides(key, value):
                lifted[key] = value
                del words[: not attached]
                continue
        kept.append(word)
    if secrets.of(JobSpec(spark_arg=tuple(kept))):
        message = "--spark-arg holds a secret, which other users would see in `ps`"
        raise UsageError(message, "give it as a property, with --conf KEY=VALUE, or with --env")
    return spec._replace(spark_arg=tuple(kept), conf=OPTIONS["conf"].kind.merge(spec.conf, lifted))


def _request(
    spec: JobSpec,
    runtime: Runtime,
    script: Script,
    arguments: Mapping[str, Argument],
    outputs: Sequence[Output],
) -> DriverRequest:
    root = placeholder(ROOT)
    collected = {each.name: f"{root}/{OUTPUTS}/{each.name}" for each in outputs if each.is_local}
    paths = {
        **{n: str(at) if is_remote(at) else staged_path(n) for n, at in spec.inputs.items()},
        **{each.name: str(each.target) for each in outputs if not each.is_local},
        **collected,
    }
    files = script.files
    if len(files) > 1:
        from mlsubmit.dml.pruning import pruned

        files = pruned(script, {name: each.text for name, each in arguments.items()} | paths)
    return DriverRequest(
        location=script.location,
        files=tuple(SourceFile(file.key, file.shown, file.text) for file in files),
        flags=_runtime_flags(spec, runtime, script),
        arguments={**arguments, **{name: Argument("string", to) for name, to in paths.items()}},
        outputs=tuple(collected.values()),
        shipped=tuple(map(_shipped, spec.files)),
        overwrite=spec.overwrite,
        read_only=(f"{root}/{INPUTS}", *checks.protected_inputs(spec)) if spec.inputs else (),
    )


def _runtime_flags(spec: JobSpec, runtime: Runtime, script: Script) -> tuple[str, ...]:
    is_systemml = runtime.is_systemml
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
    if script.location.endswith(".pydml"):
        flags.append("-python")
    return (*flags, *spec.runtime_arg)


def _shipped(entry: str) -> ShippedFile:
    source, alias = split_alias(entry)
    name = alias or source.rpartition("/")[2]
    # Hadoop cuts a path at commas and globs it, so the script reads a plain-named copy.
    copy = "" if is_uri(source) else f"{placeholder(ROOT)}/{SHIPPED}/{plain_name(name)}"
    return ShippedFile(name, source, copy)


def _inputs(spec: JobSpec, script: Script, arguments: Mapping[str, Argument]) -> tuple[Input, ...]:
    given = {name: value.text for name, value in arguments.items()} | dict.fromkeys(spec.inputs, "")
    scans = [file.scan for file in script.files] if spec.inputs else []
    encodes = any(any(scan.calls("transformencode", "transformapply")) for scan in scans)
    return tuple(
        Input(name, source, read_arguments(script, name, given), encodes)
        for name, source in spec.inputs.items()
    )


def _devices(spec: JobSpec) -> Devices | None:
    if not spec.uses_gpu:
        return None
    least = size_bytes(spec.gpu_memory) if spec.gpu_memory else 0
    return Devices(spec.gpus or len(spec.gpu_ids) or 1, least, spec.gpu_ids, spec.gpu_wait)
