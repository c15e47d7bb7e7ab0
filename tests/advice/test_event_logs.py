"""The forms that a log takes, starting from one that Spark 4.3 wrote."""

import gzip
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlsubmit.advice import eventlog, logfiles, rulebook
from mlsubmit.advice.advise import Advice, advise
from mlsubmit.advice.findings import find
from mlsubmit.advice.gather import of_application
from mlsubmit.advice.logfiles import zstd
from mlsubmit.errors import UsageError
from tests.advice.events import EPOCH, SAMPLES, Log, even, line, rules_of

REAL = (SAMPLES / "spark-4.3-skew.jsonl").read_bytes()
LINES = REAL.splitlines(keepends=True)
BOOK = rulebook.load()


def rolled(folder, parts, app="app-1"):
    folder = folder / f"eventlog_v2_{app}"
    folder.mkdir()
    (folder / f"appstatus_{app}").touch()
    (folder / f".appstatus_{app}.crc").write_bytes(b"crc")
    for name, content in parts.items():
        (folder / name).write_bytes(zstd.compress(content))
    return folder


@pytest.fixture(scope="module")
def expected():
    advice = advise(SAMPLES / "spark-4.3-skew.jsonl")
    assert rules_of(advice) == ["data-skew"]
    assert "task 4 read 11.5 MiB" in advice.findings[0].evidence
    return advice.to_json()


@pytest.mark.parametrize("pack", [bytes, zstd.compress, gzip.compress])
def test_the_content_decides_the_codec(tmp_path, expected, pack):
    path = tmp_path / "a log #1.inprogress"
    path.write_bytes(pack(REAL))
    assert advise(path).to_json() == expected
    assert advise(path.as_uri()).to_json() == expected


def test_rolled_parts_are_read_in_numeric_order(tmp_path, expected):
    folder = rolled(tmp_path, {f"events_{n}_app-1.zstd": text for n, text in enumerate(LINES, 1)})
    assert advise(folder).to_json() == advise(tmp_path).to_json() == expected
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for path in (folder, *folder.iterdir()):
            archive.write(path, path.relative_to(tmp_path))
    assert advise(tmp_path / "download.zip").to_json() == expected


def test_a_compacted_part_replaces_those_before_it(tmp_path, expected):
    head, tail = b"".join(LINES[:-3]), b"".join(LINES[-3:])
    parts = {"events_1_a.zstd": head, "events_1_a.zstd.compact": head, "events_2_a.zstd": tail}
    assert advise(rolled(tmp_path, parts)).to_json()["findings"] == expected["findings"]


@pytest.mark.parametrize(("suffix", "rules"), [("", ["idle-cores"]), (".compact", [])])
def test_jobs_that_compaction_removed_are_not_idle_time(tmp_path, suffix, rules):
    content = Log().idle(600).stage(even()).content()
    advice = advise(rolled(tmp_path, {f"events_1_a.zstd{suffix}": content}))
    assert (rules_of(advice), "was compacted" in advice.to_text()) == (rules, bool(suffix))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_log_cut_short_is_judged_as_far_as_it_goes(tmp_path, compressed):
    head, tail = b"".join(LINES[:-3]), b"".join(LINES[-3:])
    pack = zstd.compress if compressed else bytes
    (tmp_path / "log").write_bytes(pack(head) + pack(tail)[:100])
    advice = advise(tmp_path / "log")
    assert rules_of(advice) == ["data-skew"]
    assert any("cut short" in gap for gap in advice.missing)


def test_damaged_and_overlong_lines_are_passed_over(tmp_path):
    plan = line("SQLExecutionStart", plan="x" * (logfiles.MAX_LINE + 5))
    (tmp_path / "log").write_bytes(b"".join([*LINES[:5], plan, b"\xff\0\n\n", *LINES[5:]]))
    advice = advise(tmp_path / "log")
    assert rules_of(advice) == ["data-skew"]
    assert "Lines of the event log that could not be read: 1." in advice.missing


@pytest.mark.parametrize("content", [b"", b"print(1)\n", b"\x28\xb5\x2f\xfd junk", b"PK junk"])
def test_a_file_that_is_no_log_is_refused(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(UsageError, match="holds no Spark events"):
        advise(tmp_path / "log")


def test_a_folder_of_many_logs_needs_a_name(tmp_path):
    for name in ("app_1_0001_1", "app_1_0001_2.zstd.inprogress", "app_1_00012"):
        (tmp_path / name).write_text(name)
    with pytest.raises(UsageError, match="holds 3 logs"):
        advise(tmp_path)
    assert list(logfiles.lines(str(tmp_path), "app_1_0001")) == [b"app_1_0001_2.zstd.inprogress"]


def test_a_window_takes_one_job_from_a_shared_log():
    log = Log().stage(even(4, 1)).idle(100).stage(even(8, 1)).idle(100).stage(even(4, 1))
    app = eventlog.read(log.content().splitlines(), window=(EPOCH + 100, EPOCH + 110))
    assert (app.totals.tasks, app.seconds, app.cores, app.core_seconds) == (8, 10, 4, 40)


def test_what_is_kept_is_bounded_and_the_sums_are_whole(monkeypatch):
    monkeypatch.setattr(eventlog, "KEPT_STAGES", 5)
    monkeypatch.setattr(eventlog, "KEPT_TASKS", 7)
    log = Log()
    for seconds in range(1, 21):
        log.stage(even(4, seconds))
    app = eventlog.read(log.content().splitlines())
    assert [stage.id for stage in app.stages] == [19, 18, 17, 16, 15]
    assert (len(app.timeline), app.totals.tasks, app.totals.run) == (7, 80, 840)


def _places(value, path=()):
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in ("Accumulables", "Task Executor Metrics", "Push Based Shuffle"):
                yield from _places(inner, (*path, key))


PLACES = [(n, path) for n, text in enumerate(LINES) for path in _places(json.loads(text)) if path]
ODD = [None, -1, 0, 10**400, 2**62, float("inf"), float("nan"), "x", "\ud800", [], {}]


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(st.sampled_from(PLACES), st.sampled_from(ODD))
def test_no_value_in_an_event_breaks_a_report(place, odd):
    index, path = place
    event = inner = json.loads(LINES[index])
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = odd
    app = eventlog.read([*LINES[:index], json.dumps(event).encode(), *LINES[index + 1 :]])
    evidence = of_application(app, "log", BOOK)
    advice = Advice(find(evidence, BOOK), evidence, BOOK)
    assert json.dumps(advice.to_json(), allow_nan=False)
    assert advice.to_text().encode().startswith(b"Advice for")
    assert advice.to_html().endswith("</html>\n")
