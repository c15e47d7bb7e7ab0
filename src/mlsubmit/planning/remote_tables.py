"""The plan's part in inputs and outputs that are at a Hadoop URI or in a catalog."""

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.jvm.build import has_tables
from mlsubmit.jvm.protocol import Export
from mlsubmit.options.values import Argument, in_catalog, table_name
from mlsubmit.planning.plan import (
    CATALOG,
    INPUTS,
    OUTPUTS,
    ROOT,
    SCRATCH,
    TAG,
    LaunchPlan,
    Output,
    keys_folder,
    placeholder,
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


def with_remote_tables(plan: LaunchPlan) -> LaunchPlan:
    """An input keeps its URI as its $parameter, until the survey finds that it needs converting."""
    spec, request, root = plan.spec, plan.request, placeholder(ROOT)
    remote = {each.name: str(each.source) for each in plan.inputs if each.is_remote}
    exports = [export for each in plan.outputs if (export := _export(plan, each))]
    for source in (each for each in remote.values() if each.startswith("table:")):
        table_name(source)
    if not has_tables(plan.jvm.installation):
        for name, source in remote.items():
            asked = [source] if in_catalog(source) else Choices.of(spec).naming(name, spec.inputs)
            _require_tables(plan, asked)
        plan = plan._replace(warnings=(*plan.warnings, *_unapplied(plan, remote)))
        remote = {}
    written = {export.name: Argument("string", export.written) for export in exports}
    exported = {export.name for export in exports}
    plan = plan.with_request(
        arguments={**request.arguments, **written},
        exports=tuple(exports),
        imports={name: staged_path(name) for name in remote},
        key_folders={
            name: f"{root}/{INPUTS if name in exported else OUTPUTS}/{keys_folder(name)}"
            for name in spec.keep
        },
    )
    has_hive = any("/spark-hive_" in jar for jar in plan.jvm.installation.spark.jars())
    if plan.uses_catalog and has_hive and CATALOG not in plan.jvm.said:
        return plan.with_conf({CATALOG: "hive"})  # as in Spark's own shells
    return plan


def _export(plan: LaunchPlan, output: Output) -> Export | None:
    """None for one that ends on this machine."""
    if output.is_local:
        return None
    name, target, root, tag = output.name, str(output.target), placeholder(ROOT), placeholder(TAG)
    keys = f"{root}/{INPUTS}/{keys_folder(name)}" if name in plan.spec.keep else None
    export = Export(
        name, target, "table", f"{root}/{SCRATCH}/{name}", "", plan.spec.overwrite, keys
    )
    if in_catalog(target):
        table = tuple(map(quoted, table_name(target)))
        _require_tables(plan, [target])
        return export._replace(table=table, draft=f"{tag}_{plan.outputs.index(output)}")
    suffix, compression = registry.suffix(target), registry.compression(target)
    problem, found = f"output {name} cannot go to {target}", _FORMATS.get(suffix)
    if compression and not (found in _TEXT and compression in _CODECS):
        hint = "only .csv, .tsv and .jsonl are compressed there, as .gz or .bz2"
        raise UsageError(f"{problem}: Spark does not write such a file", hint)
    if found is None and (registry.of_target(target) or suffix in registry.NOT_WRITTEN):
        hint = "use .parquet, .orc, .csv, .tsv or .jsonl, or a local file"
        raise UsageError(f"{problem}: {suffix} files are not written to a URI", hint)
    if keys and found in (None, *_BY_RUNTIME):
        message = f"--keep {name} cannot be applied: the runtime itself writes {target}"
        raise UsageError(message, "end the name with .parquet, .orc or .csv")
    found = found or _AS_WRITTEN
    is_plain = found in (*_TEXT, *_BY_RUNTIME) and not (keys or compression)
    by_runtime = found in _BY_RUNTIME or (found == "csv" and not has_tables(plan.jvm.installation))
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
    spark, runtime, _ = installation = plan.jvm.installation
    if wanted and not has_tables(installation):
        raise SetupError(
            f"{wanted[0]} needs SystemDS on Spark 3, not {runtime.product} on {spark.version}",
            "use a local file, or set SPARK_HOME to a Spark 3.5",
        )


def _unapplied(plan: LaunchPlan, remote: dict[str, str]) -> list[str]:
    if not Choices.of(plan.spec).shared_csv():
        return []
    return [f"--csv is not applied to input {name}, which the runtime reads" for name in remote]
