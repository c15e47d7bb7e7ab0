"""A native library changes no outcome beyond rounding: each case is compared with `--blas java`."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest

from mlsubmit import submit
from mlsubmit.host.blas import automatic_blas
from mlsubmit.host.runtime import find_runtime

pytestmark = [pytest.mark.jvm, pytest.mark.needs("openblas")]

# kernels.dml knows them by their place. Huge values overflow in a sum, and tiny ones underflow.
KINDS = ("dense", "zero row", "sparse", "one cell", "empty", "NaN", "infinite", "huge", "tiny")
OPERATIONS = ("product", "left", "right", "conv", "bias", "filter", "data")


def cases(seed=1):
    """Two kinds of operand; images, channels, height, width; filters, their size; stride, pad."""
    pick = random.Random(seed).randint
    pairs = [*itertools.product(range(len(KINDS)), repeat=2), *[(0, 0)] * 20]
    ranges = ((1, 6), (1, 3), (4, 7), (4, 7), (1, 8), (1, 4), (1, 4), (1, 2), (0, 2))
    return np.array([[*pair, *(pick(*each) for each in ranges)] for pair in pairs], dtype=float)


def run(**options):
    script = Path(__file__).with_name("kernels.dml")
    quick = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
    # In SystemDS 3.2, Java's own convolution fails on a large input with a single cell.
    options["nvargs"] = {"lone": int(find_runtime(None).release > (3, 2))}
    job = submit(script, inputs={"cases": cases()}, exec="singlenode", conf=quick, **options)
    results = {}
    for line in job.stdout.replace("∞", "inf").splitlines():
        name, negative_zeros, cells = line.split(";")
        results[name] = float(negative_zeros), np.array(cells.split(), dtype=float)
    return job, results


@pytest.fixture(scope="module")
def java():
    job, results = run(blas="java")
    assert (job.stats["blas"], len(results)) == ("java", len(cases()) * len(OPERATIONS) + 3)
    assert list(results["0 vector"][1]) == [3, 4]
    return results


@pytest.mark.parametrize(
    "options",
    [{"set": {"sysds.floating.point.precision": "single"}}, {"blas": "openblas"}],
    ids=["auto, with single precision for GPUs", "openblas"],
)
def test_every_kind_of_operand_gives_what_java_gives(java, options):
    job, native = run(**options)
    assert native.keys() == java.keys()
    rounded = set()
    for name, (negative_zeros, expected) in java.items():
        row, operation = name.split()
        label = f"{name}: {[KINDS[int(kind)] for kind in cases()[int(row) - 1, :2]]}"
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
        assert native[name][0] == negative_zeros, label
        np.testing.assert_allclose(native[name][1], expected, 0, scale * 1e-12, err_msg=label)
        if not np.array_equal(native[name][1], expected, equal_nan=True):
            rounded.add(operation)
    used = "openblas" if "blas" in options or automatic_blas()[0] else "java"
    # Other last digits show that the library did the work.
    assert (job.stats["blas"], rounded) == (used, set(OPERATIONS) if used != "java" else set())
