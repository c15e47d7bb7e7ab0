"""Makes the plan that every back end starts from, after each check that needs no JVM."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mlsubmit.dml import binding
from mlsubmit.dml.parameters import check_parameters, parameters, read_arguments
from mlsubmit.dml.script import Inline, Script, load_script
from mlsubmit.errors import UsageError
from mlsubmit.host import folders
from mlsubmit.host.cancel import handles_signals
from mlsubmit.host.files import cache_key, could_write
from mlsubmit.host.installation import find_installation
from mlsubmit.host.javaopts import DRIVER_OPTIONS
from mlsubmit.host.site import site_properties
from mlsubmit.host.spark import Spark
from mlsubmit.jvm.protocol import SourceFile
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import AUTO, Argument, size_bytes
from mlsubmit.options.wording import Wording
from mlsubmit.planning import checks
from mlsubmit.planning.effective import with_defaults
from mlsubmit.planning.plan import (
    Devices,
    Input,
    LaunchPlan,
    Output,
    Policy,
    Repeat,
    entries,
    work_folder,
)
from mlsubmit.planning.runtime_settings import runtime_settings

# spark-submit's flags that may carry a secret, with the property that each stands for.
_SUBMIT_FLAGS = {
    **dict.fromkeys(("--conf", "-c"), ""),
    "--driver-java-options": DRIVER_OPTIONS,
    "--repositories": "spark.jars.repositories",
}


def new_id() -> str:
    # A letter first, so that no YAML reader or spreadsheet takes an id for a number.
    return "abcdf"[os.urandom(1)[0] % 5] + os.urandom(6).hex()[1:]


def build_plan(
    layers: Sequence[Layer], cwd: Path, job_id: str, repeats: Repeat | None = None
) -> LaunchPlan:
    """Checks a job and plans it. Raises `UsageError` or `SetupError`, and leaves no trace."""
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
    script = load_script(spec.script or Inline(str(spec.dml)), runtime, cwd, bound, spec.outputs)
    if spec.function:
        script = binding.with_function_call(script, spec.function, bound, spec.outputs)
    script = binding.with_variables(script, spec.nvargs, spec.inputs, spec.outputs)
    given = {*spec.nvargs, *spec.inputs}
    outputs = [Output(n, to, binding.output_parameter(n, given)) for n, to in spec.outputs.items()]
    is_unset = spec.seed is not None and "seed" not in bound
    if is_unset and any(each.name == "seed" for each in parameters(script)):
        arguments["seed"] = Argument("int", str(spec.seed))
    bound = {**arguments, **dict.fromkeys((*spec.inputs, *(each.parameter for each in outputs)))}
    asked, spec = spec, with_defaults(spec, site, spark)._replace(name=spec.name or script.name)
    if asked.driver_memory and (forced := checks.forced_heap(spec)):
        warnings.append(f"--driver-memory has no effect, since _JAVA_OPTIONS sets it to {forced}")
    checks.check_against_runtime(spec, runtime, arguments)
    checks.check_overwrites(spec, script, arguments, cwd)
    warnings += check_parameters(script, bound, _typed_names(layers[-1], origins))
    config_file, settings = runtime_settings(spec, runtime, cwd, warnings)
    # A Python program ends at SIGTERM without a chance to kill what it waits for.
    is_awaited = spec.deploy_mode == "cluster" and not spec.detach and not handles_signals()
    if is_awaited and spec.orphan is None:
        spec = spec._replace(orphan="kill")
    wording = next((layer.wording for layer in layers if layer.wording), Wording())
    for_spark = _with_secret_args_as_conf(spec, secrets)
    proxy = ("--proxy-user", spec.proxy_user) if spec.proxy_user else ()
    sticky = [getattr(for_spark, name) for name, option in OPTIONS.items() if option.scope == "jvm"]
    return LaunchPlan(
        id=job_id,
        spec=spec,
        secrets=secrets,
        installation=installation,
        cwd=cwd,
        folder=folder,
        work=work,
        conf=_spark_conf(for_spark, spark, site),
        site=site,
        submit_args=(*for_spark.spark_arg, *proxy),
        jvm_state=cache_key(sticky, spec.uses_gpu, settings),
        location=script.location,
        script=script.content,
        files=_source_files(script, arguments, bound),
        arguments=arguments,
        inputs=_inputs(spec, script, arguments, wording),
        outputs=tuple(outputs),
        seed=None if runtime.is_systemml else _seed(spec, job_id, repeats),
        config_file=config_file,
        settings=settings,
        policy=Policy(spec.timeout, spec.retries, spec.retry_delay, _devices(spec)),
        warnings=(*warnings, *(repeats.warnings if repeats else ())),
        wording=wording,
        repeats=repeats,
    )


def _seed(spec: JobSpec, job_id: str, repeats: Repeat | None) -> int:
    """The user's, that of the job that is repeated, or else a piece of the random id."""
    asked = (spec.seed, repeats.seed if repeats else None)
    return next((seed for seed in asked if seed is not None), int(job_id[-7:], 16))


