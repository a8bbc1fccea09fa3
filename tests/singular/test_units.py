import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import jaxsing as js
from jaxsing import Singularity

X = np.random.default_rng(1).standard_normal((500, 3))
# Units 1 and 2 overlap, 3 and 4 are opposite and cancel, 5 has no output weight, 6 is saturated.
INNER = np.array(
    [[1, 0, 0], [1, 0.01, 0], [0, 2, 0], [0, -2, 0.01], [0, 0, 1], [0.1, 0, 0.1], [1, 1, -1]]
)
BIAS = np.array([0.2, 0.2, -0.5, 0.5, 0, 30, 0])
OUTER = np.array([[1, 1], [0.5, -2], [3, 1], [3, 1], [1e-5, 0], [2, 2], [0, 1]])


def planted(activation="sigmoid", inner=INNER, bias=BIAS, outer=OUTER):
    return js.MLP(inner, outer, activation=activation, inner_bias=bias, outer_bias=[1.0, -4.0])


def numbers(mask):
    return (np.flatnonzero(mask) + 1).tolist()


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "erf", jnp.arctan])
@pytest.mark.parametrize("x", [X, None])
def test_planted_faults_are_found(activation, x):
    report = js.diagnose(planted(activation), x)
    names = ["OVERLAP"] * 2 + ["OPPOSITE"] * 2 + ["ELIMINATION"] * 2 + ["NONE"]
    assert [Singularity(code).name for code in report.singularity] == names
    assert report.nearest[:6].tolist() == [2, 1, 4, 3, 0, 0]
    assert (numbers(report.cancelling), numbers(report.constant)) == ([3, 4], [6])


def test_shares_and_gaps_are_numpys_over_several_blocks_of_rows():
    x = np.random.default_rng(2).uniform(-2, 3, (150_000, 3))
    report, hidden = js.diagnose(planted(), x), special.expit(x @ INNER.T + BIAS)
    share = (np.abs(OUTER) * hidden.std(0)[:, None] / (hidden @ OUTER).std(0)).max(1)
    np.testing.assert_allclose(report.share, share, rtol=1e-9, atol=1e-11)
    correlation = np.corrcoef(hidden[:, 2], hidden[:, 3])[0, 1]
    assert report.gap[2] == pytest.approx(np.sqrt(2 + 2 * correlation), rel=1e-6)


@given(st.lists(st.integers(-8, 8), min_size=5, max_size=5), st.floats(-1e6, 1e6))
def test_the_units_of_inputs_and_targets_do_not_matter(powers, shift):
    inputs, targets = np.split(10.0 ** np.array(powers), [3])
    model = planted(inner=INNER / inputs, bias=BIAS - shift * INNER.sum(1), outer=OUTER * targets)
    report, plain = js.diagnose(model, (X + shift) * inputs), js.diagnose(planted(), X)
    for name in ("singularity", "cancelling", "constant", "nearest"):
        np.testing.assert_array_equal(getattr(report, name), getattr(plain, name))
    np.testing.assert_allclose(report.share, plain.share, rtol=1e-6, atol=1e-12)


def test_the_data_decide():
    model = js.MLP([[1.0, 1.0], [1.0, -1.0]], [1.0, 2.0], activation="tanh")
    assert not js.diagnose(model).merged.any()
    assert js.diagnose(model, X[:, :2] * [1, 0]).merged.all()
    assert js.diagnose(model, np.ones((5, 2))).constant.all()


def test_the_stalled_student_of_table_1_is_opposite_and_its_teacher_is_sound(teacher):
    stalled = js.MLP([[0.2901, -0.1457], [-0.3309, 0.1667]], [-0.1152, -0.9129])
    assert (js.diagnose(stalled).singularity == Singularity.OPPOSITE).all()
    assert repr(js.diagnose(teacher)).startswith("No unit has merged, cancels or is dead.")


@pytest.mark.parametrize(
    ("slopes", "outer", "cancelling"),
    [
        ([1, 1, 1, 9], [1, 1, -2, 5], [1, 2, 3]),  # No two of the three cancel.
        ([1, 1, 9], [1, -1, 0], [1, 2]),  # Nothing is left of the output.
        ([0.2, 0.4, 0.6], [5e6, -4e6, 1e6], [1, 2, 3]),
        ([1, 1, 9], [1, 1, -1], []),
    ],
)
def test_sets_of_units_cancel(slopes, outer, cancelling):
    model = js.MLP(np.array(slopes)[:, None], outer, activation="tanh")
    assert numbers(js.diagnose(model, np.linspace(-1, 1, 50)).cancelling) == cancelling


def test_small_weights_alone_are_not_death():
    assert not js.diagnose(js.MLP([[1e-6, 0], [0, 1]], [1e6, 1], activation="sigmoid")).dead.any()
    assert not js.diagnose(js.MLP(np.ones((300, 1)), np.ones(300))).dead.any()


def test_a_batch_is_judged_network_by_network():
    starts = js.random_starts(150, 3, 1, seed=0)
    batch = jax.tree.map(lambda leaf: np.reshape(leaf, (2, 75, *leaf.shape[1:])), starts)
    report, last = js.diagnose(batch), js.diagnose(starts[149])
    assert report.dead.shape == (2, 75, 3)
    assert repr(report[1, 74]) == repr(last)
    np.testing.assert_allclose(report[..., -1].share[1], last.share)
    assert "more" in repr(report).splitlines()[9]


def test_a_history_prints_its_changes_and_survives_divergence():
    inner = [[[1, 0], [end, 1 - end]] for end in (0, 0.1, 1, 1, 1, np.nan)]
    report = js.diagnose(js.MLP(inner, [[1, 1]] * 4 + [[1, 0], [1, 1]]))
    assert [line.strip() for line in repr(report).splitlines()[1:]] == [
        "[0]  No unit has merged, cancels or is dead.",
        "[2]  Merged: 1, 2.",
        "[4]  Dead: 2.",
        "[5]  The network is not finite on these inputs",
    ]


def test_one_network_prints_a_verdict_for_each_unit():
    lines = repr(js.diagnose(planted(), X)).splitlines()
    assert lines[0] == "Merged: 1-4. Cancelling: 3, 4. Dead: 5, 6."
    assert lines[4].endswith("OPPOSITE with 4, cancelling")
    assert lines[6].endswith("ELIMINATION: no output weight")
    assert lines[7].endswith("ELIMINATION: constant")


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[:, :2], r"shape \(rows, 3\)"),
        (X[:1], "2 rows or more"),
        ([[0, 0, 0], [0, 0, np.nan]], r"x\[1, 2\] is nan"),
        ([["a"] * 3] * 2, "real numbers"),
    ],
)
def test_bad_inputs_are_named(x, message):
    with pytest.raises(ValueError, match=message):
        js.diagnose(planted(), x)


def test_a_deep_network_is_refused():
    with pytest.raises(TypeError, match="one hidden layer"):
        js.diagnose(js.DeepMLP([(np.eye(3), None)], planted()))
