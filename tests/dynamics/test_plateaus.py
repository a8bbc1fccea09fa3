import math

import jax
import numpy as np
import pytest
from reference import rows, scipy_flow

import jaxsing as js
from jaxsing.dynamics.plateau.stalls import find_stalls

S = js.Singularity


def report_of(student, teacher, t_end, **options):
    return js.plateaus(js.flow(student, teacher, t_end, **options))


def test_table_2_has_one_plateau_and_one_crossing(teacher):
    report = report_of(js.guo.table_2_start(), teacher, 6000)
    (plateau,), (crossing,) = report, report.crossings
    assert crossing.t == pytest.approx(1104.852, abs=1e-3)
    assert (crossing.unit, crossing.pair, crossing.z) == (1, (1, 2), 1)
    assert (plateau.singularity, plateau.unit, plateau.side) == (S.ELIMINATION, 1, S.OPPOSITE)
    assert plateau.left
    assert plateau.loss == pytest.approx(4.02355e-4, rel=2e-3)

    times = [plateau.start, crossing.t, plateau.end]
    start, middle, end = scipy_flow(js.guo.table_2_start(), teacher, times)
    assert abs(middle[0, -1]) < 1e-7
    for weights, factor in [(start, 1.1), (end, 1 / 1.1)]:
        loss = js.loss(js.MLP(weights[:, :-1], weights[:, -1]), teacher)
        assert loss == pytest.approx(factor * plateau.loss, rel=1e-5)


@pytest.mark.parametrize(("t_end", "end", "left"), [(6000, 6000, False), (1e7, 2.999e6, True)])
def test_table_1_stalls_at_the_opposite_singularity(teacher, t_end, end, left):
    report = report_of(js.guo.table_1_start(), teacher, t_end)
    (plateau,) = report
    assert (plateau.end, plateau.left) == (pytest.approx(end, rel=1e-3), left)
    assert (plateau.singularity, plateau.pair, plateau.unit) == (S.OPPOSITE, (1, 2), None)
    assert plateau.loss == pytest.approx(4.02355e-4, rel=1e-4)
    assert ("still on it" in str(report)) != left
    assert not report.crossings


@pytest.mark.parametrize(
    ("rate", "scale", "t_end"), [(1e-4, 1, 6e3), (1, 1e-3, 1e90), (50, 1e4, 4e3)]
)
def test_the_units_of_time_and_loss_do_not_matter(teacher, rate, scale, t_end):
    start = js.guo.table_2_start()
    expected = report_of(start, teacher, 6000)
    scaled = (js.MLP(net.inner, scale * net.outer) for net in (start, teacher))
    report = report_of(*scaled, t_end / rate, rate=(rate / scale**2, rate))
    (plateau,), (crossing,) = report, report.crossings
    np.testing.assert_allclose(
        [plateau.start * rate, plateau.end * rate, plateau.loss / scale**2, crossing.t * rate],
        [expected[0].start, expected[0].end, expected[0].loss, expected.crossings[0].t],
        rtol=2e-3,
    )


def test_the_saved_points_do_not_matter(teacher):
    run = js.flow(js.guo.table_2_start(), teacher, 6000)
    # The run that `points=2` gives, in the shape that is already compiled.
    ends = np.minimum(np.arange(len(run.t)), 1) * (len(run.t) - 1)
    bare = jax.tree.map(lambda leaf: leaf[ends] if np.shape(leaf)[:1] == run.t.shape else leaf, run)
    assert len(set(bare.t.tolist())) == 2
    assert str(js.plateaus(bare)) == str(js.plateaus(run))


def test_swapping_and_flipping_units_renames_the_cause(teacher):
    (J1, J2), (w1, w2) = js.guo.table_2_start().inner, js.guo.table_2_start().outer
    report = report_of(js.MLP([-J2, J1], [-w2, w1]), teacher, 6000)
    assert (report[0].unit, report[0].side, report.crossings[0].z) == (2, S.OVERLAP, -1)


def test_a_weak_unit_is_the_cause_of_a_plateau_that_enters_no_region(teacher):
    start = js.guo.table_2_start()
    report = report_of(js.MLP(1e-6 * start.inner, 1e-6 * start.outer), teacher, 1e8)
    at_origin, second = report
    assert at_origin.loss == pytest.approx(js.loss(js.MLP(start.inner, [0, 0]), teacher))
    assert (second.singularity, second.unit) == (S.ELIMINATION, 1)


