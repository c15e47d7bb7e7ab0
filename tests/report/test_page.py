import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlsubmit.errors import UsageError
from mlsubmit.report import charts, page
from mlsubmit.report.charts import Axis, Bar, Point, Scale, Series, Span
from mlsubmit.report.page import number
from tests import browser

AWKWARD = "</title></svg><script>document.title='ran'</script>\"'&amp; é"


def everything(text):
    points = [Point(0, 1, text), Point(1, 100, text), Point(1, math.nan)]
    series = [Series(text, points), Series(text, points, "steps", charts.GREEN)]
    return page.page(
        text,
        page.figures([(text, text), ("count", 12345)]),
        page.section(text, page.paragraph(text), page.code(text), page.bullets([text])),
        page.card(text, page.table([text, "n"], [[text, 0.5]]), badge=text, tone="warn"),
        charts.plot(text, Axis(text, categories=[text, "b"]), Axis(text, log=True), series),
        charts.bars(text, [Bar(text, 4, text), Bar("half", 2)]),
        charts.timeline(text, [Span(text, 0, 2, text), Span("b", 1, 2)], legend=[(text, 0)]),
        subtitle=text,
    )


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_text_stays_text_in_a_browser(tmp_path):
    page.save(tmp_path / "page.html", everything(AWKWARD))
    document = browser.load(tmp_path / "page.html")
    assert not document.findall(".//script")
    for name in ("title", "h1", "h2", "h3", "dd", "li", "code", "th", "td", "circle", "b"):
        assert browser.text(document.find(f".//{name}")) == AWKWARD
    assert [svg.get("aria-label") for svg in document.iter("svg")] == [AWKWARD] * 3
    assert len(document.findall(".//circle")) == 2


def test_the_page_refers_to_nothing_outside():
    assert not re.search(r"src=|href=|url\(|@import|https?:", everything("plain"))


def test_bars_are_in_proportion():
    drawn = charts.bars("t", [Bar("a", 4), Bar("b", 1)]).source
    whole, quarter = map(float, re.findall(r'<rect [^>]*width="([\d.]+)"', drawn))
    assert whole == pytest.approx(4 * quarter, rel=0.01)


def test_charts_without_data_hold_no_marks():
    empty = [charts.bars("t", []), charts.timeline("t", []), charts.plot("t", *[Axis("a")] * 2, [])]
    assert not any(re.search("<rect|<circle|nan", chart.source) for chart in empty)


@pytest.mark.parametrize(
    ("axis", "values", "labels"),
    [
        (Axis("x"), [0, 1], "0 0.2 0.4 0.6 0.8 1"),
        (Axis("x", whole=True), [1, 3], "1 2 3"),
        (Axis("x", log=True), [1e-3, 1], "0.001 0.01 0.1 1"),
        (Axis("x", log=True), [-10, 10], "-10 -5 0 5 10"),
    ],
)
def test_ticks_are_round(axis, values, labels):
    assert [label for _, label in Scale(axis, values, 0, 100).ticks()] == labels.split()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.floats(-1e307, 1e307), min_size=1, max_size=3), st.booleans())
def test_every_value_and_tick_lands_on_the_axis(values, log):
    scale = Scale(Axis("x", log=log), values, 0, 100)
    pixels = [*map(scale, values), *(pixel for pixel, _ in scale.ticks())]
    assert all(-1 <= pixel <= 101 for pixel in pixels)


def test_numbers_are_readable():
    assert list(map(number, (12345, 12345.6, 0.123456, 1e-7))) == [
        "12,345",
        "12,346",
        "0.1235",
        "1e-07",
    ]


def test_an_unwritable_path_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="cannot write"):
        page.save(tmp_path / "missing" / "page.html", "")


def test_saving_replaces_a_file_whole_and_writes_through_a_link(tmp_path):
    path, link = tmp_path / "page.html", tmp_path / "latest.html"
    path.write_text("old")
    path.chmod(0o600)
    with path.open() as reader:
        page.save(path, "new")
        assert (reader.read(), path.read_text()) == ("old", "new")
    assert path.stat().st_mode & 0o777 == 0o600
    link.symlink_to(path)
    page.save(link, "newer")
    assert link.is_symlink() and path.read_text() == "newer"
    assert sorted(tmp_path.iterdir()) == [link, path]
