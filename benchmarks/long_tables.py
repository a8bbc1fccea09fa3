"""Time `fit` on ever longer tables, and print a table with the peak memory of the process."""

import resource
import time

from sklearn.datasets import make_friedman1

import jaxsing as js

_ITERATIONS = 12

if __name__ == "__main__":
    print("| Rows | An iteration, s | The default fit, s | Peak memory, GB |\n|--:|--:|--:|--:|")
    for rows in (250_000, 500_000, 1_000_000):
        x, y = make_friedman1(rows, noise=0.5, random_state=1000)
        js.fit(x, y, 20, max_iterations=1)
        began = time.perf_counter()
        js.fit(x, y, 20, decay=0.01, max_iterations=_ITERATIONS)
        between = time.perf_counter()
        js.fit(x, y, 20)
        brief, whole = (between - began) / _ITERATIONS, time.perf_counter() - between
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"| {rows:,} | {brief:.2f} | {whole:.1f} | {peak:.2f} |", flush=True)
