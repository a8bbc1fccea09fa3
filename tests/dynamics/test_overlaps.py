import itertools

import jax
import numpy as np
import pytest
import scipy.integrate
import scipy.special

import jaxsing as js
from jaxsing.dynamics.overlaps import equations
from jaxsing.dynamics.overlaps.online import _on_host
from jaxsing.dynamics.overlaps.state import pack

N = 1000


def committee(units=2, seed=0.0):
    """The start of Saad and Solla: unequal lengths, and no overlap with the teacher but `seed`."""
    R = np.zeros((units, units))
    R[0, 0] = seed
    return js.OrderParameters(np.diag(np.linspace(0.2, 0.3, units)), R, inputs=N)


def velocity(widths, vector, *strengths):
    with _on_host():
        return np.asarray(equations.velocity(widths, vector, np.array(strengths, float)))


def test_order_parameters_are_the_overlaps_of_each_student_in_a_batch(teacher):
    chance = np.random.default_rng(0)
    inner, outer = chance.normal(size=(4, 5, 3, 2)), chance.normal(size=(4, 5, 3))
    order = js.order_parameters(js.MLP(inner, outer), teacher)
    one, t = order[2, -1], np.asarray(teacher.inner)
    assert (order.batch_shape, order[1:].R.shape, one.inputs) == ((4, 5), (3, 5, 3, 2), 2)
    np.testing.assert_allclose(one.Q[0, 2], inner[2, 4, 0] @ inner[2, 4, 2])
    np.testing.assert_allclose(one.R[2, 1], inner[2, 4, 2] @ t[1])
    np.testing.assert_allclose(one.T[0, 1], t[0] @ t[1])
    assert (one.w == outer[2, 4]).all()
    assert "(4, 5, 3, 2)" in repr(order)


@pytest.mark.parametrize("variance", [0.0, 0.3])
def test_the_second_order_term_is_the_average_of_a_squared_step(variance):
    """By Gauss–Hermite quadrature of the networks. Its four units span three inputs."""
    chance = np.random.default_rng(1)
    inner, outer = chance.normal(size=(4, 3)) / 2, chance.normal(size=4)
    nodes, masses = np.polynomial.hermite_e.hermegauss(60)
    x = np.stack(np.meshgrid(*[nodes] * 3), -1).reshape(-1, 3)
    mass = np.einsum("i,j,k", *[masses / masses.sum()] * 3).ravel()
    drive = x @ inner.T
    error = scipy.special.erf(drive / 2**0.5) @ (outer * [1, 1, -1, -1])
    step = outer[None, :2] * np.sqrt(2 / np.pi) * np.exp(-(drive[:, :2] ** 2) / 2)
    expected = np.einsum("x,xi,xj->ij", mass * (error**2 + variance), step, step)

    order = js.order_parameters(js.MLP(inner[:2], outer[:2]), js.MLP(inner[2:], outer[2:]))
    found = velocity(*pack(order), 0, 0, 1, variance)
    np.testing.assert_allclose(found[:3], expected[np.triu_indices(2)], rtol=1e-9)
    assert not found[3:].any()


def test_the_jacobian_agrees_with_differences(teacher):
    widths, vector = pack(js.order_parameters(js.guo.table_2_start(), teacher))
    strengths = (0.7, 1.0, 1.3, 0.2)
    differences = [
        velocity(widths, vector + step, *strengths) - velocity(widths, vector - step, *strengths)
        for step in 1e-6 * np.eye(widths.moving, len(vector))
    ]
    with _on_host():
        found = equations.jacobian(widths, vector, np.array(strengths))
    np.testing.assert_allclose(found, np.transpose(differences) / 2e-6, atol=1e-8)


@pytest.mark.parametrize(("units", "loss"), [(2, 0.01161084), (3, 0.02029659), (4, 0.02837726)])
def test_a_symmetric_start_stays_on_the_plateau_of_saad_and_solla(units, loss):
    R = np.zeros((units, units))
    start = js.OrderParameters(np.full_like(R, 0.1), R, inputs=N)
    run = js.saad_solla(start, rate=(1e-11, 0), t_end=1e4)
    assert run.symmetric
    assert run.loss[-1] == pytest.approx(loss, abs=1e-8)
    np.testing.assert_allclose(run.final.Q, 1 / (2 * units - 1), rtol=1e-6)
    np.testing.assert_allclose(run.final.R, (units * (2 * units - 1)) ** -0.5, rtol=1e-6)


