"""Finds the rewrite to blame, on a copy of the runtime in which each can be switched off."""

import bisect
import contextlib
import os
import re
import subprocess
import zipfile
from functools import cache
from pathlib import Path
from unittest import mock

from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import corrections, defects
from mlsubmit.jvm.defects import Patch
from tests.support import ROOT

_RULES = r".*/(hops/(Agg\w+Op|TernaryOp)|rewrite/Rewrite\w+|ipa/IPAPass\w+)\.class"
# Without these no script runs.
_NEEDED = r"RewriteBlockSize|RewriteSplitDag|RewriteInject|RewriteConstantFolding|RewriteRemoveRead"
# The methods that can be switched off, and what each then returns.
_SWITCHES = {
    r"private static \S+\.Hop ([a-z]\w+)\(.*Hop": "$hop",
    r"boolean (is\w*Applicable)\(": "false",
    r"public \S+ (rewriteHopDAGs?|rewriteStatementBlocks)\(": "$1",
    r"public \S+ (rewriteStatementBlock)\(": "java.util.Collections.singletonList($1)",
}


@cache
def switches():
    """For each rewrite, the patches that leave it out while the JVM's folder has NAME.off."""
    _, runtime, java = find_installation(None, None)
    with zipfile.ZipFile(runtime.jar) as jar:
        classes = [name[:-6] for name in jar.namelist() if re.fullmatch(_RULES, name)]
    javap = [java.home / "bin/javap", "-p", "-cp", runtime.jar, *classes]
    found = {}
    for text in subprocess.check_output(javap, text=True).split("Compiled from ")[1:]:
        owner = re.match(r'"(\w+)', text)[1]
        is_algebra = owner.startswith("RewriteAlgebraic")
        for pattern, result in _SWITCHES.items():
            if re.match(_NEEDED, owner) or is_algebra != (result == "$hop"):
                continue
            for method in re.findall(pattern, text):
                name = method if is_algebra or owner.endswith("Op") else owner
                code = f'if (new java.io.File("{name}.off").exists()) return {result};'
                found.setdefault(name, []).append(Patch(owner, method, "before", code))
    return found


@contextlib.contextmanager
def switchable(*, is_corrected=True):
    """Jobs that start in here run on that copy, with or without the corrections."""
    hooks = defects.hooks() | switches()
    applicable = corrections.applicable if is_corrected else lambda runtime: []
    folder = ROOT / ".cache" / ("switchable" if is_corrected else "switchable-stock")
    with (
        mock.patch.dict(os.environ, MLSUBMIT_CACHE=str(folder)),
        mock.patch.object(corrections, "applicable", applicable),
        mock.patch.object(defects, "hooks", lambda: hooks),
    ):
        yield


def blame(fails):
    """The rewrite without which `fails()` is false. None if the fault lies elsewhere."""
    names = [*switches()]

    def is_cured(count):
        files = [Path(f"{name}.off") for name in names[:count]]
        for file in files:
            file.touch()
        try:
            return not fails()
        finally:
            for file in files:
                file.unlink()

    count = bisect.bisect_left(range(len(names) + 1), True, key=is_cured)
    return names[count - 1] if 0 < count <= len(names) else None
