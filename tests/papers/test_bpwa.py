import numpy as np
import pytest
from scipy import special

import jaxsing as js
from jaxsing.papers.bpwa import FIGURES, TABLES, Experiments
from jaxsing.papers.bpwa.experiments import Trials


@pytest.fixture(scope="module")
def experiments():
    """Hermite's data stand in for the other two, whose shapes would each compile."""
    experiments = Experiments(3, 5)
    vars(experiments).update(sinc=experiments.hermite, xor=experiments.hermite)
    return experiments


def cells(table, first):
    return dict(zip(table.header, next(row for row in table.rows if row[0] == first), strict=True))


def test_a_trial_is_the_papers_algorithm_written_in_numpy(experiments):
    x, y, x_test, y_test, hidden = js.chen.hermite(6)
    start = js.fit(x, y, hidden, method="elm", init="uniform", standardize=False, seed=6).model
    slope, bias, errors = np.array(start.inner).T, np.array(start.inner_bias), []

    def features(x):
        return np.column_stack([special.expit(x @ slope + bias), np.ones(len(x))])

    for _ in range(101):
        h = features(x)
        beta = np.linalg.pinv(h, rtol=1000 * np.finfo(float).eps) @ y
        residual = y - h @ beta
        errors.append((residual @ residual, np.sum((features(x_test) @ beta - y_test) ** 2)))
        delta = (np.outer(residual, beta) * h * (1 - h))[:, :-1]
        slope, bias = slope + 0.01 * x.T @ delta, bias + 0.01 * delta.sum(0)

    for name, expected in [("ELM, U", errors[0]), ("BPWA, U", min(errors))]:
        trials = experiments.hermite[name]
        np.testing.assert_allclose([trials.train[1], trials.test[1]], expected, rtol=1e-4)


def test_the_tables_summarise_the_trials(experiments):
    made_up = Experiments(3, 0)
    poor = Trials(np.array([0.002, 0.5, 1.1]), np.array([0.2, 0.4, 6.0]), np.full(3, 0.06))
    good = Trials(np.full(3, 0.001), np.array([0.3, 0.1, 0.1]), np.full(3, 0.02))
    results = dict.fromkeys(experiments.hermite, good) | {"LM, NW": poor}
    vars(made_up).update(sinc=results, hermite=results, xor=results)

    row = list(cells(TABLES["table-2"](made_up), "LM, NW").values())
    assert row[1:] == ["0.5340", "0.5000", "2.20", "0.400", "6.00", "33%", "60"]
    assert cells(TABLES["table-1"](made_up), "Paper BPWA")["Test mean"] == "0.355"
    row = list(cells(TABLES["table-3"](made_up), "LM, NW").values())
    assert row[1:] == ["33%", "0.534", "0.500", "1.10", "60"]
    assert [row[1:] for row in TABLES["claims"](made_up).rows[:4]] == [
        ["2.25", "13.2", "1.00", "13.2"],
        ["", "4.00", "1.00", "4.00"],
        ["", "67%", "0%", "67%"],
        ["1.7", "3.0", "1.0", "3.0"],
    ]


@pytest.mark.parametrize("name", TABLES)
def test_every_table_is_rectangular(experiments, name):
    table = TABLES[name](experiments)
    assert {len(row) for row in table.rows} == {len(table.header)}


def test_the_figure_draws_every_method(experiments):
    for ax in FIGURES["errors"](experiments).axes:
        drawn = {line.get_label(): line.get_xdata()[-1] for line in ax.lines}
        assert drawn == {name: trials.test.max() for name, trials in experiments.hermite.items()}
