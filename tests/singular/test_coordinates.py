import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from reference import network, rows

import jaxsing as js
from jaxsing import Singularity

# The paper's case, and a reversed pair among other units.
CASES = [((2, 3), (1, 2), "opposite"), ((4, 4), (4, 2), "overlap")]
seeds = st.integers(0, 2**32 - 1)


def random_rows(seed, shape, pair):
    """Weights whose w is well away from 0 at both singularities."""
    weights = np.random.default_rng(seed).uniform(-1, 1, shape)
    weights[pair[1] - 1, -1] += np.sign(weights[pair[1] - 1, -1]) * 1.2
    return weights


def by_definition(theta, shape, pair, singularity):
    """Eqs. (25)–(28) as printed, and their counterparts at the overlap."""
    weights = theta.reshape(shape)
    (j1, w1), (j2, w2) = ((weights[unit - 1, :-1], weights[unit - 1, -1:]) for unit in pair)
    if singularity == "opposite":
        xi = [(w2 * j2 + w1 * j1) / (w2 - w1), w2 - w1, j1 + j2, (w2 + w1) / (w2 - w1)]
    else:
        xi = [(w2 * j2 + w1 * j1) / (w2 + w1), w2 + w1, j2 - j1, (w2 - w1) / (w2 + w1)]
    return jnp.concatenate(xi + [weights[i] for i in range(shape[0]) if i + 1 not in pair])


defined = jax.jit(by_definition, static_argnums=(1, 2, 3))
autodiff = jax.jit(jax.jacfwd(by_definition), static_argnums=(1, 2, 3))


@pytest.mark.parametrize("case", CASES)
@given(seed=seeds, gap=st.sampled_from([1, 1e-7, 0]))
def test_coordinates_inverse_and_jacobian(case, seed, gap):
    shape, (i, j), singularity = case
    weights = random_rows(seed, shape, (i, j))
    twin = weights[j - 1, :-1] * (-1 if singularity == "opposite" else 1)
    weights[i - 1, :-1] = twin + gap * weights[i - 1, :-1]
    xi = js.coordinates(network(weights), (i, j), singularity)
    np.testing.assert_allclose(xi.vector, defined(weights.ravel(), *case), rtol=0, atol=1e-13)
    np.testing.assert_allclose(xi.T, autodiff(weights.ravel(), *case), rtol=0, atol=1e-12)
    np.testing.assert_allclose(rows(xi.student), weights, rtol=0, atol=1e-14)
    assert xi.h == pytest.approx(np.sum((weights[i - 1, :-1] - twin) ** 2) / 2)


@pytest.mark.parametrize("case", CASES)
@given(seed=seeds)
def test_the_flow_in_xi_is_the_transformed_flow_in_theta(case, seed):
    shape, pair, singularity = case
    weights, target = random_rows(seed, shape, pair), random_rows(seed + 1, (2, shape[1]), (1, 2))
    xi = js.coordinates(network(weights), pair, singularity)
    jacobian = np.asarray(autodiff(weights.ravel(), *case))
    in_theta = reference.velocity(weights, target).ravel()
    np.testing.assert_allclose(xi.velocity(network(target)).vector, jacobian @ in_theta, atol=1e-12)
    np.testing.assert_allclose(jacobian.T @ xi.force(network(target)).vector, in_theta, atol=1e-12)


def orders(error):
    """The power of u in each error, from a halving of u."""
    return np.log2(np.divide(error(2e-3), error(1e-3)))


@pytest.mark.parametrize("case", CASES)
def test_the_error_of_equation_34_shrinks_as_u_cubed(case):
    shape, pair, singularity = case
    start = js.coordinates(network(random_rows(0, shape, pair)), pair, singularity)
    x = np.random.default_rng(1).normal(size=(50, shape[1] - 1))

    def error(size, z):
        xi = start.replace(z=z, u=size * np.asarray(start.u))
        weights = rows(xi.student)
        exact = scipy.special.erf(x @ weights[:, :-1].T / np.sqrt(2)) @ weights[:, -1]
        return np.linalg.norm(np.asarray(xi.expanded_output(x)) - exact)

    assert orders(lambda size: error(size, 0.5)) == pytest.approx(3, abs=0.01)
    # The cubic term is proportional to z (z² − 1).
    assert orders(lambda size: error(10 * size, 0.0)) == pytest.approx(4, abs=0.01)
    assert error(1e-3, 2.0) / error(1e-3, 0.5) == pytest.approx(6 / 0.375, rel=0.01)


@pytest.mark.parametrize("case", CASES)
def test_equations_41_to_44_have_their_stated_remainders(case):
    shape, pair, singularity = case
    start = js.coordinates(network(random_rows(0, shape, pair)), pair, singularity)
    target = network(random_rows(1, (2, shape[1]), (1, 2)))

    def error(size):
        xi = start.replace(z=0.5, u=size * np.asarray(start.u))
        exact, expanded = xi.force(target), xi.expanded_force(target)
        np.testing.assert_allclose(expanded.others, exact.others, atol=1e-15)
        return [
            np.linalg.norm(np.subtract(getattr(exact, name), getattr(expanded, name)))
            for name in "vwuz"
        ]

    np.testing.assert_allclose(orders(error), [2, 3, 2, 3], atol=0.02)


