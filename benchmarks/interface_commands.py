"""What takes a new process: imports, help and the commands. To add a command, add to `COMMANDS`."""

import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import interface_clock
import numpy as np
import typer
from interface_clock import Clock, Timing, duration, grows_too_fast, print_header, print_row

from jaxsing.cli.app import app

_ROUNDS = 3
_MOST_FOR_IMPORT, _LEAST_GAIN = 1.3, 2
_BASELINE = "import jax, equinox"
_FIRST_USES = ("MLP", "loss", "flow", "sweep", "fit")


class Command(NamedTuple):
    """`arguments` takes a generator, the scale, and the folder in which the command runs."""

    size: str
    arguments: Callable[[np.random.Generator, int, Path], list[Any]]
    shares_code: bool = True  # Whether the large input should need no compilation.
    after: str | None = None  # The command whose files it reads.


def _network(name: str, rng: np.random.Generator) -> list[str]:
    inner, outer = rng.normal(size=(2, 3)).tolist(), rng.normal(size=2).tolist()
    return [f"--{name}-inner={inner}", f"--{name}-outer={outer}"]


def _pair(rng: np.random.Generator) -> list[str]:
    return [*_network("teacher", rng), *_network("student", rng), "--overwrite"]


def _map(rng: np.random.Generator, scale: int, folder: Path) -> list[Any]:
    shutil.rmtree(folder / "basins.zarr", ignore_errors=True)  # Or the second run would resume.
    return [*_pair(rng), "--size", int(100 * math.sqrt(scale))]


def _table(rng: np.random.Generator, rows: int, folder: Path) -> list[Any]:
    inner, x = rng.normal(size=(6, 3)), rng.normal(size=(rows, 6))
    y = np.tanh(x @ inner / 2).sum(1) + 0.1 * rng.normal(size=rows)
    path = folder / f"{rows}.csv"
    np.savetxt(path, np.c_[x, y], "%.6f", ",", header="a,b,c,d,e,f,y", comments="")
    return [path, "--overwrite"]


def _paper(option: str, count: int, *only: str) -> Callable[..., list[Any]]:
    pieces = [f"--only={piece}" for piece in only]
    return lambda rng, scale, _: [
        option,
        count * scale,
        f"--seed={rng.integers(10**6)}",
        *pieces,
        "--overwrite",
    ]


COMMANDS = {
    "sweep": Command("100² pixels", _map),
    "show": Command("100² pixels", lambda *_: ["basins.zarr"], after="sweep"),
    "flow": Command("t_end 5,000", lambda rng, scale, _: [*_pair(rng), "--t-end", 5000 * scale]),
    "verify": Command(
        "32 points",
        lambda rng, scale, _: [*_network("teacher", rng), "--points", 32 * scale],
        False,
    ),
    "fit": Command(
        "300 rows",
        lambda rng, scale, folder: [*_table(rng, 300 * scale, folder), "--target=y"],
        False,
    ),
    "predict": Command(
        "5,000 rows",
        lambda rng, scale, folder: ["model.json", *_table(rng, 5000 * scale, folder)],
        after="fit",
    ),
    # The whole papers take minutes each, so these make one piece.
    "reproduce singularities": Command(
        "20 data sets, figure-5", _paper("--data-sets", 20, "figure-5"), False
    ),
    "reproduce bpwa": Command("1 trial, table-2", _paper("--trials", 1, "table-2")),
    "reproduce spurious-minima": Command("2 runs, shares", _paper("--runs", 2, "shares")),
}


def command_names(groups: bool = False) -> list[str]:
    """As the command line has them. With `groups`, also those that only hold others."""

    def walk(command: Any, words: tuple[str, ...]) -> Iterator[str]:
        children = getattr(command, "commands", {})
        if groups or not children:
            yield " ".join(words)
        for name, child in children.items():
            yield from walk(child, (*words, name))

    return list(walk(typer.main.get_command(app), ()))


def time_imports(clock: Clock) -> None:
    """Whole processes, in turns, so that they share the machine's moods."""
    programs = [_BASELINE, "import jaxsing", *(f"import jaxsing; jaxsing.{n}" for n in _FIRST_USES)]
    rounds = [[_python(clock, "-c", program)[0] for program in programs] for _ in range(_ROUNDS)]
    best = np.min(rounds, axis=0)
    print_header(f"Program, best of {_ROUNDS}", "Time", "Against the first")
    for program, seconds in zip(programs, best, strict=True):
        ratio = seconds / best[0]
        missed = [f"over {_MOST_FOR_IMPORT}×"] * int(ratio > _MOST_FOR_IMPORT)
        print_row(f"`{program}`", duration(seconds), f"{ratio:.2f}×", missed=missed)


def time_help(clock: Clock) -> None:
    """Python's own log of imports tells whether JAX was among them."""
    print_header("Help", "Time")
    for name in command_names(groups=True):
        words = ["jaxsing", *name.split(), "--help"]
        log = _python(clock, "-X", "importtime", "-m", *words)[1]
        loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        seconds = _python(clock, "-m", *words)[0]
        print_row(
            f"`{' '.join(words)}`", duration(seconds), missed=["imports JAX"] * ("jax" in loaded)
        )


def time_commands(names: list[str], clock: Clock, seed: int, folder: Path) -> None:
    """The small input twice and the large one once, with a cache that begins empty."""
    done: set[tuple[str, int]] = set()

    def run(name: str, scale: int) -> tuple[Timing, float]:
        command, place = COMMANDS[name], folder / f"scale-{scale}"
        place.mkdir(exist_ok=True)
        if command.after and (command.after, scale) not in done:
            run(command.after, scale)
        arguments = command.arguments(np.random.default_rng(seed), scale, place)
        report, cache = place / "report.json", {"JAX_COMPILATION_CACHE_DIR": str(folder / name)}
        words = (interface_clock.__file__, report, *name.split(), *arguments)
        seconds = _python(clock, *words, cwd=place, env=os.environ | cache)[0]
        compiled, share = json.loads(report.read_text())
        done.add((name, scale))
        return Timing(seconds, compiled), share

    print_header(
        "Command", "Small input", "First", "Compiling", "Second", "Gain", "Large", "Growth"
    )
    for name in names:
        (first, share), (second, _), (large, _) = (run(name, scale) for scale in (1, 1, 10))
        gain = first.seconds / second.seconds
        targets = {
            f"gain under {_LEAST_GAIN}×": share > 0.5 and gain < _LEAST_GAIN,
            "compiles again": second.compiled,
            "compiles for a size": large.compiled and COMMANDS[name].shares_code,
            "growth": grows_too_fast(second, large, 10),
        }
        cells = (
            first,
            f"{share:.0%}",
            second,
            f"{gain:.1f}×",
            large,
            f"{large.seconds / second.seconds:.1f}×",
        )
        missed = [target for target, is_missed in targets.items() if is_missed]
        print_row(f"`jaxsing {name}`", COMMANDS[name].size, *cells, missed=missed)


def _python(clock: Clock, *arguments: Any, **options: Any) -> tuple[float, str]:
    """The seconds of a new process, and its standard error."""
    words, start = [sys.executable, *map(str, arguments)], clock()
    process = subprocess.run(words, capture_output=True, text=True, **options)
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{process.stdout}{process.stderr}")
    return clock() - start, process.stderr
