"""Looks at a job's remote inputs through a JVM, before its driver reads them."""

from collections.abc import Mapping
from typing import Any

from mlsubmit.backends.base import Owner
from mlsubmit.data.choices import Choices
from mlsubmit.data.inputs import Input
from mlsubmit.data.reading import Watcher
from mlsubmit.data.remote.shadows import Ask
from mlsubmit.data.remote.survey import Places, Survey
from mlsubmit.planning.plan import LaunchPlan


def survey(
    plan: LaunchPlan, ask: Ask, owner: Owner, *, driver_sees_more: bool = False
) -> tuple[Mapping[str, Any], ...]:
    """The `sources` of the plan's request."""
    inputs = {
        each.name: Input(each.source, each.read, each.origin, each.is_encoded)
        for each in plan.inputs
    }
    places = Places(plan.request.imports, plan.request.key_folders)
    looking = Survey(inputs, Choices.of(plan.spec), places, ask, Watcher(owner.cancel, owner.warn))
    return tuple(looking.sources(plan.work / "shadows", driver_sees_more=driver_sees_more))
