"""The inputs of `interface_cases.py`. Each parameter names another function of this file, or:

- `rng`, a generator that depends on the draw's seed and the function's name, but not on the scale;
- `scale`, which is 1 for the small input, just under 1 for the resized one, and 10 for the large;
- `folder`, which is temporary.
"""

# ruff: noqa: ANN001, ANN201, D103

import math

import numpy as np

import jaxsing as js
from jaxsing.sklearn import BPWAClassifier, BPWARegressor

UNITS, INPUTS = 3, 3  # Large sweeps take 2 units, or they would take most of the time.


def seed(rng):
    return int(rng.integers(2**31))


def teacher(rng):
    return _network(rng, UNITS, INPUTS)


def student(rng):
    return _network(rng, UNITS, INPUTS, spread=0.5)


def wide_teacher(rng, scale):
    return _network(rng, int(5 * scale), 7)


def wide_student(rng, scale):
    return _network(rng, int(6 * scale), 7)


def committee(rng, scale):
    return _network(rng, int(3 * scale), 500, spread=500**-0.5)


def vector(wide_student):
    return np.asarray(js.flatten(wide_student))


def arrays(rng, scale):
    return rng.normal(size=(int(6 * scale), 7)), rng.normal(size=int(6 * scale))


def deep(rng):
    return js.DeepMLP([(rng.normal(size=(7, INPUTS)), None)], _network(rng, 5, 7))


def xi(wide_student):
    return js.coordinates(wide_student)


def unit_report(wide_student):
    return js.diagnose(wide_student)


def model_file(wide_student, folder):
    js.save(folder / "model.json", wide_student)
    return folder / "model.json"


def x(rng, scale):
    return rng.normal(size=(int(1000 * scale), INPUTS))


def values(rng, scale):
    return np.sort(rng.uniform(0.1, 3, int(100 * scale)))


def run(student, teacher, scale):
    return js.flow(student, teacher, 5000 * scale)


def dense_run(student, teacher, scale):
    return js.flow(student, teacher, 5000, points=int(400 * scale))


def report(run):
    return js.plateaus(run)


def duo_teacher(rng):
    return _network(rng, 2, INPUTS)


def duo_student(rng):
    return _network(rng, 2, INPUTS, spread=0.5)


def starts(seed, scale):
    return js.random_starts(int(10_000 * scale), 2, INPUTS, seed=seed)


def few_starts(seed, scale):
    return js.random_starts(int(200 * scale), 2, INPUTS, seed=seed)


def basins(starts, duo_teacher):
    return js.sweep(starts, duo_teacher)


def trio_basins(seed, teacher, scale):
    return js.sweep(js.random_starts(int(200 * scale), UNITS, INPUTS, seed=seed), teacher)


def finals(basins):
    return basins.final


def attractors(basins):
    return basins.attractors


def scanned(few_starts, duo_teacher):
    return js.scan(few_starts, duo_teacher, angle=np.linspace(0.5, 2.5, 5))


def store(basins, folder):
    js.save(folder / "basins.zarr", basins)
    return folder / "basins.zarr"


def side(scale):
    return np.linspace(-2, 2, int(100 * math.sqrt(scale)))


def pixels(duo_student, side):
    return js.grid(duo_student, w1=side, J2_1=side)


def refined(pixels, duo_teacher):
    return js.refine(pixels, duo_teacher)


def rivals(starts, basins):
    """Two starts with different attractors."""
    known = np.flatnonzero(basins.attractor >= 0)
    other = known[basins.attractor[known] != basins.attractor[known[0]]]
    return starts[int(known[0])], starts[int(other[0])]


def boundary(rivals, duo_teacher):
    return js.bisect(*rivals, duo_teacher)


def entropy(refined):
    return js.basin_entropy(refined)


def uncertainty(refined):
    return js.uncertainty_exponent(refined)


def best(teacher, seed, scale):
    return js.best_student(teacher, 1, starts=int(256 * scale), seed=seed)


def narrow(best):
    return best.student


def line(teacher, narrow):
    return js.singular_line(teacher, narrow)


def embedded(rng, teacher, narrow, scale):
    """The two networks on more inputs, where the narrow one is still at a critical point."""
    basis = np.linalg.qr(rng.normal(size=(int(5 * scale), INPUTS)))[0]
    return [js.MLP(np.asarray(net.inner) @ basis.T, net.outer) for net in (teacher, narrow)]


def reduced(line, scale):
    return js.reduced_flow(line, 0.5, t_end=scale * 0.5 / abs(line.eigenvalues[0]))


def verification(seed, scale):
    options = {"units": UNITS, "inputs": INPUTS, "points": int(32 * scale), "seed": seed}
    return js.verify(_twice_the_weights, _sum_of_squares, derivative=1, **options)


def training(student, teacher, seed, scale):
    return js.sgd(student, teacher, steps=int(100_000 * scale), noise=0.03, seed=seed)


def trainings(student, teacher, seed, scale):
    seeds = range(seed, seed + int(50 * scale))
    return js.sgd(student, teacher, data=300, epochs=10, noise=0.03, seed=seeds)


def tall_pair(rng, scale):
    inputs = int(500 * scale)
    return [_network(rng, UNITS, inputs, spread=inputs**-0.5) for _ in range(2)]


def order(tall_pair):
    return js.order_parameters(*tall_pair)


def online(order):
    return js.saad_solla(order, rate=0.3 / order.inputs, t_end=1000)


def table(rng, teacher, scale):
    """Rows of 6 columns, of which the target uses half."""
    columns = rng.normal(size=(int(300 * scale), 2 * INPUTS))
    target = np.tanh(columns[:, :INPUTS] @ np.asarray(teacher.inner).T) @ np.asarray(teacher.outer)
    return columns, target + 0.1 * rng.normal(size=len(target))


def fitted(table):
    return js.fit(*table, hidden=7, progress=False)


def history(fitted):
    return fitted.history


def regressor(table):
    return BPWARegressor(7).fit(*table)


def classifier(table):
    return BPWAClassifier(7).fit(table[0], table[1] > np.median(table[1]))


def _network(rng, units, inputs, spread=1.0) -> js.MLP:
    return js.MLP(spread * rng.normal(size=(units, inputs)), rng.normal(size=units))


def _sum_of_squares(network) -> float:
    return (network.inner**2).sum() + (network.outer**2).sum()


def _twice_the_weights(network) -> js.MLP:
    return js.MLP(2 * network.inner, 2 * network.outer)
