"""Whatever is in a file or on the command line, it is read or refused: never a traceback."""

import gzip
import io
import json
import os
import re
import resource
import shutil
import traceback
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from scipy import sparse

from mlsubmit import MlsubmitError, tune
from mlsubmit.advice.advise import advise
from mlsubmit.backends import yarn
from mlsubmit.backends.events import Outcome
from mlsubmit.backends.textstream import TextStream
from mlsubmit.cli.main import run_command
from mlsubmit.dml.parameters import read_arguments
from mlsubmit.dml.script import load_script
from mlsubmit.host import folders
from mlsubmit.host.runtime import find_runtime
from mlsubmit.jvm.protocol import Decoder
from mlsubmit.run import statistics
from mlsubmit.run.classify import Evidence, classify
from mlsubmit.tables import blocks, kept
from tests.faults.mutation import ROUNDS, mutants
from tests.support import FORMATS, ROOT, write
from tests.tables.helpers import converted, progress, stage
from tests.tables.test_tables import FILES, SHEET, workbook, written, zipped

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2 * ROUNDS), pytest.mark.usefixtures("workdir")]
SAMPLES = ROOT / "tests/advice/samples"


@pytest.fixture(autouse=True)
def memory_cap():
    """A mutant that asks for gigabytes gets a MemoryError, which counts as a fault."""
    used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + (3 << 30), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def fuzz(sample, read):
    """`read` must take the sample itself, or every mutant would be refused at once."""
    sample = sample.encode() if isinstance(sample, str) else sample
    faults = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert not read(sample)
        for mutant in mutants(sample):
            try:
                read(mutant)
            except MlsubmitError as error:
                assert error.message
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in frames if str(folders.PACKAGE) in frame.filename]
                place = f"{ours[-1].filename}:{ours[-1].lineno}" if ours else "the test"
                faults.setdefault(place, f"{error!r:.150} for {mutant!r:.200}")
    assert not faults, "\n".join(f"{place}: {fault}" for place, fault in faults.items())


def command(*words, file):
    """Runs the command line on a file that holds the mutant, and gives the exit code."""

    def read(content):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_bytes(content)
        return run_command(words)

    return read


@pytest.mark.parametrize(
    "line",
    [
        "-f demo -nvargs rows=50 seed=1e3 -stats 5 --driver-memory=1.5g --timeout 1h30m --no-warm",
        "-f demo --master local[2] --conf spark.driver.extraJavaOptions=-Da='b' --env A=b --name n",
        "-f summary --in X=file:///x.csv --csv X.columns=1-3 encoding=utf-8 --out S=y.csv -lineage",
        "-f demo --master spark://h:7077 --num-executors 2 --conf spark.executor.memory=1g",
        "-f demo --master k8s://https://h:1 --image i --namespace n --files file:///dev/null#x",
    ],
)
def test_command_lines(line):
    def read(content):
        words = os.fsdecode(content.replace(b"\0", b"")).split(" ")
        return run_command(["run", "--dry-run", *words])

    fuzz(line, read)


def test_job_files():
    write(folders.config_file(), (FORMATS / "config-1.yaml").read_text())
    sample = (FORMATS / "job-1.yaml").read_text() + 'args: [1, "x"]\n'
    fuzz(sample, command("--job", "job.yaml", "--dry-run", file="job.yaml"))


def test_profiles():
    sample = (ROOT / "conf/config.yaml").read_text()
    lines = "".join(line for line in sample.splitlines(True) if not line.startswith("#"))
    fuzz(lines, command("config", "--profile", "cluster", file=folders.config_file()))


@pytest.mark.parametrize(
    ("flag", "sample"),
    [
        ("-config", "<?xml version='1.0'?><root><sysds.optlevel>2</sysds.optlevel></root>"),
        ("--properties-file", "spark.driver.memory 1g\nspark.driver.extraJavaOptions=-Da=\\u00e9"),
    ],
)
def test_settings_files(flag, sample):
    fuzz(sample, command("-f", "demo", flag, "settings", "--dry-run", file="settings"))