def test_the_default_is_the_closest_pair():
    weights = random_rows(3, (4, 4), (1, 2))
    weights[3, :-1], weights[2, :-1] = weights[1, :-1] + 0.01, 0.05 - weights[0, :-1]

    def choice(**given):
        xi = js.coordinates(network(weights), **given)
        return xi.pair, xi.singularity

    assert choice() == ((2, 4), Singularity.OVERLAP)
    assert choice(singularity=Singularity.OPPOSITE) == ((1, 3), Singularity.OPPOSITE)
    assert choice(pair=(3, 1)) == ((3, 1), Singularity.OPPOSITE)


def test_a_batch_marks_where_they_do_not_exist():
    path = np.array([[[0.4, 0.1, w1], [-0.5, -0.1, 0.3]] for w1 in (0.1, 0.3, 0.1 + 0.2, np.nan)])
    path[3] = np.nan  # As where a run did not get that far.
    xi = js.coordinates(network(path))
    assert (xi.singularity, xi.exists.tolist()) == (Singularity.OPPOSITE, [True] + [False] * 3)
    np.testing.assert_allclose(xi.z, [2, np.nan, np.nan, np.nan])
    np.testing.assert_allclose(xi.h, [0.005, 0.005, 0.005, np.nan])
    assert np.isnan(np.asarray(xi.v)[1:]).all()
    np.testing.assert_allclose(np.asarray(xi.T)[0], js.coordinates(network(path[0])).T)
    with pytest.raises(ValueError, match=r"do not exist here.*w2 − w1"):
        js.coordinates(network(path[1]))


def test_jit_vmap_and_grad():
    def z_of(student):
        return js.coordinates(student, (1, 2), "opposite").z

    batch = network([random_rows(seed, (2, 3), (1, 2)) for seed in range(4)])
    slopes = rows(jax.jit(jax.vmap(jax.grad(z_of)))(batch)).reshape(4, 6)
    np.testing.assert_allclose(slopes, np.asarray(js.coordinates(batch, None, "opposite").T)[:, 5])
    with pytest.raises(TypeError, match="give both pair and singularity"):
        jax.jit(js.coordinates)(batch)


@pytest.mark.parametrize("singularity", ["opposite", "overlap"])
def test_split_keeps_the_function_and_merge_undoes_it(singularity):
    weights = random_rows(0, (3, 4), (1, 2))
    z, x = np.array([-3, -1, 0.2, 1]), np.random.default_rng(0).normal(size=(5, 3))
    output = jax.jit(lambda student: student(x))
    on_line = js.split(network(weights), 2, z=z, singularity=singularity)
    np.testing.assert_allclose(output(on_line), np.tile(output(network(weights)), (4, 1)))
    beside = js.split(network(weights), 2, z=z, u=[0.01, 0, -0.02], singularity=singularity)
    xi = js.coordinates(beside)
    assert (xi.pair, xi.singularity.name.lower()) == ((2, 3), singularity)
    np.testing.assert_allclose(xi.z, z)
    np.testing.assert_allclose(xi.u, np.tile([0.01, 0, -0.02], (4, 1)), atol=1e-15)
    np.testing.assert_allclose(rows(js.merge(beside)), np.tile(weights, (4, 1, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: js.coordinates(net, (0, 1)), "from 1 to 2"),
        (lambda net: js.coordinates(net, (2, 2)), "two different units"),
        (lambda net: js.coordinates(net, 1), "two units"),
        (lambda net: js.coordinates(net, None, Singularity.ELIMINATION), "z = ±1"),
        (lambda net: js.coordinates(network([[1, 2, 3]])), "at least 2 units"),
        (lambda net: js.coordinates(network([[np.nan, 2, 3]] * 2)), "inner must be finite"),
        (lambda net: js.coordinates(net).replace(w=0), "w must not be 0"),
        (lambda net: js.coordinates(net).velocity(network([[1, 2]])), "number of inputs"),
        (lambda net: js.coordinates(net).expanded_output([1.0]), "x must have shape"),
        (lambda net: js.split(net, 3), "unit must be from 1 to 2"),
        (lambda net: js.split(net, u=0.1), r"u must have shape \(..., 2\)"),
        (lambda net: js.split(net, z=[1, 2, 3], u=np.ones((2, 2))), "must broadcast"),
        (lambda net: js.split(net, z=np.inf), "z must be finite"),
    ],
)
def test_bad_arguments(teacher, call, message):
    with pytest.raises(ValueError, match=message):
        call(teacher)


def test_another_pair_compiles_nothing(teacher, caplog):
    student = js.random_starts(1, 3, 2)[0]

    def use(pair, singularity):
        xi = js.coordinates(student, pair, singularity).replace(z=0.3)
        return xi.T, xi.vector, xi.velocity(teacher), js.merge(student, pair, singularity)

    use((1, 2), "opposite")
    with jax.log_compiles():
        use((3, 1), "overlap")
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text
