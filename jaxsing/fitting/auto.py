"""The method `"auto"`."""

import numpy as np

from jaxsing.fitting.damped import Damped
from jaxsing.fitting.descent import LineSearch
from jaxsing.fitting.loop import descend
from jaxsing.fitting.objective import by_cholesky
from jaxsing.fitting.starts import random_start


def auto(table, settings, given, init, search, restarts, seed, progress):
    a = table.architecture
    method = (
        Damped(True) if len(a.hidden) == 1 and a.inner_size <= 300 else LineSearch(by_cholesky, 10)
    )
    return [
        descend(
            method,
            table,
            random_start(table, init, np.random.default_rng(seed)) if given is None else given,
            settings._replace(ridge=1e-8 * table.rows, tol=1e-7),
            progress,
        )
    ]
