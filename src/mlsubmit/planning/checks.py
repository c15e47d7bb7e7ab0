"""Mistakes that span several options, or that depend on the runtime, found before launch."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from mlsubmit.dml.parameters import written_parameters
from mlsubmit.dml.script import Script
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.runtime import Runtime
from mlsubmit.options.spec import OPTIONS, JobSpec, is_java_options
from mlsubmit.options.values import AUTO, MIB, Argument, format_size, is_uri, size_bytes
from mlsubmit.planning.plan import split_alias

# The runtime keeps instructions as text, cut at these characters, and has no escape for them.
_SEPARATORS = "\u00b0\u00b7\u00b6\u2021"
_SMALLEST_DRIVER = 450 * MIB
_LINEAGE_MODES = (
    *("trace", "dedup", "reuse", "reuse_full", "reuse_partial", "reuse_multilevel"),
    *("reuse_hybrid", "none", "estimate", "debugger"),
    *("policy_lru", "policy_costnsize", "policy_dagheight"),
)
_OWN_RUNTIME_FLAGS = (
    "-f",
    "-s",
    "-nvargs",
    "-args",
    "-config",
    "-exec",
    "-gpu",
    "-stats",
    "-explain",
)


def check_options(spec: JobSpec) -> None:
    _check_bindings(spec)
    _check_streams(spec)
    _check_files(spec)
    if bool(spec.principal) != bool(spec.keytab):
        raise UsageError("--principal and --keytab go together", "give both or neither")
    if spec.principal and spec.proxy_user:
        raise UsageError("Spark refuses --proxy-user with --principal", "use one of them")
    if spec.timeout == 0:
        raise UsageError("a timeout of 0 lets nothing run", "raise it, or leave it out")
    for key, value in spec.conf.items():
        if is_java_options(key) and "-Xmx" in value:
            raise UsageError(
                f"Spark refuses -Xmx in {key}", "use --driver-memory or --executor-memory"
            )
    if own := set(spec.runtime_arg).intersection(_OWN_RUNTIME_FLAGS):
        word = min(own)
        raise UsageError(f"--runtime-arg cannot carry {word}", "use mlsubmit's own option for it")
    for mode in (spec.lineage or "trace").split(","):
        if mode not in _LINEAGE_MODES:
            hint = did_you_mean(mode, _LINEAGE_MODES) or f"use {', '.join(_LINEAGE_MODES)}"
            raise UsageError(f"-lineage has no mode {mode}", hint)


def check_against_runtime(
    spec: JobSpec, runtime: Runtime, arguments: Mapping[str, Argument]
) -> None:
    product = f"{runtime.product} {runtime.version}"
    for name, argument in arguments.items():
        if separators := set(argument.text).intersection(_SEPARATORS):
            char = min(separators)
            raise UsageError(
                f"${name} holds U+{ord(char):04X} ({char}), which {product} cannot carry",
                "leave that character out, or read the text from a file",
            )
    if runtime.is_systemml and spec.lineage:
        raise UsageError(f"{product} has no -lineage", "drop it, or use SystemDS")
    if runtime.is_systemml and spec.seed is not None:
        raise UsageError(f"{product} cannot take --seed", "give each call a seed=, or use SystemDS")
    if (spec.explain or "").startswith("codegen") and runtime.release < (3, 3):
        raise UsageError(f"{product} has no -explain {spec.explain}", "use hops or runtime")


def _check_tables(spec: JobSpec) -> None:
    for name, target in spec.outputs.items():
        if not (target and target.startswith("/") and Path(target).is_file()):
            continue
        from mlsubmit.tables import tablelogs

        if table := tablelogs.around([Path(target).resolve().parent]):
            raise UsageError(
                f"output {name} would replace a file of the {table.format} table {table.root}",
                "choose another path, or allow it with --overwrite",
            )


def check_overwrites(
    spec: JobSpec, script: Script, arguments: Mapping[str, Argument], cwd: Path
) -> None:
    """Refuses a job that would write over what it is made of."""
    written = written_parameters(script) if spec.inputs else {}
    for name, place in written.items():
        if name in spec.inputs:
            raise UsageError(
                f"{place}: the script writes to ${name}, which --in binds to an input",
                "write to another parameter, and bind that with --out",
            )
        path = name in arguments and os.path.realpath(cwd / arguments[name].text)
        if path in protected_inputs(spec):
            raise UsageError(
                f"{place}: with -exec spark, write() would delete the input {path} first",
                f"bind ${name} with --out, which replaces a file only after success",
            )
    if not spec.overwrite:
        _check_tables(spec)
    parts = [*(file.shown for file in script.files), *spec.jars, *spec.archives]
    parts += filter(None, (spec.config, spec.properties_file, spec.keytab))
    for name, target in spec.outputs.items():
        if target and os.path.realpath(target) in map(
            os.path.realpath, filter(os.path.isabs, parts)
        ):
            raise UsageError(
                f"output {name} would replace {target}, which the job needs", "choose another path"
            )


def protected_inputs(spec: JobSpec) -> list[str]:
    """The inputs that write() must not replace, since on Spark it deletes them first."""
    sources = spec.inputs.values() if spec.exec == "spark" else ()
    return [os.path.realpath(each) for each in sources if isinstance(each, str) and each[0] == "/"]


def forced_heap(spec: JobSpec) -> str | None:
    """The driver's heap by _JAVA_OPTIONS, which Java lays over its command line."""
    inherited = os.environ if spec.deploy_mode != "cluster" else dict[str, str]()
    options = spec.env.get("_JAVA_OPTIONS", inherited.get("_JAVA_OPTIONS", ""))
    sizes = re.findall(r"(?:^|\s)-(?:Xmx|XX:MaxHeapSize=)(\w+)", options)
    return sizes[-1] if sizes else None


