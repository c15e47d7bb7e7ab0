"""What a Hadoop file system's or a catalog's exceptions mean for the user."""

import re
from collections.abc import Sequence

from mlsubmit.errors import MlsubmitError, SetupError, UsageError

_HADOOP_MODULES = {
    "s3a": "aws",
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "azure"),
    "adl": "azure-datalake",
    "oss": "aliyun",
}
# By format and Spark release: the newest library that is known to fit.
_TABLE_LIBRARIES = {
    ("Delta Lake", "3.3"): "io.delta:delta-core_{scala}:2.3.0",
    ("Delta Lake", "3.4"): "io.delta:delta-core_{scala}:2.4.0",
    ("Delta Lake", "3.5"): "io.delta:delta-spark_{scala}:3.3.2",
    ("Delta Lake", "4.0"): "io.delta:delta-spark_{scala}:4.0.1",
    ("Delta Lake", "4.1"): "io.delta:delta-spark_4.1_{scala}:4.1.0",
    ("Delta Lake", "4.2"): "io.delta:delta-spark_4.2_{scala}:4.4.1",
    ("Iceberg", "3.4"): "org.apache.iceberg:iceberg-spark-runtime-3.4_{scala}:1.10.1",
    ("Iceberg", "3.5"): "org.apache.iceberg:iceberg-spark-runtime-3.5_{scala}:1.10.1",
    ("Iceberg", "4.0"): "org.apache.iceberg:iceberg-spark-runtime-4.0_{scala}:1.10.1",
    ("Iceberg", "4.1"): "org.apache.iceberg:iceberg-spark-runtime-4.1_{scala}:1.12.0",
}
_NO_LIBRARY = r"Spark (\d+\.\d+)\S* with Scala (\S+) has no library for (Delta Lake|Iceberg)"
_NO_KEYS = r"NoAuthWithAWS|No AWS Credentials|NoAwsCredentials|KeyProviderException"
_WRONG_KEYS = r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken"
_DENIED = r"AccessDenied|AccessControlException: Permission|Status Code: 403"
_UNREACHABLE = r"ConnectException|UnknownHost|NoRouteToHost|ConnectTimeout|Connection refused"
_KEYS_HINT = (
    "give them as --conf spark.hadoop.KEY=VALUE, for S3 fs.s3a.access.key and fs.s3a.secret.key"
)
_ADDRESS_HINT = "check the URI, the store's endpoint and HADOOP_CONF_DIR"
_LONGEST_CAUSE = 300


def access_fault(causes: Sequence[str]) -> MlsubmitError | None:
    """The error for a file system that cannot be used, if Java's `causes` show that."""
    text = "\n".join(causes)
    if missing := re.search(r"Hadoop (\S+) has no connector for ([\w+.-]+)://", text):
        return SetupError(missing[0], _connector_hint(*missing.groups()))
    if missing := re.search(_NO_LIBRARY, text):
        return SetupError(missing[0], _library_hint(*missing.groups()))
    if re.search(_NO_KEYS, text):
        return SetupError("no keys were given for the object store", _KEYS_HINT)
    if wrong := re.search(_WRONG_KEYS, text):
        return SetupError(f"the object store does not accept the keys ({wrong[0]})", _KEYS_HINT)
    if denied := _last(causes, _DENIED):
        hint = "check who may use that path, and which user or keys the job has"
        return SetupError(f"access was denied: {denied}", hint)
    if "UnknownStoreException" in text:
        return UsageError("there is no such bucket", "check its name, and the store's endpoint")
    return None


def explain(causes: Sequence[str]) -> MlsubmitError:
    """The error for a question about a user's files or tables that got no answer."""
    if fault := access_fault(causes):
        return fault
    if query := _last(causes, r"AnalysisException|ParseException|NoSuch\w+Exception"):
        if "NOT_FOUND" in query or "not found" in query:
            hint = "check the name, and that hive-site.xml or spark.hadoop.hive.metastore.uris "
            return UsageError(query.partition(" Verify ")[0], hint + "names the site's metastore")
        return UsageError(query, "give one SELECT in Spark SQL")
    if _last(causes, "Another instance of Derby"):
        hint = "close the other Spark session, or run `mlsubmit warm stop`"
        return SetupError("another process is using the embedded metastore", hint)
    if packed := _last(causes, "IOException: cannot unpack"):
        hint = "check that it is whole; Spark unpacks .gz and .bz2 wherever it runs"
        return UsageError(f"{packed}: {_last(causes, '')}", hint)
    if _last(causes, "Incomplete HDFS URI"):
        hint = "set HADOOP_CONF_DIR to the cluster's configuration, or write hdfs://HOST:PORT/"
        return SetupError("no name node is known for hdfs:///", hint)
    if absent := _last(causes, "FileNotFoundException"):
        return UsageError(absent, "check the path")
    return unreachable(causes) or SetupError(_last(causes, ""), _ADDRESS_HINT)


def unreachable(causes: Sequence[str]) -> MlsubmitError | None:
    """The error for a host that does not answer, if Java's `causes` show that."""
    if not (reason := _last(causes, _UNREACHABLE)):
        return None
    # Only Hadoop's wrapper names the host.
    if host := re.search(r"Call From \S+ to (\S+) failed", "\n".join(causes)):
        reason = f"cannot reach {host[1]}: {reason}"
    error = SetupError(reason, _ADDRESS_HINT)
    error.transient = True
    return error


def _last(causes: Sequence[str], pattern: str) -> str:
    """The first line of the message of the deepest cause that matches."""
    found = next((cause for cause in reversed(causes) if re.search(pattern, cause)), "")
    message = re.sub(r"^(?:[\w.$]+(?:Exception|Error)(?:\(.*?\))?:\s+)+", "", found).strip()
    return message.partition("\n")[0][:_LONGEST_CAUSE]


def _connector_hint(version: str, scheme: str) -> str:
    if module := _HADOOP_MODULES.get(scheme):
        return f"add --packages org.apache.hadoop:hadoop-{module}:{version}"
    if scheme in ("s3", "s3n"):
        return f"write s3a://, and {_connector_hint(version, 's3a')}"
    if scheme == "gs":
        return "add --jars with the shaded JAR of com.google.cloud.bigdataoss:gcs-connector"
    return "check the scheme, or add its connector with --packages or --jars"


def _library_hint(spark: str, scala: str, table_format: str) -> str:
    if library := _TABLE_LIBRARIES.get((table_format, spark)):
        return f"add --packages {library.format(scala=scala)}"
    known = ", ".join(release for name, release in _TABLE_LIBRARIES if name == table_format)
    return f"add its library with --packages; mlsubmit knows of one only for Spark {known}"