def test_a_symmetry_of_the_teacher_is_kept_for_ever():
    run = js.saad_solla(committee(), rate=(1 / N, 0), t_end=1e10)
    assert (run.order.R[..., 0] == run.order.R[..., 1]).all()
    assert run.loss[-1] > 0.01
    assert "keeps the symmetry" in repr(run)


def test_opposite_units_stay_opposite_and_find_the_best_single_unit(teacher):
    start = js.MLP([[0.4, 0.1], [-0.4, -0.1]], [0.3, -0.3])
    run = js.saad_solla(start, teacher, rate=1e-7, t_end=1e8)
    assert run.symmetric
    assert run.loss[-1] == pytest.approx(4.02355365e-4, rel=1e-6)


def test_a_departure_far_below_the_tolerance_leaves_the_plateau_on_time():
    plateau = js.saad_solla(committee(), rate=(1 / N, 0), t_end=1e5).final
    start = js.OrderParameters(plateau.Q, plateau.R + np.diag([1e-12, 0]), inputs=N)
    run = js.saad_solla(start, rate=(1 / N, 0), t_end=800, spacing="linear")
    widths, vector = pack(start)
    student, teacher = np.split(vector, [widths.moving])
    explicit = scipy.integrate.solve_ivp(
        lambda _, y: velocity(widths, np.append(y, teacher), 1, 0, 1, 0),
        (0, 800),
        student,
        "DOP853",
        run.t,
        rtol=1e-12,
        atol=1e-14,
        max_step=2,
    )
    assert not run.symmetric
    assert run.loss[100] > 0.01 > 1e-8 > run.loss[-1]
    np.testing.assert_allclose(run.order.R.reshape(-1, 4), explicit.y[3:7].T, atol=2e-3)


@pytest.mark.parametrize(("units", "eta"), [(1, 4.0558), (2, 2.3068), (3, 1.6207), (4, 1.2494)])
def test_the_largest_rates_of_a_committee(units, eta):
    assert N * js.largest_rate(committee(units)) == pytest.approx(eta, abs=5e-5)


@pytest.mark.parametrize("trained", [0, 1])
def test_the_largest_rate_divides_return_from_departure(trained):
    T, v = np.array([[1.5, 0.4], [0.4, 0.7]]), [0.8, -1.3]
    start = js.OrderParameters(T + 1e-5 * np.eye(2), T, T, v, v, inputs=N)
    rates = js.largest_rate(start) * np.array([0.98, 1.02])
    below, above = (js.saad_solla(start, rate=(r, trained * r), t_end=400).loss for r in rates)
    assert below[-1] < below[0] / 10
    assert above[-1] > above[0] * 10


def test_equal_teacher_units_have_the_largest_rate_of_their_limit():
    equal, near = (js.MLP([[1, 0], [1, gap]], [1, 1]) for gap in (0, 1e-3))
    assert js.largest_rate(equal) == pytest.approx(js.largest_rate(near), rel=1e-5)


@pytest.mark.parametrize(("shares", "size"), [((1, 1), 1), ((1, 0), 1), ((0.3, 1), 1e-6)])
def test_a_small_rate_gives_the_flow(teacher, shares, size):
    start = jax.tree.map(lambda layer: size * np.asarray(layer), js.guo.table_2_start())
    run = js.saad_solla(start, teacher, rate=tuple(1e-11 * np.array(shares)), t_end=3000)
    flow = js.flow(start, teacher, 3000, rate=shares, tol=1e-13)
    expected = js.order_parameters(flow.students, teacher)[-1]
    for name in "QRw":
        np.testing.assert_allclose(getattr(run.final, name), getattr(expected, name), atol=1e-7)
    assert run.loss[-1] == pytest.approx(float(flow.loss[-1]), rel=1e-5)


