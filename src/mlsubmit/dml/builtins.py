"""The functions that the runtime's JAR holds as DML."""

import re
import zipfile

from mlsubmit.dml import comments, functions
from mlsubmit.dml.functions import Function
from mlsubmit.dml.scan import Scan
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.runtime import Runtime

PREFIX = "builtin:"
_FILE = r"scripts/builtin/(\w+)\.dml"


def names(runtime: Runtime) -> list[str]:
    with zipfile.ZipFile(runtime.jar) as jar:
        found = (re.fullmatch(_FILE, entry) for entry in jar.namelist())
        return sorted((match[1] for match in found if match), key=str.lower)


def load(runtime: Runtime, *wanted: str) -> list[Function]:
    """Leaves out a file that defines no function of its name."""
    with zipfile.ZipFile(runtime.jar) as jar:
        texts = [
            jar.read(f"scripts/builtin/{name}.dml").decode(errors="replace") for name in wanted
        ]
    return [*filter(None, map(_parse, wanted, texts))]


def find(location: str, runtime: Runtime) -> Function:
    name, known = location.removeprefix(PREFIX), names(runtime)
    if name not in known or not (found := load(runtime, name)):
        hint = did_you_mean(name, {*known} - {name}) or "see `mlsubmit scripts --all`"
        raise UsageError(f"{runtime.product} {runtime.version} has no builtin {name}", hint)
    return found[0]


def _parse(name: str, text: str) -> Function | None:
    scan = Scan(text)
    definition = next(
        filter(None, (scan.definitions.get(f"{kind}_{name}") for kind in "mfs")), None
    )
    if definition is None:
        return None
    found = functions.signature(scan, definition)
    return found._replace(name=name, summary=comments.summary(text)).described(
        comments.descriptions(text, [each.own_name for each in found.inputs], "INPUTS?"),
        comments.descriptions(text, [each.own_name for each in found.outputs], "OUTPUTS?"),
    )
