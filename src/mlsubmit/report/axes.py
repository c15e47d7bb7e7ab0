"""Maps values to pixels, and chooses round values to label."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_TICKS = 5


class Axis(NamedTuple):
    """With `categories`, a value is an index into them. `whole` keeps ticks on integers."""

    label: str
    log: bool = False
    whole: bool = False
    categories: Sequence[str] = ()


class Scale:
    """Fits `values` between the pixels `start` and `end`, with `margin` of the span to spare."""

    def __init__(
        self, axis: Axis, values: Iterable[float], start: float, end: float, margin: float = 0.05
    ) -> None:
        values = list(values) or [1.0]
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
