"""The flights, from partitioned Parquet, on this machine and on YARN."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.models.peers import flights
from tests.tables.remote.stores import Hdfs

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("kind", ["yarn"], indirect=True)]


@pytest.mark.extended
def test_the_flights_train_alike_here_and_on_yarn(site):
    flights().to_parquet(site.folder / "flights", partition_cols=["origin"], index=False)
    uri = Hdfs(site.env).renew().upload(site.folder / "flights")
    found = []
    here, there = ["--driver-memory", "2g"], [*site.on("cluster"), "--driver-memory", "1g"]
    for place, more in (("flights", here), (uri, there)):
        done = site.run("fit", "linreg", place, "--target", "arr_delay", "--model", "m.json", *more)
        assert done.returncode == 0, done.stderr
        found.append(json.loads((site.folder / "m.json").read_text()))
    here, there = found
    assert here["rows"] == {"read": 336776, "without_target": 9430, "used": 327346}
    assert here["encoding"]["categories"] == there["encoding"]["categories"]
    assert there["metrics"]["train"] == pytest.approx(here["metrics"]["train"], rel=1e-9)
    assert here["metrics"]["train"]["r2"] > 0.83


@pytest.mark.extended
def test_executors_encode_and_predict(site):
    """With -exec spark they do all that they would for a table too large for the driver."""
    frame, hdfs = flights(2500), Hdfs(site.env).renew()
    frame.to_parquet(site.folder / "f.parquet", index=False)
    fitted = site.run("fit", "linreg", "f.parquet", "--target", "arr_delay", "--model", "m.json")
    assert fitted.returncode == 0, fitted.stderr
    assert site.run("predict", "m.json", "f.parquet", "--to", "here.parquet").returncode == 0
    words = ["predict", "m.json", hdfs.upload(site.folder / "f.parquet"), "--keep", "dest"]
    done = site.run(*words, "--to", f"{hdfs.uri}/p.parquet", *site.on("client"), "-exec", "spark")
    assert done.returncode == 0, done.stderr
    there = pd.read_parquet(hdfs.download("p.parquet", site.folder))
    assert there["dest"].tolist() == frame["dest"].tolist()
    here = pd.read_parquet(site.folder / "here.parquet")
    np.testing.assert_allclose(there["prediction"], here["prediction"], atol=1e-9)


@pytest.mark.extended
def test_terms_and_importance_on_yarn(site):
    flights(2500).drop(columns="dest").to_parquet(site.folder / "f.parquet", index=False)
    uri, found = Hdfs(site.env).renew().upload(site.folder / "f.parquet"), []
    for table, more in (("f.parquet", []), (uri, site.on("cluster"))):
        done = site.run("fit", "linreg", table, "--target", "arr_delay", "--model", "m.json", *more)
        assert done.returncode == 0, done.stderr
        done = site.run("inspect", "m.json", table, "--json", *more)
        assert done.returncode == 0, done.stderr
        found.append(json.loads(done.stdout))
    for key in ("terms", "importance"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(each[key]) for each in found), atol=1e-7)
