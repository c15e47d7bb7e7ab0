"""Ranks points by what a Gaussian process, fitted to the trials so far, expects of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import ThreadpoolController

from mlsubmit.tuning.space import TOP, Array, History, Space

_THREADS = ThreadpoolController()
# Fitting the kernel costs trials^2 x features a step, so long studies fit it on a sample.
_FIT_CELLS = 60_000
_STEPS = (0.2, 0.1, 0.05, 0.02, 0.005)
_UCB_DEVIATIONS = 1.5
_PI_MARGIN = 0.01
_LENGTH_SCALE = 0.5
_PESSIMISM = 0.8
_WORST = 6


def rank_by_model(space: Space, history: History, method: str, rng: np.random.Generator) -> Array:
    """Points of the unit cube, the most promising first."""
    losses = _warp(np.array(history.losses))
    # A failure counts as the worst result, which steers the search away from its surroundings.
    losses = np.append(losses, np.full(len(history.failed), losses.max()))
    units = space.units_of([*history.succeeded, *history.failed])
    leaders = units[np.argsort(losses)[:5]]
    # The matrices are small: more threads would only take cores from running trials.
    with _THREADS.limit(limits=1):
        known = space.features(units)
        model = GaussianProcessRegressor(_fit_kernel(known, losses, rng), optimizer=None)
        model.fit(known, losses)
        if history.running:
            # Believing the forecast for running trials leaves nothing to learn beside them.
            running = space.features(space.units_of(history.running))
            losses = np.append(losses, model.predict(running))
            known = np.vstack([known, running])
            model.fit(known, losses)
        best = model.predict(known).min()
        noise = model.kernel_.k2.noise_level

        def promise(candidates: Array) -> Array:
            mean, deviation = model.predict(space.features(candidates), return_std=True)
            return _acquire(method, best - mean, np.sqrt(np.maximum(deviation**2 - noise, 1e-12)))

        return _search(promise, leaders, rng)


def _warp(losses: Array) -> Array:
    """Standardises, and compresses the bad tail so that one diverged trial hides nothing."""
    losses = losses / np.abs(losses).max()
    middle = np.median(losses)
    spread = max(middle - losses.min() or losses.max() - middle, 1e-300)
    scaled = (losses - middle) / spread
    # Linear up to the median, then logarithmic, and never beyond _WORST.
    scaled = np.where(scaled > 0, _WORST * np.tanh(3 * np.arcsinh(scaled / 3) / _WORST), scaled)
    scaled = (scaled - scaled.mean()) / scaled.std()
    # The model expects zero where it knows nothing. With zero near the worst result, it does not
    # spend a short study on the cube's corners.
    shifted: Array = scaled - _PESSIMISM * scaled.max()
    return shifted


def _fit_kernel(known: Array, losses: Array, rng: np.random.Generator) -> Any:
    """The likeliest signal, length scales and noise, under priors that steady a short history."""
    count, width = known.shape
    room = max(int(math.sqrt(_FIT_CELLS / width)), 30)
    if count > room:
        order = np.argsort(losses)
        rest = rng.permutation(order[room // 3 :])
        sample = np.append(order[: room // 3], rest)[:room]
        known, losses = known[sample], losses[sample]
    # Normal priors on the logarithms of signal variance, length scales and noise variance.
    centre = np.array([0.0, *[math.log(_LENGTH_SCALE)] * width, -8.0])
    spread = np.array([1.5, *[1.0] * width, 3.0])

    def most_probable(likelihood: Any, start: Array, bounds: Array) -> tuple[Array, float]:
        def cost(theta: Array) -> tuple[float, Array]:
            value, gradient = likelihood(theta)
            distance = (theta - centre) / spread
            return value + distance @ distance / 2, gradient + distance / spread

        options = {"maxfun": 25, "ftol": 1e-4}
        found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        # Off the bounds, because scikit-learn warns of values on them.
        return np.clip(found.x, bounds[:, 0] + 0.01, bounds[:, 1] - 0.01), found.fun

    shape = Matern(np.full(width, _LENGTH_SCALE), (0.02, 50), nu=2.5)
    kernel = ConstantKernel(1.0, (0.01, 1000)) * shape + WhiteKernel(0.01, (1e-7, 2))
    return GaussianProcessRegressor(kernel, optimizer=most_probable).fit(known, losses).kernel_


def _acquire(method: str, gain: Array, deviation: Array) -> Array:
    """Higher is better. `gain` is the expected improvement on the best, and may be negative."""
    if method == "ucb":
        return gain + _UCB_DEVIATIONS * deviation
    if method == "pi":
        return (gain - _PI_MARGIN) / deviation
    z = gain / deviation
    expected: Array = gain * ndtr(z) + deviation * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return expected


def _search(promise: Callable[[Array], Array], leaders: Array, rng: np.random.Generator) -> Array:
    """Samples the cube, then ever closer around the best finds. Needs no gradient, so it
    serves integers and choices as well."""
    width = leaders.shape[1]
    units = rng.random((1000, width))
    scores = promise(units)
    for step in _STEPS:
        starts = np.repeat(np.vstack([units[np.argsort(-scores)[:5]], leaders[:3]]), 40, axis=0)
        moved = starts + step * rng.standard_normal(starts.shape)
        redrawn = rng.random(starts.shape) < 0.25 / width
        moved = np.clip(np.where(redrawn, rng.random(starts.shape), moved), 0, TOP)
        units, scores = np.vstack([units, moved]), np.append(scores, promise(moved))
    return units[np.argsort(-scores)]
