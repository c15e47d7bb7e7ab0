"""A dry run is what would run, and it shows no secret."""

import json
import os

import pytest

from mlsubmit import MlsubmitWarning, UsageError, get_job, plan, submit
from mlsubmit.api.submission import Submission, keywords
from mlsubmit.backends.command import render
from mlsubmit.host.streams import Capture
from mlsubmit.options.redaction import Secrets
from mlsubmit.planning.plan import work_folder
from tests.backends.clusters.site import Gate
from tests.support import cli, cli_json, eventually, processes_naming, write

pytestmark = pytest.mark.usefixtures("workdir")
V = "hunter2x"
HIDDEN = [
    {"conf": {"spark.hadoop.fs.azure.account.key.shop.dfs.core.windows.net": V}},
    {"conf": {"spark.x.pwd": V}},
    {"conf": {"spark.x.url": f"postgres://u:{V}@host/db"}},
    {"conf": {"spark.x.url": f"jdbc:sqlserver://host;uid=u;pwd={V}"}},
    {"conf": {"spark.driver.extraJavaOptions": f"-Ddb=postgres://u:{V}@host/db"}},
    {"env": {"DATABASE_URL": f"postgres://u:{V}@host/db"}},
    {"spark_arg": ["--conf", f"spark.x.password={V}"]},
    {"spark_arg": [f"--conf=spark.x.password={V}"]},
    {"spark_arg": ["--driver-java-options", f"-Dx=1 -Dssl.password={V}"]},
    {"spark_arg": ["--repositories", f"https://u:{V}@host/maven"]},
    {"jars": [f"https://u:{V}@host/udf.jar"]},
]


def test_the_command_that_is_shown_is_the_one_that_starts(standin, tempdir, tmp_path):
    gate = Gate(tmp_path / "gate")
    submission = Submission.of(keywords({"script": write("s.dml", gate.dml), "detach": True}))
    shown, job = submission.dry_run(Capture()), submission.run(Capture())
    [argv] = eventually(lambda: processes_naming(f"-Djava.io.tmpdir={tempdir}")).values()
    request = json.loads((work_folder(submission.id) / "request").read_text())
    gate.open()
    job.wait()
    assert argv[-len(shown.argv) : -1] == shown.argv[1:]
    assert request["settings"] == shown.details["runtime_settings"]


def test_settings_are_shown():
    write("c.xml", "<root><sysds.defaultblocksize>500</sysds.defaultblocksize></root>")
    words = ["-f", "demo", "--set", "sysds.optlevel=3", "-config", "c.xml", "--dry-run"]
    wanted = {"sysds.optlevel": "3", "sysds.defaultblocksize": "500"}
    assert wanted.items() <= cli_json(*words)["details"]["runtime_settings"].items()
    assert '"sysds.optlevel": "3"' in cli(*words).stdout


def test_a_plan_still_unpacks_into_three():
    argv, env, runtime_args = plan("demo")
    assert (argv[0].endswith("java"), "LC_ALL" in env, runtime_args[0]) == (True, True, "-f")


@pytest.mark.parametrize("options", HIDDEN)
@pytest.mark.parametrize("master", ["local", "spark://127.0.0.1:7077"])
def test_a_secret_reaches_the_jvm_and_is_in_no_command_dry_run_or_record(options, master):
    submission = Submission.of(keywords({"script": "demo", "master": master, **options}))
    launch, planned = submission._launch, submission._launch.plan
    assert V not in str(render(launch).argv) + str(submission.dry_run(Capture()))
    assert V not in str(planned.secrets.options(planned.spec))
    assert V in str([render(launch).private, launch.request.properties, launch.env])
    assert V in planned.secrets.of(planned.spec)


def test_a_secret_that_only_a_command_line_can_carry_is_refused():
    with pytest.raises(UsageError, match="--spark-arg holds a secret") as refusal:
        plan("demo", spark_arg=["--vendor-password", V])
    assert V not in str(refusal.value)


def test_a_password_in_a_uri_is_not_recorded_and_must_be_given_again(standin):
    job = submit(write("s.dml", "print($X)"), inputs={"X": f"ftp://u:{V}@host/x.csv"})
    stored = "".join(path.read_text() for path in job.log_path.parent.iterdir() if path.is_file())
    assert V in job.stdout and V not in stored
    with pytest.raises(UsageError, match="X is secret"):
        get_job(job.id).rerun()


@pytest.mark.parametrize(
    ("key", "value", "is_secret"),
    [
        ("max_tokens", "1000", False),
        ("token_dim", "0.5", False),
        ("tokenizer", "bpe", False),
        ("PWD", os.sep, False),
        ("X", "abfss://data@shop.dfs.core.windows.net/x", False),
        ("api_token", "1000", True),
        ("API_TOKENS", "abc,def", True),
        ("pin_password", "1234", True),
    ],
)
def test_what_counts_as_a_secret(key, value, is_secret):
    assert Secrets({}).hides(key, value) == is_secret


def test_an_option_of_another_back_end_is_not_ignored_in_silence():
    with pytest.warns(MlsubmitWarning, match="--queue has no effect on a local master"):
        plan("demo", queue="research")
