"""Sweeps and flows beyond plain erf networks on standard inputs."""

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.optimize
import xarray as xr

import jaxsing as js
from jaxsing import Outcome, Singularity
from jaxsing.landscape.arguments import checked_task
from jaxsing.network.order import to_rows
from jaxsing.singular.setting import make_setting, view

XOR = (np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]))
BIASES = {"inner_bias": True, "outer_bias": True}


def weights(network):
    return np.asarray(js.flatten(network))


def by_scipy(start, loss, t_end, rates=1.0):
    slope = jax.jit(jax.grad(lambda vector: loss(js.unflatten(vector, start))))
    return scipy.integrate.odeint(
        lambda y, _: -rates * np.asarray(slope(y)),
        weights(start),
        [0, t_end],
        rtol=1e-11,
        atol=1e-11,
    )[-1]


def mean_square_error(data):
    return lambda network: ((network(data[0]) - data[1]) ** 2).sum() / (2 * len(data[0]))


def assert_survives_a_store(basins, path, **options):
    js.save(path, basins)
    loaded = js.load_basins(path, **options)
    xr.testing.assert_identical(js.to_xarray(loaded), js.to_xarray(basins))
    assert xr.open_zarr(path).jaxsing_format == 2
    return loaded


@pytest.mark.parametrize(("samples", "outputs"), [(3, None), (150, 2)])
def test_the_loss_on_a_data_set_and_its_derivatives_match_autodiff(samples, outputs):
    student = js.random_starts(1, 3, 2, activation="tanh", outputs=outputs, **BIASES)[0]
    generator = np.random.default_rng(0)
    x, y = (
        generator.normal(size=(samples, 2)),
        generator.normal(size=(samples, *student.output_shape)),
    )
    x[0] *= 1e4

    def loss(vector):
        return mean_square_error((x, y))(js.unflatten(vector, student)) + 0.05 * vector @ vector

    point, arguments = weights(student), {"teacher": (x, y), "weight_decay": 0.1}
    assert js.loss(student, **arguments) == pytest.approx(float(loss(point)), rel=1e-14)
    found = weights(js.gradient(student, **arguments)), js.hessian(student, **arguments)
    for ours, derivative in zip(found, (jax.grad, jax.hessian), strict=True):
        np.testing.assert_allclose(ours, jax.jit(derivative(loss))(point), atol=1e-13)


class TestXor:
    STARTS = js.random_starts(60, 2, 2, activation="sigmoid", scale=2, **BIASES)

    def test_the_sweep_matches_scipy_and_each_bias_has_its_layers_rate(self):
        basins = js.sweep(self.STARTS, XOR, 100, rate=(1, 0.5), tol=1e-9)
        rates = [0.5 if name[0] in "wc" else 1 for name in js.weight_names(self.STARTS)]
        expected = by_scipy(self.STARTS[7], mean_square_error(XOR), 100, np.array(rates))
        np.testing.assert_allclose(weights(basins.final[7]), expected, atol=1e-7)

    def test_solutions_fit_the_table_and_are_numbered_by_their_signs(self, tmp_path):
        basins = js.sweep(self.STARTS, XOR, max_steps=300)
        solved = basins.outcome == Outcome.SOLVED
        final = basins.final[solved]
        assert solved.mean() > 0.7
        np.testing.assert_allclose(final(XOR[0]) - XOR[1][None], 0, atol=1e-5)
        signs = basins.attractors.inner[basins.attractor[solved]]
        np.testing.assert_allclose(signs[..., :2], np.sign(final.inner))
        np.testing.assert_allclose(signs[..., 2], np.sign(final.inner_bias))
        loaded = assert_survives_a_store(basins, tmp_path / "a")
        np.testing.assert_array_equal(loaded.teacher[1], XOR[1])
        loaded.plot()

    def test_an_isolated_solution_is_numbered_by_its_weights(self):
        target = js.MLP([[1.25]], [0.5], activation="tanh")
        x = np.array([-1.0, 0.5, 2.0])
        basins = js.sweep(js.random_starts(40, 1, 1, activation="tanh"), (x, target(x[:, None])))
        assert basins.counts() == {Outcome.SOLVED: 40}
        np.testing.assert_allclose(
            sorted(basins.attractors.inner.ravel()), [-1.25, 1.25], atol=1e-4
        )
        assert basins.attractors.family.tolist() == [0, 0]

    def test_columns_of_several_types_are_read_as_numbers(self):
        table = pd.DataFrame({"a": XOR[0][:, 0] > 0, "b": pd.array(XOR[0][:, 1], "Int64")})
        assert js.loss(self.STARTS[0], (table, pd.Series(XOR[1]))) == js.loss(self.STARTS[0], XOR)

    def test_a_store_knows_its_data(self, tmp_path):
        js.sweep(self.STARTS, XOR, 1, store=tmp_path)
        with pytest.raises(FileExistsError, match="data was"):
            js.sweep(self.STARTS, (XOR[0], 1 - XOR[1]), 1, store=tmp_path)

    def test_a_grid_can_vary_the_biases(self):
        starts = js.grid(self.STARTS[0], b2=[3, 4], c=[5, 6, 7])
        assert (starts[1, 2].inner_bias[1], starts[1, 2].outer_bias) == (4, 7)
        assert [axis.name for axis in js.sweep(starts, XOR, 1).axes] == ["b2", "c"]


