"""`call`: one function of a DML file, as if it were one of Python."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from mlsubmit.api.job import Job
from mlsubmit.api.submission import submit
from mlsubmit.dml import binding, functions
from mlsubmit.dml.script import load_script
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.folders import working_folder
from mlsubmit.host.runtime import find_runtime
from mlsubmit.options.keywords import StrPath
from mlsubmit.options.spec import OPTIONS

_OURS = ("script", "dml", "function", "inputs", "outputs", "check", "wait", "detach")


def call(
    script: StrPath, function: str, /, *, options: Mapping[str, Any] | None = None, **arguments: Any
) -> Any:
    """Runs one function of a DML file, and returns its result, a tuple of several, or None.

    The keywords are the function's arguments: numbers, text and booleans, or any input of `submit`
    for a matrix or a frame. `options` are those of `submit`. What it prints goes to `sys.stdout`.
    """
    return call_through(submit, script, function, options or {}, arguments)


def call_through(
    run: Callable[..., Job],
    script: StrPath,
    name: str,
    options: Mapping[str, Any],
    arguments: Mapping[str, Any],
) -> Any:
    for key in filter(options.__contains__, _OURS):
        raise UsageError(f"call sets the option {key} itself", "leave it out, or use submit")
    cwd, home = working_folder(), options.get("runtime_home")
    location = OPTIONS["script"].kind.parse(script, cwd)
    loaded = load_script(location, find_runtime(home and str(cwd / home)), cwd)
    function = functions.find(binding.main_file(loaded).scan, name, loaded.location)
    _check_names(function, arguments)
    types = {each.name: each.type for each in function.inputs}
    values = {
        key: value.item() if getattr(value, "ndim", None) == 0 else value
        for key, value in arguments.items()
        if types[key] in functions.SCALARS
    }
    for key, value in arguments.items():
        if key not in values and isinstance(value, bool | int | float):
            raise UsageError(f"{key} is a {types[key]}", "give an array, a DataFrame or a path")
        if key in values and hasattr(values[key], "shape"):
            raise UsageError(f"{key} must be {functions.SCALARS[types[key]][0]}", "give a scalar")
    kept = [each.name for each in function.outputs if each.type != "list"]
    job = run(
        script,
        **{"on_output": sys.stdout.write, **options}
        | {"nvargs": {**options.get("nvargs", {}), **values}},
        function=name,
        inputs={key: value for key, value in arguments.items() if key not in values},
        outputs=kept,
    )
    results = tuple(job.outputs.get(each.name) for each in function.outputs)
    return results if len(results) > 1 else next(iter(results), None)


def _check_names(function: functions.Function, arguments: Mapping[str, Any]) -> None:
    known = [each.name for each in function.inputs]
    for key in arguments:
        if key not in known:
            otherwise = f"write options={{{key!r}: ...}}" if key in OPTIONS else f"it is {function}"
            message = f"{function.name}() has no argument {key}"
            raise UsageError(message, did_you_mean(key, known) or otherwise)
    for each in function.inputs:
        if each.default is None and each.name not in arguments:
            raise UsageError(f"{function} needs {each.name}", f"add {each.name}=...")
