"""The parameters of a study, and their mapping to the unit cube in which samplers work."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Value: TypeAlias = bool | int | float | str
Params: TypeAlias = dict[str, Value]
Array: TypeAlias = NDArray[np.float64]

# Upper bounds are exclusive, so the cube stops just short of 1.
TOP = 1 - 1e-6


@dataclass(frozen=True)
class Range:
    """Numbers from `low` up to, but without, `high`. With `whole`, both are integers."""

    name: str
    low: float
    high: float
    whole: bool = False
    log: bool = False

    @property
    def size(self) -> float:
        return self.high - self.low if self.whole else math.inf

    def __contains__(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        return self.low <= value < self.high and not (self.whole and value % 1)

    def value_at(self, unit: float) -> Value:
        exact = float(self._from_unit(np.array(unit)))
        if self.whole:
            return min(max(math.floor(exact), int(self.low)), int(self.high) - 1)
        # Seven digits of the range are plenty, and can be read and typed again.
        reach = min(exact, self.high - self.low) if self.log else self.high - self.low
        short = round(exact, 6 - math.floor(math.log10(reach)))
        return min(max(short, self.low), math.nextafter(self.high, -math.inf)) + 0.0

    def unit_of(self, value: Value) -> float:
        return float(self._to_unit(np.array(float(value) + 0.5 * self.whole)))

    def features(self, units: Array) -> Array:
        """What the model sees: all of an integer's interval is one place."""
        if self.whole:
            units = self._to_unit(np.floor(self._from_unit(units)) + 0.5)
        return units[:, None]

    def levels(self, points: int | None) -> Sequence[Value]:
        """A grid's values: every integer, or else `points` evenly spaced from the lower bound."""
        if self.whole and (points is None or points >= self.size):
            return range(int(self.low), int(self.high))
        count = points or 5
        return list(dict.fromkeys(self.value_at(step / count) for step in range(count)))

    def _from_unit(self, units: Array) -> Array:
        if self.log:
            return self.low * np.exp(units * (math.log(self.high) - math.log(self.low)))
        return self.low + units * (self.high - self.low)

    def _to_unit(self, values: Array) -> Array:
        # The logarithms of very close bounds may be equal.
        if self.log and math.log(self.high) > math.log(self.low):
            start = math.log(self.low)
            return (np.log(values) - start) / (math.log(self.high) - start)
        return (values - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Choice:
    """One of `values`. Numbers must be sorted, for the model takes neighbours to be alike."""

    name: str
    values: tuple[Value, ...]

    @property
    def size(self) -> float:
        return len(self.values)

    def __contains__(self, value: object) -> bool:
        return any(
            value == own and isinstance(value, bool) == isinstance(own, bool) for own in self.values
        )

    def value_at(self, unit: float) -> Value:
        return self.values[int(min(unit, TOP) * len(self.values))]

    def unit_of(self, value: Value) -> float:
        return (self.values.index(value) + 0.5) / len(self.values)

    def features(self, units: Array) -> Array:
        count = len(self.values)
        indices: Array = np.floor(np.minimum(units, TOP) * count)
        if count <= 2 or not any(isinstance(value, str) for value in self.values):
            return ((indices + 0.5) / count)[:, None]
        # One column a value, scaled so that any two values are 0.5 apart.
        return np.where(indices[:, None] == np.arange(count), math.sqrt(1 / 8), 0.0)

    def levels(self, points: int | None) -> Sequence[Value]:
        return self.values


Parameter: TypeAlias = Range | Choice


@dataclass(frozen=True)
class Space:
    parameters: tuple[Parameter, ...]

    def __len__(self) -> int:
        return len(self.parameters)

    def __contains__(self, params: Mapping[str, object]) -> bool:
        return len(params) == len(self) and all(params.get(p.name) in p for p in self.parameters)

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def key(self, params: Params) -> tuple[Value, ...]:
        """Equal for equal points."""
        return tuple(params[parameter.name] for parameter in self.parameters)

    def params_at(self, units: Array) -> Params:
        return {p.name: p.value_at(u) for p, u in zip(self.parameters, units, strict=True)}

    def units_of(self, points: Sequence[Params]) -> Array:
        rows = [[p.unit_of(params[p.name]) for p in self.parameters] for params in points]
        return np.array(rows, dtype=float).reshape(len(points), len(self))

    def features(self, units: Array) -> Array:
        return np.hstack([p.features(units[:, i]) for i, p in enumerate(self.parameters)])

    def grid(self, points: int | None = None) -> Iterator[Params]:
        """Every combination, the last parameter changing fastest. No range is held in memory."""
        levels = [parameter.levels(points) for parameter in self.parameters]
        for position in range(math.prod(map(len, levels))):
            values: list[Value] = []
            for level in reversed(levels):
                position, index = divmod(position, len(level))
                values.insert(0, level[index])
            yield dict(zip(self.names, values, strict=True))


def as_text(value: Value) -> str:
    """A value as YAML, JSON and Spark's settings spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe(params: Params) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in params.items())


class History(NamedTuple):
    """What is known so far. Lower losses are better, and `losses[i]` belongs to `succeeded[i]`."""

    succeeded: Sequence[Params] = ()
    losses: Sequence[float] = ()
    failed: Sequence[Params] = ()
    running: Sequence[Params] = ()
    # One more failure would stop the study.
    is_last_chance: bool = False

    @property
    def points(self) -> list[Params]:
        return [*self.succeeded, *self.failed, *self.running]
