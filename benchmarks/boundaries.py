"""Compare `refine` with the full grid, and count how often `bisect` finds a verified saddle."""

import argparse
import collections
import functools
from collections.abc import Iterator

import jax
import numpy as np
from race import timed
from workloads import default_map

import jaxsing as js
from jaxsing.basins.census import unite


def compare_maps(size: int) -> None:
    """The cost and the accuracy of a refined map."""
    starts, teacher = default_map(size), js.guo.teacher()
    refined_seconds, refined = timed(lambda: js.refine(starts, teacher))
    print(refined, flush=True)
    full_seconds, full = timed(lambda: js.sweep(starts, teacher))
    # Each result numbers the attractors that it found, so one that is missed shifts the others.
    _, (ours, theirs) = unite([refined.attractors, full.attractors], flips=True)
    equal = (refined.outcome == full.outcome) & (ours[refined.attractor] == theirs[full.attractor])
    print(f"- trajectories: {refined.trajectories:,}, {refined.trajectories / full.size:.2%}")
    print(f"- equal pixels: {equal.mean():.5%}, all but {np.count_nonzero(~equal):,}")
    print(f"- refined: {refined_seconds:.1f} s; full grid: {full_seconds:.1f} s", flush=True)


def problems(family: str, seed: int) -> Iterator[tuple[js.MLP, js.MLP, js.MLP]]:
    """Two starts and a teacher, without end."""
    generator, pixels = np.random.default_rng(seed), default_map(512)
    while True:
        teacher = js.guo.teacher()
        if family == "random teachers":
            teacher = js.MLP(generator.normal(size=(2, 2)), generator.normal(size=2))
        if family == "default map":
            ends = pixels[tuple(generator.integers(512, size=(2, 2)))]
        else:
            ends = js.random_starts(2, 2, 2, seed=int(generator.integers(2**32)))
        limits = js.sweep(ends, teacher).attractor
        if limits.min() >= 0 and limits[0] != limits[1]:
            yield ends[0], ends[1], teacher


def count_saddles(pairs: int, seed: int) -> None:
    """The statuses of `bisect` on random pairs with different attractors."""
    for family in ["default map", "random starts", "random teachers"]:
        statuses, seconds = collections.Counter(), []
        for _, problem in zip(range(pairs), problems(family, seed), strict=False):
            took, boundary = timed(functools.partial(js.bisect, *problem))
            where = f" ({boundary.saddle.singularity.name})" if boundary.saddle else ""
            statuses[boundary.status + where] += 1
            seconds.append(took)
        counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        print(f"- {family}: {counts}; median {np.median(seconds):.1f} s", flush=True)


def main() -> None:
    """Run the parts that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="of the map's side; 0 skips it")
    parser.add_argument("--pairs", type=int, default=0, help="to bisect, in each of three families")
    parser.add_argument("--seed", type=int, default=1, help="of those pairs")
    options = parser.parse_args()
    seconds, _ = timed(lambda: js.sweep(default_map(16), js.guo.teacher()))
    device = jax.devices()[0].device_kind
    print(f"{device}, JAX {jax.__version__}; compilation, not counted below: {seconds:.1f} s")
    if options.size:
        compare_maps(options.size)
    if options.pairs:
        count_saddles(options.pairs, options.seed)


if __name__ == "__main__":
    main()