def test_scripts():
    write("lib/f.dml", "f = function() { print(ifdef($v, 1)) }")
    write("x.csv", "1,2\n")
    sample = 'setwd("lib")\nsource("f.dml") as f /* $a */\nh = TRUE # $b\nk = ifdef($k, -1)\n'
    sample += 'X = read($X, header=h, default=-1, naStrings=["a"])\nwrite(X, "y")\nstop("no" + k)'

    def read(content):

        code = command("-f", "s.dml", "--in", "X=x.csv", "--dry-run", file="s.dml")(content)
        script = load_script(str(Path("s.dml").absolute()), find_runtime(None), Path.cwd())
        read_arguments(script, "X", {"X": ""})
        return code

    fuzz(sample, read)


def npy():
    np.save(file := io.BytesIO(), np.arange(6.0).reshape(3, 2))
    return file.getvalue()


def binary_blocks():
    writer = blocks.Writer(file := io.BytesIO(), "org.apache.sysds", 2)
    writer.add(np.zeros((3, 2)))
    writer.finish()
    size = 4 + 29 + 48
    # Without the random marker, which would make each run's mutants others.
    return file.getvalue()[: -size - 16] + bytes(16) + file.getvalue()[-size:]


WITH_TEXT = ("parquet", "orc", "feather", "arrow stream", "xz", "bz2", "zstd")
INPUTS = {
    "csv": 'Title\n\na;b;"c d"\n1,5;NA;(3)\n1.234,5;2;TRUE\n;;\n',
    "gzip": gzip.compress(b"a,b\n1,2\n3,4\n", mtime=0),
    "npy": npy(),
    "mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 1.5\n3 2 -2\n",
    "dense mtx": "%%MatrixMarket matrix array real general\n2 1\n1.5\n-2\n",
    "libsvm": "1 1:0.5 3:2 # note\n-1 2:1e-3\n",
    "jsonl": ' {"a": 1, "b": true}\n{"a": NaN, "c": null}\n',
    **{name: FILES[name]() for name in WITH_TEXT},
}


@pytest.mark.parametrize("kind", ["matrix", "frame"])
@pytest.mark.parametrize("form", INPUTS)
def test_inputs(workdir, form, kind):
    options = {"drop": "town"} if form in WITH_TEXT else {}
    fuzz(INPUTS[form], lambda content: not stage(workdir, content, kind, **options).path)


MATRIX = {"data_type": "matrix", "rows": 3, "cols": 2, "nnz": 2}
FRAME = {"data_type": "frame", "rows": 2, "cols": 2, "schema": "STRING,INT64"}
WRITTEN = {
    "csv": (b"a|b\n1|\n|\n|2\n", MATRIX | {"format": "csv", "sep": "|", "header": True}),
    "triples": (b"1 1 1.5\n3 2 -2\n", MATRIX | {"format": "text"}),
    "binary": (binary_blocks(), MATRIX | {"format": "binary", "rows_in_block": 1000}),
    "frame": (b'"a,b",1\nc,2\n', FRAME | {"format": "csv", "sep": ",", "header": False}),
    "frame of triples": (b'1 1 "a b"\n2 2 5\n', FRAME | {"format": "text"}),
    "scalar": (b"5", {"data_type": "scalar", "value_type": "int", "format": "text"}),
}


@pytest.mark.parametrize("damaged", ["data", "data.mtd"])
@pytest.mark.parametrize("form", WRITTEN)
def test_inputs_with_a_sidecar(workdir, form, damaged):
    files = {"data": WRITTEN[form][0], "data.mtd": json.dumps(WRITTEN[form][1]).encode()}

    def read(content):
        for name, sound in files.items():
            Path(name).write_bytes(content if name == damaged else sound)
        stage(workdir, workdir / "data", WRITTEN[form][1]["data_type"])

    fuzz(files[damaged], read)


@pytest.mark.parametrize("form", WRITTEN)
def test_what_a_script_wrote(workdir, form):
    write("data.mtd", json.dumps(WRITTEN[form][1]))

    def read(content):
        Path("data").write_bytes(content)
        converted(workdir / "data")
        kept.load(kept.keep(workdir / "data", workdir / "kept", None, progress()))

    fuzz(WRITTEN[form][0], read)


@pytest.mark.parametrize("name", ["frame-1.jsonl", "scalar-1.jsonl", "matrix"])
def test_kept_outputs(name):
    file = Path("kept.npy" if name == "matrix" else name)

    def read(content):
        file.write_bytes(content)
        kept.load(file)

    fuzz(npy() if name == "matrix" else (FORMATS / name).read_bytes(), read)


