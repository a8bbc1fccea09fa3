import jax.numpy as jnp
import numpy as np
import pytest
from reference import network, rows, velocity

import jaxsing as js
from jaxsing.singular.probes import probes

FEW = {"points": 6}


def weights(student):
    return rows(student).ravel()


def test_the_papers_equations_in_numpy_pass_and_a_planted_mistake_does_not(teacher):
    def derivation(student, slip=0.0):
        slope = -velocity(rows(student), rows(teacher))
        slope[1, 0] *= 1 + slip
        return network(slope)

    def check(formula):
        return js.verify(formula, lambda student: js.loss(student, teacher), derivative=1, **FEW)

    right, wrong = check(derivation), check(lambda student: derivation(student, 1e-7))
    assert right
    assert right.error < 1e-13
    assert not wrong
    assert (wrong.entry, wrong.error) == ((3,), pytest.approx(1e-7, rel=1e-3))
    assert wrong.derived == derivation(wrong.student, 1e-7).inner[1, 0]
    assert "FAILED" in repr(wrong)


@pytest.mark.parametrize(
    ("region", "distance"),
    [
        ("opposite", lambda J, w: abs(J[0] + J[1]).max()),
        ("overlap", lambda J, w: abs(J[0] - J[1]).max()),
        ("elimination", lambda J, w: abs(w).min()),
        ("elimination", lambda J, w: abs(J).max(1).min()),
    ],
)
def test_a_mistake_that_shows_only_near_one_singularity_is_caught(region, distance):
    def derivation(student):
        return weights(student) + (
            distance(np.array(student.inner), np.array(student.outer)) < 1e-6
        )

    result = js.verify(derivation, weights, units=3, points=8)
    assert [name for name, error in result.errors.items() if error] == [region]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("sides", ["derivation", "reference", "derivation reference"])
def test_a_value_that_is_not_finite_never_passes(bad, sides):
    def spoilt(student):
        return np.append(weights(student), 1.0 if weights(student).all() else bad)

    def sound(student):
        return np.append(weights(student), 1.0)

    formulas = (spoilt if side in sides else sound for side in ("derivation", "reference"))
    result = js.verify(*formulas, tol=1e300, **FEW)
    assert not result
    assert result.errors == {"random": 0, "opposite": 0, "overlap": 0, "elimination": np.inf}


def test_a_small_entry_is_not_hidden_by_a_large_one():
    sizes = np.array([1e-9, 1, 1, 1, 1, 1])
    result = js.verify(lambda s: weights(s) * (sizes + 1e-15), lambda s: weights(s) * sizes, **FEW)
    assert (result.passed, result.entry) == (False, (0,))


def test_a_users_own_students_are_tested_too():
    mine = js.MLP([[[7.0]], [[8.0]]], [[1.0], [1.0]])
    result = js.verify(lambda s: np.minimum(weights(s), 7.5), weights, students=mine, **FEW)
    assert result.errors == {"random": 0, "elimination": 0, "given": 0.5 / 8}


def test_the_probes_reach_the_singular_set_itself():
    regions = probes(5, 4, 3, (2.0, 1e-3), seed=1)
    assert (regions["opposite"][-1, 0, :-1] == -regions["opposite"][-1, 1, :-1]).all()
    assert (regions["overlap"][-1, 0, :-1] == regions["overlap"][-1, 1, :-1]).all()
    assert (
        1e-4 < abs(regions["random"][..., -1]).min() < abs(regions["random"][..., -1]).max() < 2e-3
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"derivation": 3}, TypeError, "derivation must be a function"),
        ({"derivation": lambda s: None}, ValueError, "result of derivation must hold real"),
        ({"reference": lambda s: []}, ValueError, "nothing to check"),
        ({"reference": lambda s: jnp.sum(s.outer)}, ValueError, "derivative=1"),
        ({"derivative": 1}, TypeError, "written in jax.numpy"),
        ({"derivative": 3}, ValueError, "0, 1 or 2"),
        ({"points": 0}, ValueError, "points must be at least"),
        ({"points": 10**15}, MemoryError, "GB of memory"),
        ({"scale": (1, 2, 3)}, ValueError, "scale must be"),
        ({"tol": np.nan}, ValueError, "tol must be finite"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        js.verify(**{"derivation": weights, "reference": weights, **FEW, **arguments})
