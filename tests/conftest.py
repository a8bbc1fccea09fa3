import jax
import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import jaxsing as js

matplotlib.use("agg")
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def teacher():
    return js.guo.teacher()


@pytest.fixture(scope="session")
def small_map(teacher):
    starts = js.grid(
        js.guo.table_1_start(), w1=np.linspace(-1.5, 1.5, 24), w2=np.linspace(-1.5, 1.5, 20)
    )
    return js.sweep(starts, teacher)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
