import diffrax
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import fisher, i1, network, rows, scipy_flow, stack, with_best_outer

import jaxsing as js
from jaxsing import Outcome

TABLE_1 = js.guo.table_1_start()
OTHER_RULES = ["natural", "bpwa"]
# Opposite, equal, dead and silent units, and a network that is all zeros.
SINGULAR = [
    [[0.3, -0.1, 0.2], [-0.3, 0.1, 0.9]],
    [[0.3, -0.1, 0.4], [0.3, -0.1, 0.4]],
    [[0.3, -0.1, 0.4], [0.0, 0.0, 0.0]],
    [[0.3, -0.1, 0.4], [0.5, 0.2, 0.0]],
    [[0.3, -0.1, 0.4], [-0.3 + 1e-9, 0.1, 0.9]],
    [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]],
]


def test_bpwa_leaves_the_plateau_at_the_reference_time(teacher):
    run = js.flow(TABLE_1, teacher, 1e5, rule="bpwa", target_loss=2e-4)
    assert run.loss[0] == pytest.approx(4.03114226e-4, rel=1e-8)
    assert run.hitting_time == pytest.approx(192.672, abs=1e-3)
    assert run.outcome == Outcome.SOLVED
    np.testing.assert_allclose(run.final.inner, [[0.7, 0.4], [-0.2, 0.5]], atol=1e-9)
    basins = js.sweep(TABLE_1, teacher, rule="bpwa", target_loss=2e-4)
    assert basins.hitting_time == pytest.approx(192.672, rel=1e-4)


def test_the_natural_gradient_decays_at_one_rate_near_a_solution(teacher):
    start = network(rows(teacher) + 1e-3 * np.arange(6).reshape(2, 3))
    run = js.flow(start, teacher, 3, rule="natural", damping=1e-12)
    np.testing.assert_allclose(run.loss, run.loss[0] * np.exp(-2 * run.t), rtol=1e-3)


@pytest.mark.parametrize(
    ("rule", "end", "options"),
    [("bpwa", 300, {}), ("natural", 2, {"damping": 1e-3})],
)
def test_flow_and_sweep_match_scipy(teacher, rule, end, options):
    run = js.flow(TABLE_1, teacher, end / 2, rule=rule, rate=2, **options)
    truth = scipy_flow(TABLE_1, teacher, np.asarray(run.t), (2, 2), rule, **options)
    np.testing.assert_allclose(rows(run.students), truth, atol=2e-7)
    np.testing.assert_allclose(rows(run.at(run.t[-9] * (1 + 1e-12))), truth[-9], atol=2e-7)
    basins = js.sweep(TABLE_1, teacher, end, rule=rule, tol=1e-9, **options)
    np.testing.assert_allclose(rows(basins.final), truth[-1], atol=2e-7)
    for name, value in {"rule": rule, **options}.items():
        assert run.settings[name] == basins.settings[name] == value


def test_another_solver_and_a_derivative_see_the_same_rule(teacher):
    def final_weight(end):
        return js.flow(TABLE_1, teacher, end, rule="bpwa", solver=diffrax.Tsit5()).final.outer[0]

    value, slope = jax.value_and_grad(final_weight)(100.0)
    truth = scipy_flow(TABLE_1, teacher, [99.99, 100, 100.01], rule="bpwa")[:, 0, -1]
    assert value == pytest.approx(truth[1], abs=1e-7)
    assert slope == pytest.approx((truth[2] - truth[0]) / 0.02, rel=1e-4)


@pytest.mark.parametrize("rule", OTHER_RULES)
@given(st.integers(0, 2**31))
def test_the_loss_falls_and_symmetric_copies_move_alike(teacher, rule, seed):
    start = js.random_starts(1, 2, 2, seed=seed)[0]
    run = js.flow(start, teacher, 1e3, rule=rule)
    assert (np.diff(run.loss) <= 1e-13).all()
    copy = js.flow(network(rows(start)[::-1] * [[1], [-1]]), teacher, 1e3, rule=rule)
    np.testing.assert_allclose(rows(copy.final), rows(run.final)[::-1] * [[1], [-1]], atol=1e-5)


