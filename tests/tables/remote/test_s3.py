"""What only an object store has: a connector, keys, and a message for each fault."""

import json
import os
from pathlib import Path

import pytest

from tests.cluster import s3
from tests.support import cli, cli_json, processes_naming, start, write
from tests.tables.remote.stores import S3

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("workdir")]
SUM = "print(sum(read($X)))"


@pytest.fixture
def bucket(clusters, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return S3(clusters.use(["s3"])).renew()


def flags(bucket, *, jars=True, keys=True):
    conf = s3.settings(bucket.endpoint) | (s3.KEYS if keys else {})
    words = [word for pair in conf.items() for word in ("--conf", "=".join(pair))]
    return words + ["--jars", ",".join(bucket.options["jars"])] * jars


def test_a_missing_connector_names_the_package(bucket):
    for given in (["--in", f"X={bucket.uri}/x.csv"], ["-nvargs", f"X={bucket.uri}/x.csv"]):
        done = cli("-f", write("s.dml", SUM), *given, *flags(bucket, jars=False))
        assert done.returncode != 0
        assert f"--packages {next(iter(s3.connector()))}" in done.stderr


def test_missing_keys_are_named(bucket):
    for given in (["--in", f"X={bucket.uri}/x.csv"], ["-nvargs", f"X={bucket.uri}/x.csv"]):
        done = cli("-f", write("s.dml", SUM), *given, *flags(bucket, keys=False))
        assert done.returncode != 0
        assert "no keys were given" in done.stderr and "fs.s3a.access.key" in done.stderr


def test_a_denied_access_is_named(bucket):
    name = bucket.folder
    bucket.client.create_bucket(Bucket=name)
    bucket.client.put_object(Bucket=name, Key="x.csv", Body=b"1\n")
    denial = {"Effect": "Deny", "Principal": "*", "Action": ["s3:GetObject"]}
    policy = {"Statement": [denial | {"Resource": f"arn:aws:s3:::{name}/*"}]}
    bucket.client.put_bucket_policy(Bucket=name, Policy=json.dumps(policy))
    done = cli("-f", write("s.dml", SUM), "--in", f"X=s3a://{name}/x.csv", *flags(bucket))
    assert done.returncode == 3 and "access was denied" in done.stderr, done.stderr


def test_keys_reach_the_script_and_are_shown_nowhere(bucket, monkeypatch):
    bucket.put("x.csv", b"1,2\n")
    os.mkfifo("gate")
    script = 'print(sum(read($X, format="csv")))\nwhile (FALSE) {}\n'
    script += f'print(read("{Path("gate").absolute()}", data_type="scalar", value_type="int"))'
    monkeypatch.setenv("KEY", s3.SECRET_KEY)
    conf = s3.KEYS | {"spark.hadoop.fs.s3a.secret.key": "${env:KEY}"}
    job = write("job.yaml", json.dumps({"script": str(write("s.dml", script)), "conf": conf}))
    words = ["--job", job, "-nvargs", f"X={bucket.uri}/x.csv", *flags(bucket, keys=False), "-v"]
    with start(*words, stderr=Path("err").open("w")) as process:
        assert process.stdout.readline() == "3.0\n"
        assert not processes_naming(s3.SECRET_KEY) and not processes_naming(s3.ACCESS_KEY)
        Path("gate").write_text("1\n")
        assert process.stdout.read() == "1\n"
    assert process.returncode == 0
    folder = Path(cli_json("status", "last")["log"]).parent
    for file in (Path("err"), *filter(Path.is_file, folder.iterdir())):
        assert s3.SECRET_KEY not in file.read_text() and s3.ACCESS_KEY not in file.read_text()


def test_peek_and_advise_take_the_keys(bucket):
    bucket.put("x.csv", b"a;b\n1,5;x\n")
    found = cli_json("peek", f"{bucket.uri}/x.csv", *flags(bucket))
    assert (found["rows"], [each["type"] for each in found["columns"]]) == (1, ["double", "text"])
    sample = Path(__file__).parents[2] / "advice/samples/spark-4.3-skew.jsonl"
    assert (
        cli_json("advise", bucket.upload(sample), *flags(bucket))["findings"]
        == (cli_json("advise", sample)["findings"])
    )
