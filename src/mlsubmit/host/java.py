"""Finds a Java that suits both Spark and the runtime."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import processes

USUAL_FOLDERS = (
    "/usr/lib/jvm/*",
    "/usr/lib64/jvm/*",
    "/usr/java/*",
    "/opt/java/*",
    "/opt/*jdk*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "~/.sdkman/candidates/java/*",
    "~/.jdks/*",
)
_INSTALL_COMMANDS = {
    "/usr/bin/apt-get": "sudo apt-get install openjdk-{0}-jre-headless",
    "/usr/bin/dnf": "sudo dnf install java-{0}-openjdk-headless",
    "/usr/bin/yum": "sudo yum install java-{0}-openjdk-headless",
    "/sbin/apk": "sudo apk add openjdk{0}-jre-headless",
    "/usr/bin/pacman": "sudo pacman -S jre{0}-openjdk-headless",
}


class Java(NamedTuple):
    home: Path
    version: str
    found_by: str

    @property
    def major(self) -> int:
        return int(re.findall(r"\d+", self.version.removeprefix("1."))[0])

    @property
    def executable(self) -> Path:
        return self.home / "bin" / "java"


def find_java(suitable: range, needed_by: str) -> Java:
    """Looks in JAVA_HOME, PATH and the usual folders. A JAVA_HOME that is unfit is an error."""
    needs = f"{needed_by} needs Java {describe_range(suitable)}"
    install = f"install it with `{install_command(suitable)}`"
    if variable := os.environ.get("JAVA_HOME"):
        java = inspect_java(Path(variable).absolute(), "JAVA_HOME")
        if java and java.major in suitable:
            return java
        problem = f"is Java {java.version}, but {needs}" if java else "has no working bin/java"
        other = next((found for found in _others() if found.major in suitable), None)
        raise SetupError(
            f"JAVA_HOME is {variable}, which {problem}",
            f"unset it, or export JAVA_HOME={other.home}" if other else f"unset it and {install}",
        )
    unsuitable = set()
    for java in _others():
        if java.major in suitable:
            return java
        unsuitable.add(java.version)
    found = f"only Java {', '.join(sorted(unsuitable))} was" if unsuitable else "no Java was"
    raise SetupError(f"{found} found, and {needs}", f"{install}, or set JAVA_HOME")


def describe_range(versions: range) -> str:
    return f"{versions[0]} to {versions[-1]}" if len(versions) > 1 else str(versions[0])


def install_command(suitable: range) -> str:
    version = next((lts for lts in (17, 11, 21) if lts in suitable), suitable[0])
    if sys.platform == "darwin":
        return f"brew install openjdk@{version}"
    for manager, command in _INSTALL_COMMANDS.items():
        # Current distributions no longer package the older releases.
        if version >= 17 and Path(manager).exists():
            return command.format(version)
    return f"conda install -c conda-forge openjdk={version}"


def _others() -> Iterator[Java]:
    for folder in os.get_exec_path():
        if os.access(f"{folder}/java", os.X_OK):
            home = Path(folder, "java").resolve().parent.parent
            if java := inspect_java(home, "PATH", Path(folder, "java")):
                yield java
    for pattern in (f"{glob.escape(sys.base_prefix)}/lib/jvm", *USUAL_FOLDERS):
        for folder in sorted(glob.glob(os.path.expanduser(pattern))):  # noqa: PTH111, PTH207
            if java := inspect_java(Path(folder), "a usual install folder"):
                yield java


def inspect_java(home: Path, found_by: str, command: Path | None = None) -> Java | None:
    command = command or home / "bin" / "java"
    if not os.access(command, os.X_OK):
        return None
    # Java 8 keeps its release file one level above the jre folder.
    for folder in (home, home.parent) if home.name == "jre" else (home,):
        with contextlib.suppress(OSError, UnicodeError):
            if version := re.search(r'JAVA_VERSION="(\d[^"]*)"', (folder / "release").read_text()):
                return Java(home, version[1], found_by)
    return ask_version(command, found_by)


def ask_version(command: Path, found_by: str) -> Java | None:
    """Starts a Java to learn its version and home, which a shim or a stub hides."""
    try:
        shown = processes.run([command, "-XshowSettings:properties", "-version"], timeout=30)
    except OSError:
        return None
    properties = dict(re.findall(r"(java\.home|java\.version) = (.+)", os.fsdecode(shown.stderr)))
    if len(properties) < 2:
        return None
    return Java(Path(properties["java.home"]), properties["java.version"], found_by)
