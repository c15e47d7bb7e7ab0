"""What is refused before a JVM starts, and models that are stored."""

import json
import random

import pandas as pd
import pytest

import mlsubmit
from mlsubmit import UsageError
from mlsubmit.cli.main import run_command
from mlsubmit.models.model_page import render
from tests.support import FORMATS, write

pytestmark = pytest.mark.usefixtures("workdir")
MODELS = sorted(FORMATS.glob("models-*/*.json"))
LINEAR = str(FORMATS / "models-1/linreg.json")
LOGREG = str(FORMATS / "models-1/logreg.json")
HOMES = "id,town,area,rooms,price,sold\nh1,Ashford,50,2,100,2025-01-31\nh2,NA,60,,120,2025-02-01\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit lineg t.csv --target price", "did you mean linreg"),
        ("fit linreg t.csv", "add --target"),
        ("fit linreg --target price", "takes an algorithm and a table"),
        ("fit pca t.csv --target price", "pca has no target"),
        ("fit linreg t.csv --target prise", "did you mean price"),
        ("fit linreg t.csv --target town", "for classes use logreg"),
        ("fit linreg t.csv --target price --weight town", "weight column 'town' holds text"),
        ("fit linreg t.csv --target price --columns price", "no column is left"),
        ("fit linreg t.csv --target price --cv 1", "give 2 to"),
        ("fit linreg t.csv --target price --cv-group town", "add --cv K"),
        ("fit linreg t.csv --target price -nvargs regg=1", "did you mean reg"),
        ("fit linreg t.csv --target price -nvargs intercept=false", "give TRUE or FALSE"),
        ("fit glm t.csv --target price -nvargs family=normal", "give poisson or gamma"),
        ("fit linreg t.csv --target price --out B=b.csv", "--out does not go with"),
        ("fit linreg t.csv --target price --model t.csv", "would replace"),
        ("fit linreg t.csv --target price --model m.pkl", "end its name with .json"),
        ("fit linreg t.csv --target price --model absent/m.json", "there is no folder"),
        ("fit linreg t.csv --target price --positive a", "--positive does not go with linreg"),
        ("fit logreg t.csv --target town --exposure area", "or use glm"),
        ("fit glm t.csv --target price --exposure town", "exposure column 'town' holds text"),
        ("fit logreg t.csv --target town --class-weight auto", "give balanced"),
        ("fit logreg t.csv --target town --threshold 20", "above 0 and below 1"),
        ("predict MODEL t.csv --threshold 0.2", "are for classes"),
        ("predict LOGREG t.csv --positive midle", "did you mean middle"),
        ("predict LOGREG t.csv --threshold 0.2", "add --positive"),
        ("inspect MODEL t.csv --metric auc", "give r2"),
        ("inspect MODEL --metric r2", "add a table"),
        ("inspect", "takes a model and maybe a table"),
        ("predict MODEL other.csv", "columns 'area', 'rooms' cannot be found"),
        ("predict MODEL t.csv --drop area", "needs the column 'area'"),
        ("predict MODEL t.csv --keep idd", "did you mean id"),
        ("predict MODEL t.csv --to t.csv", "would replace"),
        ("predict MODEL t.csv -nvargs reg=1", "no effect"),
        ("predict MODEL text.csv", "text.csv, line 2, column 2: 'big' is not a number"),
        ("predict t.csv t.csv", "is damaged"),
        ("evaluate MODEL text.csv", "target 'price' cannot be found"),
        ("export MODEL m.bin", "end the name with .onnx"),
    ],
)
def test_a_mistake_is_named(line, message, capfd):
    write("t.csv", HOMES)
    write("other.csv", "town,x\nAshford,1\n")
    write("text.csv", "town,area,rooms\nAshford,big,2\n")
    assert run_command(line.replace("MODEL", LINEAR).replace("LOGREG", LOGREG).split()) == 2
    said = capfd.readouterr().err
    assert message in said and "numbers=" not in said, said


def test_the_columns_that_a_fit_binds(capfd):
    pd.read_csv(write("t.csv", HOMES)).to_csv("indexed.csv")
    words = "fit forest indexed.csv --target price --drop id --categorical rooms --dry-run --json"
    assert run_command(words.split()) == 0
    assert json.loads(capfd.readouterr().out)["details"]["tables"]["columns"] == {
        "numbers": "area",
        "texts": "town,rooms",
        "dates": "sold",
        "target": "price",
        "labels": "price",
    }


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ("1.5 #DIV/0! 2 3", "looks like numbers, but is text, as '#DIV/0!' is not a number"),
        ("31/01/2025 01/02/2025 NA 1/3/25", "as '31/01/2025' is not a date like 2025-01-31"),
        ("2025-01-31 2025-02-01 soon 2025-02-03", "as 'soon' is not a date"),
        ("01234 02345 03456 04567", ""),
        ("2025-01-31 2025-02-01 NA 2025-02-03", ""),
        ("1 2 low high", ""),
    ],
)
def test_numbers_or_dates_do_not_become_categories_in_silence(cells, said, capfd):
    write("t.csv", "x,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))
    words = ["fit", "linreg", "t.csv", "--target", "y", "--dry-run"]
    assert run_command(words) == (2 if said else 0)
    warned = capfd.readouterr().err
    assert said in warned and bool(said) == ("--categorical x" in warned)
    assert run_command([*words, "--categorical", "x"]) == 0
    assert "warning" not in capfd.readouterr().err


@pytest.mark.parametrize("sample", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_opens_and_is_saved_unchanged(sample, workdir):
    model = mlsubmit.load_model(sample)
    assert (model.algorithm, model.features["town"]) == (sample.stem, "category")
    model.save("copy.json")
    assert (workdir / "copy.json").read_bytes() == sample.read_bytes()


def test_a_later_or_a_cut_model_is_refused():
    text = MODELS[0].read_text()
    with pytest.raises(UsageError, match="newer mlsubmit"):
        mlsubmit.load_model(write("m.json", text.replace('"version": 1', '"version": 3')))
    with pytest.raises(UsageError, match="is damaged"):
        mlsubmit.load_model(write("m.json", text[:-9]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_damage_is_refused_or_harmless():
    chance, refused = random.Random(1), 0
    odd = [None, -1, 0, 10**9, 1e308, 0.5, "x", [], {}, [[]], True]
    for _ in range(600):
        fields = holder = json.loads(chance.choice(MODELS).read_text())
        key = chance.choice([*holder])
        while isinstance(inner := holder[key], list | dict) and inner and chance.random() < 0.85:
            holder = inner
            key = chance.choice([*inner] if isinstance(inner, dict) else range(len(inner)))
        if chance.random() < 0.3:
            del holder[key]
        else:
            holder[key] = chance.choice(odd)
        try:
            model = mlsubmit.load_model(write("m.json", json.dumps(fields)))
        except UsageError:
            refused += 1
        else:
            str(model), model.export("m.onnx"), model.terms(), render(model._stored, None)
    assert refused > 300
