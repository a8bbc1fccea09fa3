import importlib
import pickle
import sys

import jax
import numpy as np
import pytest
from scipy import special
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxsing as js
from jaxsing.fitting import damped
from jaxsing.sklearn import BPWAClassifier, BPWARegressor

HIDDEN = 2  # With two columns and about 100 rows, check_estimator has compiled most of the code.
X = np.random.default_rng(0).normal(size=(2300, 2))
Y = np.tanh(2 * X[:, 0] - X[:, 1]) - np.tanh(X[:, 0] + 2 * X[:, 1])


@pytest.fixture(scope="module")
def regressor():
    return BPWARegressor(HIDDEN).fit(X[:100], Y[:100])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [BPWARegressor, BPWAClassifier])
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator(HIDDEN), on_skip=None)
    # That one runs only if SciPy was imported with SCIPY_ARRAY_API set.
    others = [result for result in results if result["check_name"] != "check_array_api_input"]
    assert {result["status"] for result in others} == {"passed"}


def test_a_search_over_a_pipeline_survives_pickle():
    pipeline = make_pipeline(StandardScaler(), BPWARegressor(HIDDEN))
    search = GridSearchCV(pipeline, {"bpwaregressor__decay": [100, 1e-6]}, cv=2)
    search.fit(X[:200], Y[:200])
    restored = pickle.loads(pickle.dumps(search))
    assert restored.best_params_ == {"bpwaregressor__decay": 1e-6}
    assert restored.score(X[200:], Y[200:]) > 0.999
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))


def test_the_attributes_describe_the_network(regressor):
    assert regressor.error_ == pytest.approx(np.sum((regressor.model_(X[:100]) - Y[:100]) ** 2))
    assert not js.diagnose(regressor.model_, X).dead.any()


def test_prediction_does_not_compile_for_new_numbers_of_rows(regressor, caplog):
    regressor.predict(X[:1]), regressor.predict(X)
    with jax.log_compiles():
        assert all(len(regressor.predict(X[:rows])) == rows for rows in (2, 77, 1001, 2299))
        assert not caplog.records
        jax.jit(lambda x: x + 1)(1)
        assert caplog.records


def test_probabilities_are_close_to_the_true_ones():
    truth = special.expit(2 * X[:, 0] - X[:, 1] - 1)
    labels = np.where(np.random.default_rng(1).random(len(X)) < truth, "yes", "no")
    classifier = BPWAClassifier(HIDDEN).fit(X[:300], labels[:300])
    assert classifier.classes_.tolist() == ["no", "yes"]
    assert np.abs(classifier.predict_proba(X)[:, 1] - truth).mean() < 0.05


def test_an_overfitted_classifier_is_not_confident():
    x = np.random.default_rng(2).normal(size=(50, 20))
    classifier = BPWAClassifier(HIDDEN, decay=1e-3).fit(x, np.arange(50) % 2)
    assert classifier.score(x, np.arange(50) % 2) > 0.9
    assert classifier.predict_proba(x).max(1).mean() < 0.7


def test_labels_that_can_be_interpolated_still_get_good_probabilities():
    x, y = load_iris(return_X_y=True)
    classifier = BPWAClassifier().fit(x[::2], y[::2])
    assert classifier.decay_ >= 0.01
    assert log_loss(y[1::2], classifier.predict_proba(x[1::2])) < 0.15


def test_many_classes_on_few_inputs_are_learnt_without_gauss_newton_matrices(monkeypatch):
    monkeypatch.setattr(damped, "full_matrix", lambda *_: pytest.fail("this would take minutes"))
    x, y = make_blobs(1300, 4, centers=12, cluster_std=2.5, random_state=0)
    ours, linear = (
        classifier.fit(x[:300], y[:300]).score(x[300:], y[300:])
        for classifier in (BPWAClassifier(), LogisticRegression(max_iter=10_000))
    )
    assert ours > linear - 0.02


def test_the_default_width_grows_with_the_outputs():
    widths = [BPWARegressor(method="elm").fit(X[:9], np.eye(9, m)).model_.units for m in (1, 8)]
    assert widths == [10, 16]


def test_many_copies_of_a_few_rows_are_learnt_with_confidence():
    x, y, *_ = js.chen.xor()
    classifier = BPWAClassifier(HIDDEN, restarts=20).fit(np.tile(x, (125, 1)), np.tile(y, 125))
    np.testing.assert_allclose(classifier.predict_proba(x)[:, 1], y, atol=0.05)


def test_random_state_takes_a_seed_or_a_generator():
    def inner(state):
        options = {"method": "elm", "random_state": state}
        return np.asarray(BPWARegressor(HIDDEN, **options).fit(X[:100], Y[:100]).model_.inner)

    assert (inner(np.random.RandomState(1)) == inner(np.random.RandomState(1))).all()
    assert (inner(1) != inner(2)).all()
    with pytest.raises(ValueError, match="random_state must be at least 0"):
        inner(-1)


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        BPWARegressor(HIDDEN, max_iterations=1).fit(X[:100], Y[:100])


def test_a_missing_scikit_learn_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "jaxsing.sklearn")
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r"scikit-learn.*jaxsing\[sklearn\]"):
        importlib.import_module("jaxsing.sklearn")
