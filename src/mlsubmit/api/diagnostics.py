"""Questions about this machine and its scripts. Each answer is its command's `--json`."""

import os
import shutil
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from mlsubmit.api.submission import JobFiles, keywords
from mlsubmit.backends.pool import Pool
from mlsubmit.dml import binding, builtins, catalog, comments, functions, natives
from mlsubmit.dml.functions import Function
from mlsubmit.dml.parameters import parameters
from mlsubmit.dml.scan import Scan
from mlsubmit.dml.script import load_script
from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.host import folders
from mlsubmit.host import java as javas
from mlsubmit.host.blas import automatic_blas
from mlsubmit.host.gpu.leases import survey
from mlsubmit.host.installation import Installation, find_fitting_java
from mlsubmit.host.machine import default_driver_memory, memory_bytes
from mlsubmit.host.runtime import Runtime, find_runtime
from mlsubmit.host.site import site_properties
from mlsubmit.host.spark import find_spark
from mlsubmit.jvm import probe
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import Bare, format_size, is_uri, parse_argument
from mlsubmit.planning.effective import options_and_origins
from mlsubmit.planning.profiles import gather

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Found = TypeVar("_Found")
_JAVA_FOR_THE_DEFAULTS = range(17, 22)


def doctor(
    *,
    spark_home: StrPath | None = None,
    runtime_home: StrPath | None = None,
    master: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What a job would find, each part on its own so that one fault hides no other.

    With a `master` it also starts one executor there, with any other `options` of a job.
    """
    folders.working_folder()  # without one, a sound Java would seem not to start
    checks: list[dict[str, Any]] = []

    def look(
        name: str, find: Callable[[], _Found], describe: Callable[[_Found], str] = str
    ) -> _Found | None:
        try:
            found = find()
            checks.append({"name": name, "ok": True, "detail": describe(found), "fix": None})
        except MlsubmitError as error:
            checks.append({"name": name, "ok": False, "detail": error.message, "fix": error.hint})
            return None
        return found

    spark = look(
        "spark",
        lambda: find_spark(_path(spark_home), master),
        lambda s: f"{s.version} at {s.home}, from {s.found_by}",
    )
    runtime = look(
        "runtime",
        lambda: find_runtime(_path(runtime_home)),
        lambda r: f"{r.product} {r.version} at {r.jar}, from {r.found_by}",
    )
    java = look(
        "java",
        lambda: _working(
            find_fitting_java(spark, runtime)
            if spark and runtime
            else javas.find_java(_JAVA_FOR_THE_DEFAULTS, "the embedded SystemDS")
        ),
        lambda java: f"{java.version} at {java.home}, from {java.found_by}",
    )
    if spark:
        look(
            "site",
            lambda: site_properties(spark, None),
            lambda site: f"{len(site)} properties in {spark.conf_folder / 'spark-defaults.conf'}",
        )
    look("bash", _bash, lambda path: f"{path}, which spark-submit needs")
    hadoop = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")
    look("hadoop", lambda: hadoop or "not configured; --master yarn needs HADOOP_CONF_DIR")
    look(
        "memory",
        memory_bytes,
        lambda size: f"{format_size(size)}; the driver's default is {default_driver_memory()}",
    )
    look(
        "blas", automatic_blas, lambda found: f"{found[0].name if found[0] else 'java'}: {found[1]}"
    )
    look(
        "home",
        folders.cache_folder,
        lambda cache: f"jobs in {folders.jobs_folder()}, caches in {cache}",
    )
    look(
        "gpu",
        list_gpus,
        lambda gpus: (
            gpus["problem"] or f"driver {gpus['driver']}, {len(gpus['devices'])} device(s)"
        ),
    )
    corrections = []
    if spark and runtime and java:
        found = look(
            "driver", lambda: probe.findings(Installation(spark, runtime, java)), _unproven
        )
        if found:
            look("answers", lambda: found, lambda _: _corrected(found, runtime))
            corrections = [each._asdict() for each in found.corrections]
    if master and all(check["ok"] for check in checks):
        from mlsubmit.api.checkup import check_cluster

        checks += check_cluster(master, spark_home=spark_home, runtime_home=runtime_home, **options)
    is_ok = all(check["ok"] for check in checks)
    return {"ok": is_ok, "checks": checks, "corrections": corrections}


def list_gpus() -> dict[str, Any]:
    """This machine's GPUs and who holds them."""
    return survey(os.environ).as_json()


def list_scripts(*, runtime_home: StrPath | None = None, all: bool = False) -> list[dict[str, Any]]:
    """The scripts that can be run by name; with `all`, also the runtime's builtins."""
    runtime = find_runtime(_path(runtime_home))
    found = [
        {"name": each.name, "origin": each.origin, "path": each.address, "summary": each.summary()}
        for each in catalog.entries(runtime)
    ]
    for each in builtins.load(runtime, *builtins.names(runtime)) if all else ():
        summary = (f"(Not by name: {each.obstacle}.) " if each.obstacle else "") + each.summary
        path = builtins.PREFIX + each.name
        found.append({"name": each.name, "origin": "builtin", "path": path, "summary": summary})
    return found


def list_params(
    script: StrPath, *, function: str | None = None, runtime_home: StrPath | None = None
) -> list[dict[str, Any]]:
    """The parameters of a script, a builtin or an algorithm of `fit`, with their defaults.

    A `type` or a `description` that is not known is None.
    """
    cwd, runtime = folders.working_folder(), find_runtime(_path(runtime_home))
    location = OPTIONS["script"].kind.parse(script, cwd)
    is_ready = any(each.name == location for each in catalog.entries(runtime))
    algorithm = None if is_ready else catalog.fit_algorithms().get(location.removeprefix("fit:"))
    if algorithm:
        location = str(algorithm)
    is_name = not (location == "-" or is_uri(location) or location.startswith("/"))
    if is_name and not is_ready and location in natives.load():
        return _parameters_of(natives.load()[location])
    if is_name and catalog.look_up(location, runtime, cwd) is None:
        return _parameters_of(builtins.find(location, runtime))
    loaded = load_script(location, runtime, cwd)
    scan = binding.main_file(loaded).scan
    if function or not parameters(loaded):
        return [
            {"function": name} | each
            for name in ([function] if function else scan.definitions)
            for each in _parameters_of(_documented(scan, name, loaded.location))
        ]
    found = parameters(loaded)
    said = comments.descriptions(loaded.files[0].text, [each.name for each in found], "Parameters")
    if algorithm:  # the others are for the launcher to set
        found = [each for each in found if each.name in said]
    return [_parameter(p.name, p.default, _type_of(p.default), said.get(p.name)) for p in found]


def _documented(scan: Scan, name: str, shown: str) -> Function:
    found, definition = functions.find(scan, name, shown), scan.definitions[name]
    said = comments.listed(scan.text[definition.start : definition.end])
    return found.described(said, said)


def _parameters_of(function: Function) -> list[dict[str, Any]]:
    """A native function has one sentence for all, which stands with its first result."""
    listed = [_parameter(v.name, v.default, v.type, v.description) for v in function.inputs]
    for each in function.outputs:
        result = _parameter(each.name, None, f"{each.type} output", each.description)
        listed.append(result | {"required": False})
    if function.summary and listed and not any(each["description"] for each in listed):
        listed[len(function.inputs) if function.outputs else 0]["description"] = function.summary
    return listed


def _parameter(
    name: str, default: str | None, type: str | None, description: str | None
) -> dict[str, Any]:
    known = {"type": type, "description": description or None}
    return {"name": name, "required": default is None, "default": default, **known}


def _type_of(default: str | None) -> str | None:
    """A parameter's type, from its default. "" is that of a file that may be left out."""
    if default is None or default.strip("\"'") == "":
        return None
    found = parse_argument(Bare(default)).type
    return "integer" if found == "int" else found


def effective_options(
    script: StrPath | None = None,
    *,
    job: JobFiles = None,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> dict[str, dict[str, Any]]:
    """The value that `submit` would give each option, and where it came from."""
    return effective_options_of(keywords({"script": script, **options}), job, profile)


def effective_options_of(
    top: Layer, job: JobFiles, profile: str | None
) -> dict[str, dict[str, Any]]:
    return options_and_origins(gather(top, job, profile))


def list_warm_jvms() -> list[dict[str, Any]]:
    """The JVMs that `warm=True` has left running on this machine."""
    found = [(slot.info(), slot.is_busy()) for slot in Pool.shared().running()]
    now = time.time()
    return [
        {
            "pid": jvm.pid,
            "state": "busy" if is_busy else "idle",
            "jobs": jvm.jobs,
            "idle_seconds": 0 if is_busy else round(now - (jvm.last_used or now)),
            "master": jvm.master,
            "driver_memory": jvm.driver_memory,
            "gpus": list(jvm.gpus),
            "cwd": jvm.cwd,
        }
        for jvm, is_busy in found
    ]


def stop_warm_jvms() -> list[int | None]:
    """Stops this user's warm JVMs, and returns their pids. A job running in one fails."""
    stopped = []
    for slot in Pool.shared().running():
        stopped.append(slot.info().pid)
        slot.stop()
    return stopped


def _path(given: StrPath | None) -> str | None:
    return None if given is None else os.fspath(given)


def _unproven(found: probe.Findings) -> str:
    return "; ".join(each.detail for each in found.tricks if not each.proven) or "passes its probe"


def _corrected(found: probe.Findings, runtime: Runtime) -> str:
    probe.check_corrections(found, runtime)
    count = sum(each.state == "corrected" for each in found.corrections)
    return f"{count} defects of {runtime.product} {runtime.version} are corrected"


def _working(java: javas.Java) -> javas.Java:
    """Starts the Java to see that it works, where a plan only reads its release file."""
    if javas.ask_version(java.executable, java.found_by) is None:
        raise SetupError(f"{java.executable} does not start", "reinstall it, or set JAVA_HOME")
    return java


def _bash() -> str:
    if path := shutil.which("bash"):
        return path
    raise SetupError("bash is not on PATH, and spark-submit needs it", "install bash")
