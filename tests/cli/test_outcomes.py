"""Exit codes, streams and error messages of real jobs."""

import re
from pathlib import Path

import pytest

from mlsubmit.host import folders
from mlsubmit.host.runtime import find_runtime
from tests.support import cli, cli_json, write

pytestmark = pytest.mark.jvm


def test_success_prints_only_the_scripts_output_and_leaves_nothing(run, route, workdir, tempdir):
    write("s.dml", 'print("SystemDS Statistics:")\nprint(sum(seq(1, 100)))\nprint("")')
    done = run("-f", "s.dml")
    assert (done.returncode, done.stdout, done.stderr) == (
        0,
        "SystemDS Statistics:\n5050.0\n\n",
        "",
    )
    record = cli_json("status", "last")
    assert (record["state"], record["returncode"], record["name"]) == ("SUCCEEDED", 0, "s")
    if route.get("warm"):
        assert cli("warm", "stop").stdout == "stopped 1 warm JVM(s)\n"
    assert [path.name for path in workdir.iterdir()] == ["s.dml"]
    assert list(tempdir.iterdir()) == []


def test_stop_fails_with_its_message_its_line_and_the_log(run, workdir):
    write(
        "s.dml", 'print("before")\nk = 3\nif (sum(rand(rows=2, cols=2)) < 9)\n  stop("bad k: " + k)'
    )
    done = run("-f", "s.dml")
    assert (done.returncode, done.stdout) == (1, "before\n")
    *told, log = done.stderr.splitlines()
    variables = [] if find_runtime(None).is_systemml else ["  with k = 3"]
    assert told == ["mlsubmit: error: bad k: 3", f"  at {workdir}/s.dml:4", *variables]
    assert "DMLScriptException" in Path(log.removeprefix("  log: ")).read_text()


def test_a_syntax_error_in_a_sourced_file_names_that_file(run, workdir):
    write("lib/f.dml", "f = function() return (int r) {\n  r = 1 +* 2\n}\n")
    write("s.dml", 'source("lib/f.dml") as lib\nprint(lib::f())')
    done = run("-f", "s.dml")
    assert (done.returncode, done.stdout) == (1, "")
    assert "syntax error" in done.stderr
    assert f"at {workdir}/lib/f.dml:2\n" in done.stderr
    assert len(done.stderr.splitlines()) <= 4


def test_a_missing_input_names_the_file_and_gives_a_hint(run, workdir):
    write("s.dml", 'print(1)\nX = read($X, format="csv")\nprint(sum(X))')
    done = run("-f", "s.dml", "-nvargs", "X=absent.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.match(r"mlsubmit: error: .*does not exist.*absent\.csv", done.stderr)
    assert f"at {workdir}/s.dml:2\n  hint: check the path" in done.stderr


def test_a_bad_runtime_option_is_a_usage_error(run):
    write("s.dml", "print(1)")
    done = run("-f", "s.dml", "--runtime-arg", "-nonsense")
    assert (done.returncode, done.stdout) == (2, "")
    assert "-nonsense" in done.stderr


def test_running_out_of_memory_names_the_setting_and_the_next_job_works(run):
    write("s.dml", "X = rand(rows=$n, cols=$n)\nprint(sum(X %*% X) > 0)")
    words = ("-f", "s.dml", "-exec", "singlenode", "--driver-memory", "600m", "--retries", "1")
    done = run(*words, "-nvargs", "n=12000")
    assert done.returncode == 1
    assert "ran out of memory" in done.stderr
    assert "raise --driver-memory above 600m" in done.stderr
    assert len(cli_json("status", "last")["attempts"]) == 1
    assert run(*words, "-nvargs", "n=10").stdout == "TRUE\n"


def test_plans_and_statistics_go_to_stderr(run):
    write("s.dml", "X = rand(rows=50, cols=5)\nprint(nrow(t(X) %*% X) + 0 * sum(X))")
    done = run("-explain", "-stats", "3", "-f", "s.dml")
    assert (done.returncode, done.stdout) == (0, "5.0\n")
    assert "EXPLAIN (RUNTIME)" in done.stderr
    assert "Heavy hitter instructions" in done.stderr
    assert cli_json("status", "last")["stats"]["max_heap_bytes"] > 0


def test_spark_instructions_run(run, route, workdir, tempdir):
    write("s.dml", "X = seq(1, 3000) %*% t(seq(1, 4))\nprint(sum(t(X) %*% X))")
    done = run("-f", "s.dml", "-exec", "spark", "--master", "local[2]")
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout) == 100 * sum(i * i for i in range(1, 3001))
    record = cli_json("status", "last")
    assert record["stats"]["spark_instructions"] > 0
    assert record["app_id"].startswith("local-")
    cli("warm", "stop")
    assert [path.name for path in workdir.iterdir()] == ["s.dml"]
    assert list(tempdir.iterdir()) == []


def test_a_jvm_that_cannot_start_is_an_environment_error(run):
    write("s.dml", "print(1)")
    done = run("-f", "s.dml", "--conf", "spark.driver.extraJavaOptions=-Xss1k")
    assert (done.returncode, done.stdout) == (3, "")
    assert "too small" in done.stderr
    assert "Picked up" not in done.stderr


def test_a_plan_level_is_shown_or_refused_by_name(runtime, workdir):
    done = cli("-f", write("s.dml", "print(1)"), "-explain", "codegen")
    has_it = runtime.release >= (3, 3)
    assert done.returncode == (0 if has_it else 2)
    assert ("EXPLAIN" if has_it else f"{runtime.version} has no -explain codegen") in done.stderr


def test_advice_reads_this_sparks_compressed_event_log(workdir):
    conf = ("spark.eventLog.compress=true", "spark.io.compression.codec=lz4")
    words = ("-exec", "spark", "--conf", *conf, "spark.eventLog.compression.codec=lz4")
    assert cli("-f", write("s.dml", "print(sum(seq(1, 9)))"), "-stats", *words).returncode == 0
    assert cli_json("advise", "last")["missing"] == []
    assert cli_json("status", "last")["stats"]["heavy_hitters"]
    assert list(folders.jobs_folder().rglob("*.lz4"))
