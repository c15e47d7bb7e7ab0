"""Any builtin by name."""

import json

import numpy as np
import pytest
from scipy import spatial, stats
from sklearn import metrics

import mlsubmit
from mlsubmit import JobFailed, UsageError, plan
from mlsubmit.dml import builtins, functions
from mlsubmit.host.runtime import find_runtime
from mlsubmit.options.values import parse_argument
from tests.support import ROOT, write

pytestmark = pytest.mark.systemds
RANDOM = np.random.default_rng(1)
X = RANDOM.random((30, 3)) + 0.1
WEIGHTS = np.array([[1.0], [2.0], [3.0]])
Y = X @ WEIGHTS
NOISY = Y + RANDOM.normal(size=Y.shape) / 10
CLASSES = 1 + (X[:, :1] > 0.6) + (X[:, 1:2] > 0.6) * 1.0
GAPS = np.where(RANDOM.random(X.shape) < 0.2, np.nan, X)
SQUARE = X.T @ X
PATH = np.array([[0, 2.0, 0], [2, 0, 5], [0, 5, 0]])
ISLANDS = np.kron(np.eye(2), 1 - np.eye(2))
QUIET = {"verbose": False}
# For each: its inputs, its scalars, one of its outputs, and what that must be.
CHECKED = {
    "lm": ({"X": X, "y": Y}, {"reg": 0, **QUIET}, "B", WEIGHTS),
    "lmDS": ({"X": X, "y": Y}, {"reg": 0, **QUIET}, "B", WEIGHTS),
    "lmCG": ({"X": X, "y": Y}, {"reg": 0, "tol": 1e-12, **QUIET}, "B", WEIGHTS),
    "lmPredict": ({"X": X, "B": WEIGHTS}, {}, "yhat", Y),
    "cor": ({"X": X}, {}, "Y", np.corrcoef(X.T)),
    "dist": ({"X": X}, {}, "Y", spatial.distance_matrix(X, X)),
    "scale": ({"X": X}, {}, "Out", stats.zscore(X, ddof=1)),
    "normalize": ({"X": X}, {}, "Y", (X - X.min(0)) / np.ptp(X, axis=0)),
    "sigmoid": ({"X": X}, {}, "Y", 1 / (1 + np.exp(-X))),
    "softmax": ({"S": X}, {}, "P", np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "imputeByMean": (
        {"X": GAPS, "mask": np.zeros((1, 3))},
        {},
        "X_out",
        np.where(np.isnan(GAPS), np.nanmean(GAPS, 0), GAPS),
    ),
    "toOneHot": ({"X": CLASSES}, {"numClasses": 3}, "Y", 1.0 * (CLASSES == [1, 2, 3])),
    "mse": ({"X": Y, "Y": NOISY}, {}, "Z", metrics.mean_squared_error(Y, NOISY)),
    "mae": ({"X": Y, "Y": NOISY}, {}, "Z", metrics.mean_absolute_error(Y, NOISY)),
    "rmse": ({"X": Y, "Y": NOISY}, {}, "Z", metrics.mean_squared_error(Y, NOISY) ** 0.5),
    "auc": (
        {"Y": 1.0 * (Y > 3.5), "P": X[:, 2:] / 2},
        {},
        "auc",
        metrics.roc_auc_score(Y[:, 0] > 3.5, X[:, 2]),
    ),
    "confusionMatrix": (
        {"P": CLASSES[::-1], "Y": CLASSES},
        {},
        "confusionSum",
        metrics.confusion_matrix(CLASSES[::-1], CLASSES),
    ),
    "components": ({"G": ISLANDS}, QUIET, "C", [[2], [2], [4], [4]]),
    "shortestPath": ({"G": PATH}, {"sourceNode": 1}, "C", [[0], [2], [7]]),
    "sqrtMatrix": ({"A": SQUARE @ SQUARE}, {"S": "DML"}, "B", SQUARE),
    "intersect": ({"X": [1, 2, 3, 4], "Y": [4, 2, 9]}, {}, "R", [[2], [4]]),
    "builtin:pca": ({"X": X}, {"K": 3, "scale": False}, "Centering", X.mean(0, keepdims=True)),
}


@pytest.fixture(scope="module")
def jvm():
    conf = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
    with mlsubmit.Session(driver_memory="1g", conf=conf) as session:
        yield session


@pytest.mark.jvm
@pytest.mark.parametrize("name", CHECKED)
def test_a_checked_result(jvm, name):
    inputs, nvargs, output, wanted = CHECKED[name]
    found = jvm.submit(name, inputs=inputs, nvargs=nvargs, outputs=[output]).outputs[output]
    np.testing.assert_allclose(found, wanted, atol=1e-6)


@pytest.mark.jvm
@pytest.mark.integration
def test_every_wrapper_compiles(jvm, workdir):
    """Each is compiled whole, for inputs of any size, and then stops at its first statement."""
    runtime, failed = find_runtime(None), {}
    values = {"integer": 2, "double": 0.5, "boolean": True, "string": "text"}
    for kind in ("matrix", "frame"):
        write(f"{kind}.mtd", json.dumps({"data_type": kind, "format": "csv"}))
        values[kind] = str(write(kind, "1\n"))
    known = builtins.load(runtime, *builtins.names(runtime))
    for builtin in (each for each in known if not each.obstacle):
        nvargs = {each.name: values[each.type] for each in builtin.inputs if each.default is None}
        nvargs |= {each.name: "unwritten" for each in builtin.outputs if each.type != "list"}
        given = {name: parse_argument(v) for name, v in nvargs.items()}
        text = 'if (time() > 0) stop("compiled")\n' + functions.caller(builtin, given)
        job = jvm.submit(write("wrapper.dml", text), nvargs=nvargs, exec="singlenode", check=False)
        if job.cause != "compiled":
            failed[builtin.name] = job.cause
    docs = (ROOT / "docs/algorithms.md").read_text().partition("cannot be run by name")[2]
    exceptions = failed | {each.name: each.obstacle for each in known if each.obstacle}
    unlisted = {name: why for name, why in exceptions.items() if f"`{name}`" not in docs}
    assert not unlisted, json.dumps(unlisted, indent=1)
    assert len(exceptions) < len(known) / 10


@pytest.mark.jvm
def test_a_builtins_own_refusal_is_the_cause(jvm):
    with pytest.raises(JobFailed, match="numClasses must be"):
        jvm.submit("toOneHot", inputs={"X": CLASSES}, nvargs={"numClasses": 2}, outputs=["Y"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nvargs": {"regg": 1}}, "no parameter regg\n.*did you mean reg"),
        ({"nvargs": {"maxi": 1.5}}, "maxi must be a whole number"),
        ({"nvargs": {"verbose": "false"}}, "verbose must be TRUE or FALSE"),
        ({"inputs": {"X": X}}, r"needs \$y.*\n.*--in y="),
        ({"outputs": []}, "nothing would be saved: lm gives B"),
    ],
)
def test_mistakes_are_found_before_launch(options, message):
    with pytest.raises(UsageError, match=message):
        plan("lm", **({"inputs": {"X": X, "y": Y}, "outputs": ["B"]} | options))


def test_names_that_ran_before_keep_their_meaning():
    given = {"inputs": {"X": X}, "outputs": ["C"]}
    assert plan("kmeans", **given).runtime_args[1].endswith("scripts/kmeans.dml")
    assert plan("builtin:kmeans", **given).runtime_args[1] == "builtin:kmeans"
    listed = mlsubmit.list_scripts(all=True)
    assert listed[: len(mlsubmit.list_scripts())] == mlsubmit.list_scripts()
    assert sum(each["origin"] == "builtin" and bool(each["summary"]) for each in listed) > 150


def test_params_of_a_builtin_and_of_an_algorithm():
    assert mlsubmit.list_params("lm")[-2] == {
        "name": "verbose",
        "required": False,
        "default": "TRUE",
        "type": "boolean",
        "description": "If TRUE print messages are activated",
    }
    for name in ("forest", "glm", "fit:linreg", "fit:logreg", "fit:kmeans", "fit:pca"):
        assert all(each["type"] and each["description"] for each in mlsubmit.list_params(name))
