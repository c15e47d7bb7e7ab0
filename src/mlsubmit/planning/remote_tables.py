"""A launch's part in inputs and outputs that are at a Hadoop URI or in a catalog."""

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.jvm.build import has_tables
from mlsubmit.jvm.protocol import DriverRequest, Export
from mlsubmit.options.values import Argument, in_catalog, table_name
from mlsubmit.planning.plan import (
    CATALOG,
    INPUTS,
    OUTPUTS,
    SCRATCH,
    LaunchPlan,
    Output,
    keys_folder,
    staged_path,
)
from mlsubmit.tables.formats import registry
from mlsubmit.tables.options import Choices
from mlsubmit.tables.sparksql import quoted

# What a suffix promises.
_FORMATS = {
    **{".mtx": "mm", ".mm": "mm", ".svm": "libsvm", ".libsvm": "libsvm"},
    **{".h5": "hdf5", ".hdf5": "hdf5", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
    **{".parquet": "parquet", ".pq": "parquet", ".orc": "orc"},
}
_TEXT = ("csv", "tsv", "jsonl")
# The format of a target without a known suffix.
_AS_WRITTEN = "any"
_BY_RUNTIME = ("mm", "libsvm", "hdf5", _AS_WRITTEN)
_CODECS = {"": "none", ".gz": "gzip", ".bz2": "bzip2"}


def added(request: DriverRequest, plan: LaunchPlan, root: str, tag: str) -> DriverRequest:
    """The request with its remote inputs and outputs. An input is still its URI."""
    spec = plan.spec
    remote = {each.name: str(each.source) for each in plan.inputs if each.is_remote}
    exports = [_export(plan, each, root, tag) for each in plan.outputs if not each.is_local]
    for source in remote.values():
        if source.startswith("table:"):
            table_name(source)
    if not has_tables(plan.installation):
        for name, source in remote.items():
            asked = [source] if in_catalog(source) else Choices.of(spec).naming(name, spec.inputs)
            _require_tables(plan, asked)
        remote = {}
    written = {export.name: Argument("string", export.written) for export in exports}
    paths = {each.parameter: written[each.name] for each in plan.outputs if each.name in written}
    return request._replace(
        arguments={**request.arguments, **paths},
        exports=tuple(exports),
        imports={name: staged_path(root, name) for name in remote},
        key_folders={
            name: f"{root}/{INPUTS if name in written else OUTPUTS}/{keys_folder(name)}"
            for name in spec.keep
        },
    )


def properties(plan: LaunchPlan) -> dict[str, str]:
    """The catalog is Hive's where Spark has its JARs, as in Spark's own shells."""
    has_hive = any("/spark-hive_" in jar for jar in plan.installation.spark.jars())
    is_default = plan.uses_catalog and has_hive and CATALOG not in plan.properties
    return {CATALOG: "hive"} if is_default else {}


def warnings(plan: LaunchPlan) -> list[str]:
    if has_tables(plan.installation) or not Choices.of(plan.spec).shared_csv():
        return []
    names = (each.name for each in plan.inputs if each.is_remote)
    return [f"--csv is not applied to input {name}, which the runtime reads" for name in names]


def _export(plan: LaunchPlan, output: Output, root: str, tag: str) -> Export:
    name, target = output.name, str(output.target)
    keys = f"{root}/{INPUTS}/{keys_folder(name)}" if name in plan.spec.keep else None
    export = Export(
        name, target, "table", f"{root}/{SCRATCH}/{name}", None, plan.spec.overwrite, keys
    )
    if in_catalog(target):
        table = tuple(map(quoted, table_name(target)))
        _require_tables(plan, [target])
        return export._replace(table=table)
    suffix, compression = registry.suffix(target), registry.compression(target)
    problem, found = f"output {name} cannot go to {target}", _FORMATS.get(suffix)
    if compression and not (found in _TEXT and compression in _CODECS):
        hint = "only .csv, .tsv and .jsonl are compressed there, as .gz or .bz2"
        raise UsageError(f"{problem}: Spark does not write such a file", hint)
    if found is None and (registry.of_target(target) or suffix in registry.NOT_WRITTEN):
        hint = "use .parquet, .orc, .csv, .tsv or .jsonl, or a local file"
        raise UsageError(f"{problem}: {suffix} files are not written to a URI", hint)
    # Only the driver can tell whether a target without a suffix is a Delta table.
    if keys and found in _BY_RUNTIME:
        message = f"--keep cannot be applied to output {name}: the runtime itself writes {target}"
        raise UsageError(message, "end the name with .parquet, .orc or .csv")
    found = found or _AS_WRITTEN
    is_plain = found in (*_TEXT, *_BY_RUNTIME) and not (keys or compression)
    by_runtime = found in _BY_RUNTIME or (found == "csv" and not has_tables(plan.installation))
    _require_tables(plan, [] if by_runtime and is_plain else [target])
    draft = f"{target.rstrip('/').rpartition('/')[0]}/.{tag}-{name}"
    return export._replace(
        format=found,
        compression=_CODECS[compression],
        draft=draft,
        written=f"{draft}/written" if is_plain else export.written,
        takes_own_format=is_plain,
        by_executors=not by_runtime,
    )


def _require_tables(plan: LaunchPlan, wanted: list[str]) -> None:
    spark, runtime, _ = installation = plan.installation
    if wanted and not has_tables(installation):
        raise SetupError(
            f"{wanted[0]} needs SystemDS on Spark 3.1 or later, not "
            f"{runtime.product} on {spark.version}",
            "use a local file, or set SPARK_HOME to a Spark 3.5",
        )
