import numpy as np
import pytest

import jaxsing as js
from jaxsing.papers.singularities import FIGURES, TABLES, Experiments


@pytest.fixture(scope="module")
def experiments():
    return Experiments(data_sets=2, seed=0)


@pytest.mark.parametrize("name", FIGURES)
def test_every_panel_has_a_curve_in_view_and_its_labels(experiments, name):
    for ax in FIGURES[name](experiments).axes:
        x, y = np.concatenate(
            [line.get_xydata() for line in ax.lines if len(line.get_xdata()) > 2]
        ).T
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        assert ((left <= x) & (x <= right) & (bottom <= y) & (y <= top)).sum() > 2
        assert all([ax.get_title("left"), ax.get_xlabel(), ax.get_ylabel()])


def test_the_claims_are_measured(experiments):
    ours = [row[2] for row in TABLES["claims"](experiments).rows]
    assert ours[:2] == ["t = 2,999,639", "1.25e-06"]
    assert {"t = 1104.852", "2 of 2 sets"} <= set(ours)


def test_bpwa_has_no_plateau_from_table_1s_start_but_has_from_others(experiments, teacher):
    assert experiments.rules["bpwa"].hitting_time == pytest.approx(192.672, abs=1e-3)
    assert not js.plateaus(experiments.rules["bpwa"])
    start = js.random_starts(12, 2, 2, seed=1)[11]
    run = js.flow(start, teacher, 1e7, rule="bpwa", target_loss=2e-4)
    (plateau,) = js.plateaus(run)
    assert 0.9 < plateau.end / run.hitting_time < 1
