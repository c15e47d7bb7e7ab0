"""Tables on which a careless fit goes wrong, against numpy."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import mlsubmit
from mlsubmit import UsageError
from tests.models.peers import predicted
from tests.support import FORMATS, write

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.usefixtures("warm"),
    pytest.mark.filterwarnings("ignore::mlsubmit.MlsubmitWarning"),
]


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("linreg", {}), ("glm", {}), ("logreg", {}), ("kmeans", {"k": 2}), ("pca", {"k": 1})],
)
def test_a_constant_column_with_a_gap_has_no_effect(algorithm, settings):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "rate": [0.1, 0.1, 0.1, None], "y": [1, 3, 2, 5]})
    target = None if algorithm in ("kmeans", "pca") else "y"
    found = [
        mlsubmit.fit(algorithm, each, target=target, nvargs=settings).predict(
            table.assign(rate=0.2)
        )
        for each in (table, table.drop(columns="rate"))
    ]
    pd.testing.assert_frame_equal(*found, atol=1e-6)


@pytest.mark.parametrize("algorithm", ["linreg", "glm", "logreg"])
def test_a_column_far_from_zero_among_sparse_ones(algorithm):
    rows = np.arange(600)
    table = pd.DataFrame(np.eye(60)[rows % 60]).add_prefix("c")
    table.insert(7, "t", rows // 10)
    table["y"] = {"linreg": table.t, "glm": np.exp(table.t / 20), "logreg": table.t // 30}[
        algorithm
    ]
    near, far = table, table.assign(t=table.t + 1_700_000_000)
    found = [mlsubmit.fit(algorithm, each, target="y").predict(each) for each in (near, far)]
    pd.testing.assert_frame_equal(*found, atol=1e-5)
    np.testing.assert_allclose(found[1].prediction, table.y, atol=1e-5)


@pytest.mark.parametrize("longest", [300, 3000, 100_000])
@pytest.mark.parametrize("others", [[], ["shop"], ["shop", "again"]])
def test_the_difference_of_two_columns_that_are_nearly_equal(longest, others):
    rng = np.random.default_rng(longest)
    start = 1.7e12 + rng.integers(0, 365 * 86_400_000, 1000)
    y = rng.integers(0, longest, 1000)
    table = pd.DataFrame({"start": start, "end": start + y, "again": start, "y": y})
    table["shop"] = rng.choice(["north", "south", "west"], 1000)
    model = mlsubmit.fit("linreg", table[["start", "end", "y", *others]], target="y")
    np.testing.assert_allclose(model.predict(table).prediction, y, atol=1e-3 * longest)


def test_one_row_with_one_text_column():
    table = pd.DataFrame({"town": ["a", "b", "a", "b"], "x": [1, 2, 3, 5], "y": [1, 12, 3, 15]})
    model = mlsubmit.fit("linreg", table, target="y")
    for town, expected in (("b", 14), ("a", 4), (None, 4), ("new", 4)):
        row = pd.DataFrame({"town": pd.Series([town], dtype="string"), "x": [4]})
        assert model.predict(row).prediction.tolist() == [pytest.approx(expected)]


def test_a_model_remembers_what_stands_for_a_missing_value():
    table = write("t.csv", "x,y\n1,10\n2,20\n3,30\n-999,20\n")
    mlsubmit.fit("linreg", table, target="y", csv={"na": "-999,void"}, model="m.json")
    model = mlsubmit.load_model("m.json")
    for new in (write("new.csv", "x\n-999\n4\n"), pd.DataFrame({"x": [-999, 4]})):
        assert model.predict(new).prediction.tolist() == pytest.approx([20, 40])
    model.export("m.onnx")
    [served] = onnxruntime.InferenceSession("m.onnx").run(None, {"x": np.array([[-999.0], [4]])})
    assert served[:, 0].tolist() == pytest.approx([20, 40])
    found = model.predict(write("words.csv", "x\nvoid\n4\n"))
    assert found.prediction.tolist() == pytest.approx([20, 40])


@pytest.mark.parametrize("algorithm", ["linreg", "glm"])
def test_a_constant_target_has_no_r2_and_draws_no_warning(algorithm, recwarn):
    table = pd.DataFrame({"x": np.arange(30.0), "y": 0.1})
    metrics = mlsubmit.fit(algorithm, table, target="y", cv=3).metrics
    assert (metrics["train"]["r2"], metrics["cv"]["r2"], recwarn.list) == (None, None, [])


def test_separable_classes_without_a_penalty_are_pointed_out(recwarn):
    table = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20) // 10})
    mlsubmit.fit("logreg", table, target="y")
    mlsubmit.fit("logreg", table.assign(y=[1, *table.y[1:]]), target="y", nvargs={"reg": 0})
    assert not recwarn.list
    mlsubmit.fit("logreg", table, target="y", nvargs={"reg": 0})
    assert "separate the classes" in str(recwarn.pop().message)


def test_a_series_is_no_name_of_a_column():
    table = pd.DataFrame({"x": [1, 2, 3], "y": [1, 2, 4]})
    with pytest.raises(UsageError, match="--target takes the name of a column"):
        mlsubmit.fit("linreg", table, target=table.y)


def test_the_spellings_of_a_category_are_one():
    spellings = {
        1: ["Bonn", "Bonn", "BONN", "bonn "],
        2: ["2", "2.0", " 2"],
        3: ["TRUE", "TRUE", "True"],
        4: ["Köln", "Köln", "KÖLN", "Ko\u0308ln"],
        **{5: ["01234"], 6: ["1234"], 7: ["a"], 8: ["A"], 9: ["b1x"], 10: ["B1X"]},
    }
    rows = [(text, y) for y, texts in spellings.items() for text in texts] * 2
    table = pd.DataFrame(rows, columns=["x", "y"])
    model = mlsubmit.fit("linreg", table, target="y")
    assert "encoded as 10 categories, with ' 2' as '2', '2.0' as '2', 'BONN' as 'Bonn'" in str(
        model
    )
    np.testing.assert_allclose(predicted(model, table).prediction, table.y)
    new = pd.DataFrame({"x": ["bonn", " Köln", "true", "1234.0"]})
    np.testing.assert_allclose(predicted(model, new).prediction, [1, 4, 3, 6])
    for typed, y in (([2.0], 2), ([True], 3)):
        assert model.predict(pd.DataFrame({"x": typed})).prediction[0] == pytest.approx(y)

    table.loc[table.x == "BONN", "y"] = 11
    model = mlsubmit.fit("linreg", table, target="y", nvargs={"keep_case": True})
    assert "as 13 categories" in str(model)
    assert model.predict(table).prediction[2] == pytest.approx(11)


def test_the_spellings_of_a_label_are_one():
    labels = ["0", "1", "0.0", "1.0", "0", '"1 "']
    table = write("t.csv", "x,y\n" + "".join(f"{n % 2},{y}\n" for n, y in enumerate(labels)))
    model = mlsubmit.fit("logreg", table, target="y")
    assert [*model.predict(table).columns] == ["prediction", "p_0", "p_1"]
    assert model.evaluate(table)["accuracy"] == 1


def test_the_symbol_of_a_line_break_is_text_of_its_own():
    texts = ["a␊b", "a\nb", "a b", "a␛nb"]
    table = pd.DataFrame({"x": texts * 3, "y": texts * 3})
    found = predicted(mlsubmit.fit("logreg", table, target="y"), table)
    assert [*found.prediction] == [*table.y] and len(set(found.columns)) == 5


def test_a_model_remembers_the_decimal_mark_and_the_order_of_dates():
    rows = "".join(f"{n},5;{n + 10}/01/2024;{n},5\n" for n in range(12))
    model = mlsubmit.fit("linreg", write("t.csv", f"x;on;y\n{rows}"), target="y")
    clean = pd.DataFrame({"x": [1.234, 1234], "on": ["2024-02-01"] * 2})
    new = write("new.csv", "x;on\n1,234;01/02/2024\n1.234;01/02/2024\n")
    pd.testing.assert_frame_equal(model.predict(new), model.predict(clean))
    shown = write("shown.csv", "x;on\n1.2340;2024-02-01\n1234.0;2024-02-01\n")
    pd.testing.assert_frame_equal(model.predict(shown), model.predict(clean))
    with pytest.raises(UsageError, match="day first or the month"):
        model.predict(write("other.csv", "x,on\n1.5,01/02/2024\n"))


def test_another_currency_is_refused():
    model = mlsubmit.fit("linreg", write("t.csv", "x,y\n$1,1\n$2,2\n$4,4\n"), target="y")
    with pytest.raises(UsageError, match=r"'x' is in €, and the model has learnt \$"):
        model.predict(write("new.csv", "x,z\n€3,1\n"))


def test_the_hour_is_the_local_one_across_a_change_of_clocks():
    when = pd.Series(pd.date_range("2024-03-20", periods=600, freq="h", tz="Europe/Berlin"))
    table = pd.DataFrame({"when": when, "y": (when.dt.hour == 8) * 1.0})
    model = mlsubmit.fit("linreg", table, target="y")
    np.testing.assert_allclose(model.predict(table).prediction, table.y, atol=1e-6)
    texts = table.assign(when=when.map(pd.Timestamp.isoformat))
    np.testing.assert_allclose(predicted(model, texts).prediction, table.y, atol=1e-6)
    with pytest.raises(mlsubmit.JobFailed, match="local hours of when, and these times are in UTC"):
        model.predict(table.assign(when=when.dt.tz_convert("UTC")))


def test_more_columns_than_rows():
    random = np.random.default_rng(1)
    X = random.normal(size=(60, 1100))
    table = pd.DataFrame(X).add_prefix("x").assign(y=random.normal(size=60))
    terms = mlsubmit.fit("linreg", table, target="y").terms()
    shortest = np.linalg.lstsq((X - X.mean(0)) / X.std(0), table.y - table.y.mean(), rcond=None)[0]
    np.testing.assert_allclose(terms.coefficient[1:], shortest / X.std(0), atol=1e-9)
    assert "no more rows than terms" in terms.attrs["no_std_errors"]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "settings"), [("glm", {}), ("forest", {"trees": 2, "task": "regress"})]
)
def test_a_table_that_is_a_third_of_the_heap(algorithm, settings):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(1_200_000, 20)) + 9).add_prefix("x")
    mean = np.exp(table.x0 / 2 - 3.5)
    table["y"] = random.poisson(mean)
    options = {"nvargs": settings, "driver_memory": "600m", "warm": False}
    found = mlsubmit.fit(algorithm, table, target="y", **options).metrics["train"]["r2"]
    assert found == pytest.approx(mean.var() / table.y.var(), abs=0.05)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("algorithm", ["linreg", "logreg", "glm", "forest", "kmeans", "pca"])
def test_a_stored_model_predicts_what_it_did(algorithm, version):
    """Beside each model stands what the commit that saved it has predicted."""
    folder = FORMATS / f"models-{version}"
    found = mlsubmit.load_model(folder / f"{algorithm}.json").predict(folder / "new.csv")
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / f"{algorithm}.csv"), rtol=1e-12)


def test_a_function_of_the_user_is_not_taken_for_the_kernel_of_trees():
    script = """grow_in_java = function(Double x) return (Double y) {
      y = x
      while (y < 4) y = y + 1
    }
    print(grow_in_java(1))"""
    assert mlsubmit.submit(dml=script).stdout == "4.0\n"
