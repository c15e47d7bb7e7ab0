"""Seeded tables, and the changes to them that must not change a prediction."""

import numpy as np
import pandas as pd
import pytest

import mlsubmit

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.systemds,
    pytest.mark.usefixtures("warm"),
    pytest.mark.filterwarnings("ignore::mlsubmit.MlsubmitWarning"),
]
LINEAR = ("linreg", "glm", "logreg")
SETTINGS = {"logreg": {"reg": 0}, "forest": {"trees": 8}, "kmeans": {"k": 3}}


def seeded(algorithms):
    """Each algorithm has one seed in ordinary CI."""
    return pytest.mark.parametrize(
        ("algorithm", "seed"),
        [
            pytest.param(name, 10 * n + seed, marks=[pytest.mark.extended] if seed else [])
            for n, name in enumerate(algorithms)
            for seed in range(5)
        ],
    )


def table_for(algorithm, random):
    rows = random.integers(150, 400)
    shop, x = random.integers(0, 3, rows), random.normal(size=(3, rows))
    x[2] *= random.random(rows) < 0.2
    score = x.sum(axis=0) / 2 + shop / 2 + random.normal(size=rows) / 3
    table = pd.DataFrame(
        {
            "a": np.where(random.random(rows) < 0.1, np.nan, x[0] + 9 * shop),
            "b": x[1] * 10.0 ** random.integers(-3, 4),
            "rare": x[2],
            "shop": np.array(["north", "St. Ives, west", "Köln"])[shop],
            "flag": random.random(rows) < 0.3,
        }
    )
    targets = {"glm": random.poisson(np.exp(score)), "logreg": random.logistic(size=rows) < score}
    if algorithm not in ("kmeans", "pca"):
        table["y"] = targets.get(algorithm, score)
    return table.round(8)


def fit(algorithm, table, **options):
    target = None if algorithm in ("kmeans", "pca") else "y"
    return mlsubmit.fit(algorithm, table, target=target, nvargs=SETTINGS.get(algorithm), **options)


def assert_same(found, expected):
    found, expected = (each.reset_index(drop=True) for each in (found, expected))
    if expected.iloc[:, 0].dtype.kind != "f" and len(expected.columns) > 1:
        found, expected = found.iloc[:, 1:], expected.iloc[:, 1:]  # a label keeps its spelling
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def saved(table, random):
    name = random.choice(["t.csv", "de.csv", "t.parquet", "t.xlsx", "t.jsonl"])
    if name.endswith("csv"):
        table.to_csv(name, index=False, **({"sep": ";", "decimal": ","} if "de" in name else {}))
    elif name == "t.jsonl":
        table.to_json(name, orient="records", lines=True, double_precision=15)
    else:
        (table.to_excel if name == "t.xlsx" else table.to_parquet)(name, index=False)
    return str(name)


@seeded([*LINEAR, "forest", "kmeans", "pca"])
def test_formats_and_batches(algorithm, seed):
    random = np.random.default_rng(seed)
    table = table_for(algorithm, random)
    expected = fit(algorithm, table).predict(table)
    model, row = fit(algorithm, saved(table, random)), random.integers(len(table))
    assert_same(model.predict(saved(table, random)), expected)
    assert_same(model.predict(saved(table[row : row + 1], random)), expected[row : row + 1])


def rearranged(table, random):
    """The table in other units, with a constant column, and with enough zeros to be sparse."""
    other = table.assign(a=table.a * 1e4 + 1.7e9, b=table.b / 1e3 - 5, constant=0.1)
    other = other.join(pd.DataFrame(0.0, table.index, [f"z{n}" for n in range(60)]))
    return other[random.permutation(other.columns)]


@seeded([*LINEAR, "pca"])
def test_order_units_constants_and_sparsity(algorithm, seed):
    random = np.random.default_rng(seed)
    table = table_for(algorithm, random)
    other = rearranged(table.assign(twin=table.b) if algorithm in LINEAR else table, random)
    found = fit(algorithm, other.sample(frac=1, random_state=seed)).predict(other)
    assert_same(found, fit(algorithm, table).predict(table))


@seeded(["forest", "kmeans"])
def test_a_random_algorithm_keeps_its_score(algorithm, seed):
    random = np.random.default_rng(seed)
    table, name = table_for(algorithm, random), "r2" if algorithm == "forest" else "inertia"
    other = rearranged(table, random).sample(frac=1, random_state=seed)
    found, expected = (fit(algorithm, each).metrics["train"][name] for each in (other, table))
    assert found == pytest.approx(expected, rel=0.05)


@pytest.mark.extended
@pytest.mark.parametrize("algorithm", [*LINEAR, "forest", "kmeans", "pca"])
def test_executors_predict_what_the_driver_does(algorithm):
    table = table_for(algorithm, np.random.default_rng(1))
    model, new = fit(algorithm, table), table.assign(shop=table.shop.str.upper())
    copies = 1000 // len(table) + 1  # one block would stay in the driver
    found = model.predict(pd.concat([new] * copies, ignore_index=True), exec="spark")
    assert_same(found, model.predict(pd.concat([table] * copies, ignore_index=True)))
