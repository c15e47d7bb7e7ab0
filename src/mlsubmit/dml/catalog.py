"""Scripts that can be run by name: the runtime home's, those in its JAR, and ours."""

from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host import folders
from mlsubmit.host.runtime import Runtime

SUFFIXES = (".dml", ".pydml")
FIT_PREFIX = "fit:"


class Entry(NamedTuple):
    # The path below a scripts/ folder, such as algorithms/Univar-Stats.dml.
    relative: str
    origin: str
    # The script's file, or the JAR that holds it.
    file: Path

    @property
    def name(self) -> str:
        return Path(self.relative).stem

    @property
    def in_jar(self) -> bool:
        return self.file.suffix == ".jar"

    @property
    def address(self) -> str:
        """What to give -f to get this script and no other."""
        return f"scripts/{self.relative}" if self.in_jar else str(self.file)

    def summary(self) -> str:
        """The line that says what the script does, if it is one of ours."""
        if self.origin != "mlsubmit":
            return ""
        return self.read().partition(b"\n")[0].decode().lstrip("# ")

    def read(self) -> bytes:
        if not self.in_jar:
            return self.file.read_bytes()
        import zipfile

        with zipfile.ZipFile(self.file) as jar:
            return jar.read(self.address)


def entries(runtime: Runtime) -> list[Entry]:
    in_home = _in_folder(runtime.home / "scripts", "runtime home")
    # A source build's JAR repeats its scripts/ folder.
    unpacked = {entry.relative for entry in in_home}
    names = (name.removeprefix("scripts/") for name in runtime.scripts)
    in_jar = [Entry(name, "runtime JAR", runtime.jar) for name in names if name not in unpacked]
    ours = [Entry(path.name, "mlsubmit", path) for path in sorted(own_folder().glob("*.dml"))]
    return [*ours, *in_home, *in_jar]


def own_folder() -> Path:
    """The folder of our scripts: at the top of a clone, or inside the installed package."""
    inside = folders.PACKAGE / "scripts"
    return inside if inside.is_dir() else folders.PACKAGE.parents[1] / "scripts"


def is_own(path: str | Path) -> bool:
    return Path(path).is_relative_to(own_folder())


def fit_algorithms() -> dict[str, Path]:
    return {path.stem: path for path in sorted((own_folder() / "mlsubmit/fit").glob("*.dml"))}


def look_up(name: str, runtime: Runtime, cwd: Path) -> Entry | None:
    """Finds a script by name. None means that the name is a builtin's."""
    known = entries(runtime)
    endings = (f"/{name}",) if name.endswith(SUFFIXES) else (f"/{name}.dml",)
    matches = [entry for entry in known if f"/scripts/{entry.relative}".endswith(endings)]
    if len(matches) > 1:
        listed = "".join(f"\n    {entry.address} ({entry.origin})" for entry in matches)
        raise UsageError(f"the script name {name} is ambiguous:{listed}", "give one of these to -f")
    if not matches and (layer := _in_library(name, runtime)):
        return layer
    if not matches:
        from mlsubmit.dml import builtins

        functions = builtins.names(runtime)
        if name in functions or name.startswith(builtins.PREFIX):
            return None
        if (algorithm := name.removeprefix(FIT_PREFIX)) in fit_algorithms():
            raise UsageError(f"{name} is no script", f"write `mlsubmit fit {algorithm} TABLE`")
        nearby = [path.name for path in cwd.glob("*dml")]
        raise UsageError(
            f"no script {name}, neither as a file nor among the ready scripts",
            did_you_mean(name, [*nearby, *(entry.name for entry in known), *functions])
            or "check the path, or see `mlsubmit scripts`",
        )
    if runtime.is_systemml and matches[0].origin == "mlsubmit" and matches[0].name != "demo":
        raise UsageError(
            f"the ready script {name} needs SystemDS", "use one of SystemML's: `mlsubmit scripts`"
        )
    return matches[0]


def _in_library(name: str, runtime: Runtime) -> Entry | None:
    """A file of the JAR's neural network library, such as nn/layers/affine.dml."""
    import zipfile

    entry = Entry(f"{name.removeprefix('scripts/').removesuffix('.dml')}.dml", "nn", runtime.jar)
    if not entry.relative.startswith("nn/"):
        return None
    with zipfile.ZipFile(runtime.jar) as jar:
        return entry if entry.address in jar.namelist() else None


def _in_folder(folder: Path, origin: str) -> list[Entry]:
    found = sorted(path.relative_to(folder) for path in folder.rglob("*dml"))
    # Builtins define functions and run nothing.
    return [
        Entry(path.as_posix(), origin, folder / path)
        for path in found
        if path.suffix in SUFFIXES and "builtin" not in path.parts
    ]
