"""`clean --cache`: the JARs that jobs have uploaded to a cluster."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from mlsubmit.api.submission import keywords
from mlsubmit.backends import jarcache
from mlsubmit.backends.base import RunContext
from mlsubmit.backends.choose import backend_at
from mlsubmit.backends.local import Local
from mlsubmit.backends.pool import Pool
from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.host import folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.streams import warn_caller
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options
from mlsubmit.options.layers import Layer, keyword_layer
from mlsubmit.options.values import moment, seconds
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import gather
from mlsubmit.run.folder import JobFolder

if TYPE_CHECKING:
    from typing_extensions import Unpack


def clean_cache(
    older_than: str | float = "30d",
    *,
    dry_run: bool = False,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> list[dict[str, Any]]:
    """Removes from a cluster's JAR cache what no job has used for that long, or is using.

    `master` and a job's other options say which cluster. Returns every entry's `path`, `files`,
    `bytes`, `last_used`, the jobs that it is `used_by`, and whether it is `removed`.
    """
    return clean_cache_of(keywords(options), profile, older_than, dry_run)


def clean_cache_of(
    top: Layer, profile: str | None, older_than: str | float, dry_run: bool
) -> list[dict[str, Any]]:
    limit = time.time() - seconds(str(older_than))
    any_script = keyword_layer({"dml": "print(1)"}, top.base)
    plan = build_plan([any_script, *gather(top, None, profile)], top.base, new_id())
    backend, tag = backend_at(str(plan.spec.master)), plan.tag(1)
    backend.launch(plan, Bindings(tag))  # for its checks
    if isinstance(backend, Local) or not backend.client.user_folder(plan):
        message = f"with the master {plan.spec.master} there is no staging folder, and no cache"
        raise UsageError(message, "give the --master and --conf of your cluster's jobs")
    with contextlib.ExitStack() as cleanup:
        workspace = cleanup.enter_context(contextlib.closing(Workspace(plan.work)))
        client = backend.client(
            backend.handle(plan, tag), RunContext(workspace, Cancel(), warn_caller)
        )
        cleanup.callback(client.close)
        ask = client.ask

        def is_running(tag: str, master: str) -> bool | None:
            on_cluster = client.is_running(tag) if master == client.handle.master else None
            return _is_running_here(tag) if on_cluster is None else on_cluster

        with client.cache(plan) as folder:
            listed, removed = jarcache.entries(ask, folder, is_running), set()
            unused = [each for each in listed if not each.used_by and each.last_used <= limit]
            for entry in unused:
                # A job may have started since the listing.
                if dry_run or entry in jarcache.entries(ask, folder, is_running):
                    removed.add(entry.path)
                    if not dry_run:
                        ask("remove", path=entry.path)
    return [
        each._asdict()
        | {"last_used": moment(each.last_used), "removed": each.path in removed}
        | {"used_by": sorted({tag.split("-")[1] for tag in each.used_by})}
        for each in listed
    ]


def _is_running_here(tag: str) -> bool | None:
    """Whether a job or a warm JVM on this machine still uses the tag; None if unknown."""
    handles = (slot.info().handle for slot in Pool.shared().running())
    if any(handle and handle.tag == tag for handle in handles):
        return True
    try:
        record = JobFolder(folders.jobs_folder() / tag.split("-")[1]).read()
    except MlsubmitError:
        return None
    is_unknown = record.options.get("warm") or record.may_be_running
    return None if is_unknown else not record.state.is_final
