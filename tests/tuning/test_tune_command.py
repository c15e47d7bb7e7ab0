import json
import os
import signal

import pytest

from tests.support import cli, cli_json, eventually, processes_naming, start

pytestmark = pytest.mark.slow

ECHO = "print('noise', file=sys.stderr); print('loss=%r' % p['x'])"
DIGITS = "{x: {bounds: [0, 4], type: int}}"
GRID = "{name: grid}"


def test_the_summary_and_json_for_the_whole_study(write_study, tmp_path):
    study = write_study(ECHO, DIGITS, tuner=GRID)
    first = cli("tune", study, "--iter", "2")
    assert (first.returncode, first.stderr) == (0, "")
    assert first.stdout.startswith("Best loss: 0 (trial 1)\n  x = 0\nRerun:")
    assert f"Report: {tmp_path}/out/report.html" in first.stdout
    whole = cli_json("tune", study, "--iter", "1")
    assert (whole["best"]["params"], whole["best"]["value"]) == ({"x": 0}, 0)
    assert [trial["value"] for trial in whole["trials"]] == [0, 1, 2]
    changed = cli("tune", write_study(ECHO, "{x: {choice: [1]}}"))
    assert changed.stderr.startswith("mlsubmit: warning: set aside 2 of 3")
    assert "no untried point is left" in changed.stdout


def test_a_terminal_shows_progress(write_study):
    ours, theirs = os.openpty()
    study = write_study(ECHO, DIGITS, tuner=GRID)
    with start("tune", study, "--iter", "2", stderr=theirs) as process:
        assert process.wait() == 0
    lines = [line.split() for line in os.read(ours, 4096).decode().splitlines()]
    os.close(ours)
    os.close(theirs)
    assert lines[-2][:5] == ["[1/2]", "0", "*", "best", "0"]
    assert lines[-1][:4] == ["[2/2]", "1", "best", "0"]


def test_exit_codes(write_study):
    failed = cli("tune", write_study("sys.exit('no data')"), "--json", "--max-failures", "2")
    assert failed.returncode == 1
    assert "no data" in failed.stderr
    printed = json.loads(failed.stdout)
    assert (printed["best"], [t["state"] for t in printed["trials"]]) == (None, ["FAILED"] * 2)
    wrong = cli("tune", write_study("", target="{}"))
    assert (wrong.returncode, wrong.stdout) == (2, "")


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_loses_only_the_trials_in_flight(write_study, tmp_path, number, code):
    marker = f"{tmp_path}/child"
    body = f"""
import os
if p['x'] >= 2 and not os.path.exists('resumed'):
    import subprocess
    subprocess.run([sys.executable, '-c', 'import time; time.sleep(300)', {marker!r}])
{ECHO}"""
    study = write_study(body, DIGITS, tuner=GRID)
    with start("tune", study, "--parallel", "2") as process:
        try:
            eventually(lambda: len(processes_naming(marker)) == 2)
        finally:
            process.send_signal(number)
        assert process.wait() == code
        assert "Traceback" not in process.stderr.read()
    eventually(lambda: not processes_naming(marker))
    assert (tmp_path / "out/report.html").exists() == (number != signal.SIGKILL)
    (tmp_path / "resumed").touch()
    trials = cli_json("tune", study)["trials"]
    assert [(t["number"], t["value"]) for t in trials] == [(1, 0), (2, 1), (5, 2), (6, 3)]
