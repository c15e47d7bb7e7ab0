"""The runtime's own settings: its XML file, then --set."""

import os
from pathlib import Path

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.runtime import Runtime
from mlsubmit.options import limits
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import is_uri


def runtime_settings(
    spec: JobSpec, runtime: Runtime, cwd: Path, warnings: list[str]
) -> tuple[str | None, dict[str, str]]:
    """The XML file in force, and the values. Only the driver can read a remote file's."""
    name = f"{runtime.product}-config.xml"
    implicit = (str(path) for path in (cwd / name, runtime.home / "conf" / name))
    file = spec.config or next(filter(os.path.isfile, implicit), None)
    values = _read_xml(file) if file and not is_uri(file) else {}
    for key in values.keys() - runtime.settings:
        hint = did_you_mean(key, runtime.settings)
        warnings.append(
            f"{file}: {runtime.product} ignores <{key}>" + (f"; {hint}" if hint else "")
        )
    if unknown := spec.set.keys() - runtime.settings:
        key = min(unknown)
        raise UsageError(
            f"--set: {runtime.product} {runtime.version} has no setting {key}",
            did_you_mean(key, runtime.settings) or f"its settings begin with {runtime.prefix}.",
        )
    values.update(spec.set)
    if spec.blas == "java":
        values[f"{runtime.prefix}.native.blas"] = "none"
    return file, values


def _read_xml(file: str) -> dict[str, str]:
    from xml.etree import ElementTree

    content = limits.RUNTIME_XML.read(Path(file))
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UsageError(
            f"{file} is not well-formed XML: {error}", "compare it with conf/SystemDS-config.xml"
        ) from None
    leaves = [node for node in root.iter() if len(node) == 0 and (node.text or "").strip()]
    # The runtime takes the first of two equal tags.
    return {node.tag: (node.text or "").strip() for node in reversed(leaves)}
