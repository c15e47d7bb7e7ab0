"""How good and how fast the tuner is: regret against Optuna's TPE, and time against a loop."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import mlsubmit
from mlsubmit.host import folders, javaopts
from mlsubmit.host.installation import find_installation
from mlsubmit.tuning.samplers import Tuner, suggest
from mlsubmit.tuning.search import Search
from mlsubmit.tuning.space import Choice, History, Params, Range, Space
from mlsubmit.tuning.study import Study, Target, load_study
from mlsubmit.tuning.trials import Store, Trial

TRIALS = 30

KERNEL_RIDGE = """
D = read($data, format="csv")
X = scale(D[, 1:(ncol(D) - 1)], TRUE, TRUE)
y = D[, ncol(D)]
[variances, axes] = eigen(t(X) %*% X)
Z = X %*% axes[, (ncol(X) - $k + 1):ncol(X)]
squares = max(-2 * Z %*% t(Z) + rowSums(Z ^ 2) + t(rowSums(Z ^ 2)), 0)
if ($kernel == "gauss") K = exp(-$gamma * squares)
else if ($kernel == "laplace") K = exp(-$gamma * sqrt(squares))
else K = 1 / (1 + $gamma * squares)
n = 250
centre = mean(y[1:n, ])
w = solve(K[1:n, 1:n] + diag(matrix($reg, n, 1)), y[1:n, ] - centre)
error = K[(n + 1):nrow(K), 1:n] %*% w + centre - y[(n + 1):nrow(K), ]
print("rmse=" + sqrt(mean(error ^ 2)))
"""
SMALL_SCRIPT = """
X = rand(rows=200, cols=10, seed=1)
y = X %*% seq(1, 10) + rand(rows=200, cols=1, pdf="normal", seed=2)
w = solve(t(X[1:20, ]) %*% X[1:20, ] + diag(matrix($reg, 10, 1)), t(X[1:20, ]) %*% y[1:20, ])
print("rmse=" + sqrt(mean((X[21:200, ] %*% w - y[21:200, ]) ^ 2)))
"""
HARTMANN_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


class Problem(NamedTuple):
    """Without a known `minimum`, regret counts from the best value that any search found."""

    name: str
    loss: Callable[[Params], float]
    parameters: dict[str, dict[str, object]]
    minimum: float | None
    allowed_ratio: float = 1.0


def branin(p: Params) -> float:
    valley = p["y"] - 5.1 / (4 * math.pi**2) * p["x"] ** 2 + 5 / math.pi * p["x"] - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(p["x"]) + 10


def hartmann(p: Params) -> float:
    distances = HARTMANN_WIDTHS * (np.array(list(p.values())) - HARTMANN_CENTRES) ** 2
    return float(-np.array([1, 1.2, 3, 3.2]) @ np.exp(-distances.sum(axis=1)))


def mixed(p: Params) -> float:
    """The best rate depends on the solver, and the integer has local minima."""
    floor, best_power = {"a": (1, -1.5), "b": (0, -3), "c": (0.4, -4), "d": (2, -2)}[p["solver"]]
    depth = abs(p["depth"] - 13) / 6 + 0.2 * (1 - math.cos(p["depth"] - 13))
    rate = 0.3 * (math.log10(p["rate"]) - best_power) ** 2
    return floor + depth + rate + 0.25 * math.log2(p["batch"] / 64) ** 2


def between(low: float, high: float, kind: str = "float", scale: str = "linear") -> dict:
    return {"bounds": [low, high], "type": kind, "scale": scale}


def formulas() -> list[Problem]:
    varied = {
        "rate": between(1e-6, 10, scale="log"),
        "depth": between(2, 40, "int"),
        "solver": {"choice": list("abcd")},
        "batch": {"choice": [16, 32, 64, 128, 256]},
    }
    return [
        Problem("Branin", branin, {"x": between(-5, 10), "y": between(0, 15)}, 0.39788736, 0.2),
        Problem("Hartmann-6", hartmann, {f"x{i}": between(0, 1) for i in range(6)}, -3.32236801),
        Problem("Mixed", mixed, varied, 0.0),
    ]


def kernel_ridge(session: "mlsubmit.Session", folder: Path) -> Problem:
    """Held-out error on the diabetes data of Efron et al., which scikit-learn ships."""
    from sklearn.datasets import load_diabetes

    data, script = folder / "diabetes.csv", folder / "kernel_ridge.dml"
    np.savetxt(data, np.column_stack(load_diabetes(return_X_y=True)), delimiter=",")
    script.write_text(KERNEL_RIDGE)

    def loss(params: Params) -> float:
        job = session.submit(script, nvargs={"data": data, **params}, exec="singlenode")
        return Target("rmse").read(job.stdout.splitlines())

    parameters = {
        "reg": between(1e-6, 100, scale="log"),
        "gamma": between(1e-4, 10, scale="log"),
        "k": between(1, 11, "int"),
        "kernel": {"choice": ["gauss", "laplace", "cauchy"]},
    }
    return Problem("DML kernel ridge", loss, parameters, None)


class InProcess(NamedTuple):
    """Lets the real study loop call a function."""

    function: Callable[[Params], float]
    setup: str = ""

    def run(self, number: int, params: Params, folder: Path) -> Trial:
        return Trial(number, params, self.function(params), 0.0)

    def close(self) -> None:
        pass

    wind_down = close


def study_of(problem: Problem, path: Path, goal: str) -> Study:
    target = {"name": "value", "goal": goal}
    path.write_text(json.dumps({"target": target, "parameters": problem.parameters}))
    return load_study(path)


def ours(study: Study, function: Callable[[Params], float], seed: int) -> float:
    store = Store(study.folder)
    with store.locked():
        search = Search(study, store, InProcess(function), seed, None)
        search.run(TRIALS, parallel=1, max_failures=1)
    return min(study.target.loss(trial.value) for trial in search.trials)


def tpe(study: Study, function: Callable[[Params], float], seed: int, joint: bool) -> float:
    import optuna

    def draw(trial: optuna.Trial, p: Range | Choice) -> object:
        if isinstance(p, Choice):
            return trial.suggest_categorical(p.name, p.values)
        if p.whole:
            return trial.suggest_int(p.name, p.low, p.high - 1, log=p.log)
        return trial.suggest_float(p.name, p.low, p.high, log=p.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    peer = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, multivariate=joint),
        direction="maximize" if study.target.maximize else "minimize",
    )
    peer.optimize(lambda t: function({p.name: draw(t, p) for p in study.space.parameters}), TRIALS)
    return study.target.loss(peer.best_value)


def compare(problem: Problem, seeds: int, folder: Path) -> bool:
    """Odd seeds maximise the negated loss. The better of TPE's two modes is the one to beat."""
    rows = []
    for seed in range(seeds):
        path = folder / f"{problem.name}-{seed}.yaml"
        study = study_of(problem, path, ("minimize", "maximize")[seed % 2])

        def value(params: Params, study: Study = study) -> float:
            return study.target.loss(problem.loss(params))

        rows.append(
            [ours(study, value, seed), *(tpe(study, value, seed, j) for j in (False, True))]
        )
    regrets = np.array(rows) - (np.min(rows) if problem.minimum is None else problem.minimum)
    own, *peers = np.median(regrets, axis=0)
    low, high = np.percentile(regrets[:, 0], [25, 75])
    print(
        f"{problem.name}: median regret {own:.2g} (quartiles {low:.2g} to {high:.2g}; minimize "
        f"{median(regrets[::2, 0]):.2g}, maximize {median(regrets[1::2, 0]):.2g}); "
        f"TPE {peers[0]:.2g} independent, {peers[1]:.2g} multivariate"
    )
    return verdict("ratio", own / min(peers), problem.allowed_ratio)


