"""Chooses the next point. A suggestion depends on nothing but the history and a random source."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import chain
from typing import NamedTuple

import numpy as np

from mlsubmit.errors import SetupError
from mlsubmit.tuning.space import TOP, Array, History, Params, Space

TUNERS = ("gp", "random", "grid")
METHODS = ("ei", "ucb", "pi")

_DRAWS = 200


class Tuner(NamedTuple):
    """`method` is the Gaussian process's acquisition function; `points` a grid's steps a range."""

    name: str = "gp"
    method: str = "ei"
    points: int | None = None

    def check_installed(self) -> None:
        if self.name == "gp" and find_spec("sklearn") is None:
            raise SetupError(
                "the gp tuner needs scikit-learn",
                "install mlsubmit's `tune` extra, or run `pip install scikit-learn`",
            )


def suggest(
    tuner: Tuner, space: Space, history: History, rng: np.random.Generator
) -> Params | None:
    """A point that is not in `history`, or None when there is none left."""
    taken = {space.key(params) for params in history.points}
    candidates: Iterable[Params] = space.grid(tuner.points)
    if tuner.name != "grid":
        # The grid finds the last points of a finite space, which random draws may miss.
        candidates = chain(map(space.params_at, _ranked(tuner, space, history, rng)), candidates)
    return next((params for params in candidates if space.key(params) not in taken), None)


def _ranked(
    tuner: Tuner, space: Space, history: History, rng: np.random.Generator
) -> Iterator[Array]:
    if tuner.name == "gp" and history.is_last_chance and history.succeeded:
        yield from _around_the_best(space, history, rng)
    elif tuner.name == "gp" and _enough_to_model(space, history):
        from mlsubmit.tuning.gaussian import rank_by_model

        yield from rank_by_model(space, history, tuner.method, rng)
    elif tuner.name == "gp" and history.points:
        yield from _rank_by_spread(space, history, rng)
    yield from rng.random((_DRAWS, len(space)))


def _enough_to_model(space: Space, history: History) -> bool:
    return len(history.losses) >= min(len(space) + 3, 10) and len(set(history.losses)) > 1


def _around_the_best(space: Space, history: History, rng: np.random.Generator) -> Array:
    """Nearest first. If these fail too, the job is broken and the point is not to blame."""
    best = space.units_of([history.succeeded[int(np.argmin(history.losses))]])
    steps = np.geomspace(0.02, 0.5, _DRAWS)[:, None] * rng.standard_normal((_DRAWS, len(space)))
    return np.clip(best + steps, 0, TOP)


def _rank_by_spread(space: Space, history: History, rng: np.random.Generator) -> Array:
    """Prefers the widest gaps along each axis, as a Latin hypercube does, away from failures."""
    units = rng.random((_DRAWS, len(space)))
    seen = space.features(space.units_of(history.points))
    gaps = np.abs(space.features(units)[:, None, :] - seen[None, :, :])
    score = np.sqrt(gaps.min(axis=1)).mean(axis=1)
    distances = (gaps**2).sum(axis=2)
    if history.failed and not history.succeeded:
        score = distances.min(axis=1)
    nearest = distances.argmin(axis=1) - len(history.succeeded)
    score -= (nearest >= 0) & (nearest < len(history.failed))
    return units[np.argsort(-score)]
