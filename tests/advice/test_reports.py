import json

import pytest
from click.testing import CliRunner

from mlsubmit.cli.analysis import advise_command
from tests import browser
from tests.advice.events import MB, Log, even, task

MARKUP = "<script>document.title='x'</script><img src=x>"
ESCAPES = "\x1b[2Jname\nforged"


def troubled(name):
    log = Log(hosts=("a", name), name=name)
    failure = task(9, failure={"Reason": "ExceptionFailure", "Class Name": name})
    return log.stage([failure, *even(), task(60, size=1000 * MB)], name=name)


def test_the_command_prints_json_and_writes_the_page(tmp_path):
    log, page = troubled("app").save(tmp_path), tmp_path / "report.html"
    result = CliRunner().invoke(advise_command, [str(log), "--json", "--html", str(page)])
    findings = json.loads(result.stdout)["findings"]
    assert [finding["rule"] for finding in findings] == ["data-skew", "failed-tasks"]
    for finding in findings:
        assert finding["problem"] in page.read_text(encoding="utf-8")
        assert finding["evidence"] and finding["solutions"]


def test_a_log_cannot_steer_the_terminal(tmp_path):
    text = troubled(ESCAPES).advice(tmp_path).to_text()
    assert "\x1b" not in text and "\nforged" not in text
    assert r"\x1b[2Jname\nforged" in text


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_in_a_browser_names_stay_text_and_every_task_is_drawn(tmp_path):
    page = tmp_path / "report.html"
    page.write_text(troubled(MARKUP).advice(tmp_path).to_html(), encoding="utf-8")
    document = browser.load(page)
    assert browser.text(document.find(".//h1")) == f"Advice for {MARKUP} (app-1)"
    assert not [e.tag for e in document.iter() if {"src", "href"} & set(e.attrib)]
    assert document.find(".//script") is None
    headings = [browser.text(heading) for heading in document.iter("h2")]
    assert headings == ["Findings", "Where the time went", "Task timeline"]
    assert MARKUP in [browser.text(cell) for cell in document.iter("td")]
    boxes = document.findall(".//section")[-1].findall(".//rect")
    assert len(boxes) == 18
    assert len({box.get("y") for box in boxes}) == 4