def regret(options: argparse.Namespace, folder: Path) -> bool:
    return all([compare(problem, options.seeds, folder) for problem in formulas()])  # noqa: C419


def model(options: argparse.Namespace, folder: Path) -> bool:
    with mlsubmit.Session() as session:
        return compare(kernel_ridge(session, folder), options.seeds, folder)


def suggestion(options: argparse.Namespace, folder: Path) -> bool:
    met = True
    rng = np.random.default_rng(0)
    for width in (2, 6, 20):
        space = Space(tuple(Range(f"x{i}", 0, 1) for i in range(width)))
        units = rng.random((200, width))
        losses = np.sin(5 * units).sum(axis=1) + rng.normal(0, 0.05, 200)
        history = History([space.params_at(row) for row in units], list(losses))
        suggest(Tuner(), space, history, rng)  # loads scikit-learn, which a study does once
        slowest = max(timed(suggest, Tuner(), space, history, rng)[0] for _ in range(5))
        print(f"Suggestion with 200 trials of {width} parameters, slowest of 5")
        met &= verdict("seconds", slowest, 1)
    return met


def study(options: argparse.Namespace, folder: Path) -> bool:
    """The whole `mlsubmit tune` process, beside spark-submit run once for each of its points."""
    script, path = folder / "small.dml", folder / "small.yaml"
    script.write_text(SMALL_SCRIPT)
    parameters = {"reg": between(1e-6, 10, scale="log")}
    path.write_text(
        json.dumps({"script": script.name, "target": {"name": "rmse"}, "parameters": parameters})
    )
    installation = find_installation(None, None)
    plain = [str(installation.spark.submit), "--master", "local[*]", "--driver-java-options"]
    plain += [javaopts.join(javaopts.runtime_options(installation)), "--class"]
    plain += [f"{installation.runtime.package}.api.DMLScript", str(installation.runtime.jar)]

    def output(*argv: str) -> str:
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=True).stdout

    tune = [sys.executable, "-m", "mlsubmit", "tune", str(path), "--iter", str(TRIALS), "--json"]
    own, printed = timed(output, *tune, "--seed", "1")
    loop = 0.0
    sample = json.loads(printed)["trials"][: options.loop]
    for trial in sample:
        reg = f"reg={trial['params']['reg']}"
        seconds, printed = timed(output, *plain, "-f", str(script), "-nvargs", reg)
        loop += seconds * TRIALS / len(sample)
        if not math.isclose(Target("rmse").read(printed.splitlines()), trial["value"]):
            raise SystemExit(f"spark-submit and the study disagree at {reg}")
    print(f"Study of {TRIALS} trials: {own:.1f} s; loop over spark-submit: {loop:.1f} s")
    if len(sample) < TRIALS:
        print(f"  the loop's time is scaled up from {len(sample)} runs")
    return verdict("ratio", own / loop, 0.2)


def timed(function: Callable, *args: object) -> tuple[float, object]:
    started = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - started, result


def verdict(what: str, figure: float, limit: float) -> bool:
    print(f"  {what} {figure:.2g}, target {limit:g}: {'met' if figure <= limit else 'MISSED'}")
    return figure <= limit


def main(argv: list[str]) -> int:
    parts = {part.__name__: part for part in (regret, model, suggestion, study)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks tuning", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=20, help="studies a problem; at least 2")
    parser.add_argument("--loop", type=int, default=TRIALS, help="spark-submit runs to time")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        # Thousands of trials should not fill the user's own list of jobs.
        os.environ.setdefault("MLSUBMIT_CACHE", str(folders.cache_folder()))
        os.environ["MLSUBMIT_HOME"] = folder
        met = [parts[name](options, Path(folder)) for name in options.only]
    return 0 if all(met) else 1
