import numpy as np
import pytest
from scipy import special

from jaxsing.fitting.calibration import calibrate, probabilities


def calibrated(scores, labels, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return probabilities(scores, calibrate(scores, labels, weights))


@pytest.mark.parametrize(
    ("concentration", "distortion"),
    [([1, 1, 1], np.copy), ([20, 1], np.copy), ([1, 1, 1], lambda truth: np.log(truth) / 5)],
)
def test_true_probabilities_are_recovered(concentration, distortion):
    random = np.random.default_rng(0)
    truth = random.dirichlet(concentration, 20_000)
    labels = random.multinomial(1, truth).argmax(1)
    assert np.abs(calibrated(distortion(truth), labels) - truth).mean() < 0.01


def test_scores_that_know_nothing_give_even_odds_in_their_own_order():
    random = np.random.default_rng(1)
    scores = special.softmax(random.normal(size=(5000, 4)), axis=1)
    result = calibrated(scores, random.integers(4, size=5000))
    np.testing.assert_allclose(result, 0.25, atol=0.04)
    np.testing.assert_array_equal(result.argmax(1), scores.argmax(1))


def test_four_rows_without_a_mistake_follow_the_rule_of_succession():
    labels = np.array([0, 1, 1, 0])
    np.testing.assert_allclose(calibrated(np.eye(2)[labels], labels).max(1), 5 / 6, atol=1e-4)


def test_weights_count():
    labels = np.arange(2000) % 2
    result = calibrated(np.tile([1.0, 0.0], (2000, 1)), labels, np.where(labels, 1.0, 3.0))
    np.testing.assert_allclose(result[:, 0], 0.75, atol=1e-3)
