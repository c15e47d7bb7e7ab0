"""The request file: all that the user gave reaches the driver here, and never as an argument."""

import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path

from mlsubmit.clusters.base import Context
from mlsubmit.clusters.names import INPUTS, OUTPUTS, SCRATCH, SHIPPED, plain_name, split_alias
from mlsubmit.launch import evidence
from mlsubmit.launch.prepared import Prepared, arguments
from mlsubmit.launch.workfolder import jvm_temp
from mlsubmit.options import limits
from mlsubmit.options.values import Argument, is_uri

Request = dict[str, list[str]]

# Spark's defaults, as the runtime's optimiser would work them out from a local SparkContext.
_LOCAL_SIZING = {
    "_numExecutors": "1",
    "_memExecutor": str((1024 - 300) * 1024 * 1024),
    "_memDataMinFrac": repr(0.6 * 0.5),
    "_memDataMaxFrac": "0.6",
    "_memBroadcastFrac": repr(0.6 * 0.5 * 0.7),
}
_SIZING_PROPERTIES = ("spark.executor.", "spark.memory.", "spark.default.parallelism")


def runtime_flags(job: Prepared) -> list[str]:
    spec, is_systemml = job.spec, job.installation.runtime.is_systemml
    flags = ["-exec", "hybrid_spark" if is_systemml and spec.exec == "hybrid" else spec.exec]
    if spec.explain:
        flags += ["-explain", spec.explain]
    if count := evidence.heavy_hitters(spec):
        flags += ["-stats", str(count)]
    if spec.uses_gpu:
        flags += ["-gpu", "force"] if spec.gpu == "force" else ["-gpu"]
    if spec.lineage:
        flags += ["-lineage", *(mode for mode in spec.lineage.split(",") if mode != "trace")]
    # SystemML's -debug is an interactive debugger, which would wait for a terminal.
    if spec.debug and not is_systemml:
        flags.append("-debug")
    if job.script.location.endswith(".pydml"):
        flags.append("-python")
    return [*flags, *spec.runtime_arg]


def shown_arguments(job: Prepared) -> list[str]:
    """The request as the runtime's own command line would put it, without secrets."""
    spec = job.spec
    words = ["-f", job.script.location, *runtime_flags(job)]
    if job.settings.file:
        words += ["-config", job.settings.file]
    if spec.args:
        words += ["-args", *(argument.text for argument in spec.args)]
    named = [f"{key}={job.secrets.shown(key, value.text)}" for key, value in spec.nvargs.items()]
    for key, place in (*spec.inputs.items(), *spec.outputs.items()):
        named.append(f"{key}={place if isinstance(place, str) else '(in memory)'}")
    return [*words, "-nvargs", *named] if named else words


def build_request(job: Prepared, context: Context, staged: Mapping[str, str]) -> Request:
    """`context.folder` is the JVM's own; `staged` holds the path of each input."""
    runtime, script = job.installation.runtime, job.script
    staging = job.cluster.staging(context)
    request: Request = {
        "package": [runtime.package],
        "name": [script.key],
        "flag": runtime_flags(job),
    }
    if script.files:
        request["script"] = [script.files[0].text]
        request["source"] = _flat({file.key: file.text for file in script.files[1:]})
    else:
        request["script-limit"] = [str(limits.SCRIPT.most), limits.SCRIPT.amount]
    if job.spec.overwrite:
        request["overwrite"] = [""]
    paths = _add_transfers(request, job, staging, staged)
    values = {**arguments(job.spec), **{k: Argument("string", path) for k, path in paths.items()}}
    python_booleans = script.location.endswith(".pydml")
    request["argument"] = _flat(
        {k: _literal(value, python_booleans) for k, value in values.items()}
    )
    request["shipped"] = _shipped(job, staging)
    _add_settings(request, job, context, staging)
    request["own-folder"] = [str(job.work.path), *([staging] if staging else [])]
    return request


def add_local_sizing(request: Request, job: Prepared) -> None:
    threads = re.fullmatch(r"local(?:\[(\*|\d+).*)?", str(job.spec.master))
    resized = job.spec.executor_memory or job.spec.num_executors or job.spec.executor_cores
    said = (*job.site, *job.spec.conf)
    if threads and not resized and not any(key.startswith(_SIZING_PROPERTIES) for key in said):
        cores = {} if threads[1] == "*" else {"_defaultPar": threads[1] or "1"}
        request["sizing"] = _flat({**_LOCAL_SIZING, **cores})


