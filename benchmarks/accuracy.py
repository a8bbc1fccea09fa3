"""Score the defaults of `fit` on test data, and print the table of docs/fit-benchmarks.md."""

import argparse
import functools
import warnings
from collections.abc import Callable

import numpy as np
from problems import PROBLEMS, Problem
from race import timed
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxsing as js
from jaxsing.sklearn import BPWAClassifier

_SUMS_OF_SQUARES = ("Hermite", "Sinc")


def score(name: str, predicted: np.ndarray, truth: np.ndarray) -> float:
    """The paper's sum of squares, the percentage of wrong digits, or the root mean square."""
    if name == "Digits":
        return 100 * np.mean(predicted.argmax(1) != truth.argmax(1))
    squares = (predicted - truth) ** 2
    return squares.sum() if name in _SUMS_OF_SQUARES else np.sqrt(squares.mean())


def perceptron(problem: Problem, seed: int, solver: str) -> np.ndarray:
    """scikit-learn's network of the same width, on standardised data, with 1,000 iterations."""
    x, y, x_test, _, hidden = problem
    options = {"solver": solver, "max_iter": 1000, "random_state": seed}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if y.ndim == 2:
            model = make_pipeline(StandardScaler(), MLPClassifier((hidden,), **options))
            return model.fit(x, y.argmax(1)).predict_proba(x_test)
        model = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=hidden, **options))
        return y.mean() + y.std() * model.fit(x, (y - y.mean()) / y.std()).predict(x_test)


def classifier(problem: Problem, seed: int) -> np.ndarray:
    """Our estimator, for the one problem that has classes."""
    if problem.y.ndim == 1:
        return np.full_like(problem.y_test, np.nan)
    model = BPWAClassifier(problem.hidden, random_state=seed)
    return model.fit(problem.x, problem.y.argmax(1)).predict_proba(problem.x_test)


def by_method(method: str, problem: Problem, seed: int) -> np.ndarray:
    """100 iterations of another of our methods, from the start that the seed gives to all."""
    result = js.fit(*problem[:2], problem.hidden, method=method, max_iterations=100, seed=seed)
    return result.predict(problem.x_test)


PEERS: dict[str, Callable[[Problem, int], np.ndarray]] = {
    "BPWAClassifier": classifier,
    "bpwa": functools.partial(by_method, "bpwa"),
    "lm": functools.partial(by_method, "lm"),
    "Linear": lambda p, _: LinearRegression().fit(p.x, p.y).predict(p.x_test),
    "scikit-learn, Adam": lambda p, seed: perceptron(p, seed, "adam"),
    "scikit-learn, L-BFGS": lambda p, seed: perceptron(p, seed, "lbfgs"),
}


def main() -> None:
    """A row for each problem, with the mean over the trials."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000, help="of the first trial")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    print("| " + " | ".join(["Problem", "jaxsing", "Worst", "Median ms", *options.peers]) + " |")
    print("|---" + "|--:" * (3 + len(options.peers)) + "|")
    for name in options.only:
        rows = []
        for seed in seeds:
            problem = PROBLEMS[name](seed)
            seconds, result = timed(js.fit, problem.x, problem.y, problem.hidden, seed=seed)
            answers = [result.predict(problem.x_test)]
            answers += [PEERS[peer](problem, seed) for peer in options.peers]
            rows.append([seconds, *(score(name, answer, problem.y_test) for answer in answers)])
        seconds, ours, *others = np.transpose(rows)
        cells = [f"{value:.4g}" for value in (ours.mean(), ours.max())]
        cells += [f"{1e3 * np.median(seconds):,.0f}", *(f"{part.mean():.4g}" for part in others)]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    x, y, *_, hidden = js.chen.xor()
    solved = sum(result.error < 0.01 for result in js.fit(x, y, hidden, seed=seeds))
    print(f"\nXOR is solved from {solved} of {len(seeds)} seeds.")


if __name__ == "__main__":
    main()
