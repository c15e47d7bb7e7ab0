"""Terms against statsmodels, and permutation importance against scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import cluster, datasets, decomposition, ensemble, linear_model
from sklearn.inspection import permutation_importance

import mlsubmit
from tests.models.peers import fitted, penguins, prepared
from tests.support import cli, cli_json

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.usefixtures("warm"),
    pytest.mark.filterwarnings("ignore::mlsubmit.MlsubmitWarning"),
]
UNPENALISED = {"reg": 0}


def birds(*columns):
    """Rooms are numbers whose order as text is another."""
    frame = penguins().dropna().reset_index(drop=True)
    return frame.assign(times=frame.index % 3 + 1, rooms=frame.index % 4 * 3 + 2)[[*columns]]


def names_in_patsy(terms):
    return [
        row.feature if pd.isna(row.category) else f"{row.feature}[{row.category}]"
        for row in terms.replace({"(intercept)": "Intercept"}).itertuples()
    ]


def assert_agree(terms, peer, column=None):
    low, high = peer.conf_int().T.to_numpy() if column is None else (None, None)
    expected = {"coefficient": peer.params, "std_error": peer.bse, "p_value": peer.pvalues}
    if column is not None:
        expected = {key: values[column] for key, values in expected.items()}
    expected = pd.DataFrame(expected | ({"low": low, "high": high} if column is None else {}))
    expected.index = expected.index.str.replace(r"T\.|C\(|\)", "", regex=True)
    found = terms.set_index([names_in_patsy(terms)])
    assert sorted(found.index) == sorted(expected.index)
    for key, values in expected.items():
        tolerance = {"coefficient": 1e-6, "p_value": 1e-3}.get(key, 1e-5)
        np.testing.assert_allclose(found[key][values.index], values, tolerance, 1e-12, err_msg=key)


@pytest.mark.parametrize("intercept", [True, False])
def test_linreg_with_categories_and_frequencies(intercept):
    frame = birds("body_mass_g", "species", "rooms", "year", "bill_depth_mm", "times")
    options = {"weight": "times", "categorical": "rooms", "nvargs": {"intercept": intercept}}
    model = mlsubmit.fit("linreg", frame, target="body_mass_g", **options)
    formula = f"body_mass_g ~ {int(intercept)} + species + C(rooms) + year + bill_depth_mm"
    terms = model.terms()
    assert_agree(terms, smf.ols(formula, frame.loc[frame.index.repeat(frame.times)]).fit())
    assert set(terms.reference[terms.feature == "rooms"]) == {"2"}


def test_longley():
    data = sm.datasets.longley.load_pandas().data
    peer = smf.ols("TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR", data).fit()
    assert_agree(mlsubmit.fit("linreg", data, target="TOTEMP").terms(), peer)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_glm_with_exposure(family):
    visits = sm.datasets.randhie.load_pandas().data[::10]
    frame = visits[["mdvis", "lncoins", "disea"]].assign(
        health=np.select([visits.hlthg > 0, visits.hlthf > 0], ["good", "fair"], "other"),
        years=np.arange(len(visits)) % 5 / 2 + 0.5,
        times=np.arange(len(visits)) % 3 + 1,
    )
    frame["mdvis"] += family == "gamma"
    options = {"exposure": "years", "weight": "times", "nvargs": {"family": family}}
    model = mlsubmit.fit("glm", frame, target="mdvis", cv=2, **options)
    kind = sm.families.Gamma if family == "gamma" else sm.families.Poisson
    given = {"family": kind(sm.families.links.Log()), "exposure": frame.years}
    peer, null = (
        smf.glm(formula, frame, freq_weights=frame.times, **given).fit(tol=1e-13)
        for formula in ("mdvis ~ lncoins + disea + health", "mdvis ~ 1")
    )
    assert_agree(model.terms(), peer)
    np.testing.assert_allclose(model.predict(frame).prediction, peer.fittedvalues, 1e-6)
    deviances = [model.metrics[name]["deviance"] for name in ("train", "baseline", "cv")]
    assert deviances[:2] == pytest.approx(
        np.divide([peer.deviance, null.deviance], frame.times.sum())
    )
    assert deviances[2] == pytest.approx(deviances[0], rel=0.05)


def test_two_classes_give_the_log_odds_of_the_positive_label():
    frame = birds("sex", "species", "body_mass_g", "bill_depth_mm", "times")
    model = mlsubmit.fit("logreg", frame, target="sex", weight="times", nvargs=UNPENALISED)
    for positive in (None, "female"):
        data = frame.assign(y=(frame.sex == (positive or "male")) * 1)
        formula, family = "y ~ species + body_mass_g + bill_depth_mm", sm.families.Binomial()
        terms = model.terms(positive=positive)
        assert_agree(terms, smf.glm(formula, data, family=family, freq_weights=data.times).fit())
        assert set(terms.label) == {positive or "male"}


def test_several_classes_stand_against_the_first():
    frame = sm.datasets.anes96.load_pandas().data[["PID", "age", "educ", "selfLR"]]
    frame["PID"] = frame.PID.astype(int) * 2 + 2
    terms = mlsubmit.fit("logreg", frame, target="PID", nvargs=UNPENALISED).terms()
    peer = smf.mnlogit("PID ~ age + educ + selfLR", frame).fit(disp=0, tol=1e-12)
    assert (terms.attrs["reference_label"], [*terms.label.unique()]) == (2, [4, 6, 8, 10, 12, 14])
    for column, (_, own) in enumerate(terms.groupby("label")):
        assert_agree(own, peer, column)


@pytest.mark.parametrize(
    ("algorithm", "change", "options", "reason"),
    [
        ("linreg", {}, {"nvargs": {"reg": 1}}, "penalty"),
        ("linreg", {"twice": lambda t: 2 * t.x}, {}, "collinear, or nearly so: x, twice;"),
        ("linreg", {"w": 0.5}, {"weight": "w"}, "no frequencies"),
        ("glm", {"again": lambda t: t.shop}, {}, "collinear, or nearly so: shop, again;"),
        ("glm", {"y": lambda t: t.y * (t.shop != "a")}, {}, "grow without end"),
        ("glm", {}, {"nvargs": {"max_iter": 1}}, "not converged"),
        ("logreg", {"y": lambda t: t.y * (t.shop != "b")}, {"nvargs": UNPENALISED}, "without end"),
        ("logreg", {}, {"nvargs": {"reg": 0.0}, "class_weight": "balanced"}, "--class-weight"),
    ],
)
def test_standard_errors_are_given_only_where_they_are_valid(algorithm, change, options, reason):
    random = np.random.default_rng(1)
    columns = {"x": random.normal(size=90), "shop": [*"abc"] * 30, "y": random.integers(0, 2, 90)}
    frame = pd.DataFrame(columns).assign(**change)
    terms = mlsubmit.fit(algorithm, frame, target="y", **options).terms()
    assert reason in terms.attrs["no_std_errors"]
    assert terms.coefficient.notna().all()
    assert terms[["std_error", "low", "high", "p_value"]].isna().all(axis=None)


def test_a_constant_column_takes_nothing_from_the_others():
    frame = birds("body_mass_g", "species", "year")
    padded = frame.assign(one=1.5, word="same")
    terms = mlsubmit.fit("linreg", padded, target="body_mass_g").terms()
    is_constant = terms.feature == "one"
    assert_agree(terms[~is_constant], smf.ols("body_mass_g ~ species + year", frame).fit())
    assert terms.coefficient[is_constant].tolist() == [0]


def test_centres_sizes_and_loadings():
    frame = birds("bill_length_mm", "flipper_length_mm", "body_mass_g")
    model = mlsubmit.fit("kmeans", frame, nvargs={"k": 2})
    groups = frame.groupby(
        prepared(cluster.KMeans(2, n_init=10, random_state=1)).fit_predict(frame)
    )
    terms = model.terms()
    centres = terms.pivot(index="label", columns="feature", values="coefficient")[frame.columns]
    found = sorted(np.c_[terms.attrs["cluster_sizes"], centres].tolist())
    np.testing.assert_allclose(found, sorted(np.c_[groups.size(), groups.mean()].tolist()))

    terms = mlsubmit.fit("pca", frame).terms()
    assert [*terms.feature] == [*frame.columns] * 2
    components = prepared(decomposition.PCA(2)).fit(frame)[-1].components_
    np.testing.assert_allclose(terms.coefficient, components.ravel())


def assert_ranked_alike(found, peer, frame, target, scoring=None, top=3):
    X, y = frame.drop(columns=target), frame[target]
    means = permutation_importance(peer, X, y, scoring=scoring, n_repeats=20, random_state=1)
    expected = pd.Series(means.importances_mean, X.columns).sort_values(ascending=False)
    assert [*found.feature[:top]] == [*expected.index[:top]]
    found = found.set_index("feature")["mean"][expected.index]
    np.testing.assert_allclose(found, expected, rtol=0.2, atol=0.03)


@pytest.mark.parametrize(
    ("algorithm", "target", "peer", "metric"),
    [
        ("linreg", "body_mass_g", linear_model.LinearRegression(), None),
        ("glm", "body_mass_g", linear_model.PoissonRegressor(alpha=0, max_iter=999), None),
        ("logreg", "sex", linear_model.LogisticRegression(), None),
        ("logreg", "sex", linear_model.LogisticRegression(), "log_loss"),
    ],
)
def test_importance_by_original_column(algorithm, target, peer, metric):
    frame = penguins().dropna()
    found = mlsubmit.fit(algorithm, frame, target=target).importance(frame, metric=metric)
    scoring = metric and "neg_log_loss"
    assert_ranked_alike(found, fitted(peer, frame, target), frame, target, scoring, top=2)


def test_the_importance_of_a_forest_and_of_a_date():
    X, y = datasets.make_friedman1(600, n_features=5, random_state=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y + 10 * X[:, 0])
    model = mlsubmit.fit("forest", frame, target="y", nvargs={"trees": 20})
    peer = fitted(ensemble.RandomForestRegressor(20, random_state=1), frame, "y")
    assert_ranked_alike(model.importance(frame), peer, frame, "y")

    when = pd.Series(pd.date_range("2024-01-01", periods=600, freq="31h"))
    frame = pd.DataFrame({"x": X[:, 0], "when": when, "y": when.dt.month + when.dt.hour})
    found = mlsubmit.fit("linreg", frame, target="y").importance(frame)
    assert [*found.feature] == ["when", "x"]
    np.testing.assert_allclose(found["mean"], [2, 0], atol=0.15)


def test_the_command_and_its_page():
    birds("sex", "species", "body_mass_g").to_csv("t.csv", index=False)
    cli_json("fit", "logreg", "t.csv", "--target", "sex", "--model", "m.json", "-nvargs", "reg=0")
    jobs = len(mlsubmit.list_jobs())
    alone, text = cli_json("inspect", "m.json"), cli("inspect", "m.json").stdout
    assert len(mlsubmit.list_jobs()) == jobs and "importance" not in alone
    assert "Log-odds of 'male' against 'female'" in text and "Gentoo (against Adelie)" in text
    keys = ["feature", "category", "label", "coefficient", "std_error", "low", "high", "p_value"]
    assert [*alone["terms"][0]] == [*keys, "reference"]

    found = json.loads(cli("inspect", "m.json", "t.csv", "--json", "--html", "m.html").stdout)
    assert [each["feature"] for each in found["importance"]] == ["body_mass_g", "species"]
    page = Path("m.html").read_text()
    for title in ("95% intervals", "importance", "Calibration", "Precision against recall"):
        assert title in page
