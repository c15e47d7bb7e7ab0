"""fit, predict and evaluate as a user types them."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics

import mlsubmit
from mlsubmit.run.recorder import Recorder
from tests.models.peers import PENGUINS, fitted, penguins
from tests.support import cli, cli_json, eventually, start, write

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.usefixtures("warm")]
ODD = ['St "Ives", <b>', "20°C · é", "two\nlines", " padded ", "007", "back\\slash"]


@pytest.fixture
def birds():
    if not Path("birds.json").exists():
        done = cli("fit", "logreg", PENGUINS, "--target", "species", "--model", "birds.json")
        assert (done.returncode, done.stderr) == (0, "")
        assert re.search(
            r"sex +category +encoded as 2 categories; 11 missing values filled", done.stdout
        )
    return "birds.json"


def test_predict_matches_columns_by_name_and_carries_keys(birds):
    frame = penguins().assign(id=lambda frame: [f"{n:04}" for n in frame.index])
    frame.loc[:4, "island"] = "Atlantis"
    frame[frame.columns[::-1]].to_parquet("new.parquet")
    done = cli("predict", birds, "new.parquet", "--keep", "id")
    assert done.returncode == 0, done.stderr
    assert "warning: 5 row(s) have an unseen category in island" in done.stderr
    head, *lines = done.stdout.splitlines()
    assert head == "id,prediction,p_Adelie,p_Chinstrap,p_Gentoo"
    found = [line.split(",")[:2] for line in lines]
    assert [key for key, _ in found] == frame["id"].tolist()
    assert np.mean([label for _, label in found] == frame["species"]) > 0.98


def test_evaluate_counts_a_new_label_as_an_error_and_draws_a_page(birds):
    frame = penguins().dropna().iloc[::20].copy()
    frame.iloc[0, 0], frame.iloc[1, 0] = "Emperor", None
    frame.to_csv("test.csv")
    done = cli("evaluate", birds, "test.csv", "--json", "--html", "page.html")
    found = json.loads(done.stdout)
    assert found["metrics"]["accuracy"] == pytest.approx(1 - 1 / (len(frame) - 1))
    assert "1 row(s) have a label that training never saw, such as Emperor" in done.stderr
    assert "1 row(s) without a target are left out" in done.stderr
    page = Path("page.html").read_text()
    assert all(word in page for word in ("Confusion", "ROC", "never seen", "bill_length_mm"))


def test_labels_and_categories_stay_as_they_were_typed():
    frame = pd.DataFrame({"t °C, max": ODD * 5, "label|x": ODD[::-1] * 5})
    frame.to_parquet("odd.parquet")
    model = mlsubmit.fit("logreg", "odd.parquet", target="label|x", nvargs={"reg": 0.01})
    assert model.labels == sorted(ODD)
    assert model.predict(frame)["prediction"].tolist() == frame["label|x"].tolist()
    assert model.evaluate(frame, html="odd.html")["accuracy"] == 1
    assert "<b>" not in Path("odd.html").read_text().partition("<body>")[2].replace(
        "<figcaption><b>", ""
    )


@pytest.mark.parametrize("labels", [("+1", "-1"), ("False", "TRUE"), ("2", "10"), ("1.50", "NA")])
def test_labels_of_a_csv(labels):
    write("l.csv", "x,y\n" + "".join(f"{n % 2},{labels[n % 2]}\n" for n in range(20)))
    words = ["l.csv", "--csv", "na=?"]
    cli_json(
        "fit", "forest", *words, "--target", "y", "--model", "l.json", "-nvargs", "task=classify"
    )
    lines = cli("predict", "l.json", *words).stdout.splitlines()
    assert set(lines[0].split(",")) == {"prediction", *(f"p_{label}" for label in labels)}
    assert [line.split(",")[0] for line in lines[1:3]] == list(labels)


def test_cv_learns_the_encoding_inside_each_fold():
    """With a fold for each row, the folds are known."""
    frame = penguins().iloc[::43, 1:5].assign(island=["a", "b"] * 4).reset_index(drop=True)
    frame.loc[[1, 6], "bill_depth_mm"] = np.nan
    target, nvargs = "flipper_length_mm", {"reg": 1}
    model = mlsubmit.fit("linreg", frame, target=target, cv=8, nvargs=nvargs)
    peers = (fitted(linear_model.Ridge(1), frame.drop(n), target) for n in frame.index)
    held_out = [peer.predict(frame.loc[[n]])[0] for n, peer in enumerate(peers)]
    assert model.metrics["cv"]["r2"] == pytest.approx(metrics.r2_score(frame[target], held_out))


def test_cv_keeps_groups_apart_and_time_in_order():
    random, group = np.random.default_rng(1), np.arange(200) // 10
    frame = pd.DataFrame({"who": group, "name": [f"n{n}" for n in group]})
    frame["y"] = random.normal(size=20)[group]
    common = {"target": "y", "columns": "name", "cv": 4}
    assert mlsubmit.fit("linreg", frame, **common).metrics["cv"]["r2"] > 0.99
    assert mlsubmit.fit("linreg", frame, cv_group="who", **common).metrics["cv"]["r2"] < 0.2

    frame["day"] = pd.to_datetime("2025-01-01") + pd.to_timedelta(group, "D")
    shuffled = frame.assign(y=group // 4, name="same").sample(frac=1, random_state=1)
    found = mlsubmit.fit("linreg", shuffled, cv_time="day", **common).metrics["cv"]
    assert (found["rows"], found["mae"]) == (160, pytest.approx((1 + 1.5 + 2 + 2.5) / 4))


def test_cv_is_seeded_and_stratified():
    frame = pd.DataFrame({"x": np.arange(40) % 7, "y": ["rare"] * 4 + ["common"] * 36})
    losses = [
        mlsubmit.fit("logreg", frame, target="y", cv=4, nvargs=nvargs).metrics["cv"]["log_loss"]
        for nvargs in ({}, {}, {"seed": 2}, {"reg": 1e9})
    ]
    assert losses[0] == losses[1] != losses[2]
    assert losses[3] == pytest.approx(-0.1 * np.log(0.1) - 0.9 * np.log(0.9))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"note": [f"text {n}" for n in range(344)]}, "--drop note"),
        ({"bird_id": range(344)}, "--drop bird_id"),
        ({"ratio": [np.inf] + [1] * 343}, "column ratio holds an infinite value"),
        ({"species": "one"}, "needs two or more"),
    ],
)
def test_what_only_all_rows_show(column, message):
    penguins().assign(**column).to_csv("bad.csv", index=False)
    done = cli("fit", "logreg", "bad.csv", "--target", "species", "--model", "bad.json")
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    assert not Path("bad.json").exists()


def test_a_killed_fit_leaves_no_copy_of_a_pipe(tempdir):
    with start("fit", "linreg", "-", "--target", "y", stdin=subprocess.PIPE) as launcher:
        eventually(lambda: list(tempdir.glob("*/piped/data")))
        launcher.kill()
    eventually(lambda: not list(tempdir.iterdir()))


def test_a_detached_fit_from_a_pipe_delivers_its_model():
    words = ["fit", "linreg", "-", "--target", "y", "--model", "later.json", "--detach"]
    done = cli(*words, input="x,y\n1,3\n2,5\n4,9\n5,\n")
    model = mlsubmit.load_model(mlsubmit.get_job(done.stdout.strip()))
    assert json.loads(Path("later.json").read_text())["job"] == model.job_id == done.stdout.strip()
    assert "1 row(s) without a target were left out" in str(model)
    assert model.predict(pd.DataFrame({"x": [10]}))["prediction"][0] == pytest.approx(21)


@pytest.mark.filterwarnings("error::mlsubmit.MlsubmitWarning")
def test_a_study_tunes_on_the_cross_validated_metric():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(30, 20))).add_prefix("x")
    frame.iloc[3, 5] = np.nan  # a gap is no reason for a warning
    frame.assign(y=frame["x0"] + random.normal(size=30)).to_csv("noisy.csv", index=False)
    study = """
        fit: {algorithm: linreg, data: noisy.csv, target: y, cv: 3}
        target: {name: rmse, goal: minimize}
        tuner: {name: grid}
        parameters: {reg: {choice: [0.001, 30]}}
    """
    result = mlsubmit.tune(write("study.yaml", study), iter=2)
    assert result.best.params == {"reg": 30}
    done = cli("rerun", result.best.job_id, "--out", "model=best.json")
    model = mlsubmit.load_model("best.json")
    assert (model.settings["reg"], model.metrics["cv"]["rmse"]) == (30, result.best.value), done


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("3,0,3\n1e200,0,4", r"column x holds 1\.0E200"),
        ("3,0,3\n4,0,1e200", r"column of --target holds 1\.0E200"),
        ("3,0,3\n1e200,-1e200,4", "overflowed"),
    ],
)
def test_a_fit_that_overflows_fails_and_leaves_the_old_model(workdir, rows, message):
    model, table = write("m.json", "the old model"), write("t.csv", f"x,z,y\n1,1,1\n2,0,2\n{rows}")
    with pytest.raises(mlsubmit.JobFailed, match=message) as failure:
        mlsubmit.fit("linreg", table, target="y", model=model, warm=True)
    assert (failure.value.job.state, model.read_text()) == ("FAILED", "the old model")


def test_clean_takes_no_model_from_a_fit_that_has_just_ended(workdir, monkeypatch):
    def cleaning(step):
        return lambda *given: (step(*given), mlsubmit.clean_jobs(0))[0]

    # Once when the record is final, and once when its lock is free.
    monkeypatch.setattr(Recorder, "finish", cleaning(Recorder.finish))
    monkeypatch.setattr(Recorder, "close", cleaning(Recorder.close))
    model = mlsubmit.fit("linreg", write("t.csv", "x,y\n1,2\n2,4\n3,6\n"), target="y")
    assert (model.metrics["train"]["r2"], mlsubmit.list_jobs()) == (pytest.approx(1), [])
