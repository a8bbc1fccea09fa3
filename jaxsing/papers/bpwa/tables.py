"""The paper's numbers and claims, beside ours."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxsing.papers.bpwa.experiments import XOR_GOAL, Experiments, Trials
from jaxsing.papers.table import Table


class Printed(NamedTuple):
    """A row of one of the paper's tables. `score` is the test error, or the share of successes."""

    train: float
    score: float
    seconds: float


SINC = {"BPWA": Printed(64.9672, 0.35481, 36.4992), "LM": Printed(64.5062, 0.79746, 63.4133)}
HERMITE = {"BPWA": Printed(0.96476, 0.3118, 0.052812), "LM": Printed(0.8564, 0.494, 0.22542)}
XOR = {"BPWA": Printed(0.024438, 0.98, 0.23203), "LM": Printed(0.02544, 0.81, 0.79188)}

_Measure = Callable[[Trials, Trials], str]  # Of BPWA and of LM.
_LEGEND = "U starts from U[−1, 1], and NW from Nguyen–Widrow"
_PAIRINGS = {"BPWA U, LM NW": ("U", "NW"), "Both U": ("U", "U"), "Both NW": ("NW", "NW")}


def table_1(experiments: Experiments) -> Table:
    """Sinc."""
    return _regression("Table 1: Sinc, 1-20-1", SINC, experiments.sinc, experiments.data_sets)


def table_2(experiments: Experiments) -> Table:
    """Hermite."""
    title = "Table 2: Hermite, 1-10-1"
    return _regression(title, HERMITE, experiments.hermite, experiments.data_sets)


def table_3(experiments: Experiments) -> Table:
    """XOR."""
    paper = [
        [f"Paper {name}", f"{row.score:.0%}", _cell(row.train), "", "", _ms(row.seconds)]
        for name, row in XOR.items()
    ]
    ours = [
        [name, f"{_solved(trials):.0%}", *_spread(trials.train), _ms(trials.seconds.mean())]
        for name, trials in experiments.xor.items()
    ]
    return Table(
        f"Table 3: XOR, 2-2-1, over {experiments.data_sets} trials. {_LEGEND}. "
        f"A success has a sum of squares below {XOR_GOAL}",
        ["Method", "Success", "Error mean", "Error median", "Error worst", "Mean ms"],
        paper + ours,
    )


def claims(experiments: Experiments) -> Table:
    """The paper's comparisons of BPWA with LM, for unequal and for equal starts."""
    rows = []

    def compare(claim: str, paper: str, results: dict[str, Trials], measure: _Measure) -> None:
        ours = [
            measure(results[f"BPWA, {bpwa}"], results[f"LM, {lm}"])
            for bpwa, lm in _PAIRINGS.values()
        ]
        rows.append([claim, paper, *ours])

    for name, printed, results in [
        ("Sinc", SINC, experiments.sinc),
        ("Hermite", HERMITE, experiments.hermite),
    ]:
        gain = _cell(printed["LM"].score / printed["BPWA"].score)
        compare(f"{name}: mean test error, LM/BPWA", gain, results, _mean_gain)
        compare(f"{name}: median test error, LM/BPWA", "", results, _median_gain)
        compare(f"{name}: trials that BPWA wins", "", results, _wins)
        compare(f"{name}: time, LM/BPWA", _printed_speedup(printed), results, _speedup)
    rates = f"{XOR['BPWA'].score:.0%}, {XOR['LM'].score:.0%}"
    compare("XOR: success of BPWA, of LM", rates, experiments.xor, _success_rates)
    compare("XOR: time, LM/BPWA", _printed_speedup(XOR), experiments.xor, _speedup)
    return Table(f"The paper's claims. {_LEGEND}", ["Claim", "Paper", *_PAIRINGS], rows)


def _regression(
    title: str, printed: dict[str, Printed], results: dict[str, Trials], count: int
) -> Table:
    target = printed["BPWA"].score
    paper = [
        [f"Paper {name}", _cell(train, 4), "", _cell(test), "", "", "", _ms(seconds)]
        for name, (train, test, seconds) in printed.items()
    ]
    ours = [
        [
            name,
            _cell(train.mean(), 4),
            _cell(np.median(train), 4),
            *_spread(test),
            f"{np.mean(test <= target):.0%}",
            _ms(seconds.mean()),
        ]
        for name, (train, test, seconds) in results.items()
    ]
    errors = ["Train mean", "Train median", "Test mean", "Test median", "Test worst"]
    return Table(
        f"{title}, sums of squares over {count} trials. {_LEGEND}. "
        f"A success has a test error of at most {target:.3f}",
        ["Method", *errors, "Success", "Mean ms"],
        paper + ours,
    )


def _mean_gain(bpwa: Trials, lm: Trials) -> str:
    return _cell(lm.test.mean() / bpwa.test.mean())


def _median_gain(bpwa: Trials, lm: Trials) -> str:
    return _cell(np.median(lm.test) / np.median(bpwa.test))


def _wins(bpwa: Trials, lm: Trials) -> str:
    return f"{np.mean(bpwa.test < lm.test):.0%}"


def _speedup(bpwa: Trials, lm: Trials) -> str:
    return _cell(lm.seconds.mean() / bpwa.seconds.mean(), 2)


def _printed_speedup(printed: dict[str, Printed]) -> str:
    return _cell(printed["LM"].seconds / printed["BPWA"].seconds, 2)


def _success_rates(bpwa: Trials, lm: Trials) -> str:
    return f"{_solved(bpwa):.0%}, {_solved(lm):.0%}"


def _solved(trials: Trials) -> float:
    return float(np.mean(trials.train < XOR_GOAL))


def _spread(errors: np.ndarray) -> list[str]:
    return [_cell(statistic(errors)) for statistic in (np.mean, np.median, np.max)]


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:,.{0 if seconds >= 0.01 else 1}f}"


def _cell(value: float, digits: int = 3) -> str:
    return f"{value:#.{digits}g}".rstrip(".")
