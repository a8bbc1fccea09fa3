import gc
import os
import tempfile
import types

import jax
import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import jaxsing as js
from jaxsing.network.compiling import quick_options

gc.set_threshold(100_000)  # Tracing makes millions of objects, and few of them are garbage.
# Compiling is most of the tests' time, so all of it gets the options that jaxsing's own has.
for name, value in quick_options(types.SimpleNamespace(platform="cpu")).items():
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --{name}={str(value).lower()}"
matplotlib.use("agg")
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Let the processes of one run share compiled code. Those that it starts inherit the folder."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        # With a size limit JAX also takes a lock, so that no process reads a half-written entry.
        for name, value in {"dir": folder.name, "max_size": 2**32}.items():
            os.environ[f"JAX_COMPILATION_CACHE_{name.upper()}"] = str(value)
            jax.config.update(f"jax_compilation_cache_{name}", value)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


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
