"""An S3 server (moto) with one bucket, and the connector that fits Spark 3.5's Hadoop."""

import sys
from argparse import Namespace

from tests.cluster.daemons import LOOPBACK, Daemons, free_ports, write_spark_conf
from tests.cluster.downloads import maven_jar

CONNECTOR_JARS = {
    "org.apache.hadoop:hadoop-aws:3.3.4": (
        "53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a"
    ),
    "com.amazonaws:aws-java-sdk-bundle:1.12.262": (
        "873fe7cf495126619997bec21c44de5d992544aea7e632fdc77adb1a0915bae5"
    ),
}
BUCKET, REGION = "bucket", "us-east-1"
ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
KEYS = {
    "spark.hadoop.fs.s3a.access.key": ACCESS_KEY,
    "spark.hadoop.fs.s3a.secret.key": SECRET_KEY,
}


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
    jars = ",".join(str(maven_jar(*pinned)) for pinned in CONNECTOR_JARS.items())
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