@pytest.mark.parametrize("trained", [0, 1])
def test_the_equations_follow_sgd_on_1000_inputs(trained):
    chance = np.random.default_rng(2)
    t = chance.normal(size=(2, N)) / N**0.5
    teacher = js.MLP(t, [1.0, 0.8])
    start = js.MLP(chance.normal(size=(2, N)) / (2 * N) ** 0.5 + 0.2 * t, [0.9, 1.1])
    settings = {"t_end": 30, "noise": 0.3, "points": 11, "spacing": "linear"}
    runs = js.sgd(start, teacher, rate=(1 / N, trained / N), seed=range(8), **settings)
    run = js.saad_solla(start, teacher, rate=(1 / N, trained / N), **settings)
    cold = js.saad_solla(start, teacher, rate=(1e-9, trained * 1e-9), **settings)
    assert (run.t == runs.t).all()
    assert run.alpha[-1] == 30

    def misses(theory):
        """Of the mean of the runs, in standard deviations of one run."""
        order = js.order_parameters(runs.students, teacher)
        pairs = [
            (getattr(theory.order, name), getattr(order, name)) for name in "QRw"[: 2 + trained]
        ]
        return [
            np.abs((found.mean(0) - line)[1:] / found.std(0, ddof=1)[1:]).max()
            for line, found in [(theory.loss, runs.loss), *pairs]
        ]

    assert max(misses(run)) < 1.5
    assert misses(cold)[0] > 5  # The η² term is what makes them agree.


def test_a_run_continues_from_its_order_parameters_and_compiles_nothing():
    whole = js.saad_solla(committee(seed=0.1), rate=1 / N, t_end=20, noise=0.1)
    compiled = equations.velocity._cache_size(), equations.jacobian._cache_size()
    half = js.saad_solla(committee(seed=0.1), rate=1 / N, t_end=10, noise=0.1, points=3)
    rest = js.saad_solla(half.final, rate=1 / N, steps=10 * N, noise=0.1)
    np.testing.assert_allclose(rest.final.Q, whole.final.Q, atol=1e-8)
    assert (equations.velocity._cache_size(), equations.jacobian._cache_size()) == compiled


def test_divergence_and_failure_are_reported():
    start = js.OrderParameters([[0.5]], [[0.0]], inputs=N)
    # One unit settles at a finite length up to η = π/asin(1/3) = 9.24.
    settled, growing, gone = (
        js.saad_solla(start, rate=(eta / N, 0), t_end=t_end, tol=1e-6)
        for eta, t_end in [(8, 1e5), (10, 1e5), (1e3, 1e9)]
    )
    assert (settled.diverging, settled.diverged, settled.failure) == (False, False, None)
    assert "diverging" in repr(growing)
    assert "diverged at" in repr(gone)
    assert (np.isnan(gone.loss) == (gone.t > gone.diverged_at)).all()
    short = js.saad_solla(start, rate=1 / N, t_end=100, max_steps=3)
    assert "raise max_steps" in repr(short)
    assert np.isnan(short.final.Q).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "tanh"}, "activation 'tanh'"),
        ({"inner_bias": [0, 0]}, "biases"),
        ({"outer": np.eye(2)}, "one output"),
    ],
)
def test_other_networks_are_refused_by_name(teacher, change, message):
    other = js.MLP(**{"inner": np.eye(2), "outer": [1, 1]} | change)
    for networks in itertools.permutations([other, teacher]):
        with pytest.raises(ValueError, match=message):
            js.saad_solla(*networks, rate=1e-3, t_end=1)
    with pytest.raises(ValueError, match=message):
        js.largest_rate(other)


@pytest.mark.parametrize(
    ("order", "settings", "message"),
    [
        ({"R": [[2.0, 0], [0, 0]]}, {}, "no networks have these overlaps"),
        ({"Q": [[1, 0.5], [0, 1]]}, {}, "Q must be symmetric"),
        ({"Q": [[np.nan, 0], [0, 1]]}, {}, "Q must be finite"),
        ({"w": [1, 1, 1]}, {}, r"w must have shape \(2,\)"),
        ({"Q": [np.eye(2)], "R": np.zeros((1, 2, 2))}, {}, "one student"),
        ({}, {"rate": [1e-3, 1e-2]}, "rate must be a number"),
        ({}, {"steps": 5}, "exactly one of steps and t_end"),
        ({}, {"noise": -1}, "noise must be at least 0"),
        ({}, {"teacher": js.MLP([[1]], [1])}, "leave teacher out"),
    ],
)
def test_bad_arguments_are_named(order, settings, message):
    order = {"Q": np.eye(2), "R": np.zeros((2, 2)), "inputs": N} | order
    with pytest.raises(ValueError, match=message):
        js.saad_solla(js.OrderParameters(**order), **{"rate": 1e-3, "t_end": 1} | settings)


def test_widths_past_the_memory_are_refused():
    with pytest.raises(MemoryError, match="1,000 units"):
        js.saad_solla(committee(1000), rate=1e-3, t_end=1)
