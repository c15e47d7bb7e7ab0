"""Inline SVG charts. Each mark has a tooltip; `colour` is an index into the page's palette."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from mlsubmit.report.page import Content, Markup, element, join, number

BLUE, GREEN, RED, AMBER, PURPLE, GREY = range(6)
WIDE, HALF = 920, 440

_CHARACTER = 6.6  # pixels, on average, at the charts' font size
_ROW = 24
_TICKS = 5


class Axis(NamedTuple):
    """With `categories`, a value is an index into them. `whole` keeps ticks on integers.

    The axis covers the values of `reaches`, whatever is drawn.
    """

    label: str
    log: bool = False
    whole: bool = False
    categories: Sequence[str] = ()
    reaches: Sequence[float] = ()


class Scale:
    """Fits `values` between the pixels `start` and `end`, with `margin` of the span to spare."""

    def __init__(
        self, axis: Axis, values: Iterable[float], start: float, end: float, margin: float = 0.05
    ) -> None:
        values = [*values, *axis.reaches] or [1.0]
        self._axis, self._start, self._end = axis, start, end
        self._log = axis.log and 1e-200 < min(values) < max(values) / 2
        low, high = self._warp(min(values)), self._warp(max(values))
        if axis.categories:
            low, high, margin = -0.5, len(axis.categories) - 0.5, 0.0
        elif math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-300):
            reach = 1.0 if axis.whole else abs(low) / 10 or 1.0
            low, high = low - reach, high + reach
        spare = high * margin - low * margin
        self._low, self._high = max(low - spare, -8e307), min(high + spare, 8e307)

    def __call__(self, value: float) -> float:
        share = (self._warp(value) - self._low) / (self._high - self._low)
        return self._start + share * (self._end - self._start)

    def ticks(self) -> list[tuple[float, str]]:
        """(pixel, label) pairs."""
        if self._axis.categories:
            return [(self(index), name) for index, name in enumerate(self._axis.categories)]
        values = self._log_ticks() if self._log else self._round_values(self._low, self._high)
        return [(self(value), f"{value:.10g}" if value else "0") for value in values]

    def _warp(self, value: float) -> float:
        return math.log10(value) if self._log else value

    def _log_ticks(self) -> list[float]:
        powers = range(math.ceil(self._low), math.floor(min(self._high, 308)) + 1)
        if len(powers) >= 2:
            return [10.0**power for power in powers[:: math.ceil(len(powers) / (_TICKS + 1))]]
        return self._round_values(10**self._low, 10 ** min(self._high, 308))

    def _round_values(self, low: float, high: float) -> list[float]:
        rough = (high - low) / (_TICKS + 1)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        if self._axis.whole:
            step = max(step, 1)
        return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Point(NamedTuple):
    x: float
    y: float
    tooltip: str = ""


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    kind: Literal["dots", "line", "steps"] = "dots"
    colour: int = BLUE


class Bar(NamedTuple):
    """`text` stands at the bar's end, in place of the bare value."""

    label: str
    value: float
    text: str = ""
    colour: int = BLUE


class Interval(NamedTuple):
    label: str
    value: float
    low: float | None = None
    high: float | None = None


class Span(NamedTuple):
    lane: str
    start: float
    end: float
    tooltip: str = ""
    colour: int = BLUE


def plot(title: str, x: Axis, y: Axis, series: Sequence[Series], width: int = WIDE) -> Markup:
    """Dots and lines over two axes. Points that are not finite are left out."""
    series = [
        one._replace(points=[p for p in one.points if math.isfinite(p.x) and math.isfinite(p.y)])
        for one in series
    ]
    points = [point for one in series for point in one.points]
    height, top, bottom = 280, 10, 236
    to_y = Scale(y, (point.y for point in points), bottom, top)
    left = 32 + _CHARACTER * max((len(label) for _, label in to_y.ticks()), default=0)
    to_x = Scale(x, (point.x for point in points), left, width - 16)
    marks = [_horizontal_axis(x.label, to_x, top, bottom, left, width - 16)]
    for pixel, label in to_y.ticks():
        marks.append(element("line", x1=left, x2=width - 16, y1=pixel, y2=pixel, class_="rule"))
        marks.append(_text(label, left - 6, pixel + 4, "end"))
    name = _text(y.label, -(top + bottom) / 2, 12, "middle", room=bottom - top)
    marks.append(element("g", name, transform="rotate(-90)"))
    marks += [_draw(one, to_x, to_y) for one in series]
    named = [(one.name, one.colour) for one in series if one.points]
    return _figure(title, width, height, marks, named if len(named) > 1 else ())


def bars(title: str, rows: Sequence[Bar], width: int = WIDE) -> Markup:
    """Horizontal bars from zero, in the order given."""
    left = _label_room((row.label for row in rows), width)
    texts = [row.text or number(row.value) for row in rows]
    room = width - left - _label_room(texts, width)
    longest = max((row.value for row in rows), default=0)
    marks = []
    for index, (row, text) in enumerate(zip(rows, texts, strict=True)):
        y = index * _ROW
        length = max(room * row.value / longest if longest > 0 else 0, 1)
        marks.append(_text(row.label, left - 8, y + 16, "end", room=left - 8))
        marks.append(_box(left, y + 3, length, _ROW - 6, row.colour, f"{row.label}: {text}"))
        marks.append(_text(text, left + length + 6, y + 16, "start"))
    return _figure(title, width, len(rows) * _ROW, marks, ())


