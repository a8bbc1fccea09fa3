"""Time `fit` beside its peers, and print the tables of docs/fit-benchmarks.md.

Every entrant gets the same standardised data and the same start, and runs until it is within 2% of
the training error of 100 iterations of Levenberg–Marquardt. For Sinc that is 0.2%.
"""

import argparse
from collections.abc import Callable

import numpy as np
from problems import PROBLEMS, Problem
from race import timed
from trainers import flat_start, optimistix_lm, scipy_lm

import jaxsing as js

ENTRANTS = ["auto", "lm", "bpwa", "SciPy", "optimistix"]
_REPEAT_BELOW = 0.05  # Seconds. A quicker run is made three times, and the median counts.
_SLOW = 5.0  # Seconds. An entrant that takes longer gets only the first three trials.


def standardised(problem: Problem) -> Problem:
    """So that the peers gain from standard units too."""

    def both(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, scale = train.mean(0), np.where(train.std(0) > 0, train.std(0), 1)
        return (train - mean) / scale, (test - mean) / scale

    (x, x_test), (y, y_test) = both(problem.x, problem.x_test), both(problem.y, problem.y_test)
    return Problem(x, y, x_test, y_test, problem.hidden)


def entrants(name: str, seed: int) -> dict[str, Callable[[], bool]]:
    """For one trial, a call for each entrant that says whether it reached the goal."""
    x, y, _, _, hidden = standardised(PROBLEMS[name](seed))
    start = js.fit(x, y, hidden, method="lm", max_iterations=0, seed=seed).model
    reference = js.fit(x, y, start=start, method="lm", max_iterations=100)
    goal = reference.error * (1.002 if name == "Sinc" else 1.02)
    given = (np.column_stack([x, np.ones(len(x))]), y.reshape(len(y), -1), flat_start(start), goal)

    def ours(method: str, **options: int) -> Callable[[], bool]:
        # The same seed draws the same start.
        options |= {"seed": seed}
        return lambda: js.fit(x, y, hidden, method=method, goal=goal, **options).error <= goal

    return {
        "auto": ours("auto", restarts=0, decay=0),
        "lm": ours("lm"),
        "bpwa": ours("bpwa"),
        "SciPy": lambda: scipy_lm(*given),
        "optimistix": lambda: optimistix_lm(*given),
    }


def race(name: str, seeds: range, chosen: list[str]) -> dict[str, tuple[float, float, float]]:
    """Each entrant's median seconds, with a miss as infinite, its share of hits and compilation."""
    seconds: dict[str, list[float]] = {entrant: [] for entrant in chosen}
    slowest, compiling = dict.fromkeys(chosen, 0.0), dict.fromkeys(chosen, 0.0)
    for seed in seeds:
        calls = entrants(name, seed)
        for entrant in chosen:
            if slowest[entrant] > _SLOW and len(seconds[entrant]) >= 3:
                continue
            cold = timed(calls[entrant])[0] if seed == seeds[0] and entrant != "SciPy" else 0.0
            spent, reached = timed(calls[entrant])
            if spent < _REPEAT_BELOW:
                spent = np.median([spent, *(timed(calls[entrant])[0] for _ in range(2))])
            compiling[entrant] = max(compiling[entrant], cold - spent)
            slowest[entrant] = max(slowest[entrant], spent)
            seconds[entrant].append(spent if reached else np.inf)
    return {
        entrant: (np.sort(times)[len(times) // 2], np.isfinite(times).mean(), compiling[entrant])
        for entrant, times in seconds.items()
    }


def main() -> None:
    """Race on each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=ENTRANTS)
    parser.add_argument("--trials", type=int, default=11)
    parser.add_argument("--seed", type=int, default=1000, help="of the first trial")
    options = parser.parse_args()
    chosen = list(dict.fromkeys(["auto", *options.entrants]))
    print("| Problem | " + " | ".join(chosen) + " | Compilation, s |")
    print("|---" + "|--:" * (len(chosen) + 1) + "|")
    for name in options.only:
        results = race(name, range(options.seed, options.seed + options.trials), chosen)
        cells = []
        for entrant, (seconds, share, _) in results.items():
            lead = f"{seconds / results['auto'][0]:.1f}×, " * (entrant != "auto")
            time = f"{float(f'{1e3 * seconds:.3g}'):,g} ({lead}" if seconds < np.inf else "missed ("
            cells.append(f"{time}{share:.0%})")
        print(f"| {name} | " + " | ".join(cells) + f" | {results['auto'][2]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