def test_units_that_decay_to_zero_make_one_attractor():
    data = np.random.default_rng(0).normal(size=(2, 40, 2))
    starts = js.random_starts(30, 2, 2, activation="tanh", outputs=2, **BIASES)
    basins = js.sweep(starts, tuple(data), weight_decay=5)
    assert (basins.counts(), len(basins.attractors)) == ({Outcome.MINIMUM: 30}, 1)
    assert not basins.attractors.sign.any()


def test_minima_of_a_badly_scaled_table_are_those_that_scipy_finds(tmp_path):
    generator, scales = np.random.default_rng(0), np.array([[1000, 1]])
    x = generator.normal(size=(40, 2))
    data = x * scales, np.column_stack([np.sin(x[:, 0]), x[:, 1] ** 2 / 3])
    drawn = js.random_starts(30, 2, 2, activation="tanh", outputs=2, **BIASES)
    layers = {"inner_bias": drawn.inner_bias, "outer_bias": drawn.outer_bias}
    starts = js.MLP(drawn.inner / scales[None], drawn.outer, activation="tanh", **layers)
    basins = js.sweep(starts, data, weight_decay=1e-3)
    assert basins.counts() == {Outcome.MINIMUM: 30}
    row = assert_survives_a_store(basins, tmp_path / "a").attractor_table(largest=1).iloc[0]

    @jax.jit
    def residuals(vector):
        errors = (js.unflatten(vector, starts[0])(data[0]) - data[1]).ravel() / np.sqrt(40)
        return jax.numpy.concatenate([errors, 1e-3**0.5 * vector])

    tight = {"x_scale": "jac", "ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
    end = weights(basins.final[row["run"]])
    best = scipy.optimize.least_squares(residuals, end, jax.jit(jax.jacfwd(residuals)), **tight)
    assert row["loss"] == pytest.approx(best.cost, rel=1e-10)
    np.testing.assert_allclose(row[js.weight_names(starts)].astype(float), best.x, rtol=1e-4)
    limit = js.unflatten(best.x, starts[0]).inner
    np.testing.assert_allclose(basins.attractors.inner[row["attractor"], :, :2], limit, rtol=1e-4)


class TestRelu:
    TEACHER = js.MLP(js.guo.teacher().inner, js.guo.teacher().outer, activation="relu")
    STARTS = js.random_starts(300, 2, 2, activation="relu")

    @pytest.fixture(scope="class")
    @classmethod
    def basins(cls):
        return js.sweep(cls.STARTS, cls.TEACHER, tol=1e-8)

    def test_rescaled_solutions_are_one_attractor_and_none_is_flipped(self, basins):
        solved = basins.outcome == Outcome.SOLVED
        lengths = np.linalg.norm(basins.final.inner[solved], axis=-1, keepdims=True)
        assert np.ptp(lengths) > 0.5
        assert set(basins.attractor[solved]) == {0, 1}
        limits = basins.attractors.inner[basins.attractor[solved]]
        np.testing.assert_allclose(basins.final.inner[solved] / lengths, limits, atol=1e-5)
        assert Singularity.OPPOSITE not in basins.singularity
        assert "J = (t2, t1)" in " ".join(
            t.get_text() for t in basins.plot().axes[0].get_yticklabels()
        )

    def test_each_unit_keeps_its_balance_even_as_it_dies(self, basins):
        def balance(network):
            return (np.asarray(network.inner) ** 2).sum(-1) - np.asarray(network.outer) ** 2

        np.testing.assert_allclose(balance(basins.final), balance(self.STARTS), atol=1e-5)
        dead = (basins.final.inner == 0).all(-1)
        assert dead.any(-1).sum() > 10
        assert (balance(self.STARTS)[dead] < 0).all()
        assert set(basins.outcome[dead.any(-1)]) == {Outcome.PLATEAU}
        assert set(basins.singularity[dead.any(-1)]) == {Singularity.ELIMINATION}

    def test_a_minimum_merges_the_units_into_the_best_single_one(self, basins):
        def loss(vector):
            return js.loss(js.MLP([vector], [1], activation="relu"), self.TEACHER)

        best = scipy.optimize.minimize(loss, [0.3, 0], method="Nelder-Mead", tol=1e-12)
        minimum = basins.outcome == Outcome.MINIMUM
        assert minimum.sum() > 10
        np.testing.assert_allclose(basins.loss[minimum], best.fun, rtol=1e-8)

    def test_a_small_unit_that_turns_and_grows_is_not_buried(self):
        teacher = js.MLP(self.TEACHER.inner, [0.5, -0.3], activation="relu")
        starts = js.MLP(1e-6 * self.STARTS.inner, self.STARTS.outer, activation="relu")
        usual, exact = (js.sweep(starts, teacher, tol=tol) for tol in (1e-6, 1e-11))
        assert (usual.final.inner != 0).all()
        np.testing.assert_array_equal(usual.attractor, exact.attractor)

    def test_a_unit_that_its_bias_switches_off_is_eliminated_and_a_sharp_gelu_is_not(self):
        def singularity(inner, outer, **kind):
            student, teacher = js.MLP(inner, outer, **kind), js.guo.teacher()
            task, _ = checked_task(student, teacher, None, None)
            rows, outside = to_rows(student), np.zeros((2 + task.form.inner_bias,) * 2)
            setting = make_setting(task, to_rows(teacher), outside, rows != 0, rows)
            return Singularity(int(setting.singularity(setting.view(rows))))

        off = singularity(np.eye(2), [1, 1], activation="relu", inner_bias=[0, -5])
        sharp = singularity([[3000, 0], [0, 1]], [1e-4, 1], activation="gelu")
        assert (off, sharp) == (Singularity.ELIMINATION, Singularity.NONE)

    def test_flow_buries_the_same_unit(self, basins):
        index = np.flatnonzero((basins.final.inner == 0).all(-1).any(-1))[0]
        run = js.flow(self.STARTS[index], self.TEACHER, basins.t[index])
        np.testing.assert_allclose(weights(run.final), weights(basins.final[index]), atol=1e-5)
        assert run.outcome == Outcome.PLATEAU
        with pytest.raises(ValueError, match="plateaus does not support the activation relu"):
            js.plateaus(run)


def test_correlated_inputs_and_a_users_activation_follow_the_gradient(teacher, tmp_path):
    def ramp(a):
        return jax.numpy.where(a > 0, a, 0.3 * a)

    covariance, starts = [[2.0, 0.6], [0.6, 0.5]], js.random_starts(3, 1, 2, activation=ramp)
    target = js.MLP(teacher.inner, teacher.outer, activation="relu")
    basins = js.sweep(starts, target, 1, covariance=covariance, tol=1e-9)
    # Inputs with the covariance L Lᵀ act on J as standard ones do on J L.
    root = np.linalg.cholesky(covariance)
    whitened = js.MLP(teacher.inner @ root, teacher.outer, activation="relu")

    def loss(network):
        return js.loss(js.MLP(network.inner @ root, network.outer, activation=ramp), whitened)

    np.testing.assert_allclose(weights(basins.final[0]), by_scipy(starts[0], loss, 1), atol=1e-7)
    # These inputs are equal, so only the sum of a unit's two weights matters.
    blind = js.MLP([[[3.0, -2.0]], [[-1.0, 2.0]]], [[1.0], [1.0]], activation=ramp)
    task, _ = checked_task(blind, target, np.ones((2, 2)), None)
    np.testing.assert_allclose(*(view(task, task.form, rows) for rows in to_rows(blind)))
    loaded = assert_survives_a_store(basins, tmp_path / "a", activation=ramp)
    np.testing.assert_allclose(loaded.final([1.0, 2.0]), basins.final([1.0, 2.0]))
    without = js.load_basins(tmp_path / "a")
    assert without.counts() == basins.counts()
    with pytest.raises(ValueError, match="function ramp; give it as activation="):
        without.final([1.0, 2.0])


def test_a_sweep_on_many_inputs_is_the_same_sweep_in_their_span(teacher):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(3000, 4)))[0].T
    small = (
        js.random_starts(40, 2, 4),
        js.MLP(np.pad(teacher.inner, [(0, 0), (0, 2)]), teacher.outer),
    )
    large = [js.MLP(np.asarray(network.inner) @ basis, network.outer) for network in small]
    expected, basins = (js.sweep(*pair, tol=1e-9) for pair in (small, large))
    np.testing.assert_array_equal(basins.outcome, expected.outcome)
    np.testing.assert_allclose(basins.hitting_time, expected.hitting_time, rtol=1e-4)
    solved = basins.outcome == Outcome.SOLVED
    final = basins.final.inner[solved]
    np.testing.assert_allclose(final, expected.final.inner[solved] @ basis, atol=1e-4)
    np.testing.assert_allclose(final, basins.attractors.inner[basins.attractor[solved]], atol=1e-4)
    assert len(basins.attractors) == len(expected.attractors)
    with pytest.raises(ValueError, match="at most 2,000 weights"):
        basins.attractor_table()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "natural", "weight_decay": 0.1}, "rule='natural' does not support weight_decay"),
        ({"rule": "bpwa", "teacher": XOR}, "rule='bpwa' does not support a data set"),
        ({"students": TestRelu.STARTS, "teacher": XOR}, "a data set does not support relu"),
        ({"teacher": XOR, "covariance": np.eye(2)}, "covariance is for a teacher"),
        ({"teacher": (XOR[0], [0, 1])}, r"y must have shape \(4,\)"),
        ({"teacher": (XOR[0].T, XOR[1])}, "a column for each of the 2 inputs"),
        ({"teacher": (XOR[0], [0, 1, np.nan, 0])}, "y must be finite"),
        ({"teacher": js.random_starts(1, 2, 2, outputs=3)[0]}, "outputs of one shape"),
        ({"covariance": [[1, 2], [2, 1]]}, "no negative eigenvalue"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": [1, 1]}, r"covariance must have shape \(2, 2\)"),
        ({"weight_decay": -1}, "weight_decay must be at least 0"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(teacher, arguments, message):
    with pytest.raises(ValueError, match=message):
        js.sweep(**{"students": js.random_starts(3, 2, 2), "teacher": teacher, **arguments})