def intervals(title: str, axis: Axis, rows: Sequence[Interval]) -> Markup:
    """A dot for each row, on a bar from `low` to `high`. Those that are not finite are left out."""
    rows = [row for row in rows if all(math.isfinite(end or 0) for end in row[1:])]
    left, right = _label_room((row.label for row in rows), WIDE), WIDE - 16
    ends = [end for row in rows for end in row[1:] if end is not None]
    to_x, bottom = Scale(axis, [0, *ends], left, right), len(rows) * _ROW
    marks = [_horizontal_axis(axis.label, to_x, 0, bottom, left, right)]
    marks.append(element("line", x1=to_x(0), x2=to_x(0), y1=0, y2=bottom, class_="base"))
    for index, (label, value, low, high) in enumerate(rows):
        y, tip = (index + 0.5) * _ROW, f"{label}: {number(value)}"
        marks.append(_text(label, left - 8, y + 4, "end", room=left - 8))
        if low is not None and high is not None:
            tip += f" ({number(low)} to {number(high)})"
            marks.append(_box(to_x(low), y - 1.5, to_x(high) - to_x(low), 3, BLUE, tip))
        marks.append(element("circle", _tip(tip), cx=to_x(value), cy=y, r=4, class_=_colour(BLUE)))
    return _figure(title, WIDE, bottom + 44, marks, ())


def timeline(
    title: str,
    spans: Sequence[Span],
    *,
    unit: str = "seconds",
    legend: Sequence[tuple[str, int]] = (),
) -> Markup:
    """One row a lane, in order of first mention. `legend` holds (meaning, colour) pairs."""
    lanes = {lane: row for row, lane in enumerate(dict.fromkeys(span.lane for span in spans))}
    left, right, bottom = _label_room(lanes, WIDE), WIDE - 16, len(lanes) * _ROW
    times = [time for span in spans for time in (span.start, span.end)]
    to_x = Scale(Axis(unit), times, left, right, margin=0)
    marks = [_horizontal_axis(unit, to_x, 0, bottom, left, right)]
    for lane, row in lanes.items():
        marks.append(_text(lane, left - 8, row * _ROW + 16, "end", room=left - 8))
    for span in spans:
        start = to_x(span.start)
        length = max(to_x(span.end) - start - 0.5, 1)  # a gap tells neighbours apart
        y = lanes[span.lane] * _ROW + 3
        marks.append(_box(start, y, length, _ROW - 6, span.colour, span.tooltip))
    return _figure(title, WIDE, bottom + 44, marks, legend)


def _draw(series: Series, to_x: Scale, to_y: Scale) -> Markup:
    colour = _colour(series.colour)
    if series.kind == "dots":
        return join(
            *(
                element("circle", _tip(p.tooltip), cx=to_x(p.x), cy=to_y(p.y), r=4, class_=colour)
                for p in series.points
            )
        )
    step = "H{:.1f}V{:.1f}" if series.kind == "steps" else "L{:.1f} {:.1f}"
    path = "".join(
        (step if index else "M{:.1f} {:.1f}").format(to_x(point.x), to_y(point.y))
        for index, point in enumerate(series.points)
    )
    return element("path", d=path, class_=colour)


def _horizontal_axis(
    label: str, scale: Scale, top: float, bottom: float, left: float, right: float
) -> Markup:
    ticks = scale.ticks()
    ticks = ticks[:: math.ceil(len(ticks) / 12) or 1]
    marks = [element("line", x1=left, x2=right, y1=bottom, y2=bottom, class_="base")]
    for pixel, text in ticks:
        marks.append(element("line", x1=pixel, x2=pixel, y1=top, y2=bottom, class_="rule"))
        marks.append(_text(text, pixel, bottom + 16, "middle", room=(right - left) / len(ticks)))
    return join(*marks, _text(label, (left + right) / 2, bottom + 36, "middle", room=right - left))


def _figure(
    title: str,
    width: int,
    height: int,
    marks: Iterable[Content],
    legend: Sequence[tuple[str, int]],
) -> Markup:
    keys = (element("span", element("i", class_=_colour(colour)), name) for name, colour in legend)
    svg = element("svg", *marks, viewBox=f"0 0 {width} {height}", role="img", aria_label=title)
    caption = element("figcaption", element("b", title), *keys)
    return element("figure", caption, svg, class_="wide" if width >= WIDE else None)


def _text(text: str, x: float, y: float, anchor: str, room: float = WIDE) -> Markup:
    fits = max(int(room / _CHARACTER), 2)
    if len(text) <= fits:
        return element("text", text, x=x, y=y, text_anchor=anchor)
    return element("text", text[: fits - 1] + "…", _tip(text), x=x, y=y, text_anchor=anchor)


def _box(x: float, y: float, width: float, height: float, colour: int, tooltip: str) -> Markup:
    return element(
        "rect", _tip(tooltip), x=x, y=y, width=width, height=height, rx=2, class_=_colour(colour)
    )


def _label_room(labels: Iterable[str], width: int) -> float:
    return min(16 + _CHARACTER * max(map(len, labels), default=0), width / 3)


def _tip(text: str) -> Markup | None:
    return element("title", text) if text else None


def _colour(index: int) -> str:
    return f"c{index % (GREY + 1)}"
