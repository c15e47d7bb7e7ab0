"""The request file: all that the user gave reaches the driver here, and never as an argument."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from mlsubmit.clusters.base import Context
from mlsubmit.clusters.names import INPUTS, OUTPUTS, SCRATCH, SHIPPED, plain_name, split_alias
from mlsubmit.jvm.protocol import DriverRequest, ShippedFile, SourceFile
from mlsubmit.launch import evidence
from mlsubmit.launch.prepared import Prepared, arguments
from mlsubmit.launch.workfolder import jvm_temp
from mlsubmit.options.values import Argument, is_uri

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


def build_request(job: Prepared, context: Context, staged: Mapping[str, str]) -> DriverRequest:
    """`context.folder` is the JVM's own; `staged` holds the path of each input."""
    script, settings, prefix = job.script, job.settings, job.installation.runtime.prefix
    staging = job.cluster.staging(context)
    root = staging or _local(job.work.path)
    paths = {}
    for name, path in staged.items():
        inside = not is_uri(path) and Path(path).is_relative_to(job.work.path)
        paths[name] = f"{root}/{Path(path).relative_to(job.work.path)}" if inside else path
    remote = {name: uri for name, uri in job.spec.outputs.items() if uri and is_uri(uri)}
    collected = {
        name: f"{root}/{OUTPUTS}/{name}" for name in job.spec.outputs if name not in remote
    }
    named = {k: Argument("string", path) for k, path in {**paths, **remote, **collected}.items()}
    # A remote driver finds the inputs in its bundle, which it unpacks where it runs.
    inputs = INPUTS if job.is_remote_driver else str(job.work.inputs)
    streams = staging and job.cluster.streams_outputs
    defaults = {f"{prefix}.scratch": f"{root}/{SCRATCH}"}
    if job.is_local:
        defaults[f"{prefix}.localtmpdir"] = str(jvm_temp(context.folder) / "runtime")
    required = job.spec.blas in ("openblas", "mkl")
    automatic = settings.blas.name if settings.blas else None
    given = [place for place in job.spec.inputs.values() if isinstance(place, str)]
    return DriverRequest(
        script.location,
        tuple(SourceFile(file.key, file.shown, file.text) for file in script.files),
        tuple(runtime_flags(job)),
        {**arguments(job.spec), **named},
        config=settings.file if settings.file and is_uri(settings.file) else None,
        settings={**defaults, **settings.values},
        blas=job.spec.blas if required else automatic,
        blas_folder=str(settings.blas.link.parent) if settings.blas else None,
        requires_blas=required,
        outputs=tuple(collected.values()),
        shipped=tuple(_shipped(job, staging)),
        uploads={inputs: f"{staging}/{INPUTS}"} if staging and job.work.inputs.exists() else {},
        download=f"{staging}/{OUTPUTS}" if streams and collected else None,
        remove=staging if streams else None,
        overwrite=job.spec.overwrite,
        own_folders=(str(job.work.path), *([staging] if staging else [])),
        read_only=(*paths.values(), *given),
    )


def local_threads(job: Prepared) -> int | None:
    threads = re.fullmatch(r"local(?:\[(\*|\d+).*)?", str(job.spec.master))
    resized = job.spec.executor_memory or job.spec.num_executors or job.spec.executor_cores
    said = (*job.site, *job.spec.conf)
    if threads and not resized and not any(key.startswith(_SIZING_PROPERTIES) for key in said):
        return 0 if threads[1] == "*" else int(threads[1] or 1)
    return None


def _shipped(job: Prepared, staging: str | None) -> list[ShippedFile]:
    """For each of --files: its name, where the driver has it, and where to share it if need be."""
    triples = []
    for entry in job.spec.files:
        source, alias = split_alias(entry)
        name = alias or source.rpartition("/")[2]
        if is_uri(source):
            triples.append(ShippedFile(name, source, ""))
        else:
            # Hadoop cuts a path at commas and globs it, so the script reads a plain-named copy.
            copy = f"{staging or _local(job.work.path)}/{SHIPPED}/{plain_name(name)}"
            triples.append(ShippedFile(name, name if job.is_remote_driver else source, copy))
    return triples


def _local(path: Path) -> str:
    """With a Hadoop configuration around, a bare path may mean HDFS."""
    configured = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")
    return f"file:{path}" if configured else str(path)
