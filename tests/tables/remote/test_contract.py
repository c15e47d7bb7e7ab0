"""The executors give each sample the table, or the refusal, that Arrow gives it here."""

import datetime
import random
import re

import pyarrow as pa
import pytest
from pyarrow import parquet

from mlsubmit import UsageError, submit
from mlsubmit.tables import grid
from mlsubmit.tables.remote import samples
from tests.tables.helpers import stage
from tests.tables.samples import SAMPLE_BYTES, SAMPLES

pytestmark = [pytest.mark.systemds, pytest.mark.integration]
COPY = 'X = read($X, data_type="{}")\nwrite(X, $Y)'


def copied(run, source, kind, settings=None, **options):
    settings = dict(settings or {})
    options |= {key: {"X": settings.pop(key)} for key in ("columns", "drop") if key in settings}
    csv = {f"X.{key}": value for key, value in settings.items()}
    job = run(COPY.format(kind), inputs={"X": source}, outputs=["Y"], csv=csv, **options)
    table = job.dataframe("Y").astype(object)
    table = table.where(table.notna(), None)
    return table.to_dict("list") if kind == "frame" or "keep" in options else table.values.tolist()


def what_and_where(error):
    return re.sub(r"^input X \(.*?\)(, line \d+(?=: this is not text))?", "", error.message)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(store, run, tmp_path, monkeypatch, name):
    content, expected, settings, kind = SAMPLES[name]
    if len(content) < 50_000:
        monkeypatch.setattr(grid, "CHUNK_BYTES", SAMPLE_BYTES)
        monkeypatch.setattr(samples, "_FIRST_BYTES", SAMPLE_BYTES + 100)
    store.put("x.csv", content.encode() if isinstance(content, str) else content)
    if not isinstance(expected, str):
        assert copied(run, f"{store.uri}/x.csv", kind, settings) == expected
        return
    with pytest.raises(UsageError, match=expected) as remote:
        copied(run, f"{store.uri}/x.csv", kind, settings)
    with pytest.raises(UsageError) as local:
        stage(tmp_path, content, kind, **settings)
    assert what_and_where(remote.value) == what_and_where(local.value)


def test_decimals_are_rounded_as_python_rounds_them(store, run):
    chance = random.Random(1)
    cells = [f"{chance.uniform(-1, 1) * 10 ** (n % 9):.{n % 17}f}" for n in range(2000)]
    cells += ["1.", "-.5", "1e-3", "-2.5E+2"]
    store.put("x.csv", ("a,b\n" + "".join(f"{cell},1\n" for cell in cells)).encode())
    assert copied(run, f"{store.uri}/x.csv", "matrix") == [[float(cell), 1] for cell in cells]


def test_keys_keep_their_spelling(store, run):
    store.put("x.csv", b'a,b,c,x\n" 7",1,1.0,1\n8,2.5,0.25,2\n')
    found = copied(run, f"{store.uri}/x.csv", "matrix", {"columns": "x"}, keep={"Y": "X.a,b,c"})
    assert found == {"a": [" 7", "8"], "b": ["1", "2.5"], "c": [1, 0.25], "C1": [1, 2]}


def test_one_rule_holds_for_all_parts(store, run, tmp_path):
    store.put("t/1.csv", b"a;b\n1,234;1\n")
    store.put("t/2.csv", b"a;b\n2,5;2\n")
    for source in (f"{store.uri}/t", store.download("t", tmp_path)):
        assert copied(run, source, "matrix") == [[1.234, 1], [2.5, 2]]
    store.put("t/3.csv", b"a;b\n3,5;3\n4.5;4\n")
    for source in (f"{store.uri}/t", store.download("t", tmp_path)):
        with pytest.raises(UsageError, match=r"3\.csv\)?, line 3, column 1: '4\.5' is not"):
            copied(run, source, "matrix")


def test_the_last_day_that_a_warehouse_knows(store, run, tmp_path):
    table = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    parquet.write_table(table, path := tmp_path / "x.parquet", use_deprecated_int96_timestamps=True)
    assert copied(run, store.upload(path), "frame") == {"until": ["9999-12-31 00:00:00"]}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "+05:30", "UTC"])
def test_a_timestamp_keeps_its_zone(store, run, tmp_path, zone):
    table = pa.table({"at": pa.array([1711846800 - 60, 1711846800], pa.timestamp("s", zone))})
    parquet.write_table(table, path := tmp_path / "x.parquet")
    assert copied(run, store.upload(path), "frame") == copied(run, path, "frame")


@pytest.mark.jvm
def test_a_timestamp_is_the_same_instant_in_any_zone(workdir):
    """At 00:30 and at 01:30 UTC, the clocks in Berlin showed the same time that night."""
    instants = [datetime.datetime(2024, 10, 27, h, 30, 0, 7, datetime.timezone.utc) for h in (0, 1)]
    micros = ", ".join(f"({int(each.timestamp()) * 10**6 + 7})" for each in instants)
    query = f"sql:SELECT timestamp_micros(m) AS t FROM VALUES {micros} AS v(m) ORDER BY m"
    conf = {
        "spark.sql.session.timeZone": "Europe/Berlin",
        "spark.sql.catalogImplementation": "in-memory",
    }
    job = submit(
        dml=COPY.format("frame"), inputs={"X": query}, outputs=["Y"], keep={"Y": "X.t"}, conf=conf
    )
    kept, seen = (column.tolist() for _, column in job.outputs["Y"].items())
    assert kept == instants
    assert seen == [f"2024-10-27 0{hour}:30:00.000007Z" for hour in (0, 1)]
