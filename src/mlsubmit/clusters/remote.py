"""What YARN, standalone and Kubernetes have in common before launch."""

import getpass
import os
import re
from pathlib import Path

from mlsubmit.clusters.base import BUNDLE_NAME, Cluster, Context, Handle, Submission
from mlsubmit.clusters.link import BUNDLE, REMEMBERED_ENV, STAGING_DIR, run_folder
from mlsubmit.errors import UsageError
from mlsubmit.jvm.build import CLUSTER_DRIVER


class RemoteCluster(Cluster):
    # Spark properties that name a shared folder, in order of preference.
    staging_keys: tuple[str, ...] = (STAGING_DIR,)

    @property
    def is_remote_driver(self) -> bool:
        return self.deploy_mode == "cluster"

    def user_folder(self, context: Context) -> str | None:
        """This user's folder on a file system that the whole cluster shares, if there is one."""
        conf = settings(context)
        base = next(filter(None, map(conf.get, self.staging_keys)), None)
        return base and f"{base.rstrip('/')}/{_user(context)}/.mlsubmit"

    def staging(self, context: Context) -> str | None:
        if folder := self.user_folder(context):
            return run_folder(folder, context.tag)
        # Beside a remote driver: enough for all that its executors do not read or write.
        return context.tag if self.is_remote_driver else None

    def adapt(self, submission: Submission, context: Context) -> Submission:
        if not self.is_remote_driver:
            return submission
        conf = {**submission.conf, BUNDLE: str(context.folder / BUNDLE_NAME)}
        return submission._replace(main_class=CLUSTER_DRIVER, app_args=[context.tag], conf=conf)

    def handle(self, context: Context) -> Handle:
        spec = context.spec
        conf = {
            **spec.conf,
            **({"spark.kubernetes.namespace": spec.namespace} if spec.namespace else {}),
        }
        return {
            **super().handle(context),
            "spark_home": str(context.installation.spark.home),
            "runtime_home": spec.runtime_home,
            "env": {
                name: os.environ[name]
                if name == "HADOOP_USER_NAME"
                else _absolute(os.environ[name])
                for name in REMEMBERED_ENV
                if os.environ.get(name)
            },
            "conf": conf,
            "jars": list(spec.jars),
            "packages": list(spec.packages),
            "properties_file": spec.properties_file,
            "proxy_user": spec.proxy_user,
            "user_folder": self.user_folder(context),
        }


def settings(context: Context) -> dict[str, str]:
    return {**context.site, **context.spec.conf}


def refuse_options(context: Context, manager: str, *names: str) -> None:
    for name in names:
        if getattr(context.spec, name):
            flag = "--" + name.replace("_", "-")
            raise UsageError(f"{flag} has no meaning on {manager}", "drop it, or change --master")


def _user(context: Context) -> str:
    spec = context.spec
    name = (
        spec.proxy_user or spec.principal or os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    )
    return re.sub(r"[^\w.-]", "_", re.split("[/@]", name)[0], flags=re.ASCII)


def _absolute(paths: str) -> str:
    return os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