def normal_driver_memory(memory: str) -> str:
    if memory == AUTO:
        return memory
    if size_bytes(memory) < _SMALLEST_DRIVER:
        raise UsageError(f"Spark refuses a driver memory of {memory}", "give it at least 512m")
    return format_size(size_bytes(memory))


def _repeated(names: Iterable[str | None]) -> list[str | None]:
    return [name for name, count in Counter(names).items() if count > 1]


def _check_bindings(spec: JobSpec) -> None:
    if names := _repeated([*spec.nvargs, *spec.inputs]):
        raise UsageError(f"${names[0]} is bound twice", "use one of -nvargs, --in and --out")
    if spec.csv or spec.columns or spec.drop or spec.keep or spec.sheet:
        from mlsubmit.tables.export import check_keys
        from mlsubmit.tables.options import Choices

        Choices.of(spec).check(spec.inputs, spec.outputs)
        for name in spec.keep:
            check_keys(name, spec.outputs[name])


def _check_streams(spec: JobSpec) -> None:
    readers = [each for each in (spec.script, *spec.inputs.values()) if isinstance(each, str)]
    if readers.count("-") > 1:
        raise UsageError("stdin can feed only one script or input", "put the others in files")
    targets = [target for target in spec.outputs.values() if target not in (None, os.devnull)]
    if repeated := _repeated(targets):
        raise UsageError(f"two outputs go to {repeated[0]}", "give each its own file")
    if spec.detach and "-" in targets:
        raise UsageError("a detached job has no stdout for --out NAME=-", "name a file")


def _check_files(spec: JobSpec) -> None:
    for name in ("jars", "files", "archives"):
        for entry in getattr(spec, name):
            if not is_uri(entry) and not os.access(split_alias(entry)[0], os.R_OK):
                raise UsageError(f"{OPTIONS[name].flag}: cannot read {entry}", "check the path")
    if spec.keytab and not is_uri(spec.keytab) and not os.access(spec.keytab, os.R_OK):
        raise UsageError("the keytab cannot be read", "check the path given to --keytab")
