"""A script's own write() destroys nothing but an earlier output."""

import os

import pytest

from mlsubmit import UsageError
from tests.support import cli, write

pytestmark = pytest.mark.jvm

MATRIX = 'X = rand(rows=3, cols=2)\nwrite(X, $to, format="csv")'
WRITES = {
    "matrix": (MATRIX, "singlenode"),
    "binary": (MATRIX.replace("csv", "binary"), "singlenode"),
    "spark": (MATRIX, "spark"),
    "frame": ("F = as.frame(rand(rows=3, cols=2))\nwrite(F, $to)", "singlenode"),
    "scalar": ("x = 7\nwrite(x, $to)", "singlenode"),
}
OBSTACLES = {
    "folder": lambda path: write(path / "thesis.tex", "mine"),
    "folder that once was an output": lambda path: [
        write(file, "mine")
        for file in (path / "part-00000", path / "notes", path.with_suffix(".mtd"))
    ],
    "link": lambda path: path.symlink_to(write(path.with_name("real"), "mine")),
    "link to a folder": lambda path: path.symlink_to(write(path.parent / "a/b", "mine").parent),
    "dangling link": lambda path: path.symlink_to("nowhere"),
    "pipe": os.mkfifo,
}


def snapshot(folder):
    return {p: (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.fixture
def target(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine" / "results"


@pytest.mark.parametrize("how", WRITES)
@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_is_not_an_output_stays(run, target, obstacle, how):
    OBSTACLES[obstacle](target)
    before = snapshot(target.parent)
    script, engine = WRITES[how]
    job = run(script, nvargs={"to": str(target)}, exec=engine, check=False)
    assert job.returncode == 1
    assert str(target) in job.cause
    assert "--overwrite" in job.cause
    assert snapshot(target.parent) == before


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_overwrite_allows_it_for_one_job(run, target, obstacle):
    OBSTACLES[obstacle](target)
    others = {
        p: v
        for p, v in snapshot(target.parent).items()
        if "results" not in str(p.relative_to(target.parent))
    }
    run(MATRIX, nvargs={"to": str(target)}, overwrite=True)
    assert not target.is_symlink()
    assert len(target.read_text().splitlines()) == 3
    assert others.items() <= snapshot(target.parent).items()
    assert run(MATRIX, nvargs={"to": str(target.parent)}, check=False).returncode == 1


def test_earlier_outputs_and_empty_folders_are_replaced(run, target):
    target.mkdir()
    for engine in ("singlenode", "spark", "spark", "singlenode", "singlenode"):
        run(MATRIX, nvargs={"to": str(target)}, exec=engine)
        assert target.is_dir() == (engine == "spark")
        assert not list(target.parent.rglob("*.crc"))


@pytest.mark.parametrize("value", ["X * 2", "sum(X)"])
def test_writing_to_an_input_leaves_the_users_file(run, target, value):
    write(target, "1,2\n")
    with pytest.raises(UsageError, match="which --in binds to an input"):
        run(f"X = read($X)\nY = {value}\nwrite(Y, $X)", inputs={"X": target})
    script = f'X = read($X)\nY = {value}\npath = $X + ""\nwrite(Y, path)'
    job = run(script, inputs={"X": target}, check=False)
    assert (job.returncode, "which this job reads" in job.cause) == (1, True)
    assert target.read_text() == "1,2\n"


def test_a_relative_path_on_the_command_line(workdir):
    kept = write("results/thesis.tex", "mine")
    done = cli("-f", write("s.dml", MATRIX), "-nvargs", "to=results")
    assert (done.returncode, kept.read_text()) == (1, "mine")
    assert "results" in done.stderr
    assert "--overwrite" in done.stderr
