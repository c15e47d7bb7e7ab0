"""Each driver rule against a real job, and against the same job with the advice applied."""

import shlex

import pytest

from mlsubmit import get_job, plan, submit
from mlsubmit.errors import UsageError
from tests import browser
from tests.advice.events import THRESHOLDS, WORKLOADS, rules_of
from tests.cluster import control
from tests.support import cli, cli_json, write

ON_SPARK = {"script": WORKLOADS / "small_loop.dml", "exec": "spark", "nvargs": {"rounds": 1}}


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")


def found(job):
    return rules_of(job.advise(rules=THRESHOLDS))


def apply(advice):
    done = cli(*shlex.split(advice.rerun)[1:], "-stats")
    assert done.returncode == 0, done.stderr
    return get_job("last")


@pytest.mark.jvm
@pytest.mark.parametrize(
    ("rule", "script", "options", "flags"),
    [
        ("evictions", "evictions.dml", {"nvargs": {"rounds": 8}}, "--driver-memory 2g"),
        ("gc", "garbage.dml", {"exec": "singlenode"}, "--driver-memory 2g"),
        pytest.param(
            "java-blas",
            "products.dml",
            {"blas": "java", "nvargs": {"size": 1500}},
            "--blas openblas",
            marks=pytest.mark.needs("openblas"),
        ),
    ],
)
@pytest.mark.extended
def test_a_fault_is_found_and_its_flag_cures_it(workdir, rule, script, options, flags):
    sick = submit(WORKLOADS / script, advise=True, driver_memory="512m", **options)
    advice = sick.advise(rules=THRESHOLDS)
    (finding,) = (one for one in advice.findings if one.rule == rule)
    assert shlex.join(finding.solutions[0].flags) == flags
    twin = apply(advice)
    assert twin.stdout == sick.stdout
    assert rule not in found(twin)


@pytest.mark.jvm
@pytest.mark.extended
def test_unknown_sizes_and_a_mask(workdir):
    script = WORKLOADS / "recompile.dml"
    sick, twin = (
        submit(script, advise=True, nvargs={"slice": on, "rounds": 1000}) for on in (True, False)
    )
    assert sick.stdout == twin.stdout
    assert "recompilation" in found(sick)
    assert "recompilation" not in found(twin)


@pytest.mark.jvm
@pytest.mark.needs("chromium")
def test_a_small_job_on_spark_from_the_flag_to_the_page(workdir, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(workdir / "a home"))
    words = ("-f", WORKLOADS / "small_loop.dml", "-exec", "spark", "-nvargs", "rounds=5")
    done = cli(*words, "--advise", "--name", "<i>x</i>")
    assert (done.returncode, done.stdout) == (0, "49.0\n")
    assert done.stderr.startswith("Advice for <i>x</i> (")

    report = cli_json("advise", "last", "--rules", THRESHOLDS, "--html", "report.html")
    assert {"startup", "driver-transfers"} <= {finding["rule"] for finding in report["findings"]}
    assert report["missing"] == []
    page = browser.load(workdir / "report.html")
    headings = [browser.text(heading) for heading in page.iter("h2")]
    parts = ["Findings", "Where the time went", "Time by line", "Heavy hitters", "Task timeline"]
    assert headings == parts
    assert page.find(".//h1/i") is None
    assert browser.text(page.find(".//pre")) == report["rerun"]

    twin = apply(get_job("last").advise(rules=THRESHOLDS))
    try:
        assert (twin.options["warm"], twin.stdout) == (True, done.stdout)
        assert not {"startup", "driver-transfers"} & set(found(twin))
    finally:
        cli("warm", "stop")


@pytest.mark.jvm
def test_with_little_evidence_it_says_what_is_missing(workdir):
    job = submit(write("stop.dml", 'stop("enough")'), check=False)
    failed, statistics = job.advise().missing
    assert "FAILED" in failed and "enough" in failed
    assert "--advise" in statistics
    with pytest.raises(UsageError, match="no task of stage 0"):
        job.advise(stage=0)


@pytest.mark.parametrize(
    ("site", "options", "expected"),
    [
        ({}, {}, None),
        ({}, {"stats": 5}, "/events"),
        ({}, {"stats": 5, "warm": True}, None),
        ({"enabled": "false"}, {"advise": True}, None),
        ({"dir": "."}, {"advise": True}, "spark.eventLog.enabled=true"),
        ({"dir": "gone"}, {"advise": True}, None),
    ],
)
def test_the_sites_event_log_settings_stand(workdir, site, options, expected):
    lines = "".join(f"spark.eventLog.{key} {value}\n" for key, value in site.items())
    given = {"properties_file": write("site.conf", lines), "launcher": "spark-submit", **options}
    ours = [word for word in plan(write("a.dml", "print(1)"), **given).argv if ".eventLog." in word]
    assert ours[-1].endswith(expected) if expected else ours == []


@pytest.mark.slow
@pytest.mark.parametrize(("target", "said"), [("nightly", "no job"), ("logs/app", "cannot read")])
def test_an_unknown_target_is_a_usage_error(workdir, target, said):
    done = cli("advise", target)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.fixture
def yarn(monkeypatch):
    for name, value in control.start(["yarn"]).items():
        monkeypatch.setenv(name, value)
    yield {"master": "yarn", "num_executors": 1, "driver_memory": "1g", "advise": True}
    control.stop("yarn")


@pytest.mark.cluster
@pytest.mark.extended
def test_on_yarn_unused_executors_and_the_sites_log_on_hdfs(workdir, yarn):
    advice = submit(write("a.dml", "print(1)"), **yarn).advise(rules=THRESHOLDS)
    assert "unused-executors" in rules_of(advice)
    assert apply(advice).options["master"] == "local[*]"

    conf = {"spark.eventLog.dir": "hdfs:///user", "spark.eventLog.rolling.enabled": "true"}
    twin = submit(**ON_SPARK, **yarn, conf={**conf, "spark.eventLog.compress": "true"})
    advice = twin.advise(rules=THRESHOLDS)
    assert "unused-executors" not in rules_of(advice)
    assert advice.missing == []
    assert "Task timeline" in advice.to_html()

    assert twin.app_id in cli("advise", f"hdfs:///user/eventlog_v2_{twin.app_id}").stdout
    assert cli("advise", "hdfs:///no/such/log").returncode == 2


@pytest.mark.cluster
@pytest.mark.extended
def test_a_standalone_drivers_log_is_found_by_its_applications_id(workdir, clusters, monkeypatch):
    variables = clusters.use(["standalone"])
    monkeypatch.setenv("SPARK_CONF_DIR", variables["SPARK_CONF_DIR"])
    where = {"master": variables["MLSUBMIT_TEST_MASTER"], "deploy_mode": "cluster"}
    conf = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": workdir.as_uri()}
    job = submit(
        dml="print(sum(seq(1, 4)))", exec="spark", driver_memory="600m", conf=conf, **where
    )
    assert job.app_id.startswith("driver-") and "Task timeline" in job.advise().to_html()
