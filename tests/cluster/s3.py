"""An S3 server (moto) with one bucket, and the connector that fits Spark's Hadoop."""

import sys
from argparse import Namespace

from tests.cluster.daemons import LOOPBACK, Daemons, free_ports, spark_home, write_spark_conf
from tests.cluster.downloads import maven_jar

_FOR_SPARK_3 = {
    "org.apache.hadoop:hadoop-aws:3.3.4": (
        "53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a"
    ),
    "com.amazonaws:aws-java-sdk-bundle:1.12.262": (
        "873fe7cf495126619997bec21c44de5d992544aea7e632fdc77adb1a0915bae5"
    ),
}
_FOR_SPARK_4 = {
    "org.apache.hadoop:hadoop-aws:3.5.0": (
        "66bd9eefb938b1a1657487324b63c13df2d8b17164a1dd24e0ef37b905bc5baa"
    ),
    "software.amazon.awssdk:bundle:2.35.4": (
        "db4b55f24ad1b4e70f17eb1717a4de76a8dadc5a27d764be7c44ff67b2c1c677"
    ),
    "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.3.1": (
        "4959a9747cbb479c73c3ffbcd479bee5b014f8b2880994585a8693fb9d24675e"
    ),
}
BUCKET, REGION = "bucket", "us-east-1"
ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
KEYS = {
    "spark.hadoop.fs.s3a.access.key": ACCESS_KEY,
    "spark.hadoop.fs.s3a.secret.key": SECRET_KEY,
}


def connector() -> dict[str, str]:
    """The SHA-256 of each JAR, by its Maven coordinates."""
    is_spark_3 = (spark_home() / "jars/hadoop-client-api-3.3.4.jar").exists()
    return _FOR_SPARK_3 if is_spark_3 else _FOR_SPARK_4


def settings(endpoint: str) -> dict[str, str]:
    """All but the keys. With this provider and a region, the connector asks no other address."""
    own = {
        "endpoint": endpoint,
        "endpoint.region": REGION,
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in own.items()}


def client(endpoint: str, service: str = "s3"):
    import boto3
    from botocore.config import Config

    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    config = Config(proxies={}, retries={"total_max_attempts": 1})
    return boto3.client(service, REGION, endpoint_url=endpoint, config=config, **keys)


def serve(daemons: Daemons) -> dict[str, str]:
    jars = ",".join(str(maven_jar(*pinned)) for pinned in connector().items())
    [port] = free_ports(1)
    endpoint = f"http://{LOOPBACK}:{port}"
    daemons.start("server", [sys.executable, "-m", "moto.server", "-H", LOOPBACK, "-p", str(port)])
    daemons.wait_until(lambda: "Running on" in (daemons.folder / "server.log").read_text())
    client(endpoint).create_bucket(Bucket=BUCKET)
    return {
        "MLSUBMIT_TEST_S3": f"s3a://{BUCKET}",
        "MLSUBMIT_TEST_S3_ENDPOINT": endpoint,
        "MLSUBMIT_TEST_S3_JARS": jars,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def start(daemons: Daemons, options: Namespace) -> dict[str, str]:
    variables = serve(daemons)
    site = settings(variables["MLSUBMIT_TEST_S3_ENDPOINT"]) | KEYS
    site["spark.jars"] = variables["MLSUBMIT_TEST_S3_JARS"]
    return variables | {
        "MLSUBMIT_TEST_MASTER": "local[*]",
        "SPARK_CONF_DIR": str(write_spark_conf(daemons.folder, site)),
    }
