"""A local master: driver and executors are one JVM on this machine."""

from mlsubmit.clusters.base import Cluster, Context, Submission
from mlsubmit.errors import UsageError

# Nothing outside the JVM needs its ports, and a laptop's host name often does not resolve.
_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "localhost",
    "spark.driver.bindAddress": "127.0.0.1",
}


class Local(Cluster):
    def check(self, context: Context) -> None:
        if self.deploy_mode == "cluster":
            raise UsageError(
                f"the master {self.master} has no cluster deploy mode",
                "drop --deploy-mode cluster, or name a cluster with --master",
            )

    def adapt(self, submission: Submission, context: Context) -> Submission:
        defaults = {key: value for key, value in _DEFAULTS.items() if key not in context.site}
        if context.spec.warm and "spark.authenticate" not in context.site:
            # A SparkContext that is kept also keeps its loopback ports, so they get a secret.
            defaults["spark.authenticate"] = "true"
        return submission._replace(conf={**defaults, **submission.conf})
