import math
import statistics

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mlsubmit.errors import SetupError
from mlsubmit.tuning import samplers
from mlsubmit.tuning.samplers import Tuner, suggest
from mlsubmit.tuning.space import TOP, Choice, History, Range, Space

SQUARE = Space((Range("x", 0, 1), Range("y", 0, 1)))


def bowl(p):
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.7) ** 2


def search(function, space, count, tuner=None, seed=0):
    history = History([], [], [])
    for step in range(count):
        params = suggest(tuner or Tuner(), space, history, np.random.default_rng([seed, step]))
        if params is None:
            break
        assert params in space
        loss = function(params)
        if loss is None:
            history.failed.append(params)
        else:
            history.succeeded.append(params)
            history.losses.append(loss)
    return history


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.floats(-1e12, 1e12), st.floats(1e-9, 1e12), st.floats(0, TOP), st.booleans(), st.booleans()
)
def test_values_stay_within_their_bounds(low, width, unit, whole, log):
    low, high = (math.ceil(low), math.ceil(low + width)) if whole else (low, low + width)
    assume(low < high)
    parameter = Range("x", low, high, whole, log and low > 1e-150)
    value = parameter.value_at(unit)
    assert low <= value < high
    assert type(value) is (int if whole else float)
    assert -1e-9 <= parameter.unit_of(value) <= 1 + 1e-9


def test_a_log_scale_gives_each_decade_its_share():
    space = Space((Range("x", 1e-6, 1, log=True),))
    losses = search(lambda p: p["x"], space, 60, Tuner("random")).losses
    assert 1e-4 < statistics.median(losses) < 1e-2


def test_a_grid_takes_all_integers_and_five_floats():
    space = Space((Range("k", 2, 4, whole=True), Range("x", 0, 1)))
    points = search(lambda p: 0, space, 99, Tuner("grid")).points
    assert list(map(space.key, points)) == [(k, x) for k in (2, 3) for x in (0, 0.2, 0.4, 0.6, 0.8)]
    huge = Space((Range("k", 0, 10**15, whole=True),))
    assert next(huge.grid()) == {"k": 0}
    assert list(huge.grid(2)) == [{"k": 0}, {"k": 5 * 10**14}]


@pytest.mark.parametrize("name", [pytest.param("gp", marks=pytest.mark.slow), "random", "grid"])
def test_a_finite_space_is_covered_once(name):
    space = Space((Range("k", 1, 5, whole=True, log=True), Choice("s", ("a", "b", "c"))))
    points = search(lambda p: None if p["s"] == "c" else p["k"], space, 99, Tuner(name)).points
    assert len(points) == len(set(map(space.key, points))) == 12


def test_the_gp_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(samplers, "find_spec", lambda name: None)
    Tuner("random").check_installed()
    with pytest.raises(SetupError, match="scikit-learn"):
        Tuner("gp").check_installed()


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
class TestGaussianProcess:
    @pytest.mark.parametrize("method", ["ei", "ucb", "pi"])
    def test_it_finds_a_minimum(self, method):
        # Twenty random points come this close once in 50 studies.
        assert min(search(bowl, SQUARE, 20, Tuner("gp", method)).losses) < 3e-4

    def test_diverged_trials_hide_nothing(self):
        def cliff(p):
            return 1e300 if p["x"] > 0.75 else bowl(p)

        studies = [search(cliff, SQUARE, 25, seed=seed).losses for seed in range(3)]
        assert {max(losses) for losses in studies} == {1e300}
        assert statistics.median(map(min, studies)) < 1e-3

    def test_it_avoids_failures(self):
        history = search(lambda p: None if p["x"] > 0.5 else bowl(p), SQUARE, 30)
        assert 1 <= len(history.failed) <= 8  # of the 15 that chance would give
        assert min(history.losses) < 1e-3

    def test_running_trials_are_given_room(self):
        history = search(bowl, SQUARE, 6)._replace(running=[])
        for _ in range(3):
            history.running.append(suggest(Tuner(), SQUARE, history, np.random.default_rng(0)))
        a, b, c = map(SQUARE.key, history.running)
        assert min(math.dist(a, b), math.dist(a, c), math.dist(b, c)) > 0.02

    def test_a_flat_target_keeps_it_exploring(self):
        assert len(set(map(SQUARE.key, search(lambda p: 0.0, SQUARE, 12).points))) == 12

    def test_it_learns_from_a_long_history(self):
        history = search(bowl, SQUARE, 250, Tuner("random"))
        suggested = suggest(Tuner(), SQUARE, history, np.random.default_rng(0))
        assert bowl(suggested) < min(history.losses)
