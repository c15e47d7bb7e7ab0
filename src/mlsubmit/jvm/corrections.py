"""Makes the copy of the runtime that jobs run on: with our hooks, and without its known defects."""

import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from mlsubmit.errors import log
from mlsubmit.host import javaopts, processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.installation import Installation
from mlsubmit.host.runtime import Runtime
from mlsubmit.jvm import batch, defects, protocol
from mlsubmit.jvm.build import PATCHER, driver_jar
from mlsubmit.jvm.classpath import helper_command
from mlsubmit.jvm.defects import Defect, Patch

_SECONDS_TO_PATCH = 600
# The entry of the copy that names the defects that the original has.
_FOUND = "META-INF/mlsubmit-defects.json"
# Our classes that patched code calls.
_HOOKED = "NativeBlas|Places|Failures|Variables|LineTimes|Seeds|Trees|StagedBlocks|Placement"
_HELPERS = rf"mlsubmit/(corrections/.*|sysds/({_HOOKED})(\$.*)?\.class)"
_IN_SYSTEMML = {
    "getBinaryMatrixBlockRDDHandleForVariable": "getBinaryBlockRDDHandleForVariable",
    "updateTernaryOutputDataCharacteristics": "updateTernaryOutputMatrixCharacteristics",
    "correction": "correctionLocation",
    "getDataCharacteristics": "getMatrixCharacteristics",
}
_FORMER_NAMES = {"CmCovObject": "CM_COV_Object"}
# Where two classes have one name, the one in the first of these packages is meant.
_PREFERRED = ("mlsubmit/", "/functionobjects/", "/instructions/cp/", "/hops/", "/common/")


def applicable(runtime: Runtime) -> list[Defect]:
    return [defect for defect in defects.load() if runtime.release >= defect.since]


def build(installation: Installation, folder: Path, cancel: Cancel | None) -> Path:
    """Runs each defect's script on the original, so that what has been mended is left alone."""
    runtime = installation.runtime
    known = applicable(runtime)
    requests = batch.defect_requests(known, runtime)
    ran = batch.run(installation, requests, folder, cancel, _original(installation, folder))
    found = [defect for defect in known if not ran.is_right(defect)]
    remedies = dict.fromkeys(each for defect in found for each in defect.patches)
    hooks = {} if runtime.is_systemml else defects.hooks()
    target = folder / "corrected.jar"
    # The hooks of a group need each other, so it goes in whole or not at all.
    while True:
        unfit = patch(installation, [*chain(*hooks.values()), *remedies], target, cancel)
        fitting = {name: group for name, group in hooks.items() if not unfit.keys() & group}
        if fitting == hooks:
            break
        hooks = fitting
    with zipfile.ZipFile(target, "a") as jar:
        report = {"defects": [each.name for each in found], "hooks": list(hooks)}
        jar.writestr(zipfile.ZipInfo(_FOUND), json.dumps(report))
    return target


def report(corrected: Path) -> tuple[list[str], list[str]]:
    """The defects of the original, and the groups of hooks that are in place."""
    with zipfile.ZipFile(corrected) as jar:
        found = json.loads(jar.read(_FOUND))
    return found["defects"], found["hooks"]


def patch(
    installation: Installation, patches: Sequence[Patch], target: Path, cancel: Cancel | None = None
) -> dict[Patch, str]:
    """Writes a patched copy of the runtime. Returns the patches that do not fit, with reasons."""
    runtime, driver, folder = installation.runtime, driver_jar(installation).path, target.parent
    names = _full_names(runtime, driver) | (_IN_SYSTEMML if runtime.is_systemml else {})
    names["Lexer"] = f"{'dml' if _moves_antlr(installation) else 'org'}.antlr.v4.runtime.Lexer"
    original = _original(installation, folder)
    request = {
        "version": protocol.VERSION,
        "runtime": str(original),
        "driver": str(driver),
        "target": str(target),
        "helpers": _HELPERS,
        "keeps_libraries": _needs_libraries(installation),
        "patches": [_for_this_release(each, names)._asdict() for each in patches],
    }
    (folder / "patches").write_bytes(protocol.as_json(request))
    command = helper_command(installation, original)
    argv = [*command, *javaopts.SHORT_LIVED, PATCHER, "patches"]
    done = processes.run(argv, timeout=_SECONDS_TO_PATCH, cwd=folder, cancel=cancel)
    if done.returncode != 0:
        raise ChildProcessError(javaopts.first_complaint(os.fsdecode(done.stderr)))
    lines = re.findall(r"(?m)^mlsubmit-unfit (\d+) (.*)", os.fsdecode(done.stdout))
    unfit = {patches[int(number)]: reason for number, reason in lines}
    for each, reason in unfit.items():
        log("the patch of %s.%s does not fit: %s", each.type, each.method, reason)
    return unfit


def _needs_libraries(installation: Installation) -> bool:
    """Whether this runtime needs its lib/ folder, which holds a second Spark and Hadoop."""
    spark, runtime, _ = installation
    return spark.release < (4, 0) and not (3, 2) <= runtime.release <= (3, 4)


def _moves_antlr(installation: Installation) -> bool:
    """Spark 4's ANTLR cannot read the runtime's grammar, nor the runtime's ANTLR Spark SQL's."""
    return installation.spark.release >= (4, 0)


def _original(installation: Installation, folder: Path) -> Path:
    """The stock runtime's JAR, or a copy of it that finds no lib/ folder beside it."""
    jar, copy = installation.runtime.jar, folder / "original.jar"
    if _needs_libraries(installation):
        return jar
    if not _moves_antlr(installation):
        return Path(shutil.copy(jar, copy))
    with zipfile.ZipFile(jar) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            # The new name is as long as the old, so a class file stays valid.
            content = source.read(name).replace(b"org/antlr/", b"dml/antlr/")
            target.writestr(name.replace("org/antlr/", "dml/antlr/"), content)
    return copy


def _full_names(runtime: Runtime, driver: Path) -> dict[str, str]:
    """The full name of each class that a patch may name, as packages differ by release."""
    package = runtime.package.replace(".", "/")
    with zipfile.ZipFile(runtime.jar) as theirs, zipfile.ZipFile(driver) as ours:
        entries = [name for name in theirs.namelist() if name.startswith(package)]
        entries += [name for name in ours.namelist() if re.fullmatch(_HELPERS, name)]
    names: dict[str, str] = {}
    for entry in sorted(_classes(entries), key=_rank):
        names.setdefault(re.split(r"[/$]", entry)[-1], entry.replace("/", "."))
    return {name: names[old] for name, old in _FORMER_NAMES.items() if old in names} | names


def _classes(entries: Iterable[str]) -> list[str]:
    return [entry.removesuffix(".class") for entry in entries if entry.endswith(".class")]


def _rank(entry: str) -> tuple[bool, list[bool], str]:
    return "$" in entry, [part not in entry for part in _PREFERRED], entry


def _for_this_release(patch: Patch, names: Mapping[str, str]) -> Patch:
    method = names[patch.method] if patch.method in _IN_SYSTEMML.keys() & names else patch.method
    return Patch(_spelt_out(patch.type, names), method, patch.where, _spelt_out(patch.code, names))


def _spelt_out(code: str, names: Mapping[str, str]) -> str:
    """A patch's code with full class names. Strings stay as they are."""
    words = r'"(?:\\.|[^"\\])*"|(?<![\w.$])[A-Z]\w*|(?<=\.)[a-z]\w*'
    return re.sub(words, lambda word: names.get(word[0], word[0]), code)
