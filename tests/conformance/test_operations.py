"""Each operation agrees with numpy. `python -m tests.conformance` tries more than these slices."""

import json
import warnings

import numpy as np
import pytest

from mlsubmit.dml import builtins
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import batch, probe
from mlsubmit.jvm.protocol import own_request
from tests.conformance import cases, search
from tests.conformance.differences import DIFFERENCES
from tests.conformance.operations import OPERATIONS, UNPAIRED

pytestmark = pytest.mark.jvm

SECOND_NAMES = {
    *("as.boolean", "avg", "castAsScalar", "ceiling", "centralMoment", "ctable", "FDR", "inverse"),
    *("groupedAggregate", "isInf", "isNA", "isNaN", "pmax", "pmin", "rcm", "tr", "xgboostPredict"),
}


@pytest.mark.systemds
def test_every_native_function_has_a_meaning_or_a_reason(workdir):
    installation = find_installation(None, None)
    probe.prepare(installation)
    requests = {"unknown": own_request("x = nothing(1)", installation.runtime)}
    outcome = json.loads(
        batch.run(installation, requests, workdir, None).frames["unknown", "outcome"]
    )
    native = {*outcome["functions"]} - {*builtins.names(installation.runtime)} - SECOND_NAMES
    assert len(native) > 150
    assert native - {*OPERATIONS, *(name for names in UNPAIRED.values() for name in names)} == set()


@pytest.mark.parametrize(
    ("place", "every"),
    [("driver", 31), ("spark", 401), pytest.param("shuffle", 419, marks=pytest.mark.integration)],
)
def test_a_slice_of_the_operations(session, place, every):
    chosen = [case for case in cases.all_cases() if "grid" not in case.kind][::every]
    assert len(chosen) > 100
    assert [*search.wrong_cases(session, chosen, place)] == []


def test_the_defined_differences_are_as_listed(session):
    printed = session.submit(dml="\n".join(f"print({each.dml})" for each in DIFFERENCES)).stdout
    assert [*map(float, printed.split())] == [float(each.printed) for each in DIFFERENCES]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        in_numpy = [eval(each.numpy, {"np": np}) for each in DIFFERENCES]
    np.testing.assert_allclose(in_numpy, [float(each.in_numpy) for each in DIFFERENCES], rtol=1e-4)
