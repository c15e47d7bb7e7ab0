"""Each algorithm against scikit-learn on public data, and its ONNX against `predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, datasets, decomposition, ensemble, linear_model, metrics

import mlsubmit
from tests.models.peers import PENGUINS, fitted, flights, penguins, predicted, prepared, split

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.usefixtures("warm"),
    pytest.mark.filterwarnings("ignore::mlsubmit.MlsubmitWarning"),
]


def diabetes():
    return datasets.load_diabetes(as_frame=True, scaled=False).frame


def test_logreg_on_the_penguins_as_they_come():
    model, frame = mlsubmit.fit("logreg", PENGUINS, target="species"), penguins()
    peer = fitted(linear_model.LogisticRegression(tol=1e-10, solver="newton-cg"), frame, "species")
    found = predicted(model, frame[frame.columns[::-1]])
    assert list(found.columns) == ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    np.testing.assert_allclose(found.iloc[:, 1:], peer.predict_proba(frame), atol=1e-5)
    assert found["prediction"].tolist() == peer.predict(frame).tolist()

    strange = frame.head(3).assign(island=["Atlantis", None, "Biscoe"], sex="male", year=2008)
    strange.iloc[:, 2:6] = strange.iloc[0, 2:6].to_numpy(float)
    assert len(predicted(model, strange).drop_duplicates()) == 1


def test_binary_logreg_and_its_metrics():
    train, test = split(datasets.load_breast_cancer(as_frame=True).frame)
    model = mlsubmit.fit("logreg", train, target="target", nvargs={"reg": 10})
    peer = fitted(linear_model.LogisticRegression(C=0.1, tol=1e-10), train, "target")
    found, chances = predicted(model, test), peer.predict_proba(test)[:, 1]
    np.testing.assert_allclose(found["p_1"], chances, atol=1e-5)
    assert found["prediction"].dtype == np.int64
    y, guess = test["target"], peer.predict(test)
    scores = model.evaluate(test)
    assert [scores.pop(name) for name in ("classes", "baseline")]
    assert scores == pytest.approx(
        {
            "rows": len(test),
            "accuracy": metrics.accuracy_score(y, guess),
            "f1": metrics.f1_score(y, guess, average="macro"),
            "log_loss": metrics.log_loss(y, chances),
            "auc": metrics.roc_auc_score(y, chances),
            "precision": metrics.precision_score(y, guess),
            "recall": metrics.recall_score(y, guess),
            "average_precision": metrics.average_precision_score(y, chances),
        },
        abs=1e-5,
    )


@pytest.mark.parametrize(
    ("load", "target"),
    [(penguins, "body_mass_g"), (diabetes, "target"), (lambda: flights(20_000), "arr_delay")],
    ids=["penguins", "diabetes", "flights"],
)
def test_linreg(load, target):
    frame = load()
    model = mlsubmit.fit("linreg", frame, target=target)
    # One-hot columns are collinear, and on those an old LinearRegression keeps only two digits.
    wanted = fitted(linear_model.Ridge(1e-10, solver="svd"), frame, target).predict(frame)
    known = frame[target].notna()
    np.testing.assert_allclose(predicted(model, frame)["prediction"], wanted, rtol=0, atol=1e-6)
    y, wanted = frame[target][known], wanted[known]
    assert model.metrics["train"] == pytest.approx(
        {
            "rows": known.sum(),
            "r2": metrics.r2_score(y, wanted),
            "rmse": metrics.mean_squared_error(y, wanted) ** 0.5,
            "mae": metrics.mean_absolute_error(y, wanted),
        }
    )


def test_linreg_iterates_on_many_categories_to_the_same_answer():
    random = np.random.default_rng(2)
    shop, x = np.arange(6000) % 400, random.normal(size=6000)
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": x + shop / 100})
    frame["y"] = np.sin(shop) + 3 * x + random.normal(size=6000)
    for reg, peer in ((0, linear_model.LinearRegression()), (5, linear_model.Ridge(5))):
        model = mlsubmit.fit("linreg", frame, target="y", nvargs={"reg": reg})
        wanted = fitted(peer, frame, "y").predict(frame)
        np.testing.assert_allclose(model.predict(frame)["prediction"], wanted, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "peer"),
    [("poisson", linear_model.PoissonRegressor), ("gamma", linear_model.GammaRegressor)],
)
def test_glm(family, peer):
    frame, nvargs = penguins(), {"family": family, "reg": 3.42}
    model = mlsubmit.fit("glm", frame, target="flipper_length_mm", nvargs=nvargs)
    peer = fitted(peer(alpha=0.01, solver="newton-cholesky", tol=1e-12), frame, "flipper_length_mm")
    np.testing.assert_allclose(
        predicted(model, frame)["prediction"], peer.predict(frame), atol=1e-6
    )


@pytest.mark.parametrize(
    ("load", "target", "metric"),
    [
        (penguins, "species", "accuracy"),
        pytest.param(
            lambda: datasets.load_digits(as_frame=True).frame,
            "target",
            "accuracy",
            marks=pytest.mark.extended,
        ),
        (diabetes, "target", "r2"),
        pytest.param(
            lambda: flights(12_000).drop(columns="dest"),
            "arr_delay",
            "r2",
            marks=pytest.mark.extended,
        ),
    ],
    ids=["penguins", "digits", "diabetes", "flights"],
)
def test_a_forest_is_as_good_on_held_out_rows(load, target, metric):
    train, test = split(load().dropna(subset=target))
    task = "regress" if metric == "r2" else "classify"
    model = mlsubmit.fit("forest", train, target=target, nvargs={"task": task})
    kind = ensemble.RandomForestRegressor if metric == "r2" else ensemble.RandomForestClassifier
    theirs = fitted(kind(random_state=1), train, target).score(test, test[target])
    score = metrics.r2_score if metric == "r2" else metrics.accuracy_score
    assert score(test[target], predicted(model, test)["prediction"]) > theirs - 0.02


def test_kmeans_and_pca():
    frame = penguins().drop(columns="year")
    model = mlsubmit.fit("kmeans", frame, nvargs={"k": 3})
    peer = prepared(cluster.KMeans(3, n_init=10, random_state=1)).fit(frame)
    found = predicted(model, frame)["prediction"]
    assert metrics.adjusted_rand_score(found, peer.predict(frame)) == 1 and set(found) == {1, 2, 3}
    assert model.metrics["train"]["inertia"] == pytest.approx(peer[-1].inertia_)

    model, peer = mlsubmit.fit("pca", frame), prepared(decomposition.PCA(2)).fit(frame)
    np.testing.assert_allclose(predicted(model, frame), peer.transform(frame), atol=1e-9)
    explained = peer[-1].explained_variance_ratio_.sum()
    assert model.metrics["train"]["variance_ratio"] == pytest.approx(explained)


def test_a_weight_counts_as_repeated_rows():
    frame = penguins().assign(times=lambda frame: np.arange(len(frame)) % 3)
    repeated = frame.loc[frame.index.repeat(frame["times"])]
    for algorithm, target in (("logreg", "sex"), ("linreg", "bill_depth_mm")):
        weighted = mlsubmit.fit(algorithm, frame, target=target, weight="times")
        plain = mlsubmit.fit(algorithm, repeated, target=target, drop="times")
        pd.testing.assert_frame_equal(weighted.predict(frame), plain.predict(frame), atol=1e-7)


def test_a_date_gives_its_trend_month_weekday_and_hour():
    when = pd.Series(pd.date_range("1968-02-20", periods=3000, freq="1847min", tz="UTC"))
    trend = np.arange(3000) / 50
    y = when.dt.month**2 + 5 * (when.dt.day_of_week == 6) + (when.dt.hour == 7) + trend
    model = mlsubmit.fit("linreg", pd.DataFrame({"when": when, "y": y}), target="y")
    assert model.features == {"when": "date"}
    texts = [
        *when.dt.strftime("%Y-%m-%d %H:%M:%S"),
        *when.dt.tz_convert("Asia/Kolkata").map(pd.Timestamp.isoformat),
        *when.dt.tz_convert("Etc/GMT+5").dt.strftime("%Y-%m-%dT%H:%M:%S.250%z"),
        *when.dt.strftime("%Y-%m-%dT%H:%MZ"),
    ]
    found = predicted(model, pd.DataFrame({"when": [*texts, "1970-03-01", None]}))["prediction"]
    np.testing.assert_allclose(found[:-2], np.tile(y, 4), atol=1e-6)
    assert abs(found.iloc[-1] - y.mean()) < 100 and found.notna().all()


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "target", "nvargs"),
    [
        ("linreg", "body_mass_g", {}),
        ("logreg", "sex", {}),
        ("logreg", "species", {"max_iter": 1}),
        ("glm", "body_mass_g", {"max_iter": 1}),
        ("pca", None, {}),
    ],
)
def test_spark_instructions_fit_the_same_model(algorithm, target, nvargs):
    table = pd.concat([penguins()] * 4)  # one block would stay in the driver
    local, spark = (
        mlsubmit.fit(algorithm, table, target=target, nvargs=nvargs, exec=engine, stats=1)
        for engine in ("singlenode", "spark")
    )
    assert mlsubmit.get_job(spark.job_id).stats["spark_instructions"] > 20
    for model in (local, spark):
        model.metrics["train"].pop("classes", None)
    assert spark.metrics["train"] == pytest.approx(local.metrics["train"], rel=1e-6)
    pd.testing.assert_frame_equal(spark.terms(), local.terms(), atol=1e-6)


@pytest.mark.parametrize("has_rare_flag", [False, True])
def test_logreg_on_a_tall_table_reaches_the_optimum_of_all_rows(has_rare_flag):
    """Its steps use a sample's Hessian, which knows nothing of a flag that four rows have."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(60_000, 2)), columns=["a", "b"])
    frame["y"] = (random.logistic(size=len(frame)) < frame["a"] - 2 * frame["b"]).astype(int)
    if has_rare_flag:
        frame["flag"] = (frame.index < 4).astype(float)
    model = mlsubmit.fit("logreg", frame, target="y")
    peer = fitted(linear_model.LogisticRegression(tol=1e-12, solver="newton-cholesky"), frame, "y")
    head = frame.head(50)
    np.testing.assert_allclose(model.predict(head).iloc[:, 1:], peer.predict_proba(head), atol=1e-5)