def _typed_names(top: Layer, origins: Mapping[str, str]) -> dict[str, str]:
    """The parameters that a flag or a keyword gave a value, and not a file or an earlier job."""
    return {
        name: origin
        for key, origin in origins.items()
        for option, _, name in [key.partition(".")]
        if option in ("nvargs", "inputs", "outputs") and origin == top.place(option, name)
    }


def _spark_conf(spec: JobSpec, spark: Spark, site: Mapping[str, str]) -> dict[str, str]:
    """--conf, and the properties for which there are options of their own."""
    named = {o.spark_key: getattr(spec, o.name) for o in OPTIONS.values() if o.spark_key}
    conf = {**spec.conf, **{key: str(value) for key, value in named.items() if value is not None}}
    if spec.driver_memory == AUTO:
        del conf["spark.driver.memory"]
    if spec.principal and spec.keytab:
        family = "spark.kerberos" if spark.release >= (3, 0) else "spark.yarn"
        conf.update({f"{family}.principal": spec.principal, f"{family}.keytab": spec.keytab})
    if spec.packages:
        key = "spark.jars.packages"
        conf[key] = ",".join([*entries({**site, **conf}, key), *spec.packages])
    return conf


def _with_secret_args_as_conf(spec: JobSpec, secrets: Secrets) -> JobSpec:
    """Turns secrets in --spark-arg into properties, which can stay out of argv."""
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


def _source_files(
    script: Script, arguments: Mapping[str, Argument], bound: Iterable[str]
) -> tuple[SourceFile, ...]:
    files = script.files
    if len(files) > 1:
        from mlsubmit.dml.pruning import pruned

        given = {name: each.text for name, each in arguments.items()}
        files = pruned(script, dict.fromkeys(bound, "path") | given)
    return tuple(SourceFile(file.key, file.shown, file.text) for file in files)


def _inputs(
    spec: JobSpec, script: Script, arguments: Mapping[str, Argument], wording: Wording
) -> tuple[Input, ...]:
    given = {name: value.text for name, value in arguments.items()} | dict.fromkeys(spec.inputs, "")
    scans = [file.scan for file in script.files] if spec.inputs else []
    encodes = any(any(scan.calls("transformencode", "transformapply")) for scan in scans)
    return tuple(
        Input(name, source, read_arguments(script, name, given), encodes, wording)
        for name, source in spec.inputs.items()
    )


def _devices(spec: JobSpec) -> Devices | None:
    if not spec.uses_gpu:
        return None
    least = size_bytes(spec.gpu_memory) if spec.gpu_memory else 0
    return Devices(spec.gpus or len(spec.gpu_ids) or 1, least, spec.gpu_ids, spec.gpu_wait)
