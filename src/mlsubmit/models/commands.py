"""The jobs of models, from the user's options to the end, for Python and the command line alike."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from mlsubmit.api import tables
from mlsubmit.api.job import Job
from mlsubmit.api.submission import Submission
from mlsubmit.errors import UsageError
from mlsubmit.host.streams import Streams
from mlsubmit.models import fitting, source
from mlsubmit.models.jobs import Options
from mlsubmit.models.stored import Stored
from mlsubmit.options import kinds, limits
from mlsubmit.options.values import is_uri


@contextlib.contextmanager
def fit(
    request: fitting.Request, data: object, sheet: object, options: Options, streams: Streams
) -> Iterator[Submission]:
    """Plans a fit. Run it inside the block, while a copy of piped data lasts."""
    fitting.check(request, options)
    with source.opened(data, sheet, options, streams) as table:
        yield Submission.of_layers(fitting.layers(request, table, options), options.base)


@contextlib.contextmanager
def apply(
    model: Stored, data: object, options: Options, streams: Streams, **given: object
) -> Iterator[Submission]:
    """Plans a prediction if `given` has `to`, the importance if `metric`, or else an evaluation."""
    from mlsubmit.models import applying

    applying.check(options)
    metric = applying.importance_metric(model, given["metric"]) if "metric" in given else None
    with source.opened(data, given.get("sheet"), options, streams) as table:
        applying.check_choice(model, table, given.get("columns"), given.get("drop"))
        if "to" in given:
            layers = applying.for_predict(model, table, options, given.get("keep"), given["to"])
        else:
            layers = applying.for_evaluate(model, table, options, given.get("weight"), metric)
        yield Submission.of_layers(layers, options.base)


def read_model(place: object, options: Options) -> Stored:
    location = kinds.Location().parse(place, options.base)
    if is_uri(location):
        return Stored(tables.read_remote(location, limits.MODEL, options.layers), location)
    return Stored(limits.MODEL.read(Path("/dev/stdin" if location == "-" else location)), location)


def model_of(job: Job, options: Options) -> Stored:
    """The model that a finished job of `fit` has made."""
    places = job.options.get("outputs", {})
    if "model" not in places or job.returncode != 0:
        raise UsageError(f"job {job.id} has made no model", "give a job of fit that has succeeded")
    if "model" in job.outputs:
        return Stored(job.outputs["model"].encode(), f"of job {job.id}")
    found = read_model(places["model"], options)
    if found.fields["job"] != job.id:
        raise UsageError(f"{places['model']} holds the model of another job now", "load that file")
    return found


def refuse_replacing(target: object, data: object, options: Options) -> None:
    """Refuses a target that is the same file as the table or the model."""
    paths = [options.base / each for each in (target, data) if isinstance(each, str | os.PathLike)]
    if len(paths) == 2 and all(map(Path.is_file, paths)) and paths[0].samefile(paths[1]):
        raise UsageError(f"the result would replace {paths[1]}", "choose another path")
