"""What a supervisor relies on, on every back end: the real ones, a stand-in driver and a fake."""

import contextlib
import functools
import json
import os
import threading
from typing import NamedTuple

import pytest

from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.choose import backend_for
from mlsubmit.backends.events import Exited, Outcome, Output, Started
from mlsubmit.host import schema
from mlsubmit.host.cancel import Cancel, Cancelled, killed_on_request
from mlsubmit.host.files import make_private
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.layers import keyword_layer
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.plan import OUTPUTS
from mlsubmit.planning.planner import build_plan, new_id
from tests.backends.clusters.site import Gate, Site
from tests.backends.fake import FakeBackend
from tests.support import eventually, processes_naming, write

_JVM, _CLUSTER, _EXTENDED = pytest.mark.jvm, pytest.mark.cluster, pytest.mark.extended
PLACES = [
    "fake",
    *("process stand-in", "warm stand-in"),
    *(pytest.param(name, marks=_JVM) for name in ("process", "warm")),
    *(
        pytest.param(f"{kind} {mode}", marks=[_CLUSTER, _EXTENDED])
        for kind in ("standalone", "yarn", "kubernetes")
        for mode in ("cluster", "client")
    ),
]


@pytest.fixture(scope="session", params=PLACES)
def place(request):
    """Its scope makes pytest group the tests by cluster."""
    return request.param.split()


class Bench(NamedTuple):
    """`begin` makes a plan, its back end and a context. `active` lists what runs there."""

    begin: object
    active: object
    outlives_supervisor: bool
    gate: object


@pytest.fixture
def bench(place, request, workdir, tempdir, monkeypatch):
    kind, mode = (*place, "")[:2]
    options, fake = {"warm": kind == "warm"}, FakeBackend(workdir / "cluster")
    with contextlib.ExitStack() as cleanup:

        def context(folder):
            workspace = cleanup.enter_context(contextlib.closing(Workspace(folder)))
            make_private(folder / OUTPUTS)
            return RunContext(workspace, Cancel(), pytest.fail)

        def begin(script, **more):
            given = {"script": write("s.dml", script), **options, **more}
            plan = build_plan([keyword_layer(given, workdir)], workdir, new_id())
            backend = fake if kind == "fake" else backend_for(plan.spec)
            return backend, plan, context

        def active():
            return fake.active() or list(processes_naming(f"-Djava.io.tmpdir={tempdir}"))

        gate = functools.partial(Gate, workdir / "gate")
        if mode == "stand-in":
            request.getfixturevalue("standin")
        elif mode:
            words = [kind, "--s3"] if kind == "kubernetes" else [kind]
            if "MLSUBMIT_TEST_EDGE" in os.environ:  # test_hosts.py runs this file on the edge host
                words.append("--hosts")
            variables = request.getfixturevalue("clusters").use(words)
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            site = Site(kind, variables, workdir)
            options.update(master=site.master, deploy_mode=mode)
            active, gate = site.active, site.gate
        yield Bench(begin, active, kind == "fake" or mode == "cluster", gate)


def start(backend, plan, context):
    return backend.start(plan, Bindings(plan.tag(1)), context, lambda launch, ask: ())


def printed(events):
    return b"".join(each.data for each in events if isinstance(each, Output) and each.kind == "out")


def until_printed(events, text):
    seen = []
    for event in events:
        seen.append(event)
        if printed(seen) == text:
            return seen
    raise AssertionError(f"it ended without printing {text}: {seen}")


def test_a_success_ends_with_its_outcome_and_its_outputs(bench):
    backend, plan, context = bench.begin(
        'print("a")\nY = as.matrix(7)\nwrite(Y, $Y)', outputs=["Y"]
    )
    with contextlib.closing(start(backend, plan, context(plan.work))) as run:
        assert bench.active() == []
        events = list(run.events())
        milestones = [e for e in events if isinstance(e, Started | Outcome | Exited)]
        assert [type(each) for each in milestones] == [Started, Outcome, Exited]
        assert milestones[1].ok and milestones[2].is_over and events[-1] is milestones[2]
        assert printed(events) == b"a\n"
        run.collect(plan.work / OUTPUTS)
        assert json.loads((plan.work / OUTPUTS / "Y.mtd").read_text())["rows"] == 1
        assert run.kill()
        run.release()
    eventually(lambda: not bench.active())


def test_a_cancelled_run_is_killed_for_certain(bench):
    backend, plan, context = bench.begin(f'print("a")\n{bench.gate().dml}')
    lent = context(plan.work)
    with contextlib.closing(start(backend, plan, lent)) as run:
        events = run.events()
        until_printed(events, b"a\n")
        lent.cancel.set(killed_on_request())
        with pytest.raises(Cancelled):
            list(events)
        assert [run.kill(), run.kill()] == [True, True]
        assert bench.active() == []
        assert not [each for each in run.last_events() if isinstance(each, Outcome)]
        run.release()


def test_a_failure_is_the_drivers_own_word(bench):
    backend, plan, context = bench.begin('stop("no more data")')
    with contextlib.closing(start(backend, plan, context(plan.work))) as run:
        [outcome] = [each for each in run.events() if isinstance(each, Outcome)]
        assert not outcome.ok and "no more data" in outcome.causes[-1][1]
        assert run.kill()
        run.release()


def test_a_stored_handle_lets_another_supervisor_take_over(bench, tempdir):
    gate = bench.gate()
    backend, plan, context = bench.begin(f'print("a")\n{gate.dml}print("b")')
    with contextlib.closing(start(backend, plan, context(plan.work))) as first:
        with contextlib.closing(first.events()) as events:
            until_printed(events, b"a\n")
            if bench.outlives_supervisor and backend.name != "fake":
                next(each for each in events if first.handle.delivered)
        stored = json.dumps(schema.to_json(first.handle))
        if not bench.outlives_supervisor:
            assert first.kill()
    if backend.name in ("process", "warm"):
        assert stored == "null"
        return
    handle = schema.from_json(Handle, json.loads(stored))
    with contextlib.closing(backend.attach(handle, context(tempdir / "second"))) as second:
        opening = threading.Thread(target=gate.open if bench.outlives_supervisor else None)
        opening.start()
        events = list(second.events())
        opening.join()
        outcomes = [each.ok for each in events if isinstance(each, Outcome)]
        assert (printed(events), outcomes) == (
            (b"b\n", [True]) if bench.outlives_supervisor else (b"", [])
        )
        assert isinstance(events[-1], Exited) and second.kill()
        second.release()
