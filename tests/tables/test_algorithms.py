"""The ready algorithms against scikit-learn, on the data sets that it bundles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mlsubmit import JobFailed

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.filterwarnings("ignore::mlsubmit.errors.MlsubmitWarning"),
]


@pytest.fixture(scope="module")
def sk():
    """Imported here, because collecting the quick tests should not pay for it."""
    import sklearn.cluster
    import sklearn.datasets
    import sklearn.decomposition
    import sklearn.linear_model
    import sklearn.metrics
    import sklearn.preprocessing

    return sklearn


@pytest.fixture(scope="module")
def diabetes(sk):
    return sk.datasets.load_diabetes(return_X_y=True, scaled=False)


def metrics(job):
    return dict(line.split("=") for line in job.stdout.splitlines())


def predict(jvm, X, B, **nvargs):
    job = jvm.submit("predict", inputs={"X": X, "B": B}, outputs=["Y"], nvargs=nvargs)
    return job.outputs["Y"][:, 0]


@pytest.mark.parametrize(("intercept", "reg"), [(True, 0), (False, 0), (True, 50.0)])
def test_linreg(jvm, sk, diabetes, intercept, reg):
    X, y = diabetes
    nvargs = {} if (intercept, reg) == (True, 0) else {"intercept": intercept, "reg": reg}
    job = jvm.submit("linreg", inputs={"X": X, "y": y}, outputs=["B"], nvargs=nvargs)
    model = sk.linear_model.Ridge(reg, fit_intercept=intercept, solver="svd").fit(X, y)
    B = job.outputs["B"]
    assert_allclose(B[:, 0], [*model.coef_, *[model.intercept_] * intercept], rtol=1e-9)
    assert float(metrics(job)["r2"]) == pytest.approx(model.score(X, y), rel=1e-10)
    assert_allclose(predict(jvm, X, B, intercept=intercept), model.predict(X), rtol=1e-9)


def test_linreg_on_badly_scaled_constant_and_repeated_columns(jvm, sk, diabetes):
    X, y = diabetes
    model = sk.linear_model.LinearRegression().fit(X, y)
    units = 10.0 ** np.array([0, -12, 12, -9, 9, -6, 6, -3, 3, 0])
    scaled = X * units
    scaled[:, 0] += 1.7e9  # as a time stamp
    B = jvm.submit("linreg", inputs={"X": scaled, "y": y}, outputs=["B"]).outputs["B"]
    assert_allclose(B[:-1, 0] * units, model.coef_, rtol=1e-9)

    degenerate = np.c_[scaled, X[:, 2] + X[:, 3], np.full(len(X), 0.1)]
    B = jvm.submit("linreg", inputs={"X": degenerate, "y": y}, outputs=["B"]).outputs["B"]
    assert_allclose(predict(jvm, degenerate, B), model.predict(X), rtol=1e-7)


def test_linreg_on_powers_of_one_column(jvm):
    X = np.vander(np.arange(21.0), 6, increasing=True)[:, 1:]
    job = jvm.submit("linreg", inputs={"X": X, "y": X.sum(axis=1) + 1}, outputs=["B"])
    assert_allclose(job.outputs["B"], np.ones((6, 1)), rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "standardize"), [("breast_cancer", True), ("wine", True), ("iris", False)]
)
def test_logreg(jvm, sk, name, standardize):
    X, y = getattr(sk.datasets, f"load_{name}")(return_X_y=True)
    y = 2 * y - 1
    nvargs = {"standardize": standardize, "reg": 0.5}
    job = jvm.submit("logreg", inputs={"X": X, "y": y}, outputs=["B"], nvargs=nvargs)
    seen = sk.preprocessing.scale(X) if standardize else X
    model = sk.linear_model.LogisticRegression(C=2, solver="newton-cg", tol=1e-10).fit(seen, y)
    found = jvm.submit("predict", inputs={"X": X, "B": job.outputs["B"]}, outputs=["Y", "P"])
    assert_allclose(found.outputs["P"], model.predict_proba(seen), atol=1e-5)
    assert_array_equal(found.outputs["Y"][:, 0], model.predict(seen))
    assert metrics(job)["converged"] == "TRUE"
    assert float(metrics(job)["accuracy"]) == pytest.approx(model.score(seen, y))


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_kmeans(jvm, sk, name):
    X = getattr(sk.datasets, f"load_{name}")().data
    job = jvm.submit("kmeans", inputs={"X": X + 1e8}, outputs=["C", "Y"], nvargs={"k": 3})
    model = sk.cluster.KMeans(3, n_init=10, tol=0, random_state=0).fit(X)
    clusters = job.outputs["Y"][:, 0]
    assert float(metrics(job)["inertia"]) == pytest.approx(model.inertia_, rel=1e-6)
    assert sk.metrics.adjusted_rand_score(clusters, model.labels_) == 1
    assert_array_equal(predict(jvm, X + 1e8, job.outputs["C"], model="kmeans"), clusters)


@pytest.mark.parametrize(("name", "standardize"), [("digits", False), ("wine", True)])
def test_pca(jvm, sk, name, standardize):
    X = getattr(sk.datasets, f"load_{name}")().data
    nvargs = {"k": 3, "standardize": standardize}
    job = jvm.submit("pca", inputs={"X": X}, outputs=["V", "Z"], nvargs=nvargs)
    seen = sk.preprocessing.scale(X) if standardize else X
    model = sk.decomposition.PCA(3, svd_solver="full").fit(seen)
    # The largest loading is positive, as in scikit-learn since 1.5.
    model.components_ *= [[np.sign(row[abs(row).argmax()])] for row in model.components_]
    assert_allclose(job.outputs["V"], model.components_, atol=1e-9)
    assert_allclose(job.outputs["Z"], model.transform(seen), atol=1e-8)
    ratios = [float(metrics(job)[f"variance_ratio_{j}"]) for j in (1, 2, 3)]
    assert_allclose(ratios, model.explained_variance_ratio_)


def test_summary(jvm, sk):
    frame = sk.datasets.load_iris(as_frame=True).frame.assign(nothing=np.nan, zero=0.0)
    frame.iloc[::7, 1] = np.nan
    job = jvm.submit("summary", inputs={"X": frame}, outputs=["S"])
    expected = frame.describe().T.assign(missing=frame.isna().sum())
    assert_allclose(
        job.outputs["S"], expected[["count", "missing", "mean", "std", "min", "50%", "max"]]
    )
    assert (metrics(job)["missing_2"], metrics(job)["max_5"]) == ("22", "2.0")


def test_the_demo_finds_the_coefficients_that_made_its_sample(jvm):
    found = metrics(jvm.submit("demo"))
    names = ("per_square_metre", "per_room", "per_year", "intercept")
    assert_allclose([float(found[name]) for name in names], [1.5, 10, -0.8, 50], rtol=0.05)


@pytest.mark.parametrize(
    ("script", "inputs", "nvargs", "message"),
    [
        ("linreg", {"X": [1, 2, 3], "y": [1, 2]}, {}, "X's 3 rows, but it is 2 x 1"),
        ("linreg", {"X": [1, np.nan], "y": [1, np.inf]}, {}, "2 missing or infinite"),
        ("logreg", {"X": [1, 2], "y": [0.5, 1]}, {}, "whole numbers"),
        ("logreg", {"X": [1, 2], "y": [1, 1]}, {}, "only one class"),
        ("kmeans", {"X": [1, 1, 2, 2]}, {"k": 3}, "only 2 distinct rows"),
        ("pca", {"X": [1, 2, 3]}, {}, "k must be"),
        ("predict", {"X": [[1, 2, 3]], "B": [1, 2, 3]}, {}, "X has 3 columns and B is 3 x 1"),
        ("predict", {"X": [[1, 2, 3]], "B": [1, 2]}, {}, "X has 3 columns and B is 2 x 1"),
        ("predict", {"X": [[1, 2]], "B": np.eye(2)}, {}, "model=kmeans"),
    ],
)
def test_unfit_data_is_named(jvm, script, inputs, nvargs, message):
    outputs = {"linreg": ["B"], "logreg": ["B"], "predict": ["Y"]}.get(script, [])
    with pytest.raises(JobFailed, match=message):
        jvm.submit(script, inputs=inputs, outputs=outputs, nvargs=nvargs)


def test_the_sample_trains_a_model(jvm, tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in "Xy"}
    jvm.submit("houses", outputs=files)
    B = jvm.submit("linreg", inputs=files, outputs=["B"]).outputs["B"]
    assert_allclose(B[:, 0], [1.5, 10, -0.8, 50], rtol=0.05)


@pytest.mark.parametrize(
    ("script", "inputs", "output", "nvargs"),
    [
        ("kmeans", {}, "C", {"k": 2, "runs": 1, "max_iter": 1}),
        ("linreg", {"y": [row % 7 for row in range(40)]}, "B", {}),
        ("pca", {}, "Z", {}),
        ("predict", {"B": [[1, -1], [-2, 2], [0.5, 0], [3, 7]]}, "P", {}),
        ("summary", {}, "S", {}),
    ],
)
@pytest.mark.integration
def test_spark_instructions_give_the_same_result(jvm, diabetes, script, inputs, output, nvargs):
    given = {"inputs": {"X": diabetes[0][:40, 2:4] / 50} | inputs, "nvargs": nvargs}
    outputs = [output, "Y"] if script == "predict" else [output]
    local, spark = (
        jvm.submit(script, **given, outputs=outputs, exec=engine, blas="java").outputs[output]
        for engine in ("singlenode", "spark")
    )
    assert_allclose(spark, local, atol=1e-10)


# J. W. Longley (1967), with the values that NIST's Statistical Reference Datasets certify.
LONGLEY = """
83 234289 2356 1590 107608 1947 60323
88.5 259426 2325 1456 108632 1948 61122
88.2 258054 3682 1616 109773 1949 60171
89.5 284599 3351 1650 110929 1950 61187
96.2 328975 2099 3099 112075 1951 63221
98.1 346999 1932 3594 113270 1952 63639
99 365385 1870 3547 115094 1953 64989
100 363112 3578 3350 116219 1954 63761
101.2 397469 2904 3048 117388 1955 66019
104.6 419180 2822 2857 118734 1956 67857
108.4 442769 2936 2798 120445 1957 68169
110.8 444546 4681 2637 121950 1958 66513
112.6 482704 3813 2552 123366 1959 68655
114.2 502601 3931 2514 125368 1960 69564
115.7 518173 4806 2572 127852 1961 69331
116.9 554894 4007 2827 130081 1962 70551
"""
CERTIFIED = [15.0618722713733, -0.0358191792925910, -2.02022980381683, -1.03322686717359]
CERTIFIED += [-0.0511041056535807, 1829.15146461355, -3482258.63459582]


def test_linreg_keeps_13_digits_of_longley(jvm):
    table = np.array(LONGLEY.split(), float).reshape(16, 7)
    job = jvm.submit("linreg", inputs={"X": table[:, :6], "y": table[:, 6]}, outputs=["B"])
    assert_allclose(job.outputs["B"][:, 0], CERTIFIED, rtol=1e-13)