def test_the_symmetric_plateau_of_saad_and_solla():
    start = js.MLP([[1e-4, 0], [0, 2e-4]], [1, 1])
    (plateau,) = report_of(start, js.MLP(np.eye(2), [1, 1]), 1e4, rate=(1, 0))
    assert plateau.loss == pytest.approx(2 / 6 - 4 / math.pi * math.asin(1 / 4), rel=1e-5)
    assert (plateau.singularity, plateau.left) == (S.OVERLAP, True)


@pytest.mark.parametrize("t_end", [0, 1e-3, 0.1, 1, 3])
@pytest.mark.parametrize("scale", [1, 1e-3])
def test_the_start_of_a_run_is_no_plateau(teacher, t_end, scale):
    nets = (js.MLP(net.inner, scale * net.outer) for net in (js.guo.table_1_start(), teacher))
    assert not report_of(*nets, t_end / scale**2, rate=(1, 0))


@pytest.mark.parametrize("error", [0, 1e-3, 0.1])
def test_the_approach_to_a_solution_is_no_plateau(teacher, error):
    near = rows(teacher) + error * np.random.default_rng(0).normal(size=(2, 3))
    report = report_of(js.MLP(near[:, :-1], near[:, -1]), teacher, 1e9)
    assert str(report) == "No plateau\nNo crossing of |z| = 1"


@pytest.mark.parametrize("t_end", [1e4, 1e7])
def test_a_run_can_begin_on_a_plateau(teacher, t_end):
    stalled = js.flow(js.guo.table_1_start(), teacher, 6000).final
    (plateau,) = report_of(stalled, teacher, t_end)
    assert (plateau.start, plateau.left) == (0, t_end > 3e6)


def test_a_run_that_failed_has_no_plateau(teacher):
    assert not report_of(js.MLP(teacher.inner, [np.nan, 1]), teacher, 10)


def test_a_brief_plateau_late_in_a_run_is_found():
    t = np.concatenate([[0], 1e6 + np.linspace(0, 300, 3000)])
    loss = sum(
        size / (1 + np.exp(np.minimum(t - when, 500)))
        for size, when in [(1, 1e6 + 50), (0.1, 1e6 + 200)]
    )
    first, second = find_stalls(t, loss, floor=1e-12, wait=10)
    assert (first.start, math.exp(first.level)) == (0, pytest.approx(1.1))
    assert math.exp(second.level) == pytest.approx(0.1)
    np.testing.assert_allclose(
        [second.start - 1e6, second.end - 1e6], [50 + math.log(99), 200 - math.log(10)], atol=0.01
    )


@pytest.mark.parametrize(
    "loss", [lambda t: np.exp(-t) + 1e-4 * np.exp(-t / 1e4), lambda t: 1 / np.sqrt(1 + t)]
)
def test_slow_convergence_is_no_plateau(loss):
    t = np.append(0, np.geomspace(1e-3, 1e6, 2000))
    assert not find_stalls(t, loss(t), floor=1e-12, wait=10)


def test_online_runs_have_their_plateau_and_not_their_noise_floor(teacher):
    options = {"t_end": 2e4, "noise": 0.05, "seed": range(8)}
    runs, floors = (
        js.sgd(start, teacher, **options) for start in (js.guo.table_2_start(), teacher)
    )
    for index in range(8):
        run = runs[index]
        (plateau,) = report = js.plateaus(run)
        assert plateau.left
        assert plateau.start < 100
        assert 0.5 < plateau.end / run.t[np.argmax(run.loss < 2e-4)] < 1
        assert 4e-4 < plateau.loss < 5.5e-4
        assert plateau.start < report.crossings[0].t < plateau.end
        assert not js.plateaus(floors[index])
    with pytest.raises(ValueError, match=r"one run, got a batch of shape \(8,\)"):
        js.plateaus(runs)


def test_an_online_run_can_end_on_a_plateau(teacher):
    runs = js.sgd(js.guo.table_1_start(), teacher, t_end=1000, noise=0.05, seed=range(8))
    assert [(plateau.end, plateau.left) for plateau in js.plateaus(runs[0])] == [(1000, False)]


def test_a_long_list_of_crossings_prints_short(teacher):
    (crossing,) = report_of(js.guo.table_2_start(), teacher, 6000).crossings
    lines = str(js.PlateauReport((), (crossing,) * 500)).splitlines()
    assert (len(lines), lines[-1].split()[0]) == (10, "500")


def test_only_a_run_is_accepted(teacher):
    with pytest.raises(TypeError, match="result of flow or sgd, got MLP"):
        js.plateaus(teacher)
