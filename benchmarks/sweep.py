"""Time `sweep` beside its peers, print the tables of docs/benchmarks.md and draw its picture."""

import argparse
import importlib.metadata
import math
import platform
from pathlib import Path

import costs
import jax
import scale
from entrants import CORES
from matplotlib.figure import Figure
from peers import installed_peers
from race import Entry, race
from workloads import make_workload

RACES = ["A", "B", "C4", "C8", "bpwa", "natural", "relu", "tanh"]
COSTS = {"D": costs.fates, "cores": costs.cores, "memory": costs.memory, "cold": costs.cold}
COSTS |= {"store": scale.store, "dask": scale.dask, "stored-memory": scale.stored_memory}
COLOURS = ["#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00"]


def print_race(name: str, entries: dict[str, Entry]) -> None:
    """One table, with the fastest entrant first."""
    print(f"\n### {name}\n")
    print("| Entrant | Runs a second | Our lead | Tolerance | Median error | Tail error ", end="")
    print("| Starts | Batch | Compilation |\n|---" + "|--:" * 8 + "|")
    ours = entries["jaxsing"].per_second
    for entrant, entry in sorted(entries.items(), key=lambda item: -(item[1].per_second or 0)):
        last = entry.trials[-1]
        cells = [
            entrant,
            f"{entry.per_second:,.0f}" if entry.per_second else f"under {last.per_second:,.0f}",
            f"{ours / entry.per_second:.1f}×" if ours and entry.per_second else "not accurate",
            f"{last.tol:.0e}",
            f"{last.median_error:.0e}",
            f"{last.tail_error:.0e}",
            f"{entry.count:,}",
            str(entry.batch or ""),
            f"{entry.compile_seconds:.1f} s",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def draw(results: dict[str, dict[str, Entry]], seed: int, path: Path) -> None:
    """Work against precision, with a panel for each workload."""
    columns = min(len(results), 3)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(3.8 * columns + 0.6, 3.4 * rows + 0.8), layout="constrained")
    colours = dict(zip(["jaxsing", *installed_peers()], COLOURS, strict=False))
    lines = {}
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(results))]
    for ax, (name, entries) in zip(panels, results.items(), strict=True):
        workload = make_workload(name, seed)
        for entrant, entry in entries.items():
            points = [(trial.tail_error, 1 / trial.per_second) for trial in entry.trials]
            (lines[entrant],) = ax.plot(*zip(*points, strict=True), "o-", ms=3, c=colours[entrant])
            if entry.trials[-1].accurate:
                ax.plot(*points[-1], "*", ms=11, c=colours[entrant])
        ax.axvline(workload.percentile_error, color="grey", ls=":")
        ax.set(xscale="log", yscale="log", title=name)
        ax.set_xlim(workload.percentile_error / 300, workload.percentile_error * 30)
        ax.set_xlabel(f"error, {workload.percentile}th percentile")
    figure.supylabel("seconds for each run", fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
    figure.suptitle("A star is the loosest tolerance that meets both the median and the tail")
    figure.savefig(path, dpi=110)


def main() -> None:
    """Run the parts that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*RACES, *COSTS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seed", type=int, default=1, help="of the starts and the random teachers")
    parser.add_argument("--picture", type=Path, default=Path("work-precision.png"))
    parser.add_argument("--peers", nargs="+", choices=installed_peers(), default=installed_peers())
    options = parser.parse_args()

    packages = sorted({"jax", *(peer.package for peer in installed_peers().values())})
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    device = jax.devices()[0].device_kind
    print(f"{device}, {len(CORES)} cores, Python {platform.python_version()}, {versions}")
    results = {}
    for name in options.only:
        if name in RACES:
            results[name] = race(name, options.seed, list(options.peers))
            print_race(name, results[name])
            draw(results, options.seed, options.picture)
        else:
            print("", *(f"- {line}" for line in COSTS[name]()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
