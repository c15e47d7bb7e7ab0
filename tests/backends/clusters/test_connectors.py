"""A staging folder whose file system comes with the job, as S3's does."""

import shutil
from contextlib import closing

import pytest

from mlsubmit.backends.base import RunContext
from mlsubmit.backends.choose import backend_at
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.installation import find_installation
from mlsubmit.host.workspace import Workspace
from mlsubmit.jvm.build import compiled_jar
from mlsubmit.options.layers import keyword_layer
from mlsubmit.planning.planner import build_plan, new_id
from tests.support import write

CONNECTOR = """
public class Bucket extends org.apache.hadoop.fs.RawLocalFileSystem {
    public java.net.URI getUri() { return java.net.URI.create("bucket:///"); }
}
"""


@pytest.mark.jvm
def test_the_jobs_jars_reach_the_staging_folder(workdir):
    spark, _, java = find_installation(None, None)
    built = compiled_jar("bucket", [write(workdir / "Bucket.java", CONNECTOR)], spark, java)
    built.ensure()
    conf = {
        "spark.hadoop.fs.bucket.impl": "Bucket",
        "spark.mlsubmit.stagingDir": f"bucket://{workdir}",
    }
    jar = shutil.move(built.path, workdir / "bucket.jar")
    options = {"script": "demo", "master": "spark://127.0.0.1:7077", "conf": conf, "jars": [jar]}
    plan = build_plan([keyword_layer(options, workdir)], workdir, new_id())
    backend, workspace = backend_at(options["master"]), Workspace(workdir / "temp")
    handle, context = backend.handle(plan, "tag"), RunContext(workspace, Cancel(), print)
    with closing(workspace), closing(backend.client(handle, context)) as client:
        folder = client.ask("privateFolder", path=handle.user_folder)
        assert folder.startswith("bucket:")
    assert len(list(workdir.glob("*/.mlsubmit"))) == 1
