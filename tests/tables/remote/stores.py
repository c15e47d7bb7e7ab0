"""Three Hadoop file systems that a test can fill and look into without a JVM."""

import os
from pathlib import Path

from tests.backends.clusters.site import Site
from tests.cluster import s3


class Store:
    """Names are relative to `uri`, which is new for each test."""

    root: str
    options: dict

    def renew(self):
        self.folder = f"t{os.urandom(4).hex()}"
        self.uri = f"{self.root}/{self.folder}"
        return self

    def upload(self, local):
        """Returns the URI of the copy."""
        local = Path(local)
        for file in filter(Path.is_file, [local, *local.rglob("*")]):
            self.put(file.relative_to(local.parent).as_posix(), file.read_bytes())
        return f"{self.uri}/{local.name}"

    def download(self, name, folder):
        for found in self.names():
            if found == name or found.startswith(f"{name}/"):
                (folder / found).parent.mkdir(parents=True, exist_ok=True)
                (folder / found).write_bytes(self.get(found))
        return folder / name


class Mounted(Store):
    """Hadoop's viewfs over a local folder."""

    root = "viewfs://test/data"

    def __init__(self, folder):
        self._local = folder
        self.options = {
            "conf": {"spark.hadoop.fs.viewfs.mounttable.test.link./data": folder.as_uri()}
        }

    def put(self, name, content):
        path = self._local / self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def get(self, name):
        return (self._local / self.folder / name).read_bytes()

    def names(self):
        top = self._local / self.folder
        found = (path for path in top.rglob("*") if path.is_file() and path.suffix != ".crc")
        return {path.relative_to(top).as_posix() for path in found}


class Hdfs(Store):
    def __init__(self, variables):
        self._site = Site("yarn", variables, Path())
        self.root = variables["MLSUBMIT_TEST_HDFS"]
        self.options = {}

    def put(self, name, content):
        self._site.hdfs("CREATE", f"/{self.folder}/{name}", content, overwrite="true")

    def get(self, name):
        return self._site.hdfs("OPEN", f"/{self.folder}/{name}")

    def names(self):
        top = f"/{self.folder}"
        return {path.removeprefix(f"{top}/") for path in self._site.hdfs_files(top)}


class S3(Store):
    def __init__(self, variables):
        self.endpoint = variables["MLSUBMIT_TEST_S3_ENDPOINT"]
        self.root = variables["MLSUBMIT_TEST_S3"]
        self.options = {
            "conf": s3.settings(self.endpoint) | s3.KEYS,
            "jars": variables["MLSUBMIT_TEST_S3_JARS"].split(","),
            "env": {"AWS_EC2_METADATA_DISABLED": "true"},
        }
        self.client = s3.client(self.endpoint)

    def put(self, name, content):
        self.client.put_object(Bucket=s3.BUCKET, Key=f"{self.folder}/{name}", Body=content)

    def get(self, name):
        return self.client.get_object(Bucket=s3.BUCKET, Key=f"{self.folder}/{name}")["Body"].read()

    def names(self):
        listed = self.client.list_objects_v2(Bucket=s3.BUCKET, Prefix=f"{self.folder}/")
        keys = (each["Key"] for each in listed.get("Contents", ()))
        return {key.removeprefix(f"{self.folder}/") for key in keys if not key.endswith("/")}
