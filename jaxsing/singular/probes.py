"""Students to test a formula on: random ones, and ones ever closer to each singular region."""

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "count k n+1"]


def probes(
    count: int, units: int, inputs: int, scale: tuple[float, float], seed: int
) -> dict[str, Rows]:
    """`count` students for each region. Their distances from it fall from 0.1 to 1e-12, then 0."""
    generator = np.random.default_rng(seed)
    distance = np.append(np.geomspace(1e-1, 1e-12, count - 1), 0.0)[:, None]
    each = np.arange(count)
    regions = {}
    for name in ("random", "opposite", "overlap", "elimination"):
        if units == 1 and name in ("opposite", "overlap"):
            continue
        rows = _draw(generator, count, units, inputs)
        # Every other student has units 1 and 2 as its pair, because most formulas are about those.
        order = generator.permuted(np.tile(np.arange(units), (count, 1)), axis=1)
        order[::-2] = np.arange(units)
        first = order[:, 0]
        if name == "elimination":
            # wᵢ and Jᵢ take turns to vanish.
            is_outer = np.arange(inputs + 1) == inputs
            rows[each, first] *= np.where(
                is_outer == ((count - each) % 4 < 2)[:, None], distance, 1
            )
        elif name != "random":
            other = rows[each, order[:, 1], :-1] * (-1 if name == "opposite" else 1)
            rows[each, first, :-1] = other + distance * rows[each, first, :-1]
        regions[name] = rows * np.array([*[scale[0]] * inputs, scale[1]])
    return regions


def _draw(generator: np.random.Generator, count: int, units: int, inputs: int) -> Rows:
    """The |wᵢ| are kept apart, because the singular coordinates end where two are equal."""
    inner = generator.normal(size=(count, units, inputs)) / np.sqrt(inputs)
    sizes = (np.arange(units)[None] + generator.uniform(0.2, 0.8, (count, units))) * 2 / units
    outer = generator.permuted(sizes, axis=1) * generator.choice([-1, 1], (count, units))
    return np.concatenate([inner, outer[..., None]], axis=-1)
