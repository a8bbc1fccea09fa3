import numpy as np
import pytest

import jaxsing as js


@pytest.fixture(scope="session")
def run(teacher):
    return js.flow(js.guo.table_2_start(), teacher, 6000)


@pytest.fixture(scope="session")
def runs(teacher):
    return js.sgd(js.guo.table_2_start(), teacher, t_end=10, noise=0.05, seed=range(8))


@pytest.fixture(scope="session")
def online(teacher):
    return js.saad_solla(js.guo.table_2_start(), teacher, rate=0.05, t_end=10, noise=0.05)


@pytest.fixture(scope="session")
def line(teacher):
    return js.singular_line(teacher, js.MLP([[0.336, -0.169]], [0.8]))


@pytest.fixture(scope="session")
def fit():
    x = np.random.default_rng(0).uniform(-2, 2, (40, 2))
    return js.fit(x, np.sin(x.sum(1)), 3, max_iterations=20)