@pytest.mark.parametrize("algorithm", ["linreg", "logreg", "glm", "forest", "kmeans", "pca"])
def test_model_files(algorithm):
    shutil.copy(FORMATS / "models-2/new.csv", "new.csv")
    verbs = [["export", "m.json", "m.onnx"], ["predict", "m.json", "new.csv", "--dry-run"]]
    verbs.append(["inspect", "m.json", "--html", "m.html"])
    sample = json.dumps(json.loads((FORMATS / f"models-2/{algorithm}.json").read_text()))
    fuzz(sample, lambda text: sum(command(*verb, file="m.json")(text) for verb in verbs))


def fuzz_member(workdir, archive, member, kind):
    """Damage to the zip itself would fail its checksum, and never reach the parser."""
    with ZipFile(io.BytesIO(archive)) as sound:
        members = {name: sound.read(name) for name in sound.namelist()}

    def read(content):
        stage(workdir, written(zipped, members | {member: content}), kind)

    fuzz(members[member], read)


@pytest.mark.parametrize("member", ["xl/worksheets/sheet1.xml", "xl/workbook.xml"])
def test_workbooks(workdir, member):
    fuzz_member(workdir, written(workbook, {"s": SHEET}), member, "frame")


@pytest.mark.parametrize("member", ["indices", "indptr", "shape", "format", "data"])
def test_sparse_archives(workdir, member):
    sparse.save_npz(file := io.BytesIO(), sparse.eye(3).tocsr())
    fuzz_member(workdir, file.getvalue(), f"{member}.npy", "matrix")


def test_job_records():
    record = json.loads((FORMATS / "record-1.json").read_text())
    record |= {"cwd": str(Path.cwd()), "options": {"script": "demo", "nvargs": {"rows": 30}}}
    file = folders.jobs_folder() / record["id"] / "record.json"
    verbs = [["list"], ["status", "last"], ["logs", "last"], ["wait", "last"], ["advise", "last"]]
    verbs += [["rerun", "last", "--dry-run"], ["clean", "--dry-run"]]
    fuzz(json.dumps(record), lambda text: sum(command(*verb, file=file)(text) for verb in verbs))


def test_study_files():
    sample = (FORMATS / "study-1/study.yaml").read_text()

    def read(content):
        # Elsewhere than in this folder, a mutant's summary_base_dir is not ours to write to.
        if b"summary_base_dir" not in content:
            Path("study.yaml").write_bytes(content)
            tune("study.yaml", iter=0)

    fuzz(sample, read)


def test_stored_trials():
    write("study.yaml", (FORMATS / "study-1/study.yaml").read_text())
    trial = "studies/study/trials/0003.json"
    words = ("tune", "study.yaml", "--iter", "0")
    fuzz((FORMATS / "study-1" / trial).read_bytes(), command(*words, file=trial))


def test_rules_files():
    sample = (FORMATS / "rules-1.yaml").read_bytes()
    log = str(SAMPLES / "spark-4.3-skew.jsonl")
    fuzz(sample, command("advise", log, "--rules", "rules.yaml", file="rules.yaml"))


def test_event_logs():
    lines = (SAMPLES / "spark-4.3-skew.jsonl").read_bytes().splitlines()
    task = next(line for line in lines if b"TaskEnd" in line)

    def read(content):
        Path("log").write_bytes(b"\n".join(content if line is task else line for line in lines))
        advice = advise("./log")
        return not (advice.to_text() and advice.to_html() and json.dumps(advice.to_json()))

    fuzz(task, read)


def test_what_drivers_and_managers_say():
    sample = (SAMPLES / "systemds-3.4.txt").read_text()
    sample += "\x1emlsubmit out 3\nabcmlsubmit-stream 0 YWJj\nAM Container exitCode: 1\n"
    sample += "ERROR: s.dml [line 3:1] [Syntax error]\n x\nblock generated from lines 1 and 2\n"

    def read(content):
        text = content.decode(errors="replace")
        json.dumps(statistics.parse(text), allow_nan=False)
        list(Decoder().feed(content))
        for line in content.splitlines():
            TextStream().feed(line)
        report = {"id": "a", "url": None, "state": "FAILED", "verdict": "", "diagnostics": text}
        status = yarn.status_of(report)
        failed = Outcome(False, causes=[("a.Exception", text)])
        for outcome in (None, failed):
            assert classify(Evidence(outcome, 1, text, status), None, {}).returncode != 0

    fuzz(sample, read)