def encode(request: Request) -> bytes:
    texts = [
        text.encode()
        for key, values in request.items()
        for value in values
        for text in (key, value)
    ]
    body = (struct.pack(">i", len(text)) + text for text in texts)
    return struct.pack(">i", len(texts) // 2) + b"".join(body)


def _add_transfers(
    request: Request, job: Prepared, staging: str | None, staged: Mapping[str, str]
) -> dict[str, str]:
    """Returns the path that each input and output has for the script."""
    root = staging or _local(job.work.path)
    paths = {}
    for name, path in staged.items():
        inside = not is_uri(path) and Path(path).is_relative_to(job.work.path)
        paths[name] = f"{root}/{Path(path).relative_to(job.work.path)}" if inside else path
    remote = {name: uri for name, uri in job.spec.outputs.items() if uri and is_uri(uri)}
    collected = {
        name: f"{root}/{OUTPUTS}/{name}" for name in job.spec.outputs if name not in remote
    }
    request["output"] = list(collected.values())
    if staging:
        # A remote driver finds the inputs in its bundle, which it unpacks where it runs.
        inputs = INPUTS if job.is_remote_driver else str(job.work.inputs)
        request["upload"] = [inputs, f"{staging}/{INPUTS}"] if job.work.inputs.exists() else []
    if staging and job.cluster.streams_outputs:
        request["download"] = [f"{staging}/{OUTPUTS}"] if collected else []
        request["remove"] = [staging]
    return {**paths, **remote, **collected}


def _shipped(job: Prepared, staging: str | None) -> list[str]:
    """For each of --files: its name, where the driver has it, and where to share it if need be."""
    triples = []
    for entry in job.spec.files:
        source, alias = split_alias(entry)
        name = alias or source.rpartition("/")[2]
        if is_uri(source):
            triples += [name, source, ""]
        else:
            # Hadoop cuts a path at commas and globs it, so the script reads a plain-named copy.
            copy = f"{staging or _local(job.work.path)}/{SHIPPED}/{plain_name(name)}"
            triples += [name, name if job.is_remote_driver else source, copy]
    return triples


def _add_settings(request: Request, job: Prepared, context: Context, staging: str | None) -> None:
    prefix, settings = job.installation.runtime.prefix, job.settings
    defaults = {f"{prefix}.scratch": f"{staging or _local(job.work.path)}/{SCRATCH}"}
    if job.is_local:
        defaults[f"{prefix}.localtmpdir"] = str(jvm_temp(context.folder) / "runtime")
    if settings.file and is_uri(settings.file):
        request["config"] = [settings.file]
    blas = {}
    if job.spec.blas in ("openblas", "mkl"):
        blas[f"{prefix}.native.blas"] = job.spec.blas
        request["require-blas"] = [job.spec.blas]
    if settings.blas:
        blas[f"{prefix}.native.blas"] = settings.blas.name
        blas[f"{prefix}.native.blas.directory"] = str(settings.blas.link.parent)
    required = "require-blas" in request
    request["setting"] = _flat({**defaults, **settings.values, **(blas if required else {})})
    # Beside a native BLAS the runtime gives a parfor fewer workers, which is slower.
    loops = any(token.text == "parfor" for file in job.script.files for token in file.scan.tokens)
    request["late-setting"] = [] if required or loops else _flat(blas)


def _local(path: Path) -> str:
    """With a Hadoop configuration around, a bare path may mean HDFS."""
    configured = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")
    return f"file:{path}" if configured else str(path)


def _literal(argument: Argument, python_booleans: bool) -> str:
    if argument.type == "boolean" and python_booleans:
        return argument.text.capitalize()
    # Quotes keep text from being read as a number, but parfor takes its options as they are.
    reserved = argument.text.lower() in ("true", "false", "nan", "infinity")
    is_word = re.fullmatch(r"[A-Za-z_]+", argument.text) and not reserved
    return argument.text if argument.type != "string" or is_word else f'"{argument.text}"'


def _flat(pairs: Mapping[str, str]) -> list[str]:
    return [text for pair in pairs.items() for text in pair]
