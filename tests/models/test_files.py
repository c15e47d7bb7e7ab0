"""A table as people save it gives the model that the clean table gives."""

import datetime

import numpy as np
import pandas as pd
import pytest

import mlsubmit
from mlsubmit import JobFailed, UsageError
from tests.support import write

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.usefixtures("warm")]


def clean_table():
    random = np.random.default_rng(3)
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(n)) for n in range(0, 240, 4)]
    return pd.DataFrame(
        {
            "land": random.choice(["NA", "DE", None], 60),
            "on": days,
            "is_new": pd.array(random.choice([True, False, None], 60), "boolean"),
            "share": random.integers(1, 99, 60) / 100,
            "nanos": 1_700_000_000 * 10**9 + random.integers(0, 10**16, 60),
            "price": random.integers(100_000, 900_000, 60) / 100,
        }
    )


def as_a_sheet(table):
    euros = str.maketrans(".,", ",.")
    rows = [
        [
            "" if pd.isna(row.land) else f'"{row.land}"',
            f"{row.on:%d.%m.%Y}",
            "" if pd.isna(row.is_new) else str(row.is_new).upper(),
            f"{row.share:.0%}",
            str(row.nanos),
            f"{row.price:,.2f} €".translate(euros),
        ]
        for row in table.itertuples()
    ]
    head = [["Sales"], [], ["land", "on", "is_new", "share", "nanos", "PRICE"]]
    units = ["", "", "", "%", "ns", "EUR"]
    totals = ["Total", "", "", "", "", f"{table.price.sum():.2f} €".translate(euros)]
    return "".join(";".join(row) + "\r\n" for row in [*head, units, *rows, totals])


def test_a_sheet_and_its_clean_table_give_one_model():
    clean, sheet = clean_table(), write("sheet.csv", as_a_sheet(clean_table()))
    right, found = (mlsubmit.fit("linreg", each, target="price") for each in (clean, sheet))
    expected = right.predict(clean)["prediction"]
    assert expected.std() > 100
    for model, table in ((found, clean), (found, sheet), (right, sheet)):
        np.testing.assert_allclose(model.predict(table)["prediction"], expected, rtol=1e-9)
    undated = clean[:2].assign(on=None)
    np.testing.assert_allclose(
        found.predict(write("undated.csv", undated.to_csv(index=False).replace("NA", '"NA"'))),
        right.predict(undated),
        rtol=1e-9,
    )


@pytest.mark.parametrize(
    ("cells", "message", "setting"),
    [
        (["01/02/2024", "03/04/2024"], "day first or the month", {"csv": {"dates": "dmy"}}),
        (["$1", "€2"], "not in the unit", {"categorical": "x"}),
        (["1", "2", "3", "lost"], "looks like numbers.*'lost'", {"csv": {"na": "lost"}}),
        (['"1,5"', '"2,5"'], "looks like numbers.*'1,5'", {"csv": {"decimal": "comma"}}),
    ],
)
def test_an_ambiguous_column_is_refused_if_it_is_used(cells, message, setting):
    rows = [f"{cells[n % len(cells)]},{'ab'[n % 3 > 0]},{n * n % 7}\n" for n in range(12)]
    table = write("t.csv", "x,kind,y\n" + "".join(rows))
    with pytest.raises(UsageError, match=message):
        mlsubmit.fit("linreg", table, target="y")
    for options in (setting, {"drop": "x"}):
        model = mlsubmit.fit("linreg", table, target="y", **options)
        assert 0 < model.metrics["train"]["r2"] < 1


def test_a_last_row_that_is_the_sum_of_the_others():
    table = write("t.csv", "x,y\n" + "".join(f"{n},{2 * n}\n" for n in range(12)) + "5,132\n")
    with pytest.raises(JobFailed, match=r"the last row, 13, is the sum .* --csv footer=1"):
        mlsubmit.fit("linreg", table, target="y")
    models = [mlsubmit.fit("linreg", table, target="y", csv={"footer": n}) for n in (0, 1)]
    assert [model.metrics["train"]["r2"] > 0.999 for model in models] == [False, True]
