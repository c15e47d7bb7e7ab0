"""Baselines, the metrics of each class, class weights and thresholds, against scikit-learn."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import dummy, linear_model, metrics

import mlsubmit
from tests.models.peers import fitted, penguins, predicted
from tests.support import cli, write

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.usefixtures("warm"),
    pytest.mark.filterwarnings("ignore::mlsubmit.MlsubmitWarning"),
]


def frauds(rows=600):
    random = np.random.default_rng(1)
    x = random.normal(size=rows).round(1)
    is_fraud = random.logistic(size=rows) < 1.5 * x - 3.5
    return pd.DataFrame({"x": x, "y": np.where(is_fraud, "fraud", "ok")})


def assert_scores(found, y, guess, chance, positive, weights=None):
    given = {"sample_weight": weights, "zero_division": 0}
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(y, guess, **given)
    labels = sorted(set(y))
    expected = {"label": labels, "rows": rows, "precision": precision, "recall": recall, "f1": f1}
    classes = pd.DataFrame(found["classes"])
    pd.testing.assert_frame_equal(classes, pd.DataFrame(expected), check_dtype=False)
    average = metrics.average_precision_score(y == positive, chance, sample_weight=weights)
    own = labels.index(positive)
    accuracy = metrics.accuracy_score(y, guess, sample_weight=weights)
    names = ("accuracy", "f1", "precision", "recall", "average_precision")
    assert [found[name] for name in names] == pytest.approx(
        [accuracy, f1.mean(), precision[own], recall[own], average]
    )


def test_a_rare_class_with_a_threshold():
    frame = frauds().assign(w=lambda frame: frame.index % 3 + 1)
    model = mlsubmit.fit("logreg", frame, target="y", weight="w", positive="FRAUD", threshold=0.2)
    found = predicted(model, frame)
    guess = np.where(found.p_fraud >= 0.2, "fraud", "ok")
    assert [*found.prediction] == [*guess] and (found.p_fraud.between(0.2, 0.5)).any()
    assert_scores(model.metrics["train"], frame.y, guess, found.p_fraud, "fraud", frame.w)
    same = dummy.DummyClassifier().fit(frame, frame.y, frame.w)
    chance = same.predict_proba(frame)[:, 0]
    assert_scores(model.metrics["baseline"], frame.y, same.predict(frame), chance, "fraud", frame.w)

    other = model.evaluate(frame, positive="ok", threshold=0.95)
    assert_scores(other, frame.y, np.where(found.p_ok >= 0.95, "ok", "fraud"), found.p_ok, "ok")
    assert other["baseline"]["accuracy"] == pytest.approx((frame.y == "ok").mean())


def test_one_of_three_classes_as_the_positive_one():
    frame = penguins().dropna()[["species", "body_mass_g"]]
    model = mlsubmit.fit("logreg", frame, target="species", positive="Chinstrap", threshold=0.3)
    found = predicted(model, frame)
    others = np.where(found.p_Adelie >= found.p_Gentoo, "Adelie", "Gentoo")
    guess = np.where(found.p_Chinstrap >= 0.3, "Chinstrap", others)
    assert [*found.prediction] == [*guess] and len(set(guess)) == 3
    assert_scores(model.metrics["train"], frame.species, guess, found.p_Chinstrap, "Chinstrap")


def test_balanced_classes_also_in_each_fold():
    frame = frauds(60).assign(y=lambda frame: np.where(frame.index % 6 > 0, frame.y, "fraud"))[:18]
    model = mlsubmit.fit("logreg", frame, target="y", class_weight="balanced", cv=18)

    def peer(rows):
        estimator = linear_model.LogisticRegression(class_weight="balanced", tol=1e-10)
        return fitted(estimator, rows, "y")

    chances = peer(frame).predict_proba(frame)
    np.testing.assert_allclose(model.predict(frame).iloc[:, 1:], chances, atol=1e-5)
    held_out = [peer(frame.drop(n)).predict_proba(frame.loc[[n]])[0] for n in frame.index]
    assert model.metrics["cv"]["log_loss"] == pytest.approx(
        metrics.log_loss(frame.y, held_out), 1e-5
    )


def test_a_balanced_forest_finds_more_of_a_rare_class():
    options = {"target": "y", "positive": "fraud", "nvargs": {"trees": 10, "max_depth": 2}}
    plain, balanced = (
        mlsubmit.fit("forest", frauds(), class_weight=each, **options).metrics["train"]["recall"]
        for each in (None, "balanced")
    )
    assert plain < 0.4 < 0.6 < balanced


def test_the_mean_is_the_baseline_of_numbers():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [1, 2, 4, 9]})
    found = mlsubmit.fit("linreg", frame, target="y").metrics["baseline"]
    assert found == pytest.approx({"rows": 4, "r2": 0, "rmse": np.std(frame.y), "mae": 2.5})


def test_the_positive_label_is_the_last_number():
    frame = frauds().assign(y=lambda frame: np.where(frame.y == "ok", 2, 10))
    assert mlsubmit.fit("logreg", frame, target="y").positive == 10


def test_an_exposure_reaches_onnx():
    frame = pd.DataFrame({"shop": [*"aabb"], "years": [1, 3, 2, 2], "claims": [3, 5, 1, 1]})
    model = mlsubmit.fit("glm", frame, target="claims", exposure="years")
    found = predicted(model, frame, numbers=["years"])
    np.testing.assert_allclose(found.prediction, [2, 6, 1, 1])


def test_a_study_seeks_the_recall_of_its_positive_label():
    frauds().to_csv("frauds.csv", index=False)
    study = """
        fit: {algorithm: logreg, data: frauds.csv, target: y, cv: 2, positive: fraud,
              class_weight: balanced, threshold: 0.6}
        target: {name: recall, goal: maximize}
        tuner: {name: grid}
        parameters: {reg: {choice: [1, 1000000]}}
    """
    result = mlsubmit.tune(write("recall.yaml", study), iter=2)
    assert result.best.params == {"reg": 1} and result.best.value > 0.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("logreg --target kind --positive maybe", 'maybe is no label.*"a", "b", "c"'),
        ("logreg --target kind --threshold 0.3", "add --positive"),
        ("glm --target count --exposure years", r"--exposure has 1 value\(s\).* row 3"),
        ("forest --target count", "3 whole values.*task=classify or task=regress"),
        ("forest --target years --class-weight balanced", "are for classes"),
    ],
)
def test_what_only_the_rows_show_is_exit_2_and_leaves_the_old_model(words, message):
    write("t.csv", "x,kind,count,years\n1,a,0,1.5\n2,b,1,1\n3,c,2,0\n4,a,1,2\n")
    algorithm, *rest = words.split()
    done = cli("fit", algorithm, "t.csv", *rest, "--model", write("old.json", "old"))
    assert done.returncode == 2 and re.search(message, done.stderr), done.stderr
    assert Path("old.json").read_text() == "old" and "usage" not in done.stderr