def test_kmeans_on_a_tall_table_finds_a_cluster_that_a_plain_sample_would_miss():
    sizes, centres = [60_000, 60_000, 3], [[0, 0], [20, 0], [5000, 5000]]
    X, truth = datasets.make_blobs(sizes, centers=centres, random_state=1)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = mlsubmit.fit("kmeans", frame, nvargs={"k": 3, "standardize": False})
    least = ((frame - frame.groupby(truth).transform("mean")) ** 2).to_numpy().sum()
    assert model.metrics["train"]["inertia"] == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("offset", [1, 1000], ids=["left in place", "centred"])
def test_linreg_on_a_tall_table_keeps_its_digits_wherever_the_means_lie(offset):
    random = np.random.default_rng(3)
    # Eighths, so that the targets are exact and the true coefficients are the answer.
    X = np.round(8 * random.normal(size=(60_000, 3))) / 8 + offset
    X[:, 2] = X[:, 1] + (random.random(60_000) < 0.001) / 1024
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=X @ [2, -3, 5] + 7)
    mlsubmit.fit("linreg", frame, target="y").save("model.json")
    [weights] = json.loads(Path("model.json").read_text())["numbers"]["weights"]
    np.testing.assert_allclose(weights[:3], [2, -3, 5], rtol=1e-10)


def test_binary_logreg_with_a_row_whose_probability_underflows():
    random = np.random.default_rng(4)
    x = np.append(random.normal(size=20_000), -1000)
    y = np.append(random.random(20_000) < 1 / (1 + np.exp(-3 * x[:-1])), True).astype(int)
    frame = pd.DataFrame({"x": x, "y": y})
    peer = linear_model.LogisticRegression(C=np.inf, tol=1e-12).fit(frame[["x"]], y)
    assert peer.decision_function(frame[["x"]])[-1] < -750
    model = mlsubmit.fit("logreg", frame, target="y", nvargs={"reg": 0})
    wanted = peer.predict_proba(frame[["x"]])[:, 1]
    np.testing.assert_allclose(model.predict(frame)["p_1"], wanted, atol=1e-5)
