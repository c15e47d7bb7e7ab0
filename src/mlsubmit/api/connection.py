"""A JVM through which `peek` and `advise` reach remote files and tables, as a job would."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsubmit.backends.local import LOCAL_DEFAULTS
from mlsubmit.errors import REDACTED
from mlsubmit.host import connectors, folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.installation import find_java_for
from mlsubmit.host.site import site_properties
from mlsubmit.host.spark import find_site_spark, find_spark
from mlsubmit.host.workspace import temporary_folder
from mlsubmit.jvm.agent import Agent, AgentError, with_connectors
from mlsubmit.options.layers import Layer, keyword_layer, resolve
from mlsubmit.options.spec import OPTIONS
from mlsubmit.planning.plan import CATALOG
from mlsubmit.planning.profiles import gather
from mlsubmit.run import rerun
from mlsubmit.run.record import Record

_CONNECTING = {name for name, option in OPTIONS.items() if option.connects}
_ANSWER_SECONDS = 3600


def connection_layers(
    profile: str | None, options: Mapping[str, Any], *below: Layer
) -> list[Layer]:
    """The layers of options for reaching remote files. `TypeError` for any other option."""
    if unknown := options.keys() - _CONNECTING:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    *profiles, top = gather(keyword_layer(options, folders.working_folder()), None, profile)
    return [*profiles, *below, top]


def layer_of(record: Record, job_id: str) -> Layer:
    """How a job reached its files. A secret that was not recorded has to be given again."""
    recorded = rerun.recorded_options(record, job_id)
    options = {n: recorded[n] for n in _CONNECTING if n in recorded}
    options["conf"] = {k: v for k, v in options.get("conf", {}).items() if v != REDACTED}
    return Layer(options, Path(record.cwd), lambda name, key: f"job {job_id}: {name}")


@contextlib.contextmanager
def connect(
    layers: Sequence[Layer], *, with_metastore: bool = False
) -> Iterator[Callable[[Mapping[str, Any]], Any]]:
    """Gives a function that puts questions to Agent.java. The first of them starts it."""
    spec = resolve(layers, {"job.id": "none", "job.dir": "/none"}).spec
    spark = (not spec.spark_home and find_site_spark()) or find_spark(spec.spark_home)
    conf = {**LOCAL_DEFAULTS, **site_properties(spark, spec.properties_file), **spec.conf}
    if with_metastore and any("/spark-hive_" in jar for jar in spark.jars()):
        conf.setdefault(CATALOG, "hive")
    conf = with_connectors(conf, spec.jars, spec.packages)
    proxy = ["--proxy-user", spec.proxy_user] if spec.proxy_user else []
    with temporary_folder("agent") as temp:
        agent = Agent("", spark, find_java_for(spark, None), conf, proxy, spec.env, temp)

        def ask(question: Mapping[str, Any]) -> Any:
            try:
                return agent.ask(question, _ANSWER_SECONDS, Cancel())
            except AgentError as error:
                raise connectors.explain(error.causes) from None

        with contextlib.closing(agent):
            yield ask
