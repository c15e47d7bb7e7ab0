"""Inline text, live output, and the ways to wait for several jobs, with the stand-in driver."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlsubmit import JobFailed, Session, UsageError, get_job, list_jobs, submit, submit_async
from tests.backends.clusters.site import Gate
from tests.support import cli, eventually, processes_naming

pytestmark = pytest.mark.usefixtures("workdir", "tempdir", "standin")


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


def test_inline_text_runs_and_reruns():
    job = submit(dml="print($a)", nvargs={"a": "é"})
    assert (job.stdout, job.rerun().stdout) == ("é\n", "é\n")
    assert cli("--dml", 'print("x")').stdout == "x\n"
    with pytest.raises(UsageError, match="both a script and --dml"):
        submit("demo", dml="print(1)")


@pytest.mark.parametrize("way", ["submit", "session", "async"])
def test_output_arrives_while_the_script_runs(gate, way):
    seen = []

    def on_output(text):
        seen.append(text)
        if text == "a\n":
            gate.open()

    given = {"dml": f'print("a")\n{gate.dml}print("b")', "on_output": on_output, "timeout": 60}
    with Session() as session:
        ways = {"submit": submit, "session": session.submit}
        job = ways[way](**given) if way in ways else asyncio.run(submit_async(**given))
    assert (seen, job.stdout) == (["a\n", "b\n"], "a\nb\n")


def test_an_error_in_the_callback_ends_the_job(gate, tempdir):
    with pytest.raises(ZeroDivisionError):
        submit(dml=f'print("a")\n{gate.dml}', on_output=lambda text: 1 / 0)
    assert (get_job("last").state, processes_naming(tempdir)) == ("FAILED", {})


def test_an_awaited_job_gives_outputs_or_raises():
    job = asyncio.run(submit_async(dml="Y = as.matrix(7)\nwrite(Y, $Y)", outputs=["Y"]))
    assert job.outputs["Y"].tolist() == [[7]]
    with pytest.raises(JobFailed, match="no data"):
        asyncio.run(submit_async(dml='stop("no data")'))
    with pytest.raises(UsageError, match="absent"):
        asyncio.run(submit_async("absent.dml"))


@pytest.mark.slow
@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.extended)])
def test_many_jobs_share_a_few_threads_and_end_when_cancelled(gate, count):
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        before, printed = threading.active_count(), []
        script = f'print("a")\n{gate.dml}'
        jobs = [submit_async(dml=script, on_output=printed.append) for _ in range(count)]
        tasks = [asyncio.create_task(job) for job in jobs]
        while len(printed) < count and not any(task.done() for task in tasks):
            await asyncio.sleep(0.05)
        assert threading.active_count() <= before + 3
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    assert [job.state for job in list_jobs()] == ["KILLED"] * count


def test_an_awaited_job_ends_with_the_process_that_awaits_it(gate):
    code = "import asyncio, sys, mlsubmit\n"
    code += "asyncio.run(mlsubmit.submit_async(dml=sys.argv[1], on_output=print))"
    argv = [sys.executable, "-uc", code, f'print("a")\n{gate.dml}']
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"a\n"
        process.kill()
    assert get_job("last").wait(check=False).state == "KILLED"


def test_a_session_runs_its_queue_in_order_on_one_thread(gate):
    with Session() as session:
        first, before = session.submit(dml=gate.dml, wait=False), threading.active_count()
        rest = [session.submit(dml=f'print("{n}")', wait=False) for n in range(5)]
        assert threading.active_count() <= before + 1
        assert rest.pop(2).kill().state == "KILLED"
        assert {job.state for job in rest} == {"QUEUED"}
        gate.open()
        assert session.submit(dml='print("last")').stdout == "last\n"
    assert [job.wait().stdout for job in (first, *rest)] == ["", "0\n", "1\n", "3\n", "4\n"]
    ends = [job.status()["ended"] for job in (first, *rest)]
    assert ends == sorted(ends)


def test_closing_a_session_ends_its_queue(gate):
    with Session() as session:
        jobs = [session.submit(dml=gate.dml, wait=False) for _ in range(2)]
        eventually(lambda: jobs[0].state == "RUNNING")
    assert [job.state for job in jobs] == ["KILLED"] * 2
