"""Looks at a job's remote inputs through a JVM, before its driver reads them."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from mlsubmit.host.files import make_private
from mlsubmit.options.values import moment
from mlsubmit.planning.facts import ESTIMATED, VERSION, InputInfo
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import INPUTS, LaunchPlan
from mlsubmit.tables import sidecar
from mlsubmit.tables.context import Progress
from mlsubmit.tables.inputs import Input
from mlsubmit.tables.options import Choices
from mlsubmit.tables.remote.samples import Ask
from mlsubmit.tables.remote.scans import Listing
from mlsubmit.tables.remote.schema_inference import Places, SchemaInference, Shape


def infer_schemas(
    launch: Launch, ask: Ask, progress: Progress, versions: dict[str, str]
) -> tuple[tuple[Mapping[str, Any], ...], dict[str, InputInfo]]:
    """The `sources` for the driver, and what is known of each remote input."""
    plan, infos = launch.plan, {}
    inputs = {
        each.name: Input(each.source, each.read, each.origin, each.is_encoded, each.wording)
        for each in plan.inputs
    }
    places = Places(launch.request.imports, launch.request.key_folders)
    inference = SchemaInference(inputs, Choices.of(plan.spec), places, ask, progress, versions)
    driver_sees_more, is_check = plan.spec.deploy_mode == "cluster", plan.is_check
    sources = inference.sources(plan.work / "samples", driver_sees_more=driver_sees_more)
    for each in plan.inputs:
        if each.is_remote:
            info = _described(str(each.origin), inference.listings.get(str(each.source)))
            if read := inference.versions.get(each.name):
                info = info._replace(fingerprint=VERSION + ",".join(read.values()))
            rows, columns, is_estimate = inference.shapes.get(each.name, Shape(None, None))
            if is_estimate:
                info, rows = (
                    (info._replace(fingerprint=ESTIMATED), rows) if is_check else (info, None)
                )
            infos[each.name] = info._replace(rows=rows, columns=columns)
    projections = (
        each for source in sources for each in source["projections"] if each["kind"] != "key"
    )
    for each in projections if is_check else ():
        # Apart from the inputs' folder, in which the job that is being sized will make the blocks.
        path = make_private(plan.work / "sidecars" / each["input"]) / "data"
        rows, columns, _ = inference.shapes[each["input"]]
        path.touch()
        sidecar.write(path, sidecar.of_shape(each["kind"], "binary", rows or -1, columns or -1))
        each["path"] = f"file:{path}"
    others = _rows_of_other_inputs(plan, sources, inference.shapes)
    return tuple(source | {"other_inputs": others} for source in sources), infos


def _rows_of_other_inputs(
    plan: LaunchPlan, sources: list[dict[str, Any]], shapes: Mapping[str, Shape]
) -> dict[str, str]:
    """The inputs that the driver does not count itself, by their number of rows."""
    counted = {each["input"] for source in sources for each in source["projections"]}
    rows = {name: shape.rows for name, shape in shapes.items() if name not in counted}
    for each in plan.staged_inputs:
        rows[each.name] = sidecar.shape(plan.work / INPUTS / each.name / "data")[0]
    return {str(count): name for name, count in rows.items()}


def _described(place: str, listing: Listing | None) -> InputInfo:
    if listing is None:
        return InputInfo(place)
    digest = sha256(ascii((sorted(listing.files.items()), listing.modified_millis)).encode())
    modified, size = moment(listing.modified_millis / 1000), sum(listing.files.values())
    return InputInfo(place, size, modified, f"listing:{digest.hexdigest()[:32]}")
