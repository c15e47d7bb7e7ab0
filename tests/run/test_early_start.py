"""The JVM starts while a large input is staged."""

import pytest

from mlsubmit import UsageError, get_job, submit
from mlsubmit.run import staging
from tests.support import eventually, jvms_under, write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]
ROWS = 1_500_000


@pytest.fixture
def during_staging(monkeypatch, tempdir):
    """Holds staging back until the JVM exists."""
    stage = staging.Staging.local_inputs

    def later(*arguments):
        eventually(lambda: jvms_under(tempdir))
        return stage(*arguments)

    monkeypatch.setattr(staging.Staging, "local_inputs", later)


@pytest.mark.usefixtures("during_staging")
def test_the_script_waits_for_its_inputs():
    table = write("x.csv", "a,b\n" + "1,2\n" * ROWS)
    job = submit(dml="X = read($X)\nprint(sum(X))", inputs={"X": table})
    assert (float(job.stdout), len(job.attempts)) == (3 * ROWS, 1)


@pytest.mark.usefixtures("during_staging")
def test_a_refused_input_ends_the_jvm_and_runs_nothing(tempdir, workdir):
    table = write("x.csv", "a,b\n" + "1,2\n" * ROWS + "1,oops\n1,2\n")
    script = 'write(1, "ran.txt")\nX = read($X)\nprint(sum(X))'
    with pytest.raises(UsageError, match="'oops' is not a number"):
        submit(dml=script, inputs={"X": table})
    assert (jvms_under(tempdir), list(tempdir.iterdir())) == ([], [])
    assert (get_job("last").attempts, (workdir / "ran.txt").exists()) == ([], False)


def test_a_syntax_error_is_reported_as_ever():
    table = write("x.csv", "a,b\n" + "1,2\n" * ROWS)
    job = submit(dml="X = read($X)\nprint(sum(X)", inputs={"X": table}, check=False)
    assert (job.returncode, job.status()["location"].rpartition("/")[2][:11]) == (1, "inline.dml:")
