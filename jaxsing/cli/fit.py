"""`jaxsing fit`: fit a network to a table, score it on held-out rows, and save it."""

import functools
import math
from typing import Any

import equinox as eqx
import numpy as np
import rich.table
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from rich.console import Console
from rich.text import Text

import jaxsing as js
from jaxsing.cli.files import check_writable, named_files, progress_bar, refuse_to_replace
from jaxsing.cli.pictures import finish
from jaxsing.cli.tables.columns import read_columns
from jaxsing.cli.tables.header import key
from jaxsing.cli.tables.sheets import Source
from jaxsing.fitting.heldout import HeldOut, hold_out, split
from jaxsing.network.saving import check_model_destination

_MOST_PANELS = 11


def fit(
    source: Source,
    targets: list[str],
    inputs: list[str],
    ignored: list[str],
    hidden: str,
    folds: int,
    options: dict[str, Any],
    output: str,
    overwrite: bool,
) -> None:
    """`options` are those of `jaxsing.fit`."""
    picture, model = named_files(output, ".png", ".json")
    for path in (model, picture):
        refuse_to_replace(path, overwrite)
    check_model_destination(model, overwrite=overwrite)
    check_writable(model, output)
    widths = _widths(hidden)
    x, y, inputs, targets = read_columns(source, targets, inputs, ignored)
    # The random start meets the inputs in the order of their names, however the file has them.
    order = np.argsort([key(name) for name in inputs], kind="stable")
    x, wanted = x[:, order], y[:, 0] if y.shape[1] == 1 else y
    parts = split(x, folds, options["seed"])

    with progress_bar() as progress:
        task = progress.add_task("Fitting", total=1 + len(parts))

        def train(seen: np.ndarray | None) -> js.Fit:
            result = js.fit(x, wanted, widths, weights=seen, progress=False, **options)
            if result.status == js.Status.DIVERGED:
                remedy = "leave out --rate" if options["rate"] else "try another --method or --seed"
                raise ValueError(f"the fit diverged, so nothing was written; {remedy}")
            progress.advance(task)
            return result

        result = train(None)
        held_out = hold_out(x, y, parts, lambda seen: train(seen).predict)

    _report(result, held_out, targets, len(x))
    figure = _figure(result, held_out, targets)
    network = _reordered(result.model, np.argsort(order))
    js.save(model, network, inputs=inputs, targets=targets, overwrite=overwrite)
    finish(figure, picture, model)


def _widths(hidden: str) -> int | tuple[int, ...]:
    try:
        widths = tuple(int(width) for width in hidden.split(","))
    except ValueError:
        raise ValueError(f"--hidden must be a number, or as in 10,5, got {hidden!r}") from None
    return widths[0] if len(widths) == 1 else widths


def _reordered(model: js.MLP | js.DeepMLP, order: np.ndarray) -> js.MLP | js.DeepMLP:
    def first_weights(model: Any) -> Any:
        return model.layers[0][0] if isinstance(model, js.DeepMLP) else model.inner

    return eqx.tree_at(first_weights, model, replace_fn=lambda w: np.asarray(w)[:, order])


def _report(result: js.Fit, held_out: HeldOut, targets: list[str], rows: int) -> None:
    number = functools.partial(rich.table.Column, justify="right", overflow="fold")
    headers = (f"{model} {score}" for model in ("Network", "Linear") for score in ("RMSE", "R²"))
    table = rich.table.Table(
        rich.table.Column("Held out", overflow="fold"), *map(number, headers), box=None
    )
    network, linear = held_out.scores(held_out.network), held_out.scores(held_out.linear)
    for target, *scores in zip(targets, *network, *linear, strict=True):
        cells = map(format, scores, ["#.4g", ".4f"] * 2)
        table.add_row(Text(target), *(cell.replace("nan", "none") for cell in cells))
    Console().print(table)
    print(f"\nEach of {len(held_out.true):,} rows was predicted by a fit that had not seen it.")
    for target, ours, theirs, r2 in zip(targets, network[0], linear[0], network[1], strict=True):
        if r2 <= 0:
            print(f"The network predicts {target} no better than its mean does.")
        elif r2 > 0 and theirs <= ours:
            print(f"The linear model predicts {target} at least as well as the network.")
    stop = "stopped at the limit of" if result.status == js.Status.MAX_ITERATIONS else "took"
    print(
        f"The saved model is fitted to all {rows:,} rows. "
        f"It {stop} {result.iterations:,} iterations, with decay {result.decay:.3g}."
    )


def _figure(result: js.Fit, held_out: HeldOut, targets: list[str]) -> Figure:
    count = 1 + min(len(targets), _MOST_PANELS)
    across = 3 if count == 3 else math.isqrt(count - 1) + 1
    down = math.ceil(count / across)
    figure = plt.figure(figsize=(4.6 * across, 4.2 * down), layout="constrained")
    history, *panels = (figure.add_subplot(down, across, index + 1) for index in range(count))
    js.plot.fit_history(result, history).set_title("All rows")
    for index, (ax, target) in enumerate(zip(panels, targets, strict=False)):
        true = held_out.true[:, index]
        own = {"label": "network", "color": js.plot.DATA_COLOURS["test"]}
        js.plot.predicted_against_true(true, held_out.network[:, index], ax, **own)
        style = {"label": "linear", "color": "grey", "marker": "+", "mew": 0.8, "zorder": 1.5}
        js.plot.predicted_against_true(true, held_out.linear[:, index], ax, **style)
        ax.set_title(f"{target:.40}, held out", parse_math=False)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside lower right", ncols=2)
    return figure