@pytest.mark.parametrize("rule", OTHER_RULES)
def test_the_rules_are_finite_on_the_singular_set(teacher, rule):
    basins = js.sweep(network(SINGULAR), teacher, 1e3, rule=rule)
    assert (basins.t == 1e3).all()
    for start, final in zip(SINGULAR, rows(basins.final), strict=True):
        run = js.flow(network(start), teacher, 1e3, rule=rule)
        assert np.isfinite(rows(run.students)).all()
        assert run.loss[-1] == pytest.approx(float(js.loss(network(final), teacher)), rel=1e-3)
    twins, dead = rows(basins.final)[1:3]
    assert (twins[0] == twins[1]).all()
    assert not dead[1].any()
    assert not rows(basins.final)[-1].any()


def test_bpwa_takes_the_pseudo_inverse_on_the_singular_set_and_stays_there(teacher):
    starts = network(SINGULAR[:3])
    at_once = js.sweep(starts, teacher, 0, rule="bpwa")
    expected = [with_best_outer(start, rows(teacher)) for start in rows(starts)]
    np.testing.assert_allclose(rows(at_once.final), expected, atol=1e-11)
    np.testing.assert_allclose(at_once.loss, 9.294e-4, rtol=1e-4)
    basins = js.sweep(starts, teacher, rule="bpwa")
    np.testing.assert_allclose(basins.loss, 4.02355365e-4, rtol=1e-8)
    assert (basins.outcome == Outcome.PLATEAU).all()


def test_bpwa_keeps_the_symmetry_of_a_mirrored_teacher():
    teacher = js.MLP([[1.2, 0.1], [1.2, -0.1]], [0.5, 0.5])
    final = js.sweep(js.MLP([[0.3, 0.8], [0.3, -0.8]], [0.1, 0.9]), teacher, rule="bpwa").final
    assert (rows(final)[0] == rows(final)[1] * [1, -1, 1]).all()


@pytest.mark.parametrize("rule", OTHER_RULES)
@pytest.mark.parametrize(
    "teacher",
    # The second makes BPWA drive units to zero and back, where rounding could decide the fate.
    [js.guo.teacher(), js.MLP([[-2.25, 0.386], [-0.582, 0.109]], [-0.076, 0.202])],
)
def test_fates_do_not_depend_on_the_tolerance(teacher, rule):
    starts = js.random_starts(128, 2, 2)
    loose, tight = (
        js.sweep(starts, teacher, rule=rule, tol=t, max_steps=3000) for t in (1e-6, 1e-8)
    )
    np.testing.assert_array_equal(loose.attractor, tight.attractor)
    assert 0.5 < loose.shares()[Outcome.SOLVED] < 1
    assert Outcome.FAILED not in loose.counts()


def test_a_stored_sweep_keeps_its_damping(teacher, tmp_path):
    basins = js.sweep(stack(TABLE_1, teacher), teacher, 1, rule="natural", damping=1e-3)
    js.save(tmp_path / "natural.zarr", basins)
    assert js.load_basins(tmp_path / "natural.zarr").settings == basins.settings


def test_the_fisher_spectrum_along_a_run(teacher):
    run = js.flow(TABLE_1, teacher, 1e7)
    spectrum = np.asarray(run.fisher_spectrum)
    for index in (0, 250, -1):
        expected = np.linalg.eigvalsh(fisher(rows(run.students)[index]))
        np.testing.assert_allclose(spectrum[index], expected, atol=1e-13)
    assert spectrum[:, 0].min() < 1e-5 * spectrum[-1, 0]  # The plateau is nearly singular.


def test_bpwa_has_the_ridge_that_its_settings_name(teacher):
    inner = np.array([[0.3, -0.1], [0.3, -0.1 + 1e-5]])
    run = js.flow(js.MLP(inner, [0, 0]), teacher, 0, rule="bpwa", damping=1e-11)
    overlaps = np.array([[i1(a, b) for a in [*inner, *teacher.inner]] for b in inner])
    ridge = run.settings["damping"] * np.eye(2)
    expected = np.linalg.solve(overlaps[:, :2] + ridge, overlaps[:, 2:] @ teacher.outer)
    np.testing.assert_allclose(run.final.outer, expected, rtol=1e-4)
