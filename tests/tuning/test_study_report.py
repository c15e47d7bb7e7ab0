import json

import pytest

from mlsubmit import tune
from tests import browser

AWKWARD = "<script>document.title='ran'</script>"


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_report_in_a_browser(write_study):
    body = "print('loss=', [5, 3, 4, 'nan', 1e30, 2][p['k']])"
    parameters = {"k": {"bounds": [0, 6], "type": "int"}, AWKWARD: {"choice": [AWKWARD]}}
    result = tune(write_study(body, json.dumps(parameters), tuner="{name: grid}"))
    page = browser.load(result.report)

    assert not page.findall(".//script")
    assert [browser.text(dd) for dd in page.iter("dd")][:4] == ["2", "6", "6", "1"]
    assert browser.text(page.find(".//code")) == result.rerun
    best = [browser.text(cell) for cell in page.find(".//tr[@class='highlight']")]
    assert best[:4] == ["6", "2", "5", AWKWARD]
    charts = page.findall(".//svg")
    assert [svg.get("aria-label") for svg in charts] == ["loss by trial", "k", AWKWARD]
    for svg in charts:
        dots = sorted(svg.iter("circle"), key=lambda dot: -float(dot.get("cy")))
        assert len(dots) == 6
        # From the bottom up; the diverged trial does not flatten the others.
        assert [browser.text(dot).split()[2] for dot in dots[:3]] == ["2", "3", "4"]
        assert float(dots[0].get("cy")) - float(dots[1].get("cy")) > 20
